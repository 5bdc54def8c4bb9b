"""`POST /v1/exports`: moments of the library as clips, subtitles, a table or a timeline."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote
from zipfile import ZipFile

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dart_launch.exports.clips import claim_name, write_clip
from dart_launch.exports.cuts import Cut, cuts_of
from dart_launch.exports.files import export_text
from dart_launch.exports.footage import Footage
from dart_launch.server.errors import ApiError
from dart_launch.server.library.folders import Library
from dart_launch.server.replies import while_connected
from dart_launch.server.service import Service, TheService
from dart_launch.server.uploads import Incoming
from dart_vtg import Grounding, GroundingError, Moment
from dart_vtg.runtime.concurrency import in_thread_to_the_end

router = APIRouter()

_MOST_MOMENTS, _MOST_CLIP_SECONDS, _LATEST_SECONDS = 999, 3600, 10**7
_REASON_CHARACTERS = 300  # proxies refuse long headers
_Seconds = Annotated[float, Field(ge=0, le=_LATEST_SECONDS)]


class PickedMoment(Moment):
    start_seconds: _Seconds
    end_seconds: _Seconds
    score: float = Field(default=1, ge=0, le=1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end_seconds <= self.start_seconds:
            raise ValueError("end_seconds must be later than start_seconds")
        return self


class Picked(BaseModel):
    """A search's result will do, as it is or with other moments."""

    video: str
    query: str = Field(default="", max_length=2000)
    duration_seconds: _Seconds
    found: bool = True
    min_score: float = 0
    moments: list[PickedMoment] = Field(max_length=_MOST_MOMENTS)


class ExportRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["clips", "srt", "vtt", "csv", "otio", "edl"]
    data: list[Picked] = Field(max_length=_MOST_MOMENTS)
    pad_seconds: _Seconds = 0
    source_order: bool = False


async def _room(service: TheService) -> AsyncIterator[Incoming]:
    """Lasts until the response has been sent. The quota bounds it, and `--max-upload` does not."""
    with service.uploads.incoming(slack_bytes=sys.maxsize) as incoming:
        yield incoming


class _LeftOut:
    """The picks that failed, which spare the rest."""

    def __init__(self, library: Library) -> None:
        self._library, self._errors = library, list[ApiError]()

    @contextmanager
    def sparing(self) -> Iterator[None]:
        try:
            yield
        except (ApiError, GroundingError) as error:
            self._errors.append(self._library.refusal(error))

    def check(self, remaining: Sized) -> None:
        if not remaining:
            raise self._errors[0]

    @property
    def reasons(self) -> list[str]:
        return [*dict.fromkeys(error.detail for error in self._errors)]


@router.post("/v1/exports", response_class=FileResponse)
async def export_moments(
    body: ExportRequest,
    request: Request,
    service: TheService,
    room: Annotated[Incoming, Depends(_room)],
) -> Response:
    """Clips come as one MP4 file, or as a ZIP file of several. `X-Left-Out` names failed picks."""
    left_out = _LeftOut(service.library)
    cuts = await _cuts(body, service, left_out)
    if body.format == "clips":
        path = await while_connected(request, _clips(cuts, service, room, left_out))
    else:
        text = await asyncio.to_thread(export_text, cuts, f".{body.format}")
        (path := room.folder / f"moments.{body.format}").write_bytes(text.encode(errors="replace"))
    headers = {}
    if reasons := left_out.reasons:
        more = f" (and {len(reasons) - 1:,} more)" if len(reasons) > 1 else ""
        headers["X-Left-Out"] = quote(reasons[0][:_REASON_CHARACTERS] + more, safe="/ ").strip()
    return FileResponse(
        path, headers=headers, filename=path.name, media_type="application/octet-stream"
    )


async def _cuts(body: ExportRequest, service: Service, left_out: _LeftOut) -> list[Cut]:
    results = [Grounding(id="", **dict(picked)) for picked in body.data]
    if not 0 < sum(len(result.found_moments) for result in results) <= _MOST_MOMENTS:
        raise ApiError(400, "invalid_value", f"give 1 to {_MOST_MOMENTS} found moments", "data")
    cuts = cuts_of(results, body.pad_seconds, body.source_order)
    if body.format in {"srt", "vtt", "csv"}:  # these only name the files
        return cuts
    locations: dict[str, str] = {}
    for video, cut in {cut.video: cut for cut in cuts}.items():
        with left_out.sparing():
            location = (await service.library.file(video)).path
            if body.format != "clips":
                await asyncio.to_thread(Footage.of, cut._replace(location=location).source)
            locations[video] = location
    left_out.check(locations)
    return [cut._replace(location=locations[cut.video]) for cut in cuts if cut.video in locations]


async def _clips(cuts: list[Cut], service: Service, room: Incoming, left_out: _LeftOut) -> Path:
    if (
        seconds := sum(end - start for start, end in (cut.span for cut in cuts))
    ) > _MOST_CLIP_SECONDS:
        message = f"the clips last {seconds:,.0f} s, past the limit of {_MOST_CLIP_SECONDS:,} s"
        raise ApiError(400, "limit_exceeded", f"{message}; download fewer at once", "data")
    clips: list[Path] = []
    for cut in cuts:
        clip = claim_name(room.folder, cut)
        with left_out.sparing():
            await service.media_work.run("clips", write_clip, cut.source, cut.span, clip)
            clips.append(clip)
        room.reserve(clip.stat().st_size)
    left_out.check(clips)
    if len(clips) == 1 and not left_out.reasons:
        return clips[0]

    def pack(path: Path) -> Path:
        with ZipFile(path, "w") as archive:
            for clip in clips:
                archive.write(clip, clip.name)
                clip.unlink()
            if left_out.reasons:
                archive.writestr("left-out.txt", "\n".join([*left_out.reasons, ""]))
        return path

    return await in_thread_to_the_end(pack, room.folder / "clips.zip")
