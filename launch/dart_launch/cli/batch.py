"""`dart-vtg batch`."""

import os
from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from dart_launch.cli.options import panel_option
from dart_launch.cli.terminal import ExitStatus, exit_soon, reserved_stdout, status_of
from dart_vtg.settings import Settings

_option = partial(panel_option, "Job")
RetryFailed = Annotated[bool, _option("--retry-failed", None, "Try failed rows again.")]
OldResults = Annotated[
    str | None,
    _option("--old-results", "keep|redo", "For rows that an earlier version of the method did."),
]
RayAddress = Annotated[
    str | None, _option("--ray-address", "ADDRESS", "A Ray cluster. Default: a private local one.")
]


def batch(
    manifest: Annotated[
        str,
        typer.Argument(
            metavar="MANIFEST",
            help="CSV, TSV, .xlsx, JSON Lines or Parquet, with video and query; or a folder.",
        ),
    ],
    out: Annotated[str, _option("--out", "FILE", "The results: .jsonl, .csv or .parquet.")],
    videos: Annotated[
        str | None,
        _option("--videos", "DIR", "Where relative paths start. Default: beside MANIFEST."),
    ] = None,
    queries: Annotated[
        list[str] | None,
        _option("--query", "TEXT", "Ask this of every video in a folder; repeatable."),
    ] = None,
    limit: Annotated[int | None, _option("--limit", "N", "Do only the first rows.")] = None,
    dry_run: Annotated[
        bool, _option("--dry-run", None, "Check the input; print the placement.")
    ] = False,
    retry_failed: RetryFailed = False,
    old_results: OldResults = None,
    ray_address: RayAddress = None,
    engines: Annotated[
        int | None, _option("--engines", "N", "Default: one for each GPU, or else by the CPUs.")
    ] = None,
    decode_actors: Annotated[
        int | None, _option("--decode-actors", "N", "For each engine. Default: by the CPUs.")
    ] = None,
    max_failure_share: Annotated[
        float, _option("--max-failure-share", "X", "Stop early when more than this share fails.")
    ] = 0.9,
    engine_stall_seconds: Annotated[
        int,
        _option("--engine-stall-seconds", "N", "Restart an engine that is stuck for this long."),
    ] = 1800,
    *,
    settings: Settings,
) -> None:
    """Ground every row of MANIFEST. Run it again to resume."""
    from dart_launch.cli.job_report import JobProgress, describe_plan, describe_results
    from dart_launch.corpus import ground_corpus

    with reserved_stdout(None) as output:
        with closing(JobProgress()) as progress:
            try:
                summary = ground_corpus(
                    manifest,
                    out,
                    settings,
                    observer=progress,
                    videos=videos,
                    queries=queries or (),
                    limit=limit,
                    dry_run=dry_run,
                    retry_failed=retry_failed,
                    old_results=old_results,
                    ray_address=ray_address,
                    engines=engines,
                    decode_actors=decode_actors,
                    engine_stall_seconds=engine_stall_seconds,
                    max_failure_share=max_failure_share,
                )
            except BaseException as error:
                if progress.is_in_process:  # its engine may be stuck, as below
                    exit_soon(status_of(error))
                raise
        lines = describe_plan(summary) if dry_run else describe_results(summary, out)
        print(*lines, sep="\n", file=output)
    has_gaps = summary.failed or summary.skipped
    status = ExitStatus.SOME_ROWS_FAILED if has_gaps else ExitStatus.DONE
    if summary.restarts and progress.is_in_process:
        os._exit(status)  # a stalled engine's thread cannot be ended, and Python would wait for it
    raise typer.Exit(status)
