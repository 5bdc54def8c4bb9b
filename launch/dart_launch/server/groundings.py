"""`POST /v1/groundings`: several queries of one video, typed."""

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field

from dart_launch.server.conversation import VideoUrl, url_of
from dart_launch.server.errors import ApiError
from dart_launch.server.images import ImageSource, image_reference
from dart_launch.server.media import Reference
from dart_launch.server.replies import HEARTBEAT, Reply, Stream, event
from dart_launch.server.service import (
    MODEL_NAME,
    GroundingParameters,
    Groundings,
    TheService,
    check_model,
)

router = APIRouter()


class GroundingsRequest(GroundingParameters):
    model_config = ConfigDict(extra="forbid")

    model: str = MODEL_NAME
    file_id: str | None = None
    video_url: VideoUrl | str | None = None
    queries: list[str] = Field(default=[], max_length=256)
    image: ImageSource | str | None = Field(default=None, description="Alone, or with each query.")
    illustrate: bool = Field(default=False, strict=True, description="Add curves and thumbnails.")


@router.post("/v1/groundings", response_model=Groundings)
async def create_groundings(body: GroundingsRequest, service: TheService) -> Response:
    """With `stream`, `progress` events come first, then one `result` or `error` event."""
    check_model(body.model)
    if (body.file_id is None) == (body.video_url is None):
        raise ApiError(400, "invalid_value", "give either file_id or video_url", "file_id")
    video = Reference(body.file_id, url=None if body.video_url is None else url_of(body.video_url))
    if not body.queries and body.image is None:
        raise ApiError(400, "invalid_value", "give at least one query, or an image", "queries")
    image = None if body.image is None else image_reference(body.image, "image")
    stream: Stream[Groundings] | None = None
    if body.stream:
        name = service.uploads.get(body.file_id).filename if body.file_id else video.url

        def progress() -> bytes:
            if not (seconds := service.progress.get(name)):
                return HEARTBEAT
            return event({"embedded_seconds": seconds[0], "total_seconds": seconds[1]}, "progress")

        stream = Stream(
            lambda answer: [event(answer, "result")],
            heartbeat=progress,
            failure=lambda error: event(error.body, "error"),
        )
    work = service.ground(video, body.queries or [""], body, body.illustrate, image)
    return Reply(work, stream)
