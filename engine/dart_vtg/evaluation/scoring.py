"""A data set's scores, with their intervals and the blind baselines beside them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dart_vtg.evaluation.metrics import query_scores
from dart_vtg.video.timeline import Span

_RESAMPLES = 1000
# Answers that never look at the video, as shares of its length.
_BLIND = {"whole video": (0, 1), "first half": (0, 0.5), "middle half": (0.25, 0.75)}


class Label(NamedTuple):
    id: str
    video: str
    query: str
    windows: list[Span]
    duration_seconds: float | None
    columns: dict[str, Any]  # the label file's other fields


class Prediction(NamedTuple):
    moments: list[Span]  # best first
    duration_seconds: float | None = None
    failure: tuple[str, str] | None = None  # its error code and message

    @property
    def has_failed(self) -> bool:
        """With `every`, a video that was searched may give no moments, and that is an answer."""
        return not (self.moments or self.duration_seconds) or bool(self.failure)


def score(
    labels: Sequence[Label], predictions: Sequence[Prediction], split_by: str | None = None
) -> dict[str, Any]:
    """Percentages. There is a prediction for each label, in the same order."""
    with_map = any(len(label.windows) > 1 for label in labels)
    pairs = list(zip(labels, predictions, strict=True))
    report = _summary(pairs, with_map)
    report["baselines"] = _baselines(pairs, with_map)
    if split_by:
        groups = defaultdict(list)
        for label, prediction in pairs:
            groups[str(label.columns.get(split_by, "")).strip()].append((label, prediction))
        report["splits"] = {value: _summary(groups[value], with_map) for value in sorted(groups)}
    return report


def _summary(pairs: list[tuple[Label, Prediction]], with_map: bool) -> dict[str, Any]:
    rows = [query_scores(found.moments, label.windows, with_map) for label, found in pairs]
    return {
        "queries": len(pairs),
        "failed": sum(prediction.has_failed for _, prediction in pairs),
        **_means(rows),
        "intervals": _intervals(rows, [label.video for label, _ in pairs]),
    }


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: round(100 * sum(row[name] for row in rows) / len(rows), 2) for name in rows[0]}


def _intervals(rows: list[dict[str, float]], videos: list[str]) -> dict[str, list[float]] | None:
    """95%, by resampling videos: the queries of one video rise and fall together."""
    numbers = {video: number for number, video in enumerate(dict.fromkeys(videos))}
    if (count := len(numbers)) < 2:
        return None
    totals = np.zeros((count, len(rows[0]) + 1))  # each score's sum, then the number of queries
    np.add.at(totals, [numbers[video] for video in videos], [[*row.values(), 1] for row in rows])
    random = np.random.default_rng(0)
    draws = (
        np.bincount(random.integers(count, size=count), None, count) for _ in range(_RESAMPLES)
    )
    sums = np.array([draw @ totals for draw in draws])
    bounds = np.percentile(100 * sums[:, :-1] / sums[:, -1:], [2.5, 97.5], axis=0)
    return dict(zip(rows[0], bounds.T.round(2).tolist(), strict=True))


def _baselines(
    pairs: list[tuple[Label, Prediction]], with_map: bool
) -> dict[str, dict[str, float]]:
    """Over the queries whose video's length is known."""
    known = [
        (label.windows, seconds)
        for label, prediction in pairs
        if (seconds := label.duration_seconds or prediction.duration_seconds)
    ]
    return {
        name: {"queries": len(known)}
        | _means(
            [query_scores([Span(start * s, end * s)], windows, with_map) for windows, s in known]
        )
        for name, (start, end) in _BLIND.items()
        if known
    }
