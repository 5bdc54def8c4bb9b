"""A method's rule for turning a video's curves into ranked moments."""

import math
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from dart_vtg.evidence.track import Track
from dart_vtg.moments.locator import Locator
from dart_vtg.moments.order.alignment import Aligner, Proposal
from dart_vtg.moments.spans import RunRule, ranked_runs, smooth
from dart_vtg.moments.windows import window_around
from dart_vtg.results import Moment
from dart_vtg.settings import Settings
from dart_vtg.video.timeline import Curve, Span

# A span this far above the `found` threshold scores 0.73.
_SCORE_SCALE = 0.03
# A later moment that shares more than this with the model's own span repeats it.
_MAX_OVERLAP = 0.5
# The model also reads windows whose peaks are this near the best.
_RIVAL_DROP = 0.015
_RUNS_PER_WINDOW = 4


class Ranker:
    def __init__(self, settings: Settings, video: Track) -> None:
        self._settings, self._timeline = settings, video.timeline
        self._threshold = settings.found_threshold
        self._sigma_samples = settings.smoothing_seconds * settings.sample_fps
        self._cuts, self._locator = None, None
        if settings.chosen_method.span_rule == "posterior":
            self._cuts = video.cuts(settings.cut_similarity)
            self._locator = Locator(settings, video.entry.features, self._cuts)
            self._threshold += settings.found_margin
            self._sigma_samples *= 2 / 3

    @property
    def aligner(self) -> Aligner | None:
        if not (
            self._locator and self._settings.chosen_method.reads_order and self._settings.read_order
        ):
            return None
        return Aligner(self._locator, self._threshold, self._settings.sample_fps)

    def smoothed(self, similarity: Curve) -> Curve:
        return smooth(similarity, self._sigma_samples, self._cuts)

    def windows(self, proposal: Proposal) -> list[range]:
        """Where the model should look, best first."""
        count, settings = len(self._timeline), self._settings
        if not self._locator or count <= settings.window_frames:
            return [range(count)]
        windows: list[range] = []
        least = math.inf
        for run in islice(self._runs(proposal), _RUNS_PER_WINDOW * settings.max_windows):
            peak = proposal.curve[run].max()
            if not windows:
                least = max(peak - _RIVAL_DROP, self._threshold)
            elif peak < least or len(windows) == settings.max_windows:
                break
            if not any(window.start <= run.start < window.stop for window in windows):
                windows.append(window_around(run, count, settings.window_frames))
        return windows

    def is_found(self, proposal: Proposal) -> bool:
        curve, allowed = proposal.curve, proposal.allowed
        return bool(((curve if allowed is None else curve[allowed]) >= self._threshold).any())

    def moments(self, proposal: Proposal, first: Span | None = None) -> list[Moment]:
        """`first`, if any, and then the curve's own spans."""
        spans: Iterator[Span] = map(self._timeline.span, self._runs(proposal))
        if first:
            spans = chain([first], (span for span in spans if span.iou(first) <= _MAX_OVERLAP))
        moments, score = [], 1.0
        for span in islice(spans, self._settings.top_k):
            samples = self._timeline.samples(span)
            margin = proposal.curve[samples.start : samples.stop].mean() - self._threshold
            # No moment scores above one that is ranked before it.
            score = min(score, 0.5 + 0.5 * math.tanh(margin / _SCORE_SCALE / 2))
            start, end = (round(seconds, 3) for seconds in span)
            moments.append(Moment(start_seconds=start, end_seconds=end, score=round(score, 4)))
        return moments

    def _runs(self, proposal: Proposal) -> Iterator[range]:
        curve, allowed, first, _ = proposal
        if not self._locator:
            settings = self._settings
            drops = settings.min_level_drop, settings.max_level_drop
            return ranked_runs(curve, RunRule(settings.level_deviations, *drops))
        if first:
            others = np.ones(len(curve), bool)
            others[first] = False
            return chain([first], self._locator.runs(curve, others))
        # Where the order rules everything out, there must still be a best guess.
        return self._locator.runs(curve, allowed if allowed is not None and allowed.any() else None)
