"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from dart_launch.tables.records import (
    TITLE_ROWS,
    Record,
    TableError,
    by_column,
    check_columns,
    is_header,
    likeliest_header,
    plain,
)
from dart_launch.tables.text import NOT_TEXT, as_text

_SEPARATORS = ",;\t|"
# A number whose mark cannot be grouping thousands.
_PLAIN_DECIMAL = re.compile(r"\d+([,.])(?:\d\d?|\d{4,})")
# What stands in the video column of a row or a header: a file, an address or a ditto mark.
_VIDEO_CELL = re.compile(r'\.\w{2,4}"?$|://|^"$|^"?video"?$', re.IGNORECASE)


def read_delimited(file: BinaryIO, name: str) -> Iterator[Record]:
    text = as_text(file, newline="")
    head = list(islice(text, 10 * TITLE_ROWS))  # a header's cells may hold line breaks
    start, separator, columns = _find_header(head, name)
    rows = _rows(chain(head[start:], text), start + 1, separator, columns, name)
    _, header = next(rows)
    if not header:
        raise TableError(f"{name}, line {start + 1}: the header has a stray quote; remove it")
    check_columns(header, name)
    decimal_marks = _decimal_marks(head[start:], separator)
    for line, cells in rows:
        if cells is None:
            yield Record({}, f"line {line} has a stray quote or a huge cell")
            continue
        fault = None
        if any(cell.strip() for cell in cells[len(header) :]):
            fault = (
                f"line {line} has more cells than the header; quote text that holds {separator!r}"
            )
        elif separator in cells and len(cells) < len(header):
            fault = f"line {line} has ditto marks; write the values out"
        yield Record(by_column(header, cells), fault, decimal_marks)


def _decimal_marks(lines: list[str], separator: str) -> str:
    """Spreadsheets separate by semicolons where the comma marks decimals; programs may not."""
    cells = [cell.strip() for line in lines for cell in _loosely([line], separator)]
    marks = {number[1] for cell in cells if (number := _PLAIN_DECIMAL.fullmatch(cell))}
    if separator == ";":
        return "," if marks == {","} else ",."
    return ",." if separator == "\t" and marks == {","} else "."


def _find_header(head: list[str], name: str) -> tuple[int, str, list[str]]:
    """The first record that names the columns, with its line's index and its separator."""
    tried = []
    for start in range(min(len(head), TITLE_ROWS)):
        for separator in _SEPARATORS:
            if is_header(cells := _loosely(head[start:], separator)):
                return start, separator, cells
            tried.append(cells)
    if "\0" in "".join(head):
        raise TableError(f"{name} {NOT_TEXT}")
    check_columns(likeliest_header(tried), name)
    raise AssertionError("a header that lacks a column was not refused")


def _rows(
    lines: Iterator[str], number: int, separator: str, header: list[str], name: str
) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's first line and its cells, or None if it cannot be parsed."""
    taken: list[str] = []
    put_back: deque[str] = deque()

    def take() -> str:
        taken.append(put_back.popleft() if put_back else next(lines, ""))
        return taken[-1]

    while True:
        number += len(taken)
        taken.clear()
        reader = csv.reader(iter(take, ""), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        is_runaway = len(taken) > 1 and (not cells or _are_rows(taken, cells, separator, header))
        if separator == "\t" and (is_runaway or cells is None):
            # Many programs write TSV with no quoting, and there a quote is only text.
            put_back.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\r\n").split("\t")
        elif is_runaway:
            raise TableError(
                f"{name}, line {number}: a quote is not closed, and would take in the rows after "
                "it; remove the quote or, if the cell is meant so, its line breaks"
            )
        yield number, cells


def _are_rows(lines: list[str], cells: list[str], separator: str, header: list[str]) -> bool:
    """Whether one record's lines are really several rows, joined by two stray quotes."""
    column = list(map(plain, header)).index("video")

    def names_video(row: list[str]) -> bool:
        return len(row) > max(column, 1) and bool(_VIDEO_CELL.search(row[column].strip()))

    if not names_video(cells):  # bare ids, so only the number of cells can tell
        return sum(len(line.split(separator)) >= len(header) for line in lines) > 1
    readings = ((line.split(separator), _loosely([line], separator)) for line in lines)
    return sum(any(map(names_video, both)) for both in readings) > 1


def _loosely(lines: Iterable[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a huge cell
        return []
