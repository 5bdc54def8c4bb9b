"""Results as a table with a small timeline."""

import math

from rich import box
from rich.table import Table
from rich.text import Text

from dart_launch.cli.terminal import visible
from dart_vtg import Grounding, Moment
from dart_vtg.library.merging import ranked_moments
from dart_vtg.video.timeline import clock

_TIMELINE_CELLS, _QUOTED_CHARACTERS = 20, 160


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)


def results_table(results: list[Grounding], ascii_only: bool) -> Table:
    duration = next((r.duration_seconds for r in results if r.duration_seconds), 0)
    table = _moments_table("Query")
    is_spoken = any(one.text for result in results for one in result.found_moments)
    table.add_column("Found by" if is_spoken else "Route", no_wrap=True)
    table.add_column("0:00" + clock(duration).rjust(_TIMELINE_CELLS - 4), no_wrap=True)
    for result in results:
        query = Text(visible(result.label))
        if not result.found:
            verdict = Text("failed", "red") if result.error else Text("not found", "dim")
            table.add_row(query, "", "", "", None if is_spoken else result.route, verdict)
            continue
        for rank, moment in enumerate(result.found_moments):
            table.add_row(
                _with_words(Text() if rank else query, moment),
                *_cells(moment),
                moment.evidence if is_spoken else None if rank else result.route,
                _timeline(moment, duration, ascii_only),
                style="dim" if rank else None,
            )
    return table


def search_table(results: list[Grounding], ascii_only: bool) -> Table:
    table = _moments_table("Video")
    table.add_column("In the video", no_wrap=True)
    for result, moment in ranked_moments(results):
        timeline = _timeline(moment, result.duration_seconds or moment.end_seconds, ascii_only)
        table.add_row(_with_words(Text(visible(result.video)), moment), *_cells(moment), timeline)
    if not table.rows:
        table.add_row(Text("not found", "dim"))
    return table


def _moments_table(subject: str) -> Table:
    table = plain_table()
    table.add_column(subject, overflow="fold")
    for heading in ("Start", "End"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Score", no_wrap=True)
    return table


def _with_words(subject: Text, moment: Moment) -> Text:
    if not moment.text:
        return subject
    words = visible(moment.text[:_QUOTED_CHARACTERS]) + "..." * (
        len(moment.text) > _QUOTED_CHARACTERS
    )
    return Text.assemble(subject, "\n" * bool(subject), (f'"{words}"', "italic"))


def _cells(moment: Moment) -> tuple[str, str, str]:
    score = f"{moment.score:.2f}{' unsure' * moment.is_unsure}"
    return clock(moment.start_seconds), clock(moment.end_seconds), score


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
