"""Reads our own results, or predictions in QVHighlights' format, and pairs them with labels."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from dart_launch.evaluation.label_files import LabelError, explained, lines_of, seconds, span
from dart_vtg.evaluation.scoring import Label, Prediction
from dart_vtg.video.names import VIDEO_SUFFIXES


class _Entry(NamedTuple):
    id: str
    video: str
    query: str
    prediction: Prediction


def read_predictions(path: Path, labels: Sequence[Label]) -> list[Prediction]:
    """By video and query, and by id where those repeat or are left out. None gives no moments."""
    by_id, by_content = {}, defaultdict(list)
    for where, line in lines_of(path):
        with explained(where):
            record = json.loads(line)
            entry = _Entry(
                str(record.get("id", record.get("qid"))),
                record.get("video") or record.get("vid") or "",
                record.get("query", "").strip(),
                _prediction(record),
            )
            by_content[video_id(entry.video), entry.query].append(entry)
            if not (entry.video and entry.query):
                by_id[entry.id] = entry

    def find(label: Label) -> Prediction:
        alike = by_content.get((video_id(label.video), label.query), [])
        entries = [entry for entry in alike if _may_be_one_file(entry.video, label.video)]
        entry = next((e for e in entries if e.id == label.id), by_id.get(label.id))
        if not entry and len({e.video for e in entries}) > 1:
            raise LabelError(f"{path} has predictions for several files that may be {label.video}")
        entry = entry or next(iter(entries), None)
        return entry.prediction if entry else Prediction([])

    return list(map(find, labels))


def _may_be_one_file(first: str, second: str) -> bool:
    """Their folders agree as far as both name them."""
    folders = (reversed(PureWindowsPath(name).parent.parts) for name in (first, second))
    return all(one == other for one, other in zip(*folders, strict=False))


def video_id(name: str) -> str:
    """Label files give bare ids. ActivityNet's start with `v_`, which its files' names may lack."""
    path = PureWindowsPath(name)
    return (path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name).removeprefix("v_")


def _prediction(record: dict[str, Any]) -> Prediction:
    if "pred_relevant_windows" in record:
        return Prediction(list(map(span, record["pred_relevant_windows"])))
    moments = [span([m["start_seconds"], m["end_seconds"]]) for m in record["moments"]]
    error = record.get("error")
    failure = (error["code"], error["message"]) if error else None
    return Prediction(moments, seconds(record.get("duration_seconds") or 0), failure)
