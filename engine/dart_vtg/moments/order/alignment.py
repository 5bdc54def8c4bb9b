"""Reads a stated order off the curves of a query's two events."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from dart_vtg.moments.locator import Locator, Mask
from dart_vtg.moments.order.wording import Relation
from dart_vtg.video.timeline import Curve

_MOST_OCCURRENCES = 200
# A run whose peak is this near the best one's is the same event again.
_SAME_EVENT_DROP = 0.02
# What distance from the anchor costs, for each e-fold: enough only to choose among equals.
_GAP_COST, _MOST_GAP_COST = 0.003, 0.008
# Two events that are both this near their peaks at one time are parts of one scene. The second
# is for words that leave little doubt of an order.
_SAME_SCENE_DROP, _SAME_SCENE_DROP_IF_PLAIN = 0.015, 0.003
_LONGEST_PAUSE_SECONDS = 30


class Proposal(NamedTuple):
    curve: Curve
    allowed: Mask | None = None  # the samples that the order leaves
    first: range | None = None  # the run that the order singles out
    is_ordered: bool = False


class Aligner:
    def __init__(self, locator: Locator, threshold: float, fps: float) -> None:
        self._locator, self._threshold, self._fps = locator, threshold, fps

    def shows(self, *events: Curve) -> bool:
        return all(event.max() >= self._threshold for event in events)

    def aligned(
        self, target: Curve, relation: Relation, anchor: Curve, is_plain: bool = False
    ) -> Proposal | None:
        """None unless the video shows both, at different times."""
        drop = _SAME_SCENE_DROP_IF_PLAIN if is_plain else _SAME_SCENE_DROP
        if not self.shows(target, anchor) or _coincide(target, anchor, drop):
            return None
        anchors = self._occurrences(anchor)
        if relation == "sequence":
            return self._sequence(target, anchor, anchors)
        peaks = np.sort([run.start + anchor[run].argmax() for run in anchors])
        samples = np.arange(len(target))
        if relation == "later":
            allowed = samples > peaks[0]
            nearest = peaks[np.searchsorted(peaks, samples) - 1]
        else:
            allowed = samples < peaks[-1]
            nearest = peaks[np.searchsorted(peaks, samples, side="right") % len(peaks)]
        is_ruled_out = not (target[allowed] >= self._threshold).any()
        if is_ruled_out and anchor.max() < target.max() - _SAME_EVENT_DROP:
            return None  # so faint an anchor may be only a figure of speech
        distance_cost = _GAP_COST * np.log1p(np.abs(samples - nearest) / self._fps / 10)
        distance_cost = np.minimum(distance_cost, _MOST_GAP_COST)
        # Distance must not decide `found`, so the best match pays none.
        distance_cost -= distance_cost[np.where(allowed, target, -np.inf).argmax()]
        return Proposal(target - distance_cost, allowed, is_ordered=True)

    def counted(self, event: Curve, place: int) -> Proposal:
        """The occurrence at this place in time; -1 is the last."""
        runs = sorted(self._occurrences(event), key=lambda run: run.start)
        if place >= len(runs):
            return Proposal(event, np.zeros(len(event), bool), is_ordered=True)
        return Proposal(event, first=runs[place], is_ordered=True)

    def _sequence(self, first: Curve, second: Curve, seconds: list[range]) -> Proposal | None:
        pairs = [
            (one, other)
            for one in self._occurrences(first)
            for other in seconds
            if one.start < other.start <= one.stop + _LONGEST_PAUSE_SECONDS * self._fps
        ]
        if not pairs:
            return None
        one, other = min(pairs, key=lambda pair: abs(pair[1].start - pair[0].stop))
        whole = range(one.start, max(one.stop, other.stop))
        return Proposal(np.maximum(first, second), first=whole, is_ordered=True)

    def _occurrences(self, curve: Curve) -> list[range]:
        least, runs = curve.max() - _SAME_EVENT_DROP, list[range]()
        for run in islice(self._locator.runs(curve), _MOST_OCCURRENCES):
            if runs and curve[run].max() < least:
                break
            is_apart = all(run.start > other.stop or other.start > run.stop for other in runs)
            if is_apart:
                runs.append(run)
        return runs


def contrast(target: Curve, anchor: Curve) -> float:
    """Highest for the cut of a query that leaves nothing of either event in the other's words."""
    one, other = target.argmax(), anchor.argmax()
    return float(2 * (target[one] + anchor[other]) - target[other] - anchor[one])


def _coincide(target: Curve, anchor: Curve, drop: float) -> bool:
    """One scene holds both, as in "a dog following a man"."""
    is_near = [curve > curve.max() - drop for curve in (target, anchor)]
    return bool(np.logical_and(*is_near).any())
