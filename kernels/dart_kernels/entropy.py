"""Spectral entropy of each query's kernel, from exact eigenvalues."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np

from dart_kernels.arrays import Array, module_of
from dart_kernels.chunks import Chunk, Selection
from dart_kernels.settings import KernelSettings

# A matrix, the solver's copy of it and the solver's workspace.
_COPIES_PER_MATRIX = 4
_SOLVER_BYTES_PER_MATRIX = 320 * 2**10  # what cuSOLVER adds, however small the matrix
_MATRICES_PER_THREAD = 32


def chunk_entropy(chunk: Chunk, selection: Selection, settings: KernelSettings) -> Array:
    bases, weights, _ = selection
    xp = module_of(weights)
    video_of_query = xp.asarray(chunk.video_of_query)
    roots = xp.sqrt(weights)
    eigenvalues = xp.empty_like(weights)
    matrix_bytes = _COPIES_PER_MATRIX * bases[0].nbytes + _SOLVER_BYTES_PER_MATRIX
    batch = max(1, settings.memory_budget_bytes // 2 // matrix_bytes)
    for start in range(0, len(weights), batch):
        rows = slice(start, start + batch)
        kernels = bases[video_of_query[rows]]
        kernels *= roots[rows, :, None]
        kernels *= roots[rows, None, :]
        eigenvalues[rows] = batched_eigenvalues(kernels)  # padding only adds zeros
    return spectral_entropy(eigenvalues, xp.asarray(chunk.frame_counts[chunk.video_of_query]))


def batched_eigenvalues(matrices: Array) -> Array:
    xp = module_of(matrices)
    if xp is np and "torch" in sys.modules:  # not worth its seconds of importing
        return _eigenvalues_in_threads(matrices)
    if xp is np or not find_spec("torch"):
        return xp.linalg.eigvalsh(matrices)
    # torch reaches cuSOLVER's XsyevBatched; CuPy only its Jacobi solver, made for 32 x 32.
    import torch

    return xp.from_dlpack(torch.linalg.eigvalsh(torch.utils.dlpack.from_dlpack(matrices)))


def _eigenvalues_in_threads(matrices: Array) -> Array:
    """NumPy solves float32 in double precision, and its solver gains nothing from threads."""
    import torch

    count = min(torch.get_num_threads(), len(matrices) // _MATRICES_PER_THREAD)
    if count < 2:
        return torch.linalg.eigvalsh(torch.from_numpy(matrices)).numpy()
    with ThreadPoolExecutor(count) as pool:
        parts = pool.map(torch.linalg.eigvalsh, torch.from_numpy(matrices).chunk(count))
        return torch.cat(list(parts)).numpy()


def spectral_entropy(eigenvalues: Array, frame_counts: Array) -> Array:
    """Entropy of each spectrum, scaled to [0, 1]. Shapes: (queries, frames), (queries,)."""
    xp = module_of(eigenvalues)
    shares = xp.maximum(eigenvalues, 0)  # rounding leaves tiny negative ones
    shares /= shares.sum(axis=1, keepdims=True)
    # The floor comes last: CuPy flushes subnormal numbers to 0, and 0 log 0 is NaN.
    logarithms = xp.log(xp.maximum(shares, xp.finfo(shares.dtype).tiny))
    entropy = -(shares * logarithms).sum(axis=1) / xp.log(xp.maximum(frame_counts, 2))
    return xp.where(frame_counts > 1, xp.clip(entropy, 0, 1), 0).astype(eigenvalues.dtype)
