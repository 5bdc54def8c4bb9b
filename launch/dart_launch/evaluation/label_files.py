"""Reads label files as they are published."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dart_launch.corpus.manifest import read_manifest
from dart_launch.evaluation.published import CHARADES, TEST_SET_SIZES
from dart_vtg.errors import InputError
from dart_vtg.evaluation.scoring import Label
from dart_vtg.video.timeline import Span

_CHARADES_LINE = re.compile(r"(\S+)\s+(\S+)\s+(\S+?)\s*##(.*)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")


class LabelError(InputError):
    """One unreadable label or prediction refuses its file: scores without it would be wrong."""

    code = "invalid_labels"


def read_labels(path: Path, *, allow_absent: bool = False) -> list[Label]:
    """With `allow_absent`, a row with no times says "this does not happen", and has no windows."""
    suffix = path.suffix.lower()
    start = read_text(path).lstrip().partition("\n")[0] if suffix in {".txt", ".jsonl"} else ""
    if suffix == ".json":
        labels = list(_by_video(path))
    elif "##" in start and suffix == ".txt":
        labels = list(_charades_sta(path))
    elif '"relevant_windows"' in start:
        labels = list(_qvhighlights(path))
    else:
        labels = list(_manifest(path, allow_absent))
    if not labels:
        raise LabelError(f"{path} holds no labels")
    return labels


def published_set(path: Path, labels: list[Label]) -> str | None:
    """The published test set that these labels are, or in Charades-STA's layout may be part of."""
    if path.suffix.lower() == ".json":
        sizes = TEST_SET_SIZES.items()
        return next((name for name, size in sizes if size == len(labels)), None)
    is_charades = path.suffix.lower() == ".txt" and not labels[0].columns
    return CHARADES if is_charades and len(labels) <= TEST_SET_SIZES[CHARADES] else None


def read_durations(path: Path) -> dict[str, float]:
    """A JSON object that gives each video its length, as a number or under `duration`."""
    with explained(str(path)):
        return {
            video: seconds(entry["duration"] if isinstance(entry, dict) else entry)
            for video, entry in json.loads(read_text(path)).items()
        }


def _charades_sta(path: Path) -> Iterator[Label]:
    for number, (where, line) in enumerate(lines_of(path), 1):
        with explained(where):
            if not (match := _CHARADES_LINE.fullmatch(line)):
                raise ValueError("expected VIDEO START END##QUERY")
            video, start, end, query = match.groups()
            yield Label(str(number), video, query.strip(), [span([start, end])], None, {})


def _by_video(path: Path) -> Iterator[Label]:
    """ActivityNet Captions, Charades-CD and Charades-CG."""
    number = 0
    with explained(str(path)):
        videos = json.loads(read_text(path)).items()
    for video, entry in videos:
        with explained(f"{path}, video {video}"):
            duration = seconds(entry.get("duration") or entry.get("video_duration") or 0)
            for query, times in zip(entry["sentences"], entry["timestamps"], strict=True):
                number += 1
                yield Label(str(number), video, query.strip(), [span(times)], duration, {})


def _qvhighlights(path: Path) -> Iterator[Label]:
    for where, line in lines_of(path):
        with explained(where):
            entry = json.loads(line)
            if not (windows := list(map(span, entry["relevant_windows"]))):
                raise ValueError("it has no window")
            id, video, duration = str(entry["qid"]), str(entry["vid"]), seconds(entry["duration"])
            yield Label(id, video, entry["query"].strip(), windows, duration, entry)


def _manifest(path: Path, allow_absent: bool) -> Iterator[Label]:
    for number, row in enumerate(read_manifest(str(path), str(path)), 1):
        with explained(f"{path}, row {number}"):
            if row.fault:
                raise ValueError(row.fault)
            columns = {name.strip().lower(): value for name, value in row.extra.items()}
            names = "start_seconds", "end_seconds"
            is_absent = allow_absent and all(columns.get(name) in (None, "") for name in names)
            windows = [] if is_absent else [span([columns[name] for name in names])]
            duration = seconds(columns.get("duration_seconds") or 0)
            yield Label(row.id, row.video, row.query, windows, duration, columns)


def span(times: Any) -> Span:
    return Span(seconds(times[0]), seconds(times[1]))


def seconds(value: Any) -> float:
    text = str(value).strip()
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise ValueError(f"the comma in {text} may mark thousands or decimals; write a point")
    try:
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number of seconds")


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise LabelError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise LabelError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after words that say where it stands."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


@contextmanager
def explained(where: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise LabelError(f"{where} has no {error}") from None
    except ValueError as error:
        raise LabelError(f"{where} cannot be read: {error}") from None
    except (TypeError, AttributeError, IndexError):
        raise LabelError(f"{where} is in no known layout; see docs/evaluation.md") from None
