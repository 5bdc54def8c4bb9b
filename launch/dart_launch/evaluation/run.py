"""Scores a predictions file, or first makes one with the bulk job."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from dart_launch.corpus import ground_corpus
from dart_launch.evaluation.label_files import (
    LabelError,
    impossible_times,
    published_set,
    read_durations,
    read_labels,
)
from dart_launch.evaluation.prediction_files import read_predictions
from dart_launch.evaluation.published import paper_rows
from dart_launch.evaluation.videos import shifted, with_files, with_prefixes
from dart_launch.tables.records import plain
from dart_vtg.errors import SettingsError
from dart_vtg.evaluation.scoring import Label, Prediction, score
from dart_vtg.settings import Settings

File = str | os.PathLike[str]


def evaluate(
    annotations: File,
    settings: Settings | None = None,
    *,
    videos: File | None = None,
    predictions: File | None = None,
    out: File | None = None,
    durations: File | None = None,
    split_by: str | None = None,
    prepend_seconds: float = 0,
    **options: Any,
) -> dict[str, Any]:
    """Give `videos` or `predictions`. `options` are those of `ground_corpus`."""
    if (videos is None) == (predictions is None):
        raise SettingsError("give either --videos, to run the engine, or --predictions")
    if out and (predictions or Path(out).suffix.lower() != ".jsonl"):
        raise SettingsError("--out keeps the predictions of a run with --videos, in a .jsonl file")
    labels = read_labels(Path(annotations))
    split_by = split_by and plain(split_by)
    if split_by and not any(split_by in label.columns for label in labels):
        raise LabelError(f'{annotations} has no column "{split_by}" to split by')
    if durations:
        known = read_durations(Path(durations))
        labels = [
            label._replace(duration_seconds=known.get(label.video, label.duration_seconds))
            for label in labels
        ]
    written, labels = labels, shifted(labels, prepend_seconds)
    if videos is not None:
        settings = settings or Settings.load()
        found = _predict(labels, os.fspath(videos), prepend_seconds, out, settings, options)
    elif predictions is not None:
        found = read_predictions(Path(predictions), labels)
    failed = (label.video for label, own in zip(labels, found, strict=True) if own.has_failed)
    causes = dict(prediction.failure for prediction in reversed(found) if prediction.failure)
    lengths = (one.duration_seconds and one.duration_seconds - prepend_seconds for one in found)
    return score(labels, found, split_by) | {
        "paper": paper_rows(published_set(Path(annotations), labels), prepend_seconds),
        "failed_videos": sorted(set(failed)),
        "causes": causes,
        "impossible_labels": list(filter(None, map(impossible_times, written, lengths))),
    }


def _predict(
    labels: list[Label],
    videos: str,
    prepend_seconds: float,
    out: File | None,
    settings: Settings,
    options: dict[str, Any],
) -> list[Prediction]:
    with tempfile.TemporaryDirectory() as folder:
        manifest, results = Path(folder, "labels.jsonl"), Path(out or Path(folder, "results.jsonl"))
        labels = with_files(labels, videos)
        # Hidden, or under --videos the copies would be taken for the videos themselves.
        copies = results.with_name(f".{results.name}.videos")
        labels = with_prefixes(labels, videos, prepend_seconds, copies, settings)
        rows = ({"id": one.id, "video": one.video, "query": one.query} for one in labels)
        manifest.write_text("".join(json.dumps(row) + "\n" for row in rows))
        # People often have only part of a data set, so missing videos are no reason to stop.
        options.setdefault("max_failure_share", 1)
        ground_corpus(manifest, results, settings.with_many_moments(), videos=videos, **options)
        return read_predictions(results, labels)
