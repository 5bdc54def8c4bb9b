"""`--export`: the format follows the file's extension."""

import os
from collections.abc import Sequence
from pathlib import Path

from dart_launch.exports.cuts import Cut, cuts_of
from dart_launch.exports.destinations import Receipts
from dart_launch.exports.subtitles import srt, vtt
from dart_launch.exports.table import table
from dart_launch.exports.timelines import edl, otio
from dart_vtg import Grounding, Settings
from dart_vtg.errors import SettingsError

_WRITERS = {".srt": srt, ".vtt": vtt, ".csv": table, ".otio": otio, ".edl": edl}


def check_export(path: Path, settings: Settings) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SettingsError(f"--export {path} has no known format; end it in {', '.join(_WRITERS)}")
    Receipts(settings).check("--export", path)


def write_export(
    results: Sequence[Grounding],
    path: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    pad_seconds: float = 0,
    source_order: bool = False,
) -> None:
    """Writes the found moments. It replaces only an earlier export that was not edited.

    `pad_seconds` is added before and after each moment, as far as the video goes. `source_order`
    lists them by video and time, in place of by query and rank.
    """
    path, settings = Path(path), settings or Settings.load()
    check_export(path, settings)
    cuts = cuts_of(results, pad_seconds, source_order)
    Receipts(settings).write("--export", path, export_text(cuts, path.suffix))


def export_text(cuts: list[Cut], suffix: str) -> str:
    return _WRITERS[suffix.lower()](cuts)
