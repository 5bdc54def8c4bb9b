"""`dart-vtg fit`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dart_launch.cli.evaluate import Annotations, PrependSeconds, warn_of_failed_videos
from dart_launch.cli.options import panel_option
from dart_launch.cli.terminal import ExitStatus, reserved_stdout
from dart_vtg.settings import Settings

_option = partial(panel_option, "Evaluation")
_HEADER = "# Fitted by dart-vtg fit. Use it with --config.\n"


def fit(
    annotations: Annotations,
    videos: Annotated[str, _option("--videos", "DIR", "The labelled videos.")],
    out: Annotated[Path, _option("--out", "FILE.toml", "The weights, for --config.")],
    prepend_seconds: PrependSeconds = 0,
    *,
    settings: Settings,
) -> None:
    """Fit the default method's weights to your own labels."""
    from dart_launch import evaluation
    from dart_launch.cli.progress import EngineProgress
    from dart_launch.exports.destinations import Receipts

    receipts = Receipts(settings)
    receipts.check("--out", out)
    with reserved_stdout(None) as output:
        with closing(EngineProgress()) as progress:
            weights, halves, failed = evaluation.fit(
                annotations,
                settings,
                videos=videos,
                prepend_seconds=prepend_seconds,
                observer=progress,
            )
        warn_of_failed_videos("some queries failed and were left out", failed)
        lines = [
            f"{name} half, {one['queries']:,} queries: mIoU {one['before']:.1f} before, "
            f"{one['after']:.1f} after"
            for name, one in halves.items()
        ]
        if halves["checking"]["after"] <= halves["checking"]["before"]:
            lines.append("nothing was gained on the checking half, so no weight is changed")
            weights = {}
        given = settings.model_dump(include=set(evaluation.CHOICES), exclude_defaults=True)
        values = [f"{name} = {value}" for name, value in (given | weights).items()]
        notes = "".join(f"# {line}\n" for line in lines)
        receipts.write("--out", out, _HEADER + notes + "".join(f"{line}\n" for line in values))
        print(*lines, *values, sep="\n", file=output)
    raise typer.Exit(ExitStatus.SOME_ROWS_FAILED if failed else ExitStatus.DONE)
