"""Reads our own results, or predictions in QVHighlights' format, and pairs them with labels."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dart_launch.evaluation.label_files import LabelError, explained, lines_of, span
from dart_launch.evaluation.video_names import Likeness, VideoNames
from dart_launch.tables.cells import seconds, text_of
from dart_vtg.evaluation.scoring import Label, Prediction
from dart_vtg.video.names import composed

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # word processors curl them


class _Entry(NamedTuple):
    id: str
    video: str
    query: str
    prediction: Prediction


class _Closest(NamedTuple):
    likeness: Likeness
    entry: _Entry  # the first with that likeness
    has_rival: bool  # of another file


def read_predictions(path: Path, labels: Sequence[Label]) -> list[Prediction]:
    """By video and query, and by id where those repeat or are left out. None gives no moments."""
    asked: dict[str, set[str]] = defaultdict(set)  # under "", every video
    for label in labels:
        for query in ("", _words(label.query)):
            asked[query].add(label.video)
    names_for = cache(lambda query: VideoNames(asked[query]))
    # For each video and query, the entries under each id, and all of them under None.
    by_content: dict[tuple[str, str, str | None], _Closest] = {}
    by_id: dict[tuple[str, str, str], Prediction] = {}
    for where, line in lines_of(path):
        with explained(where):
            entry = _entry(json.loads(line))
        # It answers only the labels closest to it, so clip.mp4 never stands in for clip.mov.
        likeness, videos = names_for(entry.query).closest(entry.video)
        for video in videos if entry.video else [""]:
            if video and entry.query:
                for key in ((video, entry.query, id) for id in (None, entry.id)):
                    by_content[key] = _closer(by_content.get(key), likeness, entry)
            else:
                by_id[entry.id, video, entry.query] = entry.prediction

    def find(label: Label) -> Prediction:
        id, query = _id(label.id), _words(label.query)
        if not (alike := by_content.get((label.video, query, None))):
            keys = (id, label.video, ""), (id, "", query), (id, "", "")
            return next((by_id[key] for key in keys if key in by_id), Prediction([]))
        own = by_content.get((label.video, query, id), alike)
        best = own if own.likeness == alike.likeness else alike
        if best.has_rival:
            raise LabelError(f"{path} has predictions for several files that may be {label.video}")
        return best.entry.prediction

    return list(map(find, labels))


def _closer(held: _Closest | None, likeness: Likeness, entry: _Entry) -> _Closest:
    if held is None or likeness > held.likeness:
        return _Closest(likeness, entry, has_rival=False)
    is_rival = likeness == held.likeness and entry.video != held.entry.video
    return held._replace(has_rival=True) if is_rival else held


def _entry(record: dict[str, Any]) -> _Entry:
    id, video = record.get("id", record.get("qid")), record.get("video") or record.get("vid")
    query = _words(text_of(record.get("query")))
    return _Entry(_id(id), text_of(video), query, _prediction(record))


def _id(value: object) -> str:
    """pandas writes 12 as 12.0 once its column has had a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", text_of(value))


def _words(query: str) -> str:
    return " ".join(composed(query).translate(_STRAIGHT_QUOTES).split())


def _prediction(record: dict[str, Any]) -> Prediction:
    if "pred_relevant_windows" in record:
        return Prediction(list(map(span, record["pred_relevant_windows"])))
    moments = [span([m["start_seconds"], m["end_seconds"]]) for m in record["moments"]]
    error = record.get("error")
    failure = (error["code"], error["message"]) if error else None
    return Prediction(moments, seconds(record.get("duration_seconds") or 0), failure)
