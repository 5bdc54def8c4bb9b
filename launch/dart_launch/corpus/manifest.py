"""A job's rows, one at a time, from a table or a folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from dart_launch.corpus import storage
from dart_launch.corpus.errors import ManifestError
from dart_launch.tables.cells import text_of
from dart_launch.tables.reading import READERS, read_table
from dart_launch.tables.records import OWN_COLUMNS, REQUIRED, Record, TableError, plain
from dart_vtg.errors import GroundingError


class Row(NamedTuple):
    id: str
    video: str
    query: str
    extra: dict[str, Any]
    fault: str | None = None
    decimal_marks: str = "."


def read_manifest(location: str, name: str) -> Iterator[Row]:
    if (suffix := storage.suffix(location)) not in READERS:
        raise ManifestError(
            f"{name} is not a manifest: give a .csv, .tsv, .xlsx, .jsonl or .parquet file, "
            "or a folder with --query"
        )
    with _explained(location, name), storage.reading(location) as file:
        for number, record in enumerate(read_table(file, suffix, name), 1):
            yield _row(number, record)


def every_pair(videos: Iterable[str], queries: Sequence[str]) -> Iterator[Row]:
    pairs = ((video, query) for video in videos for query in queries)
    return (Row(str(number), *pair, {}) for number, pair in enumerate(pairs, 1))


@contextmanager
def _explained(location: str, name: str) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise ManifestError(str(error)) from None
    except GroundingError:
        raise
    except FileNotFoundError:
        raise ManifestError(f"{name} does not exist; check the path") from None
    except storage.error_types(location) as error:
        raise ManifestError(f"{name} cannot be read: {storage.reason(error)}") from None


def _row(number: int, record: Record) -> Row:
    cells, fault, decimal_marks = record
    own = {plain(column): value for column, value in cells.items() if plain(column) in OWN_COLUMNS}
    extra = {column: value for column, value in cells.items() if plain(column) not in OWN_COLUMNS}
    for column in REQUIRED:
        if isinstance(own.get(column), list | dict):
            fault = fault or f'row {number} has several values for "{column}"; give each a row'
        elif text_of(own.get(column)) == '"':
            fault = fault or f'row {number} has a ditto mark for "{column}"; write the value out'
    if not (video := text_of(own.get("video"))):
        fault = fault or f"row {number} names no video"
    # An unreadable line has lost its own id, and its number may be another row's.
    id = text_of(own.get("id")) or (str(number) if cells else f"row {number}")
    return Row(id, video, text_of(own.get("query")), extra, fault, decimal_marks)
