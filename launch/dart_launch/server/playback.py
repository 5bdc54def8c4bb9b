"""`/v1/media`: what the page shows of a library's video or of an upload."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from dart_launch.exports.previews import write_preview
from dart_launch.server.errors import ApiError
from dart_launch.server.passes import MEDIA_PREFIX
from dart_launch.server.replies import while_connected
from dart_launch.server.service import TheService
from dart_vtg import VideoFile
from dart_vtg.display.stills import still
from dart_vtg.video.messages import Source
from dart_vtg.video.timeline import Span

router = APIRouter(prefix=MEDIA_PREFIX)

_LONGEST_PREVIEW_SECONDS = 30
_HEADERS = {
    "Cache-Control": "private, no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_Seconds = Annotated[float, Query(ge=0, le=10**7)]


async def _source(
    service: TheService, video: str | None = None, file_id: str | None = None
) -> Source:
    if video is not None and file_id is None:
        file = await service.library.file(video)
    elif file_id is not None and video is None:
        upload = service.uploads.get(file_id)
        file = VideoFile(str(service.uploads.content(upload)), upload.filename)
    else:
        raise ApiError(400, "invalid_value", "give either video or file_id", "video")
    settings = service.settings
    return Source(
        file.path,
        file.name,
        max_seconds=settings.max_video_seconds,
        max_frame_side=settings.max_frame_side,
    )


async def _scratch(service: TheService) -> AsyncIterator[Path]:
    """Lasts until the response has been sent."""
    with service.uploads.incoming() as incoming:
        yield incoming.folder


TheSource = Annotated[Source, Depends(_source)]
Scratch = Annotated[Path, Depends(_scratch)]


@router.get("/original", response_class=FileResponse)
async def stream_original(source: TheSource, service: TheService) -> Response:
    """The file itself, by ranges. A 406 for one that a browser would misplay: use a preview."""
    if not (playable := await service.media_work.original(source)):
        raise ApiError(406, "needs_preview", f"a browser cannot be trusted with {source.name}")
    return FileResponse(source.location, media_type=playable.media_type, headers=_HEADERS)


@router.get("/preview", response_class=FileResponse)
async def make_preview(
    source: TheSource,
    start_seconds: _Seconds,
    end_seconds: _Seconds,
    request: Request,
    service: TheService,
    folder: Scratch,
) -> Response:
    """A small H.264 copy of that part, whose time 0 is `start_seconds`."""
    if not 0.001 < end_seconds - start_seconds <= _LONGEST_PREVIEW_SECONDS:
        message = f"end_seconds must follow start_seconds, by {_LONGEST_PREVIEW_SECONDS} s at most"
        raise ApiError(400, "invalid_value", message, "end_seconds")
    span, path = Span(start_seconds, end_seconds), folder / "preview.mp4"
    work = service.media_work.run("previews", write_preview, source, span, path)
    await while_connected(request, work)
    return FileResponse(path, media_type="video/mp4", headers=_HEADERS)


@router.get("/frame", response_class=Response)
async def make_still(
    source: TheSource,
    seconds: _Seconds,
    service: TheService,
    side: Annotated[int, Query(ge=16, le=2048, description="The longer one, in pixels.")] = 480,
) -> Response:
    """The frame that is on screen at that time, as a JPEG."""
    picture = await service.media_work.run("stills", still, source, seconds, side)
    return Response(picture, media_type="image/jpeg", headers=_HEADERS)
