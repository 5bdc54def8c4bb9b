"""Reads label files as they are published."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from dart_launch.corpus.manifest import read_manifest
from dart_launch.evaluation.published import CHARADES, TEST_SET_SIZES
from dart_launch.tables.cells import seconds, text_of
from dart_launch.tables.records import plain
from dart_launch.tables.text import NOT_TEXT, as_text
from dart_vtg.errors import InputError
from dart_vtg.evaluation.scoring import Label
from dart_vtg.video.timeline import Span

_TIMES = "start_seconds", "end_seconds"
_CHARADES_LINE = re.compile(r"(\S+)\s+(\S+)\s+(\S+?)\s*##(.*)")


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


def impossible_times(label: Label, duration_seconds: float | None = None) -> str | None:
    """Why no answer can match the label. It is not refused: published sets hold such."""
    length = label.duration_seconds or duration_seconds or math.inf
    for start, end in label.windows:
        for is_so, fault in [
            (min(start, end) < 0, "has a negative time"),
            (end <= start, "does not end after it starts"),
            (start >= length, f"starts after the video's end at {length:g} s"),
        ]:
            if is_so:
                return f"label {label.id} ({label.video}, {start:g} to {end:g} s) {fault}"
    return None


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
        if row.fault:
            raise LabelError(f"{path} cannot be read: {row.fault}")
        with explained(f"{path}, row {number}"):
            if not row.query:  # such as a row of totals
                raise ValueError("it has no query")
            columns = {plain(name): value for name, value in row.extra.items()}
            if twice := _repeated_time(row.extra):
                raise ValueError(f'two columns are named "{twice}"; rename one')
            in_seconds = partial(seconds, decimal_marks=row.decimal_marks)
            is_absent = allow_absent and not any(text_of(columns.get(name)) for name in _TIMES)
            windows = [] if is_absent else [Span(*(in_seconds(columns[name]) for name in _TIMES))]
            duration = in_seconds(text_of(columns.get("duration_seconds")) or 0)
            yield Label(row.id, row.video, row.query, windows, duration, columns)


def _repeated_time(columns: Iterable[str]) -> str | None:
    names = list(map(plain, columns))
    return next((name for name in _TIMES if names.count(name) > 1), None)


def span(times: Any) -> Span:
    return Span(seconds(times[0]), seconds(times[1]))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return as_text(file).read()
    except OSError as error:
        raise LabelError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise LabelError(f"{path} {NOT_TEXT}") from None


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after words that say where it stands."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if number == 1 and line.lstrip().startswith("[") and "##" not in line:
            raise LabelError(f"{path} is a JSON array; write one object on each line")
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
