"""Attention for a batch whose rows have lengths of their own, with no padding in other layers."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AttentionInterface

RAGGED_ATTENTION = "dart_vtg_ragged"
_BLOCK = 96


class KeyValues:
    """Each row's past, written in place. A pass holds the new tokens of some rows, end to end."""

    def __init__(self, row_count: int, max_length: int, device: torch.device) -> None:
        self._shape, self._device = (row_count, max_length), device
        self._layers: dict[int, torch.Tensor] = {}

    def begin_pass(self, new: Sequence[tuple[int, range]]) -> torch.Tensor:
        """From rows, rising, each with its new positions. Gives every token's position."""
        self._used = slice(new[0][0], new[-1][0] + 1)
        self._length = max(positions.stop for _, positions in new)
        places = [
            (row - self._used.start, slot, position)
            for row, positions in new
            for slot, position in enumerate(positions)
        ]
        self._rows, self._slots, self._positions = torch.tensor(places, device=self._device).T
        width = max(len(positions) for _, positions in new)
        self._grid = self._positions.new_zeros(self._used.stop - self._used.start, width)
        self._grid[self._rows, self._slots] = self._positions
        self._masks: dict[int | None, torch.Tensor] = {}
        return self._positions

    def attend(
        self,
        layer: int,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        window: int | None,
    ) -> torch.Tensor:
        """Scaled queries (tokens, heads, D), and keys and values (tokens, groups, D)."""
        groups, size = keys.shape[1:]
        if layer not in self._layers:
            row_count, length = self._shape
            self._layers[layer] = keys.new_zeros(2, row_count, groups, length, size)
        past = self._layers[layer][:, self._used, :, : self._length]
        past[0, self._rows, :, self._positions] = keys
        past[1, self._rows, :, self._positions] = values

        is_plain_prompt = len(queries) == self._length <= (window or self._length)
        if is_plain_prompt and len(self._grid) == 1 and not (keys.is_cpu and len(keys) > _BLOCK):
            # With no mask, which would take the square of a long prompt's length.
            return torch.nn.functional.scaled_dot_product_attention(
                queries.transpose(0, 1)[None],
                past[0],
                past[1],
                is_causal=True,
                scale=1,
                enable_gqa=True,
            )[0].transpose(0, 1)

        # The heads that share a key go in as further tokens, so that no key is copied.
        rows, width = self._grid.shape
        spread = queries.new_zeros(rows, groups, queries.shape[1] // groups, width, size)
        spread[self._rows, :, :, self._slots] = queries.unflatten(1, (groups, -1))
        mask = self._mask(window, spread)
        if spread.is_cpu:
            blocks = zip(spread.split(_BLOCK, 3), mask.split(_BLOCK, 3), strict=True)
            attended = torch.cat(
                [
                    _attend_block(block, past, own, self._length - width + (number + 1) * _BLOCK)
                    for number, (block, own) in enumerate(blocks)
                ],
                dim=3,
            )
        else:
            attended = torch.nn.functional.scaled_dot_product_attention(
                spread.flatten(2, 3), past[0], past[1], mask.flatten(2, 3), scale=1
            ).unflatten(2, (-1, width))
        return attended[self._rows, :, :, self._slots].flatten(1, 2)

    def _mask(self, window: int | None, spread: torch.Tensor) -> torch.Tensor:
        if window not in self._masks:
            ages = self._grid[..., None] - torch.arange(self._length, device=self._device)
            hidden = (ages < 0) | (ages >= (window or self._length))
            mask = spread.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            self._masks[window] = mask[:, None, None].repeat(1, 1, spread.shape[2], 1, 1)
        return self._masks[window]


def _attend_block(
    queries: torch.Tensor, past: torch.Tensor, mask: torch.Tensor, reach: int
) -> torch.Tensor:
    """For a CPU: a block's scores fit the cache, and later keys need no scores at all."""
    keys, values = past[..., :reach, :]
    scores = (queries.flatten(2, 3) @ keys.mT).unflatten(2, queries.shape[2:4])
    weights = scores.add_(mask[..., :reach]).softmax(-1)
    return (weights.flatten(2, 3) @ values).view(queries.shape)


def _attend(
    module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    _mask: Any,
    *,
    scaling: float,
    key_values: KeyValues,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    queries, keys, values = (tensor[0].transpose(0, 1) for tensor in (queries, keys, values))
    attended = key_values.attend(module.layer_idx, queries * scaling, keys, values, sliding_window)
    return attended[None], None


AttentionInterface.register(RAGGED_ATTENTION, _attend)
