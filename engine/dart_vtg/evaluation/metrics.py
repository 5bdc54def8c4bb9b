"""One query's scores, from 0 to 1."""

from collections.abc import Sequence

import numpy as np

from dart_vtg.video.timeline import Span

_RECALLS = [(1, 0.3), (1, 0.5), (1, 0.7), (5, 0.5), (5, 0.7)]
# As QVHighlights defines moment mAP.
_AP_THRESHOLDS = [round(0.5 + 0.05 * step, 2) for step in range(10)]
_AP_MOMENTS = 10


def query_scores(
    ranked: Sequence[Span], windows: Sequence[Span], with_map: bool
) -> dict[str, float]:
    """A moment counts by the labelled window that it fits best. With no moment, all are 0."""
    overlaps = [[moment.iou(window) for window in windows] for moment in ranked[:_AP_MOMENTS]]
    best = [max(row) for row in overlaps] or [0.0]
    scores = {"miou": best[0]}
    scores |= {f"r{rank}@{iou}": float(max(best[:rank]) >= iou) for rank, iou in _RECALLS}
    if with_map:
        precisions = [_average_precision(overlaps, len(windows), iou) for iou in _AP_THRESHOLDS]
        scores["map"] = float(np.mean(precisions))
    return scores


def _average_precision(overlaps: list[list[float]], window_count: int, threshold: float) -> float:
    """Each window can be claimed once, by the best-ranked moment that reaches it."""
    free = set(range(window_count))
    precisions: list[float] = []
    for rank, row in enumerate(overlaps, 1):
        if reached := [window for window in free if row[window] >= threshold]:
            free.remove(max(reached, key=row.__getitem__))
            precisions.append((len(precisions) + 1) / rank)
    # A hit is credited with the best precision at its recall or any higher.
    return sum(max(precisions[hit:]) for hit in range(len(precisions))) / window_count
