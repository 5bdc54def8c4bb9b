"""`POST /v1/search`: the best moments in the library, from what is indexed so far."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from dart_launch.server.errors import ApiError
from dart_launch.server.images import ImageSource, fetch_image, image_reference
from dart_launch.server.library.filters import Filters
from dart_launch.server.library.folders import Coverage
from dart_launch.server.replies import Reply
from dart_launch.server.service import MODEL_NAME, GroundingParameters, TheService, check_model
from dart_vtg import Grounding

router = APIRouter()


class SearchRequest(GroundingParameters, Filters):
    model_config = ConfigDict(extra="forbid")

    model: str = MODEL_NAME
    query: str = ""
    image: ImageSource | str | None = Field(default=None, description="Alone, or with the query.")


class SearchResults(BaseModel):
    object: Literal["list"] = "list"
    data: list[Grounding] = Field(description="A result for each of the best videos, best first.")
    videos: Coverage = Field(description="Of those that pass the filters.")


@router.post("/v1/search", response_model=SearchResults)
async def search_library(body: SearchRequest, service: TheService) -> Response:
    check_model(body.model)
    for name in ("from_seconds", "to_seconds", "stream"):
        if getattr(body, name):
            raise ApiError(400, "unsupported_parameter", f"a search takes no {name}", name)
    options = body.options(service.settings)
    image = None if body.image is None else image_reference(body.image, "image")

    async def search() -> SearchResults:
        picture = await fetch_image(service.media, image) if image else None
        results, coverage = await service.library.search(body.query, picture, body, options)
        return SearchResults(data=results, videos=coverage)

    return Reply(search(), None)
