"""Where the models run, and in what precision."""

import ctypes
from dataclasses import dataclass

import torch

from dart_vtg.errors import SettingsError

_LEAST_DRIVERS = {"12": 525, "13": 580}  # for each major release of CUDA


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", dtype: str = "auto") -> "Device":
        is_gpu = device != "cpu" and torch.cuda.is_available()
        # torch counts GPUs through NVML, which works with any driver.
        if device != "cpu" and not is_gpu and torch.cuda.device_count():
            raise SettingsError(_driver_advice())
        if device == "cuda" and not is_gpu:
            raise SettingsError("--device cuda was asked for, but torch sees no NVIDIA GPU")
        precision = _fastest_dtype(is_gpu) if dtype == "auto" else getattr(torch, dtype)
        return cls(torch.device("cuda" if is_gpu else "cpu"), precision)

    @property
    def is_gpu(self) -> bool:
        return self.where.type == "cuda"

    @property
    def is_bfloat16_cpu(self) -> bool:
        return not self.is_gpu and self.dtype == _fastest_dtype(False) == torch.bfloat16

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def gpu_memory_bytes(self) -> int:
        return torch.cuda.get_device_properties(self.where).total_memory if self.is_gpu else 0

    def cap_memory(self, fraction: float) -> None:
        if self.is_gpu:
            torch.cuda.set_per_process_memory_fraction(float(fraction))

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.where) if self.is_gpu else "CPU"


def _driver_advice() -> str:
    driver, cuda = ctypes.create_string_buffer(80), str(torch.version.cuda).partition(".")[0]
    ctypes.CDLL("libnvidia-ml.so.1").nvmlSystemGetDriverVersion(driver, len(driver))
    least = f" (it needs {_LEAST_DRIVERS[cuda]} or later)" if cuda in _LEAST_DRIVERS else ""
    return (
        f"this machine has a GPU, but CUDA {cuda} does not start on its NVIDIA driver "
        f"{driver.value.decode()}{least}; update or repair the driver, or use --device cpu"
    )


def _fastest_dtype(is_gpu: bool) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if is_gpu:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
