"""`--report`: the page's view of some results, as one file."""

import base64
import os
from pathlib import Path
from urllib.parse import quote

from dart_launch.page import MARK, report_page
from dart_vtg import Grounding, GroundingError, Illustration
from dart_vtg.errors import SettingsError
from dart_vtg.results import printable

_EMBEDDED_VIDEO_BYTES = 25 * 10**6


def check_report_path(path: Path) -> None:
    try:
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise SettingsError(
                f"--report {path}: {path.parent} is not a folder that can be written"
            )
        if path.exists() and not (path.is_file() and _is_replaceable(path)):
            raise SettingsError(f"--report {path} exists and is not a report; choose another name")
    except OSError as error:
        raise SettingsError(f"--report {path}: {error.strerror}") from None


def write_report(
    path: Path, video: Path, results: list[Grounding], illustrations: list[Illustration | None]
) -> None:
    """A small video goes into the file; a larger one is linked by its relative path."""
    try:
        if video.stat().st_size <= _EMBEDDED_VIDEO_BYTES:
            source = f"data:video/mp4;base64,{base64.b64encode(video.read_bytes()).decode()}"
        else:
            source = quote(os.fsencode(os.path.relpath(video, path.parent)))
        data = {
            "name": printable(video.name),
            "source": source,
            "data": [result.model_dump(exclude={"video"}) for result in results],
            "illustrations": [drawn and drawn.model_dump() for drawn in illustrations],
        }
        path.write_text(report_page(data), "utf-8")
    except OSError as error:
        raise GroundingError(f"cannot write {path}: {error.strerror}") from None


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1024)
    return not start or MARK.encode() in start
