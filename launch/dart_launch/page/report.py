"""`--report`: the page's view of some results, as one file."""

import base64
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import av

from dart_launch.exports.destinations import check_file, writing
from dart_launch.exports.previews import original, write_preview
from dart_launch.page import MARK, report_page
from dart_vtg import Grounding, GroundingError, Illustration
from dart_vtg.errors import first_line
from dart_vtg.runtime.atomic import replacing
from dart_vtg.video.messages import Source
from dart_vtg.video.names import printable
from dart_vtg.video.playback import source_of
from dart_vtg.video.timeline import Span

_EMBEDDED_VIDEO_BYTES = 25 * 10**6
# Previews share this many seconds evenly, within the least and the most for each.
_PREVIEW_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 600, 2, 60


def check_report_path(path: Path) -> None:
    check_file("--report", path, "a report", _is_report)


def write_report(
    path: Path,
    subject: str,
    results: list[Grounding],
    illustrations: list[Illustration | None],
    on_warning: Callable[[str], None] = warnings.warn,
) -> None:
    """Videos that every browser plays go in whole while they fit. The others' moments go in as
    previews. `subject` is the video, or for a search the query."""
    spans: dict[str, set[Span]] = {result.video: set() for result in results}
    for result in results:
        spans[result.video] |= {moment.span for moment in result.found_moments}
    count = sum(map(len, spans.values())) or 1
    longest = min(max(_PREVIEW_SECONDS / count, _LEAST_SECONDS), _MOST_SECONDS)
    durations = {one.video: one.duration_seconds for one in results if not one.error}
    numbers = {name: number for number, name in enumerate(spans)}
    videos, room = list[dict[str, Any]](), _EMBEDDED_VIDEO_BYTES
    with writing(path):
        for name, own in spans.items():
            video: dict[str, Any] = {"name": Path(name).name, "duration": durations.get(name)}
            videos.append(video := video | {"original": None, "previews": []})
            with _only_warning(name, on_warning):
                source = source_of(name)
                file, playable = Path(source.location), original(source)
                if playable and playable.plays_everywhere and (size := file.stat().st_size) <= room:
                    room -= size
                    video["original"] = _data_url(file, playable.media_type)
                    continue
                if playable:  # for as long as the report stays where it is
                    video["original"] = quote(os.fsencode(os.path.relpath(file, path.parent)))
                for start, end in sorted(own):
                    video["previews"].append(_preview(source, start, min(end, start + longest)))
        is_search = len(videos) > 1 or printable(subject) not in {Path(name).name for name in spans}
        data = [
            result.model_dump(exclude={"video"})
            | {
                "source": numbers[result.video],
                "title": result.video if is_search else result.label,
            }
            for result in results
        ]
        drawn = [one and one.model_dump() for one in illustrations]
        page = {"name": printable(subject), "videos": videos, "data": data, "illustrations": drawn}
        with replacing(path.resolve()) as staged:
            staged.write_text(report_page(page), "utf-8")


@contextmanager
def _only_warning(video: str, on_warning: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except (GroundingError, av.FFmpegError) as error:
        on_warning(f"the report cannot play {video}: {first_line(error)}")


def _preview(source: Source, start: float, end: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        write_preview(source, Span(start, end), file := Path(folder, "preview.mp4"))
        return {"start": start, "end": end, "url": _data_url(file, "video/mp4")}


def _data_url(file: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.encode() in file.read(1024)
