"""Where the models run, and in what precision. torch takes seconds to import, so it comes late."""

import ctypes
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dart_vtg.errors import SettingsError

if TYPE_CHECKING:
    import torch

_LEAST_DRIVERS = {"12": 525, "13": 580}  # for each major release of CUDA
_NVML = "libnvidia-ml.so.1"


@dataclass(frozen=True)
class Device:
    is_gpu: bool
    asked_dtype: str = "auto"

    @classmethod
    def choose(cls, device: str = "auto", dtype: str = "auto") -> "Device":
        is_gpu = device != "cpu" and _has_driver() and _starts_cuda()
        if device == "cuda" and not is_gpu:
            raise SettingsError("--device cuda was asked for, but torch sees no NVIDIA GPU")
        return cls(is_gpu, dtype)

    @property
    def where(self) -> "torch.device":
        import torch

        return torch.device("cuda" if self.is_gpu else "cpu")

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return getattr(torch, self.dtype_name)

    @property
    def dtype_name(self) -> str:
        """Of the models that torch runs, which are never in int8."""
        is_open = self.asked_dtype in {"auto", "int8"}
        return _fastest_dtype(self.is_gpu) if is_open else self.asked_dtype

    @property
    def is_bfloat16_cpu(self) -> bool:
        return not self.is_gpu and self.dtype_name == _fastest_dtype(False) == "bfloat16"

    @property
    def gpu_memory_bytes(self) -> int:
        if not self.is_gpu:
            return 0
        import torch

        return torch.cuda.get_device_properties(self.where).total_memory

    def cap_memory(self, fraction: float) -> None:
        if self.is_gpu:
            import torch

            torch.cuda.set_per_process_memory_fraction(float(fraction))

    @property
    def name(self) -> str:
        if not self.is_gpu:
            return "CPU"
        import torch

        return torch.cuda.get_device_name(self.where)


def cpu_threads() -> int:
    """As many as torch would be allowed."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _has_driver() -> bool:
    for library in ["nvcuda.dll"] if sys.platform == "win32" else ["libcuda.so.1", _NVML]:
        with suppress(OSError):
            return bool(ctypes.CDLL(library))
    return Path("/dev/kfd").exists()  # AMD's, which torch also calls CUDA


def _starts_cuda() -> bool:
    import torch

    # torch counts GPUs through NVML, which works with any driver.
    if torch.cuda.is_available() or not torch.cuda.device_count():
        return torch.cuda.is_available()
    driver, cuda = ctypes.create_string_buffer(80), str(torch.version.cuda).partition(".")[0]
    ctypes.CDLL(_NVML).nvmlSystemGetDriverVersion(driver, len(driver))
    least = f" (it needs {_LEAST_DRIVERS[cuda]} or later)" if cuda in _LEAST_DRIVERS else ""
    raise SettingsError(
        f"this machine has a GPU, but CUDA {cuda} does not start on its NVIDIA driver "
        f"{driver.value.decode()}{least}; update or repair the driver, or use --device cpu"
    )


@cache
def _fastest_dtype(is_gpu: bool) -> str:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    import torch

    if is_gpu:
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
