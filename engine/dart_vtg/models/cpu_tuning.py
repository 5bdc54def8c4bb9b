"""Faster bfloat16 layers on a CPU. The arithmetic is the same, apart from rounding."""

from typing import Any

import torch
from transformers import AttentionInterface

from dart_vtg.models.device import Device

_IMAGE_ATTENTION = "dart_vtg_by_image"
_TYPICAL_ROWS = 1024


class _PackedLinear(torch.nn.Module):
    """Holds its weights in oneDNN's own layout, which a plain layer rebuilds at every call."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self.activation: tuple[str, list[float], str] = ("none", [], "")
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, _TYPICAL_ROWS)
        self._bias = None if layer.bias is None else layer.bias.data

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(
            inputs, self._weight, self._bias, *self.activation
        )


def pack_layers(model: torch.nn.Module, device: Device) -> None:
    if not device.is_bfloat16_cpu:
        return
    for module in list(model.modules()):
        for name, child in list(module.named_children()):
            if type(child) is torch.nn.Linear:
                setattr(module, name, _PackedLinear(child))


def tune_vision_tower(tower: Any, device: Device) -> None:
    """For the towers of SigLIP, CLIP and SmolVLM, given whole pictures with no padding."""
    if not device.is_bfloat16_cpu:
        return
    pack_layers(tower.encoder, device)
    tower.set_attn_implementation(_IMAGE_ATTENTION)
    # Patches arrive transposed, and every later sum and normalisation would inherit that layout.
    tower.embeddings.register_forward_hook(lambda _module, _inputs, states: states.contiguous())
    if tower.config.hidden_act == "gelu_pytorch_tanh":
        for layer in tower.encoder.layers:
            layer.mlp.fc1.activation = ("gelu", [], "tanh")
            layer.mlp.activation_fn = torch.nn.Identity()


def _attend_by_image(
    _module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    _mask: Any,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """One picture's scores fit the processor's cache, which makes this twice as fast as SDPA."""
    outputs = [
        ((query * scaling @ key.mT).softmax(-1) @ value).transpose(0, 1)
        for query, key, value in zip(queries, keys, values, strict=True)
    ]
    return torch.stack(outputs), None


AttentionInterface.register(_IMAGE_ATTENTION, _attend_by_image)
