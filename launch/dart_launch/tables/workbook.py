"""Excel workbooks. A sheet gives the text that it would as CSV."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any, BinaryIO

from dart_launch.tables.records import (
    TITLE_ROWS,
    Record,
    TableError,
    by_column,
    check_columns,
    is_header,
    likeliest_header,
)
from dart_vtg.errors import first_line


def read_workbook(file: BinaryIO, name: str) -> Iterator[Record]:
    """The one visible sheet that has the required columns."""
    tables, tried = {}, []
    for title, rows in _sheets(file, name):
        for row in islice(rows, TITLE_ROWS):
            if is_header(row):
                tables[title] = row, rows
                break
            tried.append(row)
    if len(tables) > 1:
        raise TableError(
            f"{name} has rows on several sheets ({', '.join(tables)}); hide all but one"
        )
    header, rows = next(iter(tables.values()), (likeliest_header(tried), iter([])))
    check_columns(header, name)
    for cells in rows:
        yield Record(by_column([*header, *[""] * (len(cells) - len(header))], cells))


def _sheets(file: BinaryIO, name: str) -> Iterator[tuple[str, Iterator[list[str]]]]:
    import openpyxl

    # They are about styles and rules that would be lost on saving.
    warnings.filterwarnings("ignore", module="openpyxl")

    def rows_of(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs state too few rows
        with _explained(name):
            yield from (list(map(_text, row)) for row in sheet.iter_rows())

    with _explained(name):
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    return ((sheet.title, rows_of(sheet)) for sheet in sheets if sheet.sheet_state == "visible")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise TableError(
            f"{name} is not a readable workbook ({first_line(error)}); "
            "save it as .xlsx with no password"
        ) from None


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        shown = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # Excel stores a typed 1:23 as hours and minutes, but shows and exports it as typed.
        if not seconds and "s" not in cell.number_format.lower():
            return shown
        return f"{shown}:{seconds:06.3f}".rstrip("0").removesuffix(".")
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, str):
        return value.replace("_x000D_", "")  # Excel's escape for the CR of a pasted line break
    return "" if value is None else str(value).removesuffix(" 00:00:00" * cell.is_date)
