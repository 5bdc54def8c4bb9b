"""The finished results as JSON Lines, CSV or Parquet."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from pydantic_core import PydanticSerializationError, to_json

from dart_vtg.results import SURE_SCORE
from dart_vtg.video.names import printable

Result: TypeAlias = dict[str, Any]
# For each of the manifest's other columns, a value of each type that it holds.
Samples: TypeAlias = dict[str, dict[type, Any]]
Writer: TypeAlias = Callable[[Path, Iterator[Result], Samples], None]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_ROWS_PER_GROUP = 8192
_CSV_COLUMNS = [
    *("id", "video", "query", "found", "start_seconds", "end_seconds", "score"),
    *("duration_seconds", "route", "spectral_entropy", "reasoning", "other_moments", "warnings"),
    *("error_code", "error_message", "format_version", "note", "evidence", "text"),
]


def spreadsheet_text(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return value
    is_formula = _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return printable(f"'{value}" if is_formula else value)


def _json(value: object) -> bytes:
    try:
        return to_json(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
    except PydanticSerializationError:  # half of a surrogate pair, which only an escape can hold
        return json.dumps(value, default=str).encode()


def _json_lines(path: Path, records: Iterator[Result], _: Samples) -> None:
    with path.open("wb") as file:
        file.writelines(_json(record) + b"\n" for record in records)


def _csv(path: Path, records: Iterator[Result], extra: Samples) -> None:
    # With a BOM, without which Excel reads UTF-8 as a local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_CSV_COLUMNS + [printable(f"extra.{column}") for column in extra])
        for record in records:
            least = record.get("min_score", 0) if record["found"] else math.inf
            best, *others = [one for one in record["moments"] if one["score"] >= least] or [{}]
            note = "unsure" if best and best["score"] < SURE_SCORE else None
            cells = record | best | {f"error_{k}": v for k, v in (record["error"] or {}).items()}
            cells.update(other_moments=others or None, warnings="; ".join(record["warnings"]))
            cells.update(note=note)
            values = [*map(cells.get, _CSV_COLUMNS), *map(record["extra"].get, extra)]
            writer.writerow(
                spreadsheet_text(_json(v).decode() if isinstance(v, list | dict) else v)
                for v in values
            )


def _parquet(path: Path, records: Iterator[Result], extra: Samples) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    from dart_launch.tables.schema import result_columns

    fields = result_columns()
    # A column of one simple type keeps it. Any other is JSON text.
    as_json = {column for column, samples in extra.items() if not _is_simple(set(samples))}
    if extra:
        fields["extra"] = pa.struct(
            {
                c: pa.string() if c in as_json else pa.array(s.values()).type
                for c, s in extra.items()
            }
        )
    schema = pa.schema(fields)
    with path.open("wb") as file, ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(records, _ROWS_PER_GROUP)):
            for cells in (record["extra"] for record in group):
                cells.update({c: _json(cells[c]).decode() for c in as_json if c in cells})
                cells.update({c: printable(v) for c, v in cells.items() if isinstance(v, str)})
            writer.write_table(pa.Table.from_pylist(group, schema))


def _is_simple(types: set[type]) -> bool:
    simple: list[set[type]] = [{str}, {bool}, {int, float}, {bytes}, {date}, {datetime}]
    return any(types - {type(None)} <= allowed for allowed in simple)


WRITERS: dict[str, Writer] = {
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    ".csv": _csv,
    ".parquet": _parquet,
}
