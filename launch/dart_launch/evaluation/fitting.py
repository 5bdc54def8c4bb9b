"""Fits `refined`'s weights on half of a user's labelled videos, and checks them on the rest."""

import os
import random
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dart_launch.evaluation.label_files import LabelError, read_labels
from dart_launch.evaluation.videos import shifted, with_files, with_prefixes
from dart_vtg import Grounder, Observer, Settings
from dart_vtg.errors import SettingsError
from dart_vtg.evaluation.metrics import query_scores
from dart_vtg.evaluation.scoring import Label
from dart_vtg.video.messages import locate
from dart_vtg.video.timeline import Span

CHOICES: dict[str, list[float]] = {
    "model_weight": [0, 0.001, 0.0025, 0.005, 0.01, 0.02],
    "region_weight": [0, 0.5, 1],
    "level_deviations": [-0.3, 0, 0.3, 0.6, 1],
    "level_drop_share": [0.05, 0.1, 0.2, 0.4],
    "edge_bonus": [0, 2, 4, 6],
    "smoothing_seconds": [0.5, 1, 2, 4],
}
# A change must gain this many points of mIoU. Less is more likely chance.
_LEAST_GAIN = 1


class Fit(NamedTuple):
    weights: dict[str, float]  # those that were changed
    # For the half that chose and the half that checks: its queries, and mIoU before and after.
    halves: dict[str, dict[str, float]]
    failed_videos: list[str]


def fit(
    annotations: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    videos: str | os.PathLike[str],
    prepend_seconds: float = 0,
    observer: Observer | None = None,
) -> Fit:
    settings, folder = settings or Settings.load(), os.fspath(videos)
    if (method := settings.chosen_method).model_role != "evidence":
        raise SettingsError(f"only method refined has weights, not {method.name}")
    labels = shifted(with_files(read_labels(Path(annotations)), folder), prepend_seconds)
    with tempfile.TemporaryDirectory() as scratch:
        labels = with_prefixes(labels, folder, prepend_seconds, Path(scratch), settings)
        settings = settings.changed(answer_cache=settings.answer_cache or scratch, top_k=1)
        with closing(Grounder(settings, observer=observer)) as grounder:

            def overlaps(own: list[Label], weights: dict[str, float]) -> list[float | None]:
                return _overlaps(grounder, Path(locate(folder)), own, weights)

            return _fit(labels, overlaps)


def _fit(
    labels: list[Label], overlaps: Callable[[list[Label], dict[str, float]], list[float | None]]
) -> Fit:
    outcomes = list(zip(labels, overlaps(labels, {}), strict=True))
    usable = [label for label, overlap in outcomes if overlap is not None]
    failed = {label.video for label, overlap in outcomes if overlap is None}
    if len(names := sorted({label.video for label in usable})) < 2:
        raise LabelError("fitting needs two labelled videos that can be read: one is to check it")
    chosen = set(random.Random(0).sample(names, len(names) // 2))
    halves = {
        "choosing": [label for label in usable if label.video in chosen],
        "checking": [label for label in usable if label.video not in chosen],
    }

    def miou(own: list[Label], weights: dict[str, float]) -> float:
        return round(100 * float(np.mean([one or 0 for one in overlaps(own, weights)])), 2)

    weights: dict[str, float] = {}
    best = miou(halves["choosing"], weights)
    for name, values in CHOICES.items():
        score, value = max((miou(halves["choosing"], weights | {name: v}), v) for v in values)
        if score >= best + _LEAST_GAIN:
            best, weights = score, weights | {name: value}
    scores = {
        name: {"queries": len(own), "before": miou(own, {}), "after": miou(own, weights)}
        for name, own in halves.items()
    }
    return Fit(weights, scores, sorted(failed))


def _overlaps(
    grounder: Grounder, folder: Path, labels: list[Label], weights: dict[str, Any]
) -> list[float | None]:
    results = grounder.ground_many([(folder / one.video, one.query) for one in labels], **weights)
    spans = ([Span(m.start_seconds, m.end_seconds) for m in result.moments] for result in results)
    return [
        query_scores(own, label.windows, False)["miou"] if own else None
        for label, own in zip(labels, spans, strict=True)
    ]
