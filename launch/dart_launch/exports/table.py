"""CSV: a row for each moment."""

import csv
import io
from collections.abc import Iterable

from dart_launch.exports.cuts import Cut
from dart_launch.tables.writing import spreadsheet_text

_COLUMNS = ["video", "query", "rank", "start_seconds", "end_seconds", "score", "note"]


def table(cuts: list[Cut]) -> str:
    """What was said has its columns only where something was."""
    spoken = ["evidence", "text"] if any(cut.moment.text for cut in cuts) else []

    def cells(cut: Cut) -> list[object]:
        note = "unsure" if cut.moment.is_unsure else ""
        words = [getattr(cut.moment, column) for column in spoken]
        return [cut.video, cut.query, cut.rank, *cut.span, cut.moment.score, note, *words]

    return csv_text(_COLUMNS + spoken, map(cells, cuts))


def csv_text(columns: list[str], rows: Iterable[Iterable[object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(map(spreadsheet_text, cells) for cells in rows)
    return f"\ufeff{text.getvalue()}"  # without a BOM, Excel reads UTF-8 as a local code page
