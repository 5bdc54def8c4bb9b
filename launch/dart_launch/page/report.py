"""`--report`: the page's view of some results, as one file."""

import base64
import os
from pathlib import Path
from urllib.parse import quote

from dart_launch.exports.destinations import check_file, writing
from dart_launch.page import MARK, report_page
from dart_vtg import Grounding, Illustration
from dart_vtg.runtime.atomic import replacing
from dart_vtg.video.names import printable
from dart_vtg.video.playback import source_of

_EMBEDDED_VIDEO_BYTES = 25 * 10**6


def check_report_path(path: Path) -> None:
    check_file("--report", path, "a report", _is_report)


def write_report(
    path: Path, subject: str, results: list[Grounding], illustrations: list[Illustration | None]
) -> None:
    """Videos go into the file while they fit; the others are linked by their relative paths."""
    files = [Path(source_of(result.video).location) for result in results]
    numbers = {file: number for number, file in enumerate(dict.fromkeys(files))}
    sources, room = [], _EMBEDDED_VIDEO_BYTES
    with writing(path):
        for file in numbers:
            if (size := file.stat().st_size) <= room:
                room -= size
                content = base64.b64encode(file.read_bytes()).decode()
                sources.append(f"data:video/mp4;base64,{content}")
            else:
                sources.append(quote(os.fsencode(os.path.relpath(file, path.parent))))
        data = [
            result.model_dump(exclude={"video"})
            | {"source": numbers[file], "query": result.label}
            | ({"title": result.video} if len(numbers) > 1 else {})
            for result, file in zip(results, files, strict=True)
        ]
        drawn = [one and one.model_dump() for one in illustrations]
        page = {
            "name": printable(subject),
            "sources": sources,
            "data": data,
            "illustrations": drawn,
        }
        with replacing(path.resolve()) as staged:
            staged.write_text(report_page(page), "utf-8")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.encode() in file.read(1024)
