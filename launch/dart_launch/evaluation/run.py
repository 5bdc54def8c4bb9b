"""Scores a predictions file, or first makes one with the bulk job."""

import json
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from dart_launch.corpus import ground_corpus
from dart_launch.corpus.manifest import list_videos
from dart_launch.evaluation.label_files import LabelError, read_durations, read_labels
from dart_launch.evaluation.prediction_files import read_predictions, video_id
from dart_vtg.errors import SettingsError
from dart_vtg.evaluation.scoring import Label, Prediction, score
from dart_vtg.settings import Settings
from dart_vtg.video.messages import locate

_TOP_K = 10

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
    **options: Any,
) -> dict[str, Any]:
    """Give `videos` or `predictions`. `options` are those of `ground_corpus`."""
    if (videos is None) == (predictions is None):
        raise SettingsError("give either --videos, to run the engine, or --predictions")
    if out and (predictions or Path(out).suffix.lower() != ".jsonl"):
        raise SettingsError("--out keeps the predictions of a run with --videos, in a .jsonl file")
    labels = read_labels(Path(annotations))
    split_by = split_by and split_by.lower()
    if split_by and not any(split_by in label.columns for label in labels):
        raise LabelError(f'{annotations} has no column "{split_by}" to split by')
    if durations:
        known = read_durations(Path(durations))
        labels = [
            label._replace(duration_seconds=known.get(label.video, label.duration_seconds))
            for label in labels
        ]
    if videos is not None:
        found = _predict(labels, os.fspath(videos), out, settings or Settings.load(), options)
    elif predictions is not None:
        found = read_predictions(Path(predictions), labels)
    failed = (label.video for label, own in zip(labels, found, strict=True) if not own.moments)
    causes = dict(prediction.failure for prediction in reversed(found) if prediction.failure)
    return score(labels, found, split_by) | {"failed_videos": sorted(set(failed)), "causes": causes}


def _predict(
    labels: list[Label], videos: str, out: File | None, settings: Settings, options: dict[str, Any]
) -> list[Prediction]:
    if "top_k" not in settings.model_fields_set:
        settings = settings.changed(top_k=_TOP_K)
    files = defaultdict(list)
    for path in list_videos(locate(videos), videos):
        files[video_id(path)].append(path)

    def file_of(video: str) -> str:
        is_bare_id = video_id(video) == video.removeprefix("v_")
        if len(matches := files[video_id(video)] if is_bare_id else []) > 1:
            raise LabelError(f"{videos} holds {' and '.join(matches)} for {video}; keep one")
        return matches[0] if matches else video

    with tempfile.TemporaryDirectory() as folder:
        manifest, results = Path(folder, "labels.jsonl"), Path(out or Path(folder, "results.jsonl"))
        rows = ({"id": one.id, "video": file_of(one.video), "query": one.query} for one in labels)
        manifest.write_text("".join(json.dumps(row) + "\n" for row in rows))
        # People often have only part of a data set, so missing videos are no reason to stop.
        options.setdefault("max_failure_share", 1)
        ground_corpus(manifest, results, settings, videos=videos, **options)
        return read_predictions(results, labels)
