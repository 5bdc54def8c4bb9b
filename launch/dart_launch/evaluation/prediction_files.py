"""Reads our own results, or predictions in QVHighlights' format, and pairs them with labels."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from dart_launch.corpus.manifest import VIDEO_SUFFIXES
from dart_launch.evaluation.label_files import explained, lines_of, seconds, span
from dart_vtg.evaluation.scoring import Label, Prediction


def read_predictions(path: Path, labels: Sequence[Label]) -> list[Prediction]:
    """By id where the query agrees, else by video and query. A label with none gets no moments."""
    by_id, by_content = {}, {}
    for where, line in lines_of(path):
        with explained(where):
            record = json.loads(line)
            prediction, query = _prediction(record), record.get("query", "").strip()
            video = video_id(record.get("video") or record.get("vid") or "")
            by_id[str(record.get("id", record.get("qid")))] = video, query, prediction
            by_content[video, query] = prediction

    def find(label: Label) -> Prediction:
        own = video_id(label.video), label.query
        video, query, prediction = by_id.get(label.id, ("", "", None))
        if prediction and video in {"", own[0]} and query in {"", own[1]}:
            return prediction
        return by_content.get(own, Prediction([]))

    return list(map(find, labels))


def video_id(name: str) -> str:
    """Label files give bare ids. ActivityNet's start with `v_`, which its files' names may lack."""
    path = PureWindowsPath(name)
    return (path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name).removeprefix("v_")


def _prediction(record: dict[str, Any]) -> Prediction:
    if "pred_relevant_windows" in record:
        return Prediction(list(map(span, record["pred_relevant_windows"])))
    moments = [span([m["start_seconds"], m["end_seconds"]]) for m in record["moments"]]
    return Prediction(moments, seconds(record.get("duration_seconds") or 0))
