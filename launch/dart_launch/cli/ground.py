"""`dart-vtg ground`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dart_launch.cli.terminal import ExitStatus, reserved_stdout, say
from dart_vtg.errors import InputError
from dart_vtg.settings import Settings

if TYPE_CHECKING:
    from dart_vtg import Grounding


def ground(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video file.")],
    queries: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="What happens; quote each sentence.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write a page with the player and timeline."),
    ] = None,
    *,
    settings: Settings,
) -> None:
    """Say when each QUERY happens in VIDEO."""
    from rich.console import Console

    from dart_launch.cli.progress import GroundProgress
    from dart_launch.cli.table import results_table
    from dart_launch.page.report import check_report_path, write_report
    from dart_vtg import Grounder

    if report:
        check_report_path(report)
    progress = GroundProgress(len(queries))
    with (
        reserved_stdout("utf-8" if as_json else sys.stdout.encoding) as output,
        # Not entered, so that the models load only once the input has passed its checks.
        closing(Grounder(settings, observer=progress)) as grounder,
    ):
        with closing(progress):
            pairs = [(video, query) for query in queries]
            results = grounder.ground_many(pairs, on_result=progress.answered)
        status = _report_problems(results)
        if status in {ExitStatus.DONE, ExitStatus.SOME_ROWS_FAILED}:
            if as_json:
                output.writelines(result.model_dump_json() + "\n" for result in results)
            else:
                console = Console(file=output)
                console.print(results_table(results, console.options.ascii_only))
            output.flush()
            if report:
                drawn = [None if r.error else grounder.illustrate(video, r) for r in results]
                write_report(report, Path(video).expanduser(), results, drawn)
    raise typer.Exit(status)


def _report_problems(results: "list[Grounding]") -> ExitStatus:
    for label, messages in [
        ("warning", [result.warnings for result in results]),
        ("error", [[result.error.message] if result.error else [] for result in results]),
    ]:
        for message in dict.fromkeys(message for own in messages for message in own):
            ids = [
                result.id for result, own in zip(results, messages, strict=True) if message in own
            ]
            say(
                label, message if len(ids) == len(results) else f"query {', '.join(ids)}: {message}"
            )
    codes = [result.error.code for result in results if result.error]
    if len(codes) < len(results):
        return ExitStatus.SOME_ROWS_FAILED if codes else ExitStatus.DONE
    refusals = {kind.code for kind in InputError.__subclasses__()}
    return ExitStatus.REFUSED if refusals.issuperset(codes) else ExitStatus.UNFINISHED
