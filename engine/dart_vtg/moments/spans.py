"""From a curve of log odds to runs of samples: each occurrence, and the one best answer."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.video.timeline import Curve

Mask: TypeAlias = NDArray[np.bool_]

_FLOOR_PERCENTILE = 10
# An occurrence is measured at half its height above the curve's floor.
# Repeats match unequally, so that may be this many greatest drops below the best one's peak.
_OCCURRENCE_SHARE, _OCCURRENCE_DROPS = 0.5, 1.25
# A shallow dip under this share of the runs on both its sides is part of one event.
_PAUSE_SHARE = 0.5
# A dip is deep at this share of the greatest drop below the level.
_DEEP = 0.5


class SpanRule(NamedTuple):
    """A run lies above a level, which is some way down from the curve's peak to its floor."""

    share: float  # of that way, for the best answer
    min_drop: float
    max_drop: float
    sure: float  # log odds that are inside, unless `max_drop` puts them out
    is_still: Mask  # samples at which nothing moves

    def level(self, curve: Curve, share: float) -> float:
        peak = curve.max()
        drop = max(share * (peak - np.percentile(curve, _FLOOR_PERCENTILE)), self.min_drop)
        return float(max(min(peak - drop, self.sure), peak - self.max_drop))

    def occurrence_level(self, curve: Curve) -> float:
        lenient = self._replace(max_drop=_OCCURRENCE_DROPS * self.max_drop)
        return lenient.level(curve, _OCCURRENCE_SHARE)

    def occurrences(self, curve: Curve) -> list[range]:
        """Each once and whole, the highest first."""
        level, runs = self.occurrence_level(curve), list[range]()
        breaks = self._breaks(curve, level)
        for run in runs_of(curve > level):
            if runs and not breaks[runs[-1].stop : run.start].any():
                pause = run.start - runs[-1].stop
                if pause < _PAUSE_SHARE * min(len(run), len(runs[-1])):
                    run = range(runs.pop().start, run.stop)
            runs.append(run)
        return sorted(runs, key=lambda run: -peak_of(curve, run))

    def best(self, curve: Curve, margin: int = 0, cuts: Sequence[int] = ()) -> range:
        """The run with the greatest sum above the level, and `margin` more within its shots."""
        level, peak = self.level(curve, self.share), int(curve.argmax())
        reach = next(run for run in runs_of(~self._breaks(curve, level)) if peak in run)
        sums = np.concatenate([[0], np.cumsum(curve[reach.start : reach.stop] - level)])
        stop = int(np.argmax((sums - np.minimum.accumulate(sums))[1:])) + 1
        start, stop = reach.start + int(np.argmin(sums[:stop])), reach.start + stop
        return range(
            max(start - margin, reach.start, *(cut for cut in cuts if cut <= start)),
            min(stop + margin, reach.stop, *(cut for cut in cuts if cut >= stop)),
        )

    def guesses(self, curve: Curve, taken: list[range]) -> Iterator[range]:
        """Lesser peaks, the highest first. None touches another, or a run that is `taken`."""
        free = np.ones(len(curve), bool)
        for run in taken:
            free[run.start : run.stop] = False
        waiting: list[tuple[float, int, int]] = []

        def offer(start: int, stop: int) -> None:
            # The slope that runs down from a neighbour is no peak of its own.
            if start > 0:
                start += _descent(curve[start - 1 : stop]) + 1
            if start < stop < len(curve):
                stop -= _descent(curve[start : stop + 1][::-1]) + 1
            if start < stop:
                heapq.heappush(waiting, (-curve[start:stop].max(), start, stop))

        for run in runs_of(free):
            offer(run.start, run.stop)
        while waiting:
            _, start, stop = heapq.heappop(waiting)
            run = self._replace(is_still=self.is_still[start:stop]).best(curve[start:stop])
            yield range(start + run.start, start + run.stop)
            offer(start, start + run.start)
            offer(start + run.stop, stop)

    def _breaks(self, curve: Curve, level: float) -> Mask:
        """What no event lasts through: an idle scene, or one that is plainly something else."""
        return (curve < level) & (self.is_still | (curve < level - _DEEP * self.max_drop))


def peak_of(curve: Curve, run: range) -> float:
    return float(curve[run.start : run.stop].max())


def runs_of(mask: Mask) -> list[range]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))


def smooth(curve: Curve, sigma_samples: float, cuts: NDArray[np.intp]) -> Curve:
    """Gaussian smoothing that does not reach across `cuts`, the first samples of new shots."""
    if sigma_samples == 0:
        return curve
    reach = int(4 * sigma_samples + 0.5)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_samples) ** 2)
    shots = (np.pad(shot, reach, mode="edge") for shot in np.split(curve, cuts))
    return np.concatenate([np.convolve(shot, bell / bell.sum(), "valid") for shot in shots])


def _descent(values: Curve) -> int:
    """How many steps they take before the first one that rises."""
    return int(np.append(np.diff(values) > 0, True).argmax())
