"""From a curve over a video's samples to ranked spans of time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dart_vtg.video.timeline import Curve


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
