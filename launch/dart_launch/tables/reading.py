"""Reads a table of videos and queries, one record at a time."""

import json
from collections.abc import Callable, Iterator
from typing import BinaryIO

from dart_launch.tables.cells import text_of
from dart_launch.tables.delimited import read_delimited
from dart_launch.tables.records import Record, TableError, check_columns, is_header
from dart_launch.tables.text import NOT_TEXT, as_text
from dart_launch.tables.workbook import read_workbook
from dart_vtg.errors import first_line


def read_table(file: BinaryIO, suffix: str, name: str) -> Iterator[Record]:
    """Blank rows are passed over. `suffix` must be one of `READERS`."""
    try:
        for record in READERS[suffix](file, name):
            if record.fault or any(map(text_of, record.cells.values())):
                yield record
    except UnicodeError:
        raise TableError(f"{name} {NOT_TEXT}") from None


def _json_lines(file: BinaryIO, name: str) -> Iterator[Record]:
    columns: list[str] = []
    is_checked = False
    for number, line in enumerate(as_text(file), 1):
        if not line.strip():
            continue
        if not columns and line.lstrip().startswith("["):
            raise TableError(f"{name} is a JSON array; write one object on each line")
        try:
            cells = json.loads(line.rstrip().removesuffix(","))
        except (ValueError, RecursionError):
            cells = None
        if not isinstance(cells, dict):
            yield Record({}, f"line {number} is not a JSON object")
            continue
        if not is_checked:
            columns, is_checked = columns or list(cells), is_header(cells)
        yield Record(cells)
    if not is_checked:
        check_columns(columns, name)


def _parquet(file: BinaryIO, name: str) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file)
        check_columns(table.schema_arrow.names, name)
        for batch in table.iter_batches(4096):
            yield from map(Record, batch.to_pylist())
    except pyarrow.ArrowException as error:
        raise TableError(f"{name} is not a readable Parquet file: {first_line(error)}") from None


READERS: dict[str, Callable[[BinaryIO, str], Iterator[Record]]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    ".parquet": _parquet,
}
