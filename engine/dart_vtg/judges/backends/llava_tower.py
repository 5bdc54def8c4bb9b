"""LLaVA-1.6's vision tower and projector: one tile a frame, pooled."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import EntryNotFoundError
from safetensors import safe_open
from transformers import AutoModel
from transformers.models.llava_next.modeling_llava_next import LlavaNextMultiModalProjector

from dart_vtg.judges.backends.chat import Chat
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.video.messages import Pixels


class LlavaTower(torch.nn.Module):
    """Its attributes are named as a checkpoint's tensors are."""

    def __init__(
        self, chat: Chat, vision_tower: Any, projector: Any, image_newline: torch.nn.Parameter
    ) -> None:
        super().__init__()
        self._chat = chat
        self.vision_tower = vision_tower
        self.multi_modal_projector = projector
        self.image_newline = image_newline

    @classmethod
    def load(cls, checkpoint: Checkpoint, chat: Chat, device: Device) -> "LlavaTower":
        """Reads these few tensors, and none of the language model's."""
        config = chat.config
        with checkpoint.explaining_failure():
            tower = cls(
                chat,
                AutoModel.from_config(config.vision_config),
                LlavaNextMultiModalProjector(config),
                torch.nn.Parameter(torch.empty(config.text_config.hidden_size)),
            )
            names = {_plain_name(name): name for name in tower.state_dict()}
            tower.load_state_dict({names[n]: t for n, t in _read_tensors(checkpoint, set(names))})
        return tower.to(device.where, device.dtype).eval()

    @torch.inference_mode()
    def forward(self, frames: list[Pixels]) -> torch.Tensor:
        """Frames of the tower's own size to embeddings (frames, tokens, hidden)."""
        config, images = self._chat.config, self._chat.processor.image_processor
        newline = self.image_newline
        mean, std = torch.tensor([images.image_mean, images.image_std], device=newline.device)
        pixels = (torch.from_numpy(np.stack(frames)).to(newline.device) / 255 - mean) / std
        states = self.vision_tower(
            pixels.permute(0, 3, 1, 2).to(newline.dtype), output_hidden_states=True
        ).hidden_states
        features = torch.cat(
            [states[i] for i in np.atleast_1d(config.vision_feature_layer)], dim=-1
        )
        if config.vision_feature_select_strategy == "default":
            features = features[:, 1:]  # the class token
        tokens = self.multi_modal_projector(features)
        grid = tokens.transpose(1, 2).unflatten(2, (math.isqrt(tokens.shape[1]), -1))
        pooled = torch.nn.functional.avg_pool2d(grid, self._chat.pooling, ceil_mode=True)
        # The model expects each image to end in this vector, which vLLM adds only to pixels.
        ends = newline.expand(len(frames), 1, -1)
        return torch.cat([pooled.flatten(2).transpose(1, 2), ends], dim=1)


def _plain_name(name: str) -> str:
    """Checkpoints and releases of transformers differ in these two prefixes."""
    return name.removeprefix("model.").replace("vision_tower.vision_model.", "vision_tower.")


def _read_tensors(checkpoint: Checkpoint, wanted: set[str]) -> Iterator[tuple[str, torch.Tensor]]:
    try:
        index = json.loads(checkpoint.file("model.safetensors.index.json").read_text())
        shards = {file for name, file in index["weight_map"].items() if _plain_name(name) in wanted}
    except (FileNotFoundError, EntryNotFoundError):
        shards = {"model.safetensors"}
    for shard in shards:
        with safe_open(checkpoint.file(shard), "pt") as file:
            for name in file.keys():  # noqa: SIM118 (not a dict)
                if _plain_name(name) in wanted:
                    yield _plain_name(name), file.get_tensor(name)
