"""What is known of a video's frames once it has been embedded."""

import math
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dart_vtg.evidence.cache import CacheEntry
from dart_vtg.video.messages import FrameId, Source
from dart_vtg.video.timeline import Curve, Timeline

# A region is stored as its difference from the whole frame, in bytes of this unit.
REGION_UNIT = 1 / 500
_REGION_FRAMES_PER_PRODUCT = 32  # as floats they then stay in a core's own cache
# A smaller step is a cut too, if it is this many times the usual step among its neighbours.
_CUT_RATIO, _CUT_NEIGHBOURS = 3, 7
_CHANGE_SECONDS = 4 / 3


class Track:
    def __init__(self, entry: CacheEntry, source: Source) -> None:
        self.entry = entry
        self._baseline: tuple[float, Curve] | None = None
        limits = source.from_seconds, source.to_seconds
        self.timeline = Timeline(
            entry.times_seconds, entry.duration_seconds, source.sample_fps, limits
        )

    def frame_id(self, sample: int) -> FrameId:
        return FrameId(*self.entry.frame_ids[sample].tolist())

    def similarity(self, text: NDArray[np.float32], region_weight: float) -> Curve:
        """Each sample's cosine, plus a share of what its best region gains over the whole frame."""
        # Not `@`, which wakes BLAS's threads, and they then spin on the cores that a search needs.
        cosines = np.vecdot(self.entry.features, text).astype(np.float64)
        if region_weight and self.entry.regions.shape[1]:
            regions, step = self.entry.regions, _REGION_FRAMES_PER_PRODUCT
            parts = np.split(regions, range(step, len(regions), step))
            gains = np.concatenate([(part.astype(np.float32) @ text).max(axis=1) for part in parts])
            spread = np.interp(self.entry.positions, np.arange(len(gains)), gains)
            cosines += region_weight * REGION_UNIT * spread
        return cosines

    def baseline(self, nonsense: NDArray[np.float32], region_weight: float) -> Curve:
        """The similarity of the encoder's one nonsense text, which every query is compared with."""
        if not self._baseline or self._baseline[0] != region_weight:
            curve = self.similarity(nonsense, region_weight)
            self._baseline = region_weight, curve
        return self._baseline[1]

    @cached_property
    def scene(self) -> NDArray[np.float32]:
        return self.entry.features.mean(axis=0)

    @cached_property
    def changes(self) -> Curve:
        """The distance between the features just before and just after each sample."""
        features, places = self.entry.features, np.arange(len(self.timeline))
        reach = max(round(_CHANGE_SECONDS / 2 * self.timeline.fps), 1)
        if len(places) <= reach and self.timeline.limits != (0, math.inf):
            return np.full(len(places), np.inf)  # too short a range to tell
        before, after = (places - reach).clip(0), (places + reach).clip(None, len(places) - 1)
        cosines, inner = np.empty(len(places)), after - before == 2 * reach
        cosines[inner] = np.vecdot(features[: -2 * reach], features[2 * reach :])  # with no copy
        cosines[~inner] = np.vecdot(features[before[~inner]], features[after[~inner]])
        return np.sqrt((2 - 2 * cosines).clip(0))

    def cuts(self, min_similarity: float) -> NDArray[np.intp]:
        """The first sample of each new shot."""
        steps, usual = self._steps
        limit = 1 - min_similarity
        return np.flatnonzero(steps > np.clip(_CUT_RATIO * usual, limit / 2, limit)) + 1

    @cached_property
    def _steps(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        features = self.entry.features
        steps = 1 - np.einsum("id,id->i", features[:-1], features[1:])
        if not len(steps):
            return steps, steps
        padded = np.pad(steps, _CUT_NEIGHBOURS // 2, mode="reflect")
        return steps, np.median(sliding_window_view(padded, _CUT_NEIGHBOURS), axis=1)
