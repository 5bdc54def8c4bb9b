"""Frames as vLLM takes them, in process or over HTTP: embeddings for LLaVA, else pixels."""

from typing import NamedTuple

import torch
from PIL import Image

from dart_vtg.judges.backends.chat import Chat, frames_in
from dart_vtg.judges.backends.frame_embedder import FrameEmbedder
from dart_vtg.judges.backends.llava_tower import LlavaTower
from dart_vtg.judges.backends.messages import Request
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.runtime.batching import Batcher, Compute

_PROMPTS_PER_BATCH = 8


class VllmImage(NamedTuple):
    # vLLM answers a repeated uuid from its cache without looking at the content.
    uuid: str
    content: torch.Tensor | Image.Image


class VllmFrames:
    def __init__(
        self, checkpoint: Checkpoint, chat: Chat, device: Device, compute: Compute
    ) -> None:
        self._tower = None
        self._recipe = "pixels"
        if chat.is_llava:
            embedder = FrameEmbedder(LlavaTower.load(checkpoint, chat, device), device.is_gpu)
            self._tower = Batcher(compute, "model", embedder, _PROMPTS_PER_BATCH)
            self._recipe = f"{checkpoint.revision}-{device.dtype_name}-pool{chat.pooling}"

    async def of(self, request: Request) -> list[VllmImage]:
        frames = frames_in(request.parts)
        contents: list[torch.Tensor] | list[Image.Image]
        if self._tower:
            contents = await self._tower.submit(frames)
        else:
            contents = [Image.fromarray(frame.pixels) for frame in frames]
        return [
            VllmImage(f"{frame.key}-{self._recipe}", contents[i]) for i, frame in enumerate(frames)
        ]
