"""CSV: a row for each moment."""

import csv
import io

from dart_launch.exports.cuts import Cut
from dart_launch.tables.writing import spreadsheet_text

# With a BOM, without which Excel reads UTF-8 as a local code page.
_HEADER = "\ufeffvideo,query,rank,start_seconds,end_seconds,score\r\n"


def table(cuts: list[Cut]) -> str:
    rows = io.StringIO()
    csv.writer(rows).writerows(
        map(spreadsheet_text, [cut.video, cut.query, cut.rank, *cut.span, cut.moment.score])
        for cut in cuts
    )
    return _HEADER + rows.getvalue()
