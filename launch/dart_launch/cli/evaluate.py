"""`dart-vtg evaluate`."""

import json
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dart_launch.cli.batch import OldResults, RayAddress, RetryFailed
from dart_launch.cli.options import panel_option
from dart_launch.cli.terminal import ExitStatus, reserved_stdout, say
from dart_vtg.settings import Settings

_option = partial(panel_option, "Evaluation")
_NAMED_VIDEOS = 10
Annotations = Annotated[
    Path,
    typer.Argument(
        metavar="ANNOTATIONS",
        help="Charades-STA, -CD or -CG, ActivityNet Captions, QVHighlights, or a manifest.",
    ),
]
PrependSeconds = Annotated[
    float, _option("--prepend-seconds", "X", "Put this much of another video in front of each.")
]


def evaluate(
    annotations: Annotations,
    videos: Annotated[str | None, _option("--videos", "DIR", "Ground the videos in it.")] = None,
    predictions: Annotated[
        Path | None, _option("--predictions", "FILE", "Score these JSON Lines instead.")
    ] = None,
    out: Annotated[
        Path | None, _option("--out", "FILE.jsonl", "Keep the predictions, and resume from them.")
    ] = None,
    durations: Annotated[
        Path | None, _option("--durations", "FILE.json", "Videos' lengths, for the baselines.")
    ] = None,
    split_by: Annotated[
        str | None, _option("--split-by", "COLUMN", "Also score each value of this label column.")
    ] = None,
    prepend_seconds: PrependSeconds = 0,
    as_json: Annotated[bool, _option("--json", None, "Print one JSON object.")] = False,
    retry_failed: RetryFailed = False,
    old_results: OldResults = None,
    ray_address: RayAddress = None,
    *,
    settings: Settings,
) -> None:
    """Score the engine, or a predictions file, against labels."""
    from rich.console import Console

    from dart_launch import evaluation
    from dart_launch.cli.job_report import JobProgress
    from dart_launch.cli.score_table import score_table

    with reserved_stdout(None) as output:
        with closing(JobProgress()) as progress:
            report = evaluation.evaluate(
                annotations,
                settings,
                videos=videos,
                predictions=predictions,
                out=out,
                durations=durations,
                split_by=split_by,
                prepend_seconds=prepend_seconds,
                observer=progress,
                retry_failed=retry_failed,
                old_results=old_results,
                ray_address=ray_address,
            )
        summary = f"{report['failed']:,} queries have no result and score 0"
        warn_of_failed_videos(summary, report["failed_videos"], ", which --json lists")
        for code, example in report["causes"].items():
            say("warning", f"{code}, such as: {example}")
        if impossible := report["impossible_labels"]:
            say(
                "warning",
                f"{len(impossible):,} of the labels cannot be matched and lower the scores, "
                f"such as: {impossible[0]}",
            )
        if as_json:
            print(json.dumps(report), file=output)
        else:
            Console(file=output).print(score_table(report))
    raise typer.Exit(ExitStatus.SOME_ROWS_FAILED if report["failed"] else ExitStatus.DONE)


def warn_of_failed_videos(summary: str, names: list[str], hint: str = "") -> None:
    if names:
        more = len(names) - _NAMED_VIDEOS
        rest = f" and {more:,} more{hint}" if more > 0 else ""
        say("warning", f"{summary}; videos: {', '.join(names[:_NAMED_VIDEOS])}{rest}")
