"""`dart-vtg search`."""

from contextlib import closing
from typing import Annotated

import typer

from dart_launch.cli.batch import RayAddress
from dart_launch.cli.images import Images, queries_of
from dart_launch.cli.outputs import AsJson, Clips, Export, Outputs, Pad, Report, SourceOrder
from dart_launch.cli.terminal import ExitStatus, say
from dart_vtg.errors import QueryError
from dart_vtg.settings import Settings


def search(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="Searched with its subfolders.")],
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="What happens, in quotes.")
    ] = None,
    images: Images = None,
    as_json: AsJson = False,
    report: Report = None,
    export: Export = None,
    clips: Clips = None,
    pad_seconds: Pad = 0,
    source_order: SourceOrder = False,
    ray_address: RayAddress = None,
    *,
    settings: Settings,
) -> None:
    """Rank the moments of QUERY across every video under FOLDER. The first run indexes."""
    from dart_launch.cli.job_report import JobProgress
    from dart_launch.cli.progress import SearchProgress
    from dart_launch.cli.table import search_table
    from dart_launch.indexing import embed_on_ray
    from dart_vtg import Grounder
    from dart_vtg.moments.speech.routing import senses_for
    from dart_vtg.query import check_query

    outputs = Outputs(as_json, report, export, clips, pad_seconds, source_order)
    progress = SearchProgress()
    [asked, *others], image = queries_of([] if query is None else [query], images or [])
    if others:
        raise QueryError("a search takes one --image")
    check_query(query or "", settings, bool(images))
    senses = senses_for(query or "", settings, bool(images))
    with (
        outputs.checked(settings) as output,
        closing(Grounder(settings, observer=progress)) as grounder,
    ):
        with closing(JobProgress()) as job_progress:
            embed_on_ray(
                grounder, folder, senses=senses, ray_address=ray_address, observer=job_progress
            )
        with closing(progress):
            results = grounder.search(folder, asked, image=image)
        if not results:
            say("error", f"no video under {folder} could be searched")
            raise typer.Exit(ExitStatus.REFUSED)
        for result in results:
            for warning in result.warnings:
                say("warning", f"{result.video}: {warning}")
        outputs.print(results, search_table, output)
        if not outputs.write(results, results[0].label, grounder):
            raise typer.Exit(ExitStatus.UNFINISHED)
    raise typer.Exit(ExitStatus.SOME_ROWS_FAILED if progress.has_skipped else ExitStatus.DONE)
