"""Joins the similarity curve with the model's answer, and ranks the moments that follow."""

import math
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from dart_vtg.results import Moment
from dart_vtg.settings import Method, Settings
from dart_vtg.spans import Curve, RunRule, Span, Timeline, ranked_runs

# A span this far above the `found` threshold scores 0.73.
_SCORE_SCALE = 0.03
# A later moment that shares more than this with the model's own span repeats it.
_MAX_OVERLAP = 0.5


def joined(
    curve: Curve, window: range, samples: list[int], votes: list[float], weight: float
) -> Curve:
    """The model's votes at its keyframes, interpolated over the window that it saw."""
    seen = np.arange(window.start, window.stop)
    # What it did not see counts as outside, or a doubted event would lose to any other place.
    evidence = np.full(len(curve), min(*votes, 0))
    evidence[seen] = np.interp(seen, samples, votes)
    return curve + weight * evidence


class Ranker:
    def __init__(self, settings: Settings, method: Method) -> None:
        share = settings.level_drop_share if method == "refined" else 0
        drops = settings.min_level_drop, settings.max_level_drop, share
        self._rule = RunRule(settings.level_deviations, *drops)
        self._found_threshold = settings.found_threshold

    def best_run(self, curve: Curve) -> range:
        return next(ranked_runs(curve, self._rule))

    def is_found(self, curve: Curve) -> bool:
        return bool(curve.max() >= self._found_threshold)

    def moments(
        self, curve: Curve, timeline: Timeline, count: int, first: Span | None
    ) -> list[Moment]:
        """`first`, if any, and then the curve's own spans."""
        spans: Iterator[Span] = map(timeline.span, ranked_runs(curve, self._rule))
        if first:
            spans = chain([first], (span for span in spans if span.iou(first) <= _MAX_OVERLAP))
        moments, score = [], 1.0
        for span in islice(spans, count):
            samples = timeline.samples(span)
            margin = curve[samples.start : samples.stop].mean() - self._found_threshold
            # No moment scores above one that is ranked before it.
            score = min(score, 0.5 + 0.5 * math.tanh(margin / _SCORE_SCALE / 2))
            start, end = (round(seconds, 3) for seconds in span)
            moments.append(Moment(start_seconds=start, end_seconds=end, score=round(score, 4)))
        return moments
