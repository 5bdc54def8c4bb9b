"""An evaluation's scores as a table."""

from typing import Any

from rich.table import Table
from rich.text import Text

from dart_launch.cli.table import plain_table
from dart_launch.cli.terminal import visible

_HEADINGS = {"miou": "mIoU", "map": "mAP"}


def score_table(report: dict[str, Any]) -> Table:
    names = [name for name in report if name in _HEADINGS or "@" in name]
    table = plain_table()
    table.add_column(overflow="fold")
    for heading in ["Queries", *(_HEADINGS.get(name, name.upper()) for name in names)]:
        table.add_column(heading, justify="right", no_wrap=True)

    def add(title: str, scores: dict[str, Any]) -> None:
        cells = (f"{scores[name]:.1f}" if name in scores else "" for name in names)
        table.add_row(Text(title), f"{scores['queries']:,}", *cells)
        if intervals := scores.get("intervals"):
            bounds = ("{:.0f}-{:.0f}".format(*intervals[name]) for name in names)
            table.add_row("  95% interval", "", *bounds, style="dim")

    add("all", report)
    for value, scores in report.get("splits", {}).items():
        add(visible(value) or "(blank)", scores)
    for name, scores in report["baselines"].items():
        add(f"blind: {name}", scores)
    for name, scores in report["paper"].items():
        add(f"paper: {name}", scores)
    return table
