"""Finds and loads the models that the settings and the hardware call for."""

from dataclasses import replace
from importlib.util import find_spec

from dart_vtg.judges.backends.answer_cache import CachedAnswers
from dart_vtg.judges.backends.chat import Chat
from dart_vtg.judges.backends.messages import Backend
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.judges.backends.vllm_engine import VllmEngine
from dart_vtg.judges.backends.vllm_frames import VllmFrames
from dart_vtg.judges.backends.vllm_server import ServedModel, Server, VllmServer
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Encoder
from dart_vtg.models.presets import (
    Hardware,
    Setup,
    choose,
    frame_side,
    model_weight,
    vllm_memory_fraction,
)
from dart_vtg.runtime.batching import Compute
from dart_vtg.settings import Settings


class Loader:
    """Creating one checks every name, so that a typo is refused before anything large loads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.device = Device.choose(settings.device, settings.dtype)
        self._hardware = Hardware(self.device.gpu_memory_bytes, bool(find_spec("vllm")))
        self.choice = choose(settings, self._hardware)
        self.encoder = Checkpoint.find(self.choice.encoder)
        self.model: Checkpoint | None = None
        self._served: ServedModel | None = None
        if settings.default_method == "similarity":
            return
        if settings.base_url:
            key = settings.backend_api_key
            server = Server(str(settings.base_url), key.get_secret_value() if key else None)
            is_named = settings.model or settings.preset
            self._served = server.find_model(self.choice.model if is_named else None)
            if not is_named or self.choice.model == self._served.id:
                self.choice = replace(self.choice, model=self._served.root)
        self.model = Checkpoint.find(self.choice.model)

    @property
    def setup(self) -> Setup:
        return Setup(
            preset=self.choice.preset,
            method=self._settings.default_method,
            encoder=self.encoder.name,
            encoder_revision=self.encoder.revision,
            model=self.model.name if self.model else None,
            model_revision=self.model.revision if self.model else None,
            backend=self.choice.backend if self.model else None,
            device=self.device.name,
            dtype=self.device.dtype_name,
        )

    @property
    def model_weight(self) -> float:
        return model_weight(self.choice.model)

    def load_encoder(self) -> Encoder:
        return Encoder.load(self.encoder, self.device)

    def load_backend(self, compute: Compute) -> Backend | None:
        if not self.model:
            return None
        settings, pooling = self._settings, self.choice.pooling
        chat = Chat.load(self.model, pooling, frame_side(settings, self.choice))
        backend = self._backend(self.model, chat, compute)
        if not settings.answer_cache:
            return backend
        recipe = f"{self.model.revision} {self.device.dtype_name} {pooling}"
        return CachedAnswers(backend, settings.answer_cache, recipe)

    def _backend(self, model: Checkpoint, chat: Chat, compute: Compute) -> Backend:
        settings = self._settings
        if self._served:
            frames = VllmFrames(model, chat, self.device, compute)
            return VllmServer(self._served, chat, frames, compute.clock)
        if self.choice.backend == "transformers":
            self.device.cap_memory(settings.gpu_memory_fraction)
            return TransformersEngine.load(model, chat, self.device, compute)
        options = {
            "tensor_parallel_size": settings.tensor_parallel,
            "gpu_memory_utilization": vllm_memory_fraction(settings, self._hardware),
            # Inside a Ray actor, vLLM would otherwise ask Ray for GPUs that the actor holds.
            "distributed_executor_backend": "mp" if settings.tensor_parallel > 1 else "uni",
            **(settings.vllm_options or {}),
        }
        return VllmEngine(model, chat, self.device, compute, settings.max_keyframes, options)
