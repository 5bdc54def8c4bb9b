"""Features for parts of a frame, from the one pass that gave the whole frame's."""

import math
from itertools import product
from typing import Any

import torch

_REGIONS_A_SIDE = 3
_SIDE_SHARE = 4 / 7


def region_features(head: Any, patches: torch.Tensor) -> torch.Tensor:
    """SigLIP's pooling head, shown only nine overlapping squares. (N, P, D) to (N, 9, D)."""
    side = math.isqrt(patches.shape[1])
    width = max(round(side * _SIDE_SHARE), 1)
    offsets = [(side - width) * step // (_REGIONS_A_SIDE - 1) for step in range(_REGIONS_A_SIDE)]
    hidden = torch.ones(_REGIONS_A_SIDE**2, side, side, dtype=torch.bool)
    for region, (top, left) in zip(hidden, product(offsets, repeat=2), strict=True):
        region[top : top + width, left : left + width] = False
    probes = head.probe.expand(len(patches), len(hidden), -1)
    pooled, _ = head.attention(
        probes, patches, patches, attn_mask=hidden.flatten(1).to(patches.device), need_weights=False
    )
    return pooled + head.mlp(head.layernorm(pooled))
