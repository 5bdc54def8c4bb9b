"""From a curve over a video's samples to ranked spans of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Curve: TypeAlias = NDArray[np.float64]  # a value for each sample


class Span(NamedTuple):
    start_seconds: float
    end_seconds: float

    def iou(self, other: "Span") -> float:
        starts, ends = zip(self, other, strict=True)
        shared = min(ends) - max(starts)
        return shared / (max(ends) - min(starts)) if shared > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Evenly spaced samples, each in the middle of the interval that it stands for."""

    times_seconds: NDArray[np.float64]
    duration_seconds: float
    fps: float

    def __len__(self) -> int:
        return len(self.times_seconds)

    def span(self, samples: range) -> Span:
        half = 0.5 / self.fps
        start = max(float(self.times_seconds[samples.start]) - half, 0.0)
        if samples.stop >= len(self):
            return Span(start, self.duration_seconds)
        return Span(start, float(self.times_seconds[samples.stop - 1]) + half)

    def samples(self, span: Span) -> range:
        """Those whose intervals the span touches; at least one."""
        reach = 0.499 / self.fps
        start, stop = np.searchsorted(self.times_seconds, [span[0] - reach, span[1] + reach])
        start = min(start, len(self) - 1)
        return range(start, max(stop, start + 1))


class RunRule(NamedTuple):
    """A run's samples must beat `mean + deviations * sd`, kept within these drops from the peak."""

    deviations: float
    min_drop: float
    max_drop: float
    min_drop_share: float = 0  # of the peak: a strong match varies more within its event

    def level(self, values: Curve, weights: Curve | None = None) -> float:
        mean = np.average(values, weights=weights)
        deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        return self.bounded(mean + self.deviations * deviation, values.max())

    def bounded(self, level: float, peak: float) -> float:
        min_drop = max(self.min_drop, self.min_drop_share * peak)
        return float(max(min(level, peak - min_drop), peak - self.max_drop))


def smooth(curve: Curve, sigma_samples: float, cuts: NDArray[np.intp] | None = None) -> Curve:
    """Gaussian smoothing that does not reach across `cuts`, the first samples of new shots."""
    from scipy.ndimage import gaussian_filter1d

    if sigma_samples == 0:
        return curve
    shots = [curve] if cuts is None else np.split(curve, cuts)
    return np.concatenate(
        [gaussian_filter1d(shot, sigma_samples, mode="nearest") for shot in shots]
    )


def ranked_runs(curve: Curve, rule: RunRule) -> Iterator[range]:
    """Maximum-sum runs above the rule's level, best first, none overlapping another."""
    free = np.ones(len(curve), bool)
    level = rule.level(curve)
    while free.any():
        if curve[free].max() <= level:
            level = rule.level(curve[free])
        gains = curve - level
        # A taken sample costs more than any run across it could gain.
        gains[~free] = -np.abs(gains).sum() - 1
        sums = np.concatenate([[0], np.cumsum(gains)])
        stop = int(np.argmax((sums - np.minimum.accumulate(sums))[1:])) + 1
        start = int(np.argmin(sums[:stop]))
        free[start:stop] = False
        yield range(start, stop)
