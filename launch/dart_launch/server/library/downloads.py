"""`POST /v1/exports`: moments of the library as clips, subtitles, a table or a timeline."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal, Self
from zipfile import ZipFile

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dart_launch.exports.clips import claim_name, write_clip
from dart_launch.exports.cuts import Cut, cuts_of
from dart_launch.exports.files import export_text
from dart_launch.server.errors import ApiError
from dart_launch.server.playback import Scratch
from dart_launch.server.replies import while_connected
from dart_launch.server.service import Service, TheService
from dart_vtg import Grounding, Moment
from dart_vtg.runtime.concurrency import in_thread_to_the_end

router = APIRouter()

_MOST_MOMENTS, _MOST_CLIP_SECONDS, _LATEST_SECONDS = 999, 3600, 10**7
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


@router.post("/v1/exports", response_class=FileResponse)
async def export_moments(
    body: ExportRequest, request: Request, service: TheService, folder: Scratch
) -> Response:
    """Clips come as one MP4 file, or as a ZIP file of several."""
    cuts = await _cuts(body, service)
    if body.format == "clips":
        path = await while_connected(request, _clips(cuts, service, folder))
    else:
        text = await asyncio.to_thread(export_text, cuts, f".{body.format}")
        (path := folder / f"moments.{body.format}").write_bytes(text.encode(errors="replace"))
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")


async def _cuts(body: ExportRequest, service: Service) -> list[Cut]:
    results = [Grounding(id="", **dict(picked)) for picked in body.data]
    if not 0 < sum(len(result.found_moments) for result in results) <= _MOST_MOMENTS:
        raise ApiError(400, "invalid_value", f"give 1 to {_MOST_MOMENTS} found moments", "data")
    files = {result.video: await service.library.file(result.video) for result in results}
    cuts = cuts_of(results, body.pad_seconds, body.source_order)
    return [cut._replace(location=files[cut.video].path) for cut in cuts]


async def _clips(cuts: list[Cut], service: Service, folder: Path) -> Path:
    if (
        seconds := sum(end - start for start, end in (cut.span for cut in cuts))
    ) > _MOST_CLIP_SECONDS:
        message = f"the clips last {seconds:,.0f} s, past the limit of {_MOST_CLIP_SECONDS:,} s"
        raise ApiError(400, "limit_exceeded", f"{message}; download fewer at once", "data")
    clips = [claim_name(folder, cut) for cut in cuts]
    for cut, clip in zip(cuts, clips, strict=True):
        await service.media_work.run("clips", write_clip, cut.source, cut.span, clip)
    if len(clips) == 1:
        return clips[0]

    def pack(path: Path) -> Path:
        with ZipFile(path, "w") as archive:
            for clip in clips:
                archive.write(clip, clip.name)
                clip.unlink()
        return path

    return await in_thread_to_the_end(pack, folder / "clips.zip")
