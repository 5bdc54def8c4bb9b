"""Reads a manifest's rows, one at a time, from files as people save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from dart_launch.corpus import storage
from dart_launch.corpus.errors import ManifestError
from dart_vtg.errors import GroundingError, first_line
from dart_vtg.video.names import is_video_name

_REQUIRED = ("video", "query")
_OWN_COLUMNS = {"id", *_REQUIRED}
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_UNNAMED = re.compile(r"column \d+")

# A row's cells by column, and what is wrong with it, if anything.
_Record: TypeAlias = tuple[dict[str, Any], str | None]


class Row(NamedTuple):
    id: str
    video: str
    query: str
    extra: dict[str, Any]
    fault: str | None = None


def read_manifest(location: str, name: str) -> Iterator[Row]:
    suffix = PurePosixPath(location).suffix.lower()
    if suffix not in _READERS:
        raise ManifestError(
            f"{name} is not a manifest: give a .csv, .tsv, .jsonl or .parquet file, "
            "or a folder with --query"
        )
    with _explained(location, name), storage.reading(location) as file:
        records = (
            r for r in _READERS[suffix](file, name) if r[1] or any(map(_text, r[0].values()))
        )
        for number, (cells, fault) in enumerate(records, 1):
            yield _row(number, cells, fault)


def read_folder(location: str, name: str, queries: Sequence[str]) -> Iterator[Row]:
    pairs = ((video, query) for video in list_videos(location, name) for query in queries)
    return (Row(str(number), *pair, {}) for number, pair in enumerate(pairs, 1))


def list_videos(location: str, name: str) -> list[str]:
    """Relative paths of the videos under a folder. Hidden files and folders are left out."""
    files = storage.file_system(location)
    with _explained(location, name):
        if not files.isdir(location):
            raise ManifestError(f"{name} is not a folder; give a folder of videos")
        root = files.info(location)["name"]
        paths = [PurePosixPath(path).relative_to(root) for path in sorted(files.find(location))]
    return [str(path) for path in paths if is_video_name(path)]


@contextmanager
def _explained(location: str, name: str) -> Iterator[None]:
    try:
        yield
    except GroundingError:
        raise
    except UnicodeError:
        raise ManifestError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except FileNotFoundError:
        raise ManifestError(f"{name} does not exist; check the path") from None
    except storage.error_types(location) as error:
        raise ManifestError(f"{name} cannot be read: {storage.reason(error)}") from None


def _row(number: int, cells: dict[str, Any], fault: str | None) -> Row:
    own = {
        _plain(column): value for column, value in cells.items() if _plain(column) in _OWN_COLUMNS
    }
    extra = {column: value for column, value in cells.items() if _plain(column) not in _OWN_COLUMNS}
    for column in _REQUIRED:
        if isinstance(own.get(column), list | dict):
            fault = fault or f'row {number} has several values for "{column}"; give each a row'
    if not (video := _text(own.get("video"))):
        fault = fault or f"row {number} names no video"
    # An unreadable line has lost its own id, and its number may be another row's.
    id = _text(own.get("id")) or (str(number) if cells else f"row {number}")
    return Row(id, video, _text(own.get("query")), extra, fault)


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _plain(column: str) -> str:
    return column.strip().lower()


def _check_columns(columns: Iterable[str], name: str) -> None:
    found = [column.strip() for column in columns if column.strip()]
    known = [_plain(column) if _plain(column) in _OWN_COLUMNS else column for column in found]
    if not found:
        raise ManifestError(f"{name} is empty, or no line of it can be read")
    for column in _REQUIRED:
        if column not in known:
            listed = ", ".join(found)[:200]
            raise ManifestError(
                f'{name} has no "{column}" column (found: {listed}); rename or add it'
            )
    if twice := [column for column in known if known.count(column) > 1]:
        raise ManifestError(f'{name} has two columns named "{twice[0]}"; rename one')


def _delimited(file: BinaryIO, name: str) -> Iterator[_Record]:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    lines_before, separator, columns = _header(text, name)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = lines_before + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if lines_before + reader.line_num > line:  # later rows would vanish into this one
                raise ManifestError(
                    f"{name}, line {line}: a quote is not closed; mend it"
                ) from None
            yield {}, f"line {line} has a stray quote or a huge cell ({error})"
            continue
        named = dict(zip(columns, [*cells, *[""] * len(columns)], strict=False))
        fault = None
        if any(cell.strip() for cell in cells[len(columns) :]):
            fault = (
                f"line {line} has more cells than the header; quote text that holds {separator!r}"
            )
        yield {k: v for k, v in named.items() if v or not _UNNAMED.fullmatch(k)}, fault


def _header(lines: Iterator[str], name: str) -> tuple[int, str, list[str]]:
    """The first line that names the columns. It also shows the separator."""
    best: list[str] = []
    best_rank = (0, 0)
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []
            )
            rank = (len(set(map(_plain, cells)) & set(_REQUIRED)), len(cells))
            if rank[0] == len(_REQUIRED):
                _check_columns(cells, name)
                return (
                    number,
                    separator,
                    [c.strip() or f"column {i}" for i, c in enumerate(cells, 1)],
                )
            if rank > best_rank:
                best, best_rank = cells, rank
    _check_columns(best, name)
    raise AssertionError("a header that lacks a column was not refused")


def _json_lines(file: BinaryIO, name: str) -> Iterator[_Record]:
    columns: list[str] = []
    is_checked = False
    for number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig"), 1):
        if not line.strip():
            continue
        if not columns and line.lstrip().startswith("["):
            raise ManifestError(f"{name} is a JSON array; write one object on each line")
        try:
            record = json.loads(line.rstrip().removesuffix(","))
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            yield {}, f"line {number} is not a JSON object"
            continue
        if not is_checked:
            columns = columns or list(record)
            is_checked = set(map(_plain, record)).issuperset(_REQUIRED)
        yield record, None
    if not is_checked:
        _check_columns(columns, name)


def _parquet(file: BinaryIO, name: str) -> Iterator[_Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file)
        _check_columns(table.schema_arrow.names, name)
        for batch in table.iter_batches(4096):
            yield from ((record, None) for record in batch.to_pylist())
    except pyarrow.ArrowException as error:
        raise ManifestError(f"{name} is not a readable Parquet file: {first_line(error)}") from None


_READERS: dict[str, Callable[[BinaryIO, str], Iterator[_Record]]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
