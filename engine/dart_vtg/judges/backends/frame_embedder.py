"""Sends each keyframe through the vision tower once, however many queries chose it."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import TypeAlias

import torch

from dart_vtg.video.messages import Frame, Pixels

Tower: TypeAlias = Callable[[list[Pixels]], Iterable[torch.Tensor]]

_KEPT_BYTES = 2**30  # of host memory
_GPU_FRAMES_PER_PASS, _CPU_FRAMES_PER_PASS = 16, 4


class FrameEmbedder:
    """To be called from one thread."""

    def __init__(self, tower: Tower, is_gpu: bool) -> None:
        self._per_pass = _GPU_FRAMES_PER_PASS if is_gpu else _CPU_FRAMES_PER_PASS
        self._tower = tower
        self._kept: OrderedDict[str, torch.Tensor] = OrderedDict()  # least recently used first

    def __call__(self, prompts: list[list[Frame]]) -> list[list[torch.Tensor]]:
        """For each frame of each prompt, its embeddings (tokens, hidden) on the host."""
        frames = {frame.key: frame for prompt in prompts for frame in prompt}
        found = {key: self._kept.pop(key) for key in frames if key in self._kept}
        missing = [frame for key, frame in frames.items() if key not in found]
        for start in range(0, len(missing), self._per_pass):
            group = missing[start : start + self._per_pass]
            outputs = self._tower([frame.pixels for frame in group])
            for frame, output in zip(group, outputs, strict=True):
                # A copy, since a view would keep its whole batch alive and be sent whole.
                found[frame.key] = output.to("cpu", copy=True)
        self._kept.update(found)
        item_bytes = next(iter(found.values())).nbytes  # a model's frames are all one size
        while len(self._kept) * item_bytes > _KEPT_BYTES:
            self._kept.popitem(last=False)
        return [[found[frame.key] for frame in prompt] for prompt in prompts]
