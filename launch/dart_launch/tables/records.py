"""What every table reader gives, and the rules for a header that they share."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from dart_vtg.errors import InputError

REQUIRED = ("video", "query")
OWN_COLUMNS = {"id", *REQUIRED}
# The header is looked for among this many first rows.
TITLE_ROWS = 20


class TableError(InputError):
    code = "invalid_table"


class Record(NamedTuple):
    cells: dict[str, Any]  # by column; none where the line could not be read
    fault: str | None = None
    decimal_marks: str = "."  # those that cannot be grouping thousands in this file


@lru_cache(1024)
def plain(column: str) -> str:
    """One spelling for `Start Seconds`, `start-seconds` and `start_seconds`."""
    return re.sub(r"[\s_-]+", "_", column.strip().lower())


def is_header(cells: Iterable[str]) -> bool:
    return not _missing(cells)


def likeliest_header(rows: Iterable[list[str]]) -> list[str]:
    return max(
        rows, key=lambda row: (len(set(map(plain, row)) & OWN_COLUMNS), len(row)), default=[]
    )


def check_columns(columns: Iterable[str], name: str) -> None:
    found = [column.strip() for column in columns if column.strip()]
    known = list(map(plain, found))
    if not found:
        raise TableError(f"{name} is empty, or no line of it can be read")
    if column := _missing(found):
        listed = ", ".join(found)[:200]
        raise TableError(f'{name} has no "{column}" column (found: {listed}); rename or add it')
    distinct = [p if p in OWN_COLUMNS else c for c, p in zip(found, known, strict=True)]
    if twice := [column for column in distinct if distinct.count(column) > 1]:
        raise TableError(f'{name} has two columns named "{twice[0]}"; rename one')


def _missing(columns: Iterable[str]) -> str | None:
    """An image can be the whole query."""
    known = {"query" if plain(column) == "image" else plain(column) for column in columns}
    return next((column for column in REQUIRED if column not in known), None)


def by_column(header: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """A short row is filled with blanks. An unnamed column appears only where it has a value."""
    pairs = enumerate(zip(header, [*cells, *[""] * len(header)], strict=False), 1)
    return {
        column.strip() or f"column {number}": cell
        for number, (column, cell) in pairs
        if cell or column.strip()
    }
