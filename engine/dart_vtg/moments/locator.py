"""`refined`'s spans: each weighs every possible start and end, in a window of the event's scale."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.moments.spans import RunRule
from dart_vtg.moments.windows import window_around
from dart_vtg.settings import Settings
from dart_vtg.video.timeline import Curve

Mask: TypeAlias = NDArray[np.bool_]

# The level is set mostly by the peak's own shot, so far each way: other scenes say little of it.
_SHOT_REACH_SECONDS, _OTHER_SHOTS_WEIGHT = 20, 0.15
# A shot shows one thing throughout if its frames are this alike, or if it is this short. Any other
# holds several events, and the level may lie twice as near its peak.
_UNIFORM_LIKENESS, _SHORT_SHOT_SECONDS = 0.94, 10
# Samples this many greatest drops below the peak are plainly something else, and cost extra.
_ABSENT_DROPS, _ABSENT_COST = 1.5, 2
# A stretch this long or longer is one event if its mean has this share of the peak's contrast.
_LONG_SECONDS, _LONG_CONTRAST = 64, 0.65


class Locator:
    def __init__(
        self, settings: Settings, features: NDArray[np.float32], cuts: NDArray[np.intp]
    ) -> None:
        self._settings, self._features, self._cuts = settings, features, cuts
        self._fps = settings.sample_fps
        drops = settings.min_level_drop, settings.max_level_drop, settings.level_drop_share
        self._rule = RunRule(settings.level_deviations, *drops)

    def runs(self, curve: Curve, allowed: Mask | None = None) -> Iterator[range]:
        """Best first, none overlapping another."""
        free = np.ones(len(curve), bool) if allowed is None else allowed.copy()
        while free.any():
            peak = int(np.where(free, curve, -np.inf).argmax())
            ceiling, rough = self._scale(curve, free, peak)
            window = window_around(rough, len(curve), self._settings.window_frames)
            seen = slice(window.start, window.stop)
            run = self._best_run(np.minimum(curve[seen], ceiling), free[seen], seen, peak)
            free[run.start : run.stop] = False
            yield run

    def _scale(self, curve: Curve, free: Mask, peak: int) -> tuple[float, range]:
        """The height of the event at the peak, and roughly its extent."""
        height = top = curve[peak]
        if len(curve) <= self._settings.window_frames:
            return height, range(len(curve))
        usual, most_drop = np.median(curve), self._rule.max_drop
        floor, length = min(usual, curve.mean()), round(_LONG_SECONDS * self._fps) + 1
        # A peak in a long event is only noise on it: the level must follow the whole stretch.
        if length < len(curve):
            sums = np.concatenate([[0], np.cumsum(np.where(free, curve, usual))])
            starts = np.arange(max(peak - length + 1, 0), min(peak, len(curve) - length) + 1)
            mean = (sums[starts + length] - sums[starts]).max() / length
            if mean - floor >= _LONG_CONTRAST * (top - floor) and top - mean <= most_drop:
                height = mean
        level = self._rule.bounded((height + floor) / 2, height)
        gains = np.where(free, curve - level, -np.inf)
        before, after = gains[peak::-1].cumsum().argmax(), gains[peak:].cumsum().argmax()
        return height, range(peak - before, peak + after + 1)

    def _best_run(self, values: Curve, free: Mask, seen: slice, peak: int) -> range:
        """A span's odds rise with its sum above the level. Its edges are their medians."""
        first, peak = seen.start, peak - seen.start
        count, top = len(values), values[peak]
        inside = self._cuts[(self._cuts > seen.start) & (self._cuts < seen.stop)] - first
        shot_edges = np.concatenate([[0], inside, [count]])
        gains = values - self._level(values, free, self._features[seen], shot_edges, peak)
        gains += _ABSENT_COST * np.minimum(values - top + _ABSENT_DROPS * self._rule.max_drop, 0)
        gains /= self._settings.span_temperature * self._fps
        bonus = np.zeros(count + 1)
        bonus[shot_edges] = self._settings.edge_bonus
        # A taken sample costs more than any span across it could gain.
        gains[~free] = -np.abs(gains).sum() - 2 * self._settings.edge_bonus - 50
        sums = np.concatenate([[0], np.cumsum(gains)])
        starts, stops = (bonus - sums)[:-1], (bonus + sums)[1:]  # log odds, up to a constant
        covering = np.logaddexp.accumulate(starts) + np.logaddexp.accumulate(stops[::-1])[::-1]
        centre = int(covering.argmax())
        before, after = _median(starts[centre::-1]), _median(stops[centre:])
        return range(first + centre - before, first + centre + after + 1)

    def _level(
        self,
        values: Curve,
        free: Mask,
        features: NDArray[np.float32],
        shot_edges: NDArray[np.intp],
        peak: int,
    ) -> float:
        number = np.searchsorted(shot_edges, peak, side="right")
        reach = round(_SHOT_REACH_SECONDS * self._fps) + 1
        shot = slice(
            max(shot_edges[number - 1], peak - reach), min(shot_edges[number], peak + reach)
        )
        weights = np.full(len(values), _OTHER_SHOTS_WEIGHT)
        weights[shot] = 1
        likeness = np.percentile(features[shot] @ features[peak], 10)
        is_short = shot.stop - shot.start <= _SHORT_SHOT_SECONDS * self._fps
        scale = 1 if is_short or likeness >= _UNIFORM_LIKENESS else 0.5
        rule = self._rule._replace(
            min_drop=scale * self._rule.min_drop, min_drop_share=scale * self._rule.min_drop_share
        )
        return rule.level(values[free], weights[free])


def _median(log_odds: Curve) -> int:
    totals = np.cumsum(np.exp(log_odds - log_odds.max()))
    return int(np.searchsorted(totals, totals[-1] / 2))
