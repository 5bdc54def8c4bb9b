"""Hands the queries that are waiting to the kernels in one call."""

import logging
from collections import defaultdict
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dart_kernels import KernelSettings, VideoQueries, analyse
from dart_vtg.errors import first_line
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Features, unit
from dart_vtg.video.timeline import Timeline

logger = logging.getLogger(__name__)


class WindowQuery(NamedTuple):
    features: Features  # the whole video's
    timeline: Timeline
    window: range
    feature: Features
    settings: KernelSettings


class Analysis(NamedTuple):
    """Indices count the window's frames."""

    keyframes: list[int]  # in order of selection
    entropy: float
    relevance: NDArray[np.float32]


class Analyser:
    """Uses the GPU's kernels for as long as they work, and NumPy otherwise."""

    def __init__(self, device: Device) -> None:
        self._on_gpu: _Kernels | None = None
        if device.is_gpu and find_spec("cupy"):
            try:
                import cupy

                self._on_gpu = _Kernels(cupy)
                _check_against_numpy(self._on_gpu)
            except Exception as error:  # CuPy, NVRTC and cuSOLVER have no common type
                self._leave_gpu(error)

    def __call__(self, queries: list[WindowQuery]) -> list[Analysis]:
        if not self._on_gpu:
            return _ON_CPU(queries)
        try:
            return self._on_gpu(queries)
        except Exception as error:
            results = _ON_CPU(queries)  # raises too if the fault lies with a query
            self._leave_gpu(error)
            return results

    def _leave_gpu(self, error: Exception) -> None:
        self._on_gpu = None
        logger.warning("keyframes are chosen on the CPU, as CuPy failed: %s", first_line(error))


class _Kernels:
    def __init__(self, xp: Any) -> None:
        self._xp, self._pool = xp, None
        if xp is not np:
            # A pool of our own, so that its cap leaves the user's CuPy code alone.
            self._pool = xp.cuda.MemoryPool()
            self._pool.set_limit(2 * KernelSettings.memory_budget_bytes)

    def __call__(self, queries: list[WindowQuery]) -> list[Analysis]:
        results: dict[int, Analysis] = {}
        with self._xp.cuda.using_allocator(self._pool.malloc) if self._pool else nullcontext():
            for settings in {query.settings for query in queries}:
                results |= self._analyse(queries, settings)
        return [results[position] for position in range(len(queries))]

    def _analyse(self, queries: list[WindowQuery], settings: KernelSettings) -> dict[int, Analysis]:
        groups = defaultdict(list)
        for position, query in enumerate(queries):
            if query.settings == settings:
                groups[query.timeline, query.window].append(position)
        results = {}
        inputs = [self._inputs([queries[i] for i in group]) for group in groups.values()]
        for group, arrays in zip(groups.values(), analyse(inputs, settings), strict=True):
            on_host = arrays if self._xp is np else map(self._xp.asnumpy, arrays)
            for position, keyframes, entropy, relevance in zip(group, *on_host, strict=True):
                chosen = keyframes[keyframes >= 0].tolist()
                results[position] = Analysis(chosen, float(entropy), relevance)
        return results

    def _inputs(self, queries: list[WindowQuery]) -> VideoQueries:
        all_features, timeline, window, *_ = queries[0]
        samples = slice(window.start, window.stop, window.step)
        features = self._xp.asarray(np.ascontiguousarray(all_features[samples]))
        texts = self._xp.asarray(np.stack([query.feature for query in queries]))
        return VideoQueries(features, timeline.times_seconds[samples], texts)


_ON_CPU = _Kernels(np)


def _check_against_numpy(kernels: _Kernels) -> None:
    """On a made-up video, in a short window and in one too long for the GPU's shared memory."""
    steps = np.random.default_rng(0).standard_normal((480, 64), np.float32)
    features = unit(steps.cumsum(0) + steps)
    timeline = Timeline(np.arange(480) / 3, 160, 3)
    queries = [
        WindowQuery(features, timeline, range(length), features[sample], KernelSettings())
        for length in (45, 480)
        for sample in (5, 40)
    ]
    for found, expected in zip(kernels(queries), _ON_CPU(queries), strict=True):
        is_same = found.keyframes == expected.keyframes
        if not (is_same and np.isclose(found.entropy, expected.entropy, rtol=0, atol=1e-3)):
            raise ArithmeticError("its results differ from NumPy's")
