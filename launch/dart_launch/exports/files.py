"""`--export`: the format follows the file's extension."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from dart_launch.exports.cuts import Cut, cuts_of
from dart_launch.exports.destinations import check_file, writing
from dart_launch.exports.subtitles import VTT_HEADER, srt, vtt
from dart_launch.exports.table import CSV_HEADER, table
from dart_launch.exports.timelines import TITLE, edl, otio
from dart_vtg import Grounding
from dart_vtg.errors import SettingsError

# Each format's writer, and how a file that it wrote begins.
_FORMATS: dict[str, tuple[Callable[[list[Cut]], str], str]] = {
    ".srt": (srt, r"1\n.* --> .*\n.* \(score \d\.\d\d\)\n\n"),
    ".vtt": (vtt, re.escape(VTT_HEADER)),
    ".csv": (table, re.escape(CSV_HEADER)),
    ".otio": (
        otio,
        rf'\{{\s*"OTIO_SCHEMA": "Timeline.1",\s*"metadata": \{{\}},\s*"name": "{TITLE}"',
    ),
    ".edl": (edl, rf"TITLE: {TITLE}\r\n"),
}


def check_export(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise SettingsError(f"--export {path} has no known format; end it in {', '.join(_FORMATS)}")
    check_file("--export", path, "an earlier export", _FORMATS[path.suffix.lower()][1])


def write_export(results: Sequence[Grounding], path: str | os.PathLike[str]) -> None:
    """Writes the found moments. It replaces only an earlier export."""
    path = Path(path)
    check_export(path)
    write, _ = _FORMATS[path.suffix.lower()]
    content = write(cuts_of(results)).encode()
    with writing(path):
        path.write_bytes(content)
