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
    absent: Annotated[
        Path | None,
        _option("--absent", "FILE", "Queries that their videos do not show. Default: presumed."),
    ] = None,
    prepend_seconds: PrependSeconds = 0,
    *,
    settings: Settings,
) -> None:
    """Fit the default method's weights and scores to your own labels."""
    from dart_launch import evaluation
    from dart_launch.cli.progress import EngineProgress
    from dart_launch.exports.destinations import Receipts

    receipts = Receipts(settings)
    receipts.check("--out", out)
    with reserved_stdout(None) as output:
        with closing(EngineProgress()) as progress:
            fitted = evaluation.fit(
                annotations,
                settings,
                videos=videos,
                absent=absent,
                prepend_seconds=prepend_seconds,
                observer=progress,
            )
        weights, halves, failed, calibration = fitted
        warn_of_failed_videos("some queries failed and were left out", failed)
        lines = [
            f"{name} half, {one['queries']:,} queries: mIoU {one['before']:.1f} before, "
            f"{one['after']:.1f} after"
            for name, one in halves.items()
        ]
        if not fitted.is_better:
            lines.append("nothing was gained on the checking half, so no weight is changed")
            weights = {}
        if calibration:
            weights |= calibration.options
            lines += [
                f"checking half, {name} calibration: {own['found']:.0%} of present events found, "
                f"{own['rejected']:.0%} of absent ones rejected, "
                f"error {own['calibration_error']:.2f}"
                for name, own in [("before", calibration.before), ("after", calibration.after)]
            ]
        else:
            lines.append("scores were not calibrated: each half needs present and absent events")
        kept = {*evaluation.CHOICES, "found_threshold"}
        given = settings.model_dump(include=kept, exclude_defaults=True)
        values = [f"{name} = {value}" for name, value in (given | weights).items()]
        notes = "".join(f"# {line}\n" for line in lines)
        receipts.write("--out", out, _HEADER + notes + "".join(f"{line}\n" for line in values))
        print(*lines, *values, sep="\n", file=output)
    raise typer.Exit(ExitStatus.SOME_ROWS_FAILED if failed else ExitStatus.DONE)
