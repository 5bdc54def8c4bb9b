"""What lets one array code serve NumPy and CuPy."""

from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any


def module_of(array: Array) -> ModuleType:
    if isinstance(array, np.ndarray):
        return np
    import cupy

    return cupy
