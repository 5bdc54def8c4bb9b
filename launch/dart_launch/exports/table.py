"""CSV: a row for each moment."""

import csv
import io

from dart_launch.exports.cuts import Cut
from dart_launch.tables.writing import spreadsheet_text

# With a BOM, without which Excel reads UTF-8 as a local code page.
_HEADER = "\ufeffvideo,query,rank,start_seconds,end_seconds,score,note\r\n"


def table(cuts: list[Cut]) -> str:
    rows = io.StringIO()
    for cut in cuts:
        note = "unsure" if cut.moment.is_unsure else ""
        cells = [cut.video, cut.query, cut.rank, *cut.span, cut.moment.score, note]
        csv.writer(rows).writerow(map(spreadsheet_text, cells))
    return _HEADER + rows.getvalue()
