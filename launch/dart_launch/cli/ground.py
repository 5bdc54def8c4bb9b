"""`dart-vtg ground`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dart_launch.cli.images import Images, queries_of
from dart_launch.cli.outputs import AsJson, Clips, Export, Outputs, Pad, Report, SourceOrder
from dart_launch.cli.terminal import ExitStatus, say
from dart_vtg.errors import InputError
from dart_vtg.settings import Settings

if TYPE_CHECKING:
    from dart_vtg import Grounding


def ground(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video file.")],
    queries: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help="What happens; quote each sentence.")
    ] = None,
    images: Images = None,
    as_json: AsJson = False,
    report: Report = None,
    export: Export = None,
    clips: Clips = None,
    pad_seconds: Pad = 0,
    source_order: SourceOrder = False,
    *,
    settings: Settings,
) -> None:
    """Say when each QUERY happens in VIDEO, or what in it looks like an --image."""
    from dart_launch.cli.progress import GroundProgress
    from dart_launch.cli.table import results_table
    from dart_vtg import Grounder

    outputs = Outputs(as_json, report, export, clips, pad_seconds, source_order)
    asked, image = queries_of(queries or [], images or [])
    progress = GroundProgress(len(asked))
    # The grounder is not entered, so that the models load only once the input has been checked.
    with (
        outputs.checked(settings) as output,
        closing(Grounder(settings, observer=progress)) as grounder,
    ):
        with closing(progress):
            pairs = [(video, query) for query in asked]
            results = grounder.ground_many(pairs, image=image, on_result=progress.answered)
        status = _report_problems(results)
        if status in {ExitStatus.DONE, ExitStatus.SOME_ROWS_FAILED}:
            outputs.print(results, results_table, output)
            if not outputs.write(results, Path(video).name, grounder):
                status = ExitStatus.UNFINISHED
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
