"""Fits `refined`'s weights and scores on half of a user's videos, and checks them on the rest."""

import os
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dart_launch.evaluation.label_files import LabelError, read_labels
from dart_launch.evaluation.score_fitting import (
    ScoreFit,
    choosing_half,
    fit_scores,
    presumed_absent,
    read_absent,
)
from dart_launch.evaluation.videos import shifted, with_files, with_prefixes
from dart_vtg import Grounder, Observer, Settings
from dart_vtg.errors import SettingsError
from dart_vtg.evaluation.metrics import query_scores
from dart_vtg.evaluation.scoring import Label
from dart_vtg.video.messages import locate
from dart_vtg.video.timeline import Span

CHOICES: dict[str, list[float]] = {
    "model_weight": [0, 0.001, 0.005, 0.015, 0.03],
    "region_weight": [0, 0.5, 1],
    "level_share": [0.35, 0.5, 0.65, 0.8],
    "max_level_drop": [0.02, 0.03, 0.05, 0.1],
    "smoothing_seconds": [0.5, 1, 2, 4],
}
# A change must gain this many points of mIoU. Less is more likely chance.
_LEAST_GAIN = 1


class Fit(NamedTuple):
    weights: dict[str, float]  # those that were changed
    # For the half that chose and the half that checks: its queries, and mIoU before and after.
    halves: dict[str, dict[str, float]]
    failed_videos: list[str]
    calibration: ScoreFit | None = None  # None without absent events in both halves

    @property
    def is_better(self) -> bool:
        return self.halves["checking"]["after"] > self.halves["checking"]["before"]


def fit(
    annotations: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    videos: str | os.PathLike[str],
    absent: str | os.PathLike[str] | None = None,
    prepend_seconds: float = 0,
    observer: Observer | None = None,
) -> Fit:
    """Chooses weights and a calibration for your own footage.

    Args:
        annotations: A file of labels, as `evaluate` reads it.
        settings: Those to start from. With `model_weight=0` no language model is tried.
        videos: The folder of the labelled videos.
        absent: A manifest of queries that their videos do not show. By default each query is
            presumed absent from two other videos whose labels share few words with it.
        prepend_seconds: Puts that much of another video in front of each, to undo early labels.
        observer: Hears of loading and progress.
    """
    settings, folder = settings or Settings.load(), os.fspath(videos)
    if (method := settings.chosen_method).model_role != "evidence":
        raise SettingsError(f"only method refined has weights, not {method.name}")
    labels = shifted(with_files(read_labels(Path(annotations)), folder), prepend_seconds)
    missing = read_absent(absent, folder) if absent else presumed_absent(labels)
    choices = {
        k: v for k, v in CHOICES.items() if k != "model_weight" or settings.model_weight != 0
    }
    with tempfile.TemporaryDirectory() as scratch:
        moved = with_prefixes(labels, folder, prepend_seconds, Path(scratch), settings)
        cache, root = settings.answer_cache or scratch, Path(locate(folder))
        settings = settings.changed(answer_cache=cache, top_k=1, every=False)
        with closing(Grounder(settings, observer=observer)) as grounder:
            fitted = _fit(moved, partial(_overlaps, grounder, root), choices)
            weights = fitted.weights if fitted.is_better else {}
            present = [(label.video, label.query) for label in labels]
            return fitted._replace(
                calibration=fit_scores(grounder, root, present, missing, weights)
            )


def _fit(
    labels: list[Label],
    overlaps: Callable[[list[Label], dict[str, float]], list[float | None]],
    choices: dict[str, list[float]] = CHOICES,
) -> Fit:
    outcomes = list(zip(labels, overlaps(labels, {}), strict=True))
    usable = [label for label, overlap in outcomes if overlap is not None]
    failed = {label.video for label, overlap in outcomes if overlap is None}
    if len(names := sorted({label.video for label in usable})) < 2:
        raise LabelError("fitting needs two labelled videos that can be read: one is to check it")
    chosen = choosing_half(names)
    halves = {
        "choosing": [label for label in usable if label.video in chosen],
        "checking": [label for label in usable if label.video not in chosen],
    }

    def miou(own: list[Label], weights: dict[str, float]) -> float:
        return round(100 * float(np.mean([one or 0 for one in overlaps(own, weights)])), 2)

    weights: dict[str, float] = {}
    best = miou(halves["choosing"], weights)
    for name, values in choices.items():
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
