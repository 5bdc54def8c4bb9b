"""`transcribe --export`: all that is said, a sentence at a time."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dart_launch.exports.cuts import one_line
from dart_launch.exports.destinations import Receipts
from dart_launch.exports.subtitles import cues
from dart_launch.exports.table import csv_text
from dart_vtg import Sentence, Settings, Speech
from dart_vtg.errors import SettingsError


def _subtitles(format_name: str, sentences: list[Sentence]) -> str:
    return cues(
        [(one.start_seconds, one.end_seconds, [one.text]) for one in sentences], format_name
    )


def _table(sentences: list[Sentence]) -> str:
    return csv_text(list(Sentence.model_fields), (one.model_dump().values() for one in sentences))


_WRITERS: dict[str, Callable[[list[Sentence]], str]] = {
    ".srt": partial(_subtitles, "srt"),
    ".vtt": partial(_subtitles, "vtt"),
    ".csv": _table,
    ".txt": lambda sentences: "".join(f"{one_line(one.text)}\n" for one in sentences),
}


def check_transcript_path(path: Path, settings: Settings) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SettingsError(f"--export {path} has no known format; end it in {', '.join(_WRITERS)}")
    Receipts(settings).check("--export", path)


def write_transcript(
    speech: Speech, path: str | os.PathLike[str], settings: Settings | None = None
) -> None:
    """It replaces only an earlier export that was not edited."""
    path, settings = Path(path), settings or Settings.load()
    check_transcript_path(path, settings)
    Receipts(settings).write("--export", path, _WRITERS[path.suffix.lower()](speech.sentences))
