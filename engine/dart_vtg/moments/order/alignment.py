"""Reads a stated order off the curves of a query's two events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dart_vtg.moments.order.wording import Relation
from dart_vtg.moments.spans import Mask
from dart_vtg.video.timeline import Curve

# Two events that are both within these log odds of their peaks at one time are one scene.
_SAME_SCENE_DROP = 0.9
_LONGEST_PAUSE_SECONDS = 30


class Proposal(NamedTuple):
    curve: Curve
    allowed: Mask | None = None  # the samples that the order leaves
    first: range | None = None  # the run that the order singles out
    is_ordered: bool = False
    is_single: bool = False  # no run but `first` is meant
    warnings: tuple[str, ...] = ()

    def allows(self, run: range) -> bool:
        peak = run.start + self.curve[run.start : run.stop].argmax()
        return self.allowed is None or bool(self.allowed[peak])


class Aligner(NamedTuple):
    occurrences: Callable[[Curve], list[range]]
    fps: float

    def shows(self, *events: Curve) -> bool:
        return all(map(self.occurrences, events))

    def aligned(self, target: Curve, relation: Relation, anchor: Curve) -> Proposal | None:
        """None unless the video shows both, at different times."""
        if not self.shows(target, anchor) or _coincide(target, anchor):
            return None
        targets, anchors = self._peaks(target), self._peaks(anchor)
        if relation == "sequence":
            return self._sequence(np.maximum(target, anchor), [*targets], [*anchors])
        sign = 1 if relation == "later" else -1
        marks = np.sort([sign * peak for peak in anchors.values()])
        allowed = sign * np.arange(len(target)) > marks[0]
        gaps = {
            run: sign * peak - marks[np.searchsorted(marks, sign * peak) - 1]
            for run, peak in targets.items()
            if allowed[peak]
        }
        nearest = min(gaps, key=gaps.__getitem__, default=None)
        return Proposal(target, allowed & bool(nearest), nearest, is_ordered=True)

    def counted(self, event: Curve, place: int) -> Proposal:
        """The occurrence at this place in time; -1 is the last."""
        runs = sorted(self.occurrences(event), key=lambda run: run.start)
        return _only(event, runs[place] if -len(runs) <= place < len(runs) else range(0))

    def _sequence(self, both: Curve, firsts: list[range], seconds: list[range]) -> Proposal | None:
        pairs = [
            (one, other)
            for one in firsts
            for other in seconds
            if one.start < other.start <= one.stop + _LONGEST_PAUSE_SECONDS * self.fps
        ]
        if not pairs:
            return None
        one, other = min(pairs, key=lambda pair: abs(pair[1].start - pair[0].stop))
        return _only(both, range(one.start, max(one.stop, other.stop)))

    def _peaks(self, curve: Curve) -> dict[range, int]:
        return {run: run.start + int(curve[run].argmax()) for run in self.occurrences(curve)}


def contrast(target: Curve, anchor: Curve) -> float:
    """Highest for the cut of a query that leaves nothing of either event in the other's words."""
    one, other = target.argmax(), anchor.argmax()
    return float(2 * (target[one] + anchor[other]) - target[other] - anchor[one])


def _only(curve: Curve, run: range) -> Proposal:
    allowed = np.zeros(len(curve), bool)
    allowed[run.start : run.stop] = True
    return Proposal(curve, allowed, run or None, is_ordered=True, is_single=True)


def _coincide(target: Curve, anchor: Curve) -> bool:
    """One scene holds both, as in "a dog following a man"."""
    is_near = [curve > curve.max() - _SAME_SCENE_DROP for curve in (target, anchor)]
    return bool(np.logical_and(*is_near).any())
