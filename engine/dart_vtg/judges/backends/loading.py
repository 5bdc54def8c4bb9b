"""Finds the language model, and starts the back end that runs it."""

from dataclasses import replace

import torch
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForImageTextToText,
)

from dart_vtg.judges.backends.answer_cache import CachedAnswers
from dart_vtg.judges.backends.chat import Chat, takes_video, unsuitable
from dart_vtg.judges.backends.interface import Backend
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.judges.backends.vllm_engine import VllmEngine
from dart_vtg.judges.backends.vllm_frames import VllmFrames
from dart_vtg.judges.backends.vllm_server import ServedModel, Server, VllmServer
from dart_vtg.judges.trust import is_large
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.loading import Loader
from dart_vtg.models.presets import check_room, vllm_memory_fraction
from dart_vtg.runtime.batching import Compute

# With these vLLM options, the size of the weights says little about the room that they take.
_MEMORY_OPTIONS = {"quantization", "cpu_offload_gb", "gpu_memory_utilization", "dtype"}


class BackendLoader:
    """Creating one checks the model's name, and reads no weights."""

    def __init__(self, loader: Loader) -> None:
        self._loader, settings, name = loader, loader.settings, loader.choice.model
        self._served: ServedModel | None = None
        if settings.base_url:
            key = settings.backend_api_key
            server = Server(str(settings.base_url), key.get_secret_value() if key else None)
            is_named = settings.model or settings.preset
            self._served = server.find_model(name if is_named else None)
            if not is_named or name == self._served.id:
                name = self._served.root
        self.model = model = Checkpoint.find(name)
        if type(config := model.load(AutoConfig)) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise unsuitable(model)
        self.takes_video = takes_video(config)
        self.is_trusted = self.takes_video or is_large(config)
        backend = loader.choice.backend
        self.setup = replace(
            loader.setup, model=model.name, model_revision=model.revision, backend=backend
        )

    def load(self, compute: Compute) -> Backend:
        settings, pooling = self._loader.settings, self._loader.choice.pooling
        on_vllm = self._loader.choice.backend != "transformers"
        backend = self._start(Chat.load(self.model, pooling, settings.frame_side, on_vllm), compute)
        if not settings.answer_cache:
            return backend
        recipe = f"{self.model.revision} {self._loader.device.dtype_name} {pooling}"
        return CachedAnswers(backend, settings.answer_cache, recipe)

    def _start(self, chat: Chat, compute: Compute) -> Backend:
        model, settings, device = self.model, self._loader.settings, self._loader.device
        if self._served:
            frames = VllmFrames(model, chat, device, compute)
            return VllmServer(self._served, chat, frames, compute.clock)
        self._check_room(chat)
        if self._loader.choice.backend == "transformers":
            return TransformersEngine.load(model, chat, device, compute)
        options = {
            "tensor_parallel_size": settings.tensor_parallel,
            "gpu_memory_utilization": vllm_memory_fraction(settings, self._loader.hardware),
            # Inside a Ray actor, vLLM would otherwise ask Ray for GPUs that the actor holds.
            "distributed_executor_backend": "mp" if settings.tensor_parallel > 1 else "uni",
            **(settings.vllm_options or {}),
        }
        return VllmEngine(model, chat, device, compute, settings.max_keyframes, options)

    def _check_room(self, chat: Chat) -> None:
        settings, hardware = self._loader.settings, self._loader.hardware
        is_quantised = getattr(chat.config, "quantization_config", None)
        is_managed = _MEMORY_OPTIONS.intersection(settings.vllm_options or ())
        if hardware.gpu_memory_bytes and not (is_quantised or is_managed):
            with self.model.explaining_failure(), torch.device("meta"):
                count = AutoModelForImageTextToText.from_config(chat.config).num_parameters()
            weight_bytes = count * self._loader.device.dtype.itemsize
            check_room(self.model.name, weight_bytes, settings, hardware)
