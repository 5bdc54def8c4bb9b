"""`dart-vtg transcribe`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from dart_launch.cli.outputs import AsJson
from dart_launch.cli.terminal import reserved_stdout, say, visible
from dart_vtg.settings import Settings


def transcribe(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video or sound file.")],
    as_json: AsJson = False,
    export: Annotated[
        Path | None, typer.Option("--export", metavar="FILE", help=".srt, .vtt, .csv or .txt.")
    ] = None,
    *,
    settings: Settings,
) -> None:
    """Print or export what is said in VIDEO: its subtitles, or else what Whisper hears."""
    from dart_launch.cli.progress import EngineProgress
    from dart_launch.exports.transcripts import check_transcript_path, write_transcript
    from dart_vtg import Grounder
    from dart_vtg.video.timeline import clock

    if export:
        check_transcript_path(export, settings)
    progress = EngineProgress()
    # As an engine for speech, which lets Whisper use a GPU.
    grounder = Grounder(settings, evidence="speech", observer=progress)
    with reserved_stdout("utf-8") as output, closing(grounder):
        with closing(progress):
            speech = grounder.transcribe(video)
        for warning in speech.warnings:
            say("warning", warning)
        if as_json:
            output.writelines(one.model_dump_json() + "\n" for one in speech.sentences)
        elif not export:
            for one in speech.sentences:
                print(f"{clock(one.start_seconds):>9}  {visible(one.text)}", file=output)
    if export:
        write_transcript(speech, export, settings)
