"""Results as a table with a small timeline."""

import math

from rich import box
from rich.table import Table
from rich.text import Text

from dart_launch.cli.terminal import visible
from dart_vtg import Grounding, Moment

_TIMELINE_CELLS = 20


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)


def results_table(results: list[Grounding], ascii_only: bool) -> Table:
    duration = next((r.duration_seconds for r in results if r.duration_seconds), 0)
    table = plain_table()
    table.add_column("Query", overflow="fold")
    for heading in ("Start", "End", "Score"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Route", no_wrap=True)
    table.add_column("0:00" + clock(duration).rjust(_TIMELINE_CELLS - 4), no_wrap=True)
    for result in results:
        query = Text(visible(result.query))
        if not result.found:
            verdict = Text("failed", "red") if result.error else Text("not found", "dim")
            table.add_row(query, "", "", "", result.route, verdict)
            continue
        for rank, moment in enumerate(result.moments):
            table.add_row(
                None if rank else query,
                clock(moment.start_seconds),
                clock(moment.end_seconds),
                f"{moment.score:.2f}",
                None if rank else result.route,
                _timeline(moment, duration, ascii_only),
                style="dim" if rank else None,
            )
    return table


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def _timeline(moment: Moment, duration_seconds: float, ascii_only: bool) -> Text:
    scale = _TIMELINE_CELLS / duration_seconds
    start = min(math.floor(moment.start_seconds * scale + 0.5), _TIMELINE_CELLS - 1)
    end = max(math.floor(moment.end_seconds * scale + 0.5), start + 1)
    empty, full = ".#" if ascii_only else "·█"
    return Text.assemble(
        (empty * start, "dim"),
        (full * (end - start), "green"),
        (empty * (_TIMELINE_CELLS - end), "dim"),
    )
