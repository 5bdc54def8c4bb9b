"""Keyframes and spectral entropy for many queries at once, on NumPy or CuPy arrays."""

from dart_kernels.analysis import VideoAnalysis, analyse
from dart_kernels.chunks import VideoQueries
from dart_kernels.settings import KernelSettings

__all__ = ["KernelSettings", "VideoAnalysis", "VideoQueries", "analyse"]
