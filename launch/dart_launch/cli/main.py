"""The entry point: the commands, and one line for each expected failure."""

import signal
import sys
from typing import Annotated

import typer

from dart_launch.cli.batch import batch
from dart_launch.cli.evaluate import evaluate
from dart_launch.cli.fit import fit
from dart_launch.cli.ground import ground
from dart_launch.cli.index import index
from dart_launch.cli.options import with_settings
from dart_launch.cli.search import search
from dart_launch.cli.serve import serve
from dart_launch.cli.terminal import ExitStatus, quieten_libraries, say, status_of
from dart_launch.cli.transcribe import transcribe
from dart_vtg.errors import GroundingError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (ground, search, index, transcribe, batch, serve, evaluate, fit):
    app.command()(with_settings(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("dart-vtg"))
        raise typer.Exit


@app.callback()
def _introduce(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Give it a video and a sentence, and it says when that happens."""


def main() -> int:
    quieten_libraries()
    # By an exception, so that engines and decoders are closed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return app(sys.argv[1:] or ["--help"], prog_name="dart-vtg", standalone_mode=False) or 0
    except typer.TyperException as error:
        say("error", f"{error.format_message()} (see --help)")
        return ExitStatus.REFUSED
    except GroundingError as error:
        say("error", error)
        return status_of(error)
