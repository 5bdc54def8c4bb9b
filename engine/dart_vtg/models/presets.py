"""Which models and back end to use, from the settings and this machine's hardware."""

from dataclasses import dataclass
from typing import NamedTuple

from dart_vtg.errors import SettingsError
from dart_vtg.settings import Settings

_SIGLIP = "google/siglip2-base-patch16-224"
_LLAVA = "llava-hf/llava-v1.6-mistral-7b-hf"
_TIMELENS = "MCG-NJU/TimeLens2-4B"
_SMOLVLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"

GIB = 2**30
# The encoder, LLaVA's tower, their activations, CuPy's pool and a CUDA context.
_OWN_GPU_BYTES = 3 * GIB
# Set aside only by an engine that is started for speech. In any other, Whisper runs on the CPU.
_WHISPER_GPU_BYTES = 3 * GIB
# What a language model needs beside its weights: activations, and a few prompts' keys and values.
_WORKING_BYTES = 2.4 * GIB
_LLAVA_GPU_BYTES = 2 * 7.57e9 + _WORKING_BYTES


class Preset(NamedTuple):
    encoder: str
    model: str
    pooling: int


PRESETS = {
    "llava": Preset(_SIGLIP, _LLAVA, pooling=2),
    "paper": Preset("openai/clip-vit-large-patch14-336", _LLAVA, pooling=1),
    "small": Preset(_SIGLIP, _SMOLVLM, pooling=2),
    "timelens": Preset(_SIGLIP, _TIMELENS, pooling=2),
}


class Hardware(NamedTuple):
    gpu_memory_bytes: int  # of one card; 0 without one
    has_vllm: bool


@dataclass(frozen=True)
class Choice:
    preset: str
    encoder: str
    model: str
    backend: str
    pooling: int


@dataclass(frozen=True)
class Setup:
    """What an engine runs."""

    preset: str
    method: str
    encoder: str
    encoder_revision: str
    model: str | None
    model_revision: str | None
    backend: str | None
    device: str
    dtype: str

    def __str__(self) -> str:
        model = f"consulting {self.model} on {self.backend}"
        model = model if self.model else "no language model is consulted"
        return (
            f"preset {self.preset}, method {self.method}: "
            f"{self.encoder}, {model}, {self.device} ({self.dtype})"
        )


def choose(settings: Settings, hardware: Hardware) -> Choice:
    can_run_vllm = hardware.has_vllm and hardware.gpu_memory_bytes > 0
    local_backend = "vllm" if can_run_vllm else "transformers"
    backend = settings.backend or ("openai" if settings.base_url else local_backend)
    if settings.tensor_parallel > 1 and backend != "vllm":
        raise SettingsError(f"--tensor-parallel needs --backend vllm, not {backend}")
    room = _vllm_bytes(settings, hardware) * settings.tensor_parallel
    name = settings.preset or (
        "llava" if backend == "vllm" and room >= _LLAVA_GPU_BYTES else "small"
    )
    preset = PRESETS[name]
    return Choice(
        name,
        settings.encoder or preset.encoder,
        settings.model or preset.model,
        backend,
        settings.pooling or preset.pooling,
    )


def check_room(model: str, weight_bytes: int, settings: Settings, hardware: Hardware) -> None:
    """Refuses a language model that the GPUs cannot hold, before its weights are downloaded."""
    need = weight_bytes / settings.tensor_parallel + _WORKING_BYTES
    if need > (room := _vllm_bytes(settings, hardware)):
        raise SettingsError(
            f"{model} needs about {need / GIB:.1f} GiB on a GPU, and --gpu-memory-fraction "
            f"{settings.gpu_memory_fraction} of this {hardware.gpu_memory_bytes / GIB:.1f} GiB "
            f"card leaves {max(room, 0) / GIB:.1f} beside the encoder; raise that or "
            "--tensor-parallel, or choose a smaller --model"
        )


def vllm_memory_fraction(settings: Settings, hardware: Hardware) -> float:
    """vLLM's part of the engine's budget. It sizes its own key-value cache to fill that."""
    if not hardware.gpu_memory_bytes:
        return settings.gpu_memory_fraction
    if (room := _vllm_bytes(settings, hardware)) < GIB:
        raise SettingsError(
            f"--gpu-memory-fraction {settings.gpu_memory_fraction} leaves vLLM under 1 GiB beside "
            f"the encoder's {_OWN_GPU_BYTES // GIB} GiB; raise it or use --backend transformers"
        )
    return room / hardware.gpu_memory_bytes


def _vllm_bytes(settings: Settings, hardware: Hardware) -> float:
    own = _OWN_GPU_BYTES + _WHISPER_GPU_BYTES * (settings.evidence == "speech")
    return hardware.gpu_memory_bytes * settings.gpu_memory_fraction - own
