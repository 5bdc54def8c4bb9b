"""A batch's input: one request on each line."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pydantic_core import from_json

from dart_launch.server.batches.endpoints import ENDPOINTS
from dart_launch.server.batches.records import BatchError
from dart_launch.server.errors import ApiError
from dart_launch.server.guard import too_large
from dart_launch.server.json_limits import JsonLimits
from dart_launch.tables.text import as_text

MAX_ROWS = 50_000
_MAX_ID_CHARACTERS = 512
_REPORTED_FAULTS = 100
_PIECE_BYTES = 2**18


class Row(NamedTuple):
    """Its body stays on disk, since it may hold a whole video."""

    line: int
    offset: int
    size_bytes: int
    custom_id: str | int | None = None
    video: bytes | None = None  # the digest of its reference
    fault: BatchError | None = None  # why the line is not a request


class UnusableInputError(Exception):
    def __init__(self, *faults: BatchError) -> None:
        self.faults = list(faults)


def copy_as_utf8(source: Path, target: Path, name: str) -> None:
    try:
        with as_text(source.open("rb")) as text, target.open("wb") as copy:
            while piece := text.read(_PIECE_BYTES):
                copy.write(piece.encode())
    except UnicodeError:
        message = f"{name} is not UTF-8 text; give a file with a JSON request on each line"
        raise ApiError(400, "invalid_value", message, "input_file_id") from None


def read_rows(path: Path, endpoint: str, max_line_bytes: int) -> list[Row]:
    """A bad line becomes a row with a fault. Only a file that is bad as a whole is refused."""
    rows: list[Row] = []
    line_of_id: dict[str | int, int] = {}
    with path.open("rb") as file:
        for row, text in _lines(file, max_line_bytes):
            if len(rows) == MAX_ROWS:
                message = f"the file has more than {MAX_ROWS:,} lines, the limit; split it"
                raise UnusableInputError(BatchError(code="limit_exceeded", message=message))
            rows.append(row := _examined(row, text, endpoint, max_line_bytes))
            if row.custom_id is None:
                continue
            if (first := line_of_id.setdefault(row.custom_id, row.line)) != row.line:
                message = f'lines {first} and {row.line} have the same custom_id, "{row.custom_id}"'
                fault = BatchError(code="duplicate_custom_id", message=message, line=row.line)
                raise UnusableInputError(fault)
    if not rows:
        raise UnusableInputError(BatchError(code="empty_file", message="the file has no requests"))
    if len(faults := [row.fault for row in rows if row.fault]) == len(rows):
        raise UnusableInputError(*faults[:_REPORTED_FAULTS])
    return rows


def read_bodies(path: Path, rows: list[Row]) -> list[dict[str, Any]]:
    bodies = []
    with path.open("rb") as file:
        for row in rows:
            file.seek(row.offset)
            bodies.append(_value_of(file.read(row.size_bytes))["body"])
    return bodies


def _lines(file: BinaryIO, max_bytes: int) -> Iterator[tuple[Row, bytes]]:
    """Those that are not blank. Of one that is too long, only the start is held."""
    for number in count(1):
        offset = file.tell()
        if not (text := file.readline(max_bytes + 1)):
            return
        rest = text
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(_PIECE_BYTES)
        if not text.isspace():
            yield Row(number, offset, file.tell() - offset), text


def _examined(row: Row, text: bytes, endpoint: str, max_bytes: int) -> Row:
    try:
        if row.size_bytes > max_bytes:
            raise too_large("line", max_bytes, "--max-json")
        request = _parse(text)
        custom_id = request.get("custom_id")
        if type(custom_id) not in {str, int} or len(str(custom_id)) > _MAX_ID_CHARACTERS:
            raise _invalid("custom_id", f"text of up to {_MAX_ID_CHARACTERS} characters")
        row = row._replace(custom_id=custom_id)
        if str(request.get("method", "POST")).upper() != "POST":
            raise _invalid("method", "POST")
        if request.get("url", endpoint) != endpoint:
            raise _invalid("url", f"the batch's endpoint, {endpoint}")
        if not isinstance(request.get("body"), dict):
            raise _invalid("body", "a JSON object")
    except ApiError as error:
        message = f"line {row.line}: {error.detail}"
        fault = BatchError(code=error.code, message=message, line=row.line, param=error.param)
        return row._replace(fault=fault)
    video = ENDPOINTS[endpoint].video_of(request["body"])
    return row._replace(video=video.digest() if video else None)


def _parse(text: bytes) -> dict[str, Any]:
    limits = JsonLimits()
    for start in range(0, len(text), _PIECE_BYTES):
        limits.feed(text[start : start + _PIECE_BYTES])
    try:
        request = _value_of(text)
    except ValueError:
        request = None
    if not isinstance(request, dict):
        raise ApiError(400, "invalid_json", "write one whole JSON object on each line")
    return request


def _value_of(line: bytes) -> Any:
    return from_json(line.rstrip().removesuffix(b","))  # as a line cut out of an array ends


def _invalid(param: str, expected: str) -> ApiError:
    return ApiError(400, "invalid_value", f"{param} must be {expected}", param)
