"""Hands the queries that are waiting to the kernels in one call, on the features' own device."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dart_kernels import KernelSettings, VideoQueries, analyse
from dart_vtg.models.device import Device
from dart_vtg.video.timeline import Timeline


class WindowQuery(NamedTuple):
    features: torch.Tensor  # the whole video's
    timeline: Timeline
    window: range
    feature: torch.Tensor
    settings: KernelSettings


class Analysis(NamedTuple):
    """Indices count the window's frames."""

    keyframes: list[int]  # in order of selection
    entropy: float
    relevance: NDArray[np.float32]


class Analyser:
    def __init__(self, device: Device) -> None:
        self._xp: Any = np
        self._where = torch.device("cpu")
        if device.is_gpu and find_spec("cupy"):
            import cupy

            self._xp, self._where = cupy, device.where
            # A pool of our own, so that its cap leaves the user's CuPy code alone.
            self._pool = cupy.cuda.MemoryPool()
            self._pool.set_limit(2 * KernelSettings.memory_budget_bytes)

    def __call__(self, queries: list[WindowQuery]) -> list[Analysis]:
        results: dict[int, Analysis] = {}
        for settings in {query.settings for query in queries}:
            results |= self._analyse(queries, settings)
        return [results[position] for position in range(len(queries))]

    def _analyse(self, queries: list[WindowQuery], settings: KernelSettings) -> dict[int, Analysis]:
        groups = defaultdict(list)
        for position, query in enumerate(queries):
            if query.settings == settings:
                groups[query.timeline, query.window].append(position)
        results = {}
        with self._allocator():
            inputs = [self._inputs([queries[i] for i in group]) for group in groups.values()]
            for group, arrays in zip(groups.values(), analyse(inputs, settings), strict=True):
                on_host = (array if self._xp is np else array.get() for array in arrays)
                for position, keyframes, entropy, relevance in zip(group, *on_host, strict=True):
                    chosen = keyframes[keyframes >= 0].tolist()
                    results[position] = Analysis(chosen, float(entropy), relevance)
        return results

    def _allocator(self) -> AbstractContextManager[object]:
        return nullcontext() if self._xp is np else self._xp.cuda.using_allocator(self._pool.malloc)

    def _inputs(self, queries: list[WindowQuery]) -> VideoQueries:
        all_features, timeline, window, *_ = queries[0]
        samples = slice(window.start, window.stop, window.step)
        features, texts = (
            self._xp.from_dlpack(tensor.to(self._where).contiguous())
            for tensor in (all_features[samples], torch.stack([q.feature for q in queries]))
        )
        return VideoQueries(features, timeline.times_seconds[samples], texts)
