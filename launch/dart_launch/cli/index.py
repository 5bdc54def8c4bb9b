"""`dart-vtg index`."""

from contextlib import closing
from typing import Annotated

import typer

from dart_launch.cli.batch import RayAddress
from dart_launch.cli.terminal import ExitStatus, reserved_stdout, say, visible
from dart_vtg.errors import FolderError
from dart_vtg.settings import Settings


def index(
    folders: Annotated[
        list[str], typer.Argument(metavar="FOLDER...", help="Each is indexed with its subfolders.")
    ],
    ray_address: RayAddress = None,
    *,
    settings: Settings,
) -> None:
    """Embed and index the new and changed videos under each FOLDER, ready for search."""
    from dart_launch.cli.job_report import JobProgress
    from dart_launch.cli.progress import SearchProgress
    from dart_launch.corpus.placement import counted
    from dart_launch.indexing import embed_on_ray
    from dart_vtg import Grounder

    progress, usable = SearchProgress(), []
    with (
        reserved_stdout(None) as output,
        closing(Grounder(settings, observer=progress)) as grounder,
    ):
        # Ray's turn comes first for all of them: this process's models would fill the GPU.
        for folder in dict.fromkeys(folders):
            try:
                with closing(JobProgress()) as job_progress:
                    embed_on_ray(grounder, folder, ray_address=ray_address, observer=job_progress)
                usable.append(folder)
            except FolderError as error:
                say("error", error)
        with closing(progress):
            counts = {folder: grounder.index(folder) for folder in usable}
        for folder, count in counts.items():
            print(f"{visible(folder)}: {counted(count, 'video')} indexed", file=output)
    if not any(counts.values()):
        raise typer.Exit(ExitStatus.REFUSED)
    has_gaps = progress.has_skipped or len(usable) < len(set(folders))
    raise typer.Exit(ExitStatus.SOME_ROWS_FAILED if has_gaps else ExitStatus.DONE)
