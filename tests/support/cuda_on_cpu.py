"""Compiles the CUDA source as C++, and calls its kernels as CuPy would."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np

from dart_kernels.fused import cuda_source


def build_kernels(folder):
    source = cuda_source()
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"__global__ void (\w+)", source))
    (folder / "kernels.cpp").write_text(source + exports)
    header = Path(__file__).with_suffix(".h")
    flags = ["-std=c++20", "-O2", "-shared", "-fPIC", "-pthread", "-include", header]
    subprocess.run(["c++", *flags, "kernels.cpp", "-o", "kernels.so"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "kernels.so")

    def kernel(name):
        def call(grid, block, arguments, shared_mem=0):
            shape = (ctypes.c_uint * 5)(*(*grid, 1, 1)[:3], *block, shared_mem)
            values = [
                np.array(value.ctypes.data if isinstance(value, np.ndarray) else value)
                for value in arguments
            ]
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            getattr(library, f"launch_{name}")(shape, pointers)

        return call

    return kernel
