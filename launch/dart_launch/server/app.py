"""The application: its routes, behind the guard."""

import time
from importlib.metadata import version
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dart_launch.page import live_page
from dart_launch.server import groundings, playback
from dart_launch.server.batches.store import Batches
from dart_launch.server.errors import ApiError, ErrorBody
from dart_launch.server.guard import Guard
from dart_launch.server.library import downloads, search
from dart_launch.server.library.folders import LibraryStatus
from dart_launch.server.openai import batches, chat, files, responses
from dart_launch.server.options import ServerOptions
from dart_launch.server.passes import grant_pass
from dart_launch.server.service import MODEL_NAME, Service, TheService, check_model
from dart_vtg import GroundingError

router = APIRouter()
_MODEL = {"id": MODEL_NAME, "object": "model", "created": int(time.time()), "owned_by": MODEL_NAME}


class Status(BaseModel):
    models: Literal["loading", "ok", "dead"]
    library: LibraryStatus | None


def create_app(service: Service, options: ServerOptions) -> FastAPI:
    # No /docs: its page loads scripts from other hosts.
    app = FastAPI(title="dart-vtg", version=version("dart-vtg"), docs_url=None, redoc_url=None)
    app.state.service, app.state.batches = service, Batches(service, options)
    errors: dict[int | str, dict[str, Any]] = {
        kind: {"model": ErrorBody} for kind in ("4XX", "5XX")
    }
    for routes in (chat, responses, groundings, files, batches, search, downloads, playback):
        app.include_router(routes.router, responses=errors)
    app.include_router(router, responses=errors)
    for kind in (HTTPException, RequestValidationError, GroundingError):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(Guard, options, service.metrics)
    return app


async def _error_response(_: Request, error: Exception) -> Response:
    return ApiError.of(error).response()


@router.get("/v1/models")
async def list_models() -> dict[str, Any]:
    return {"object": "list", "data": [_MODEL]}


@router.get("/v1/models/{model}")
async def retrieve_model(model: str) -> dict[str, Any]:
    check_model(model)
    return _MODEL


@router.get("/health")
async def health(service: TheService) -> Response:
    """503 while the models load, and when the engine has died."""
    if service.state != "ok":
        raise ApiError(503, service.state, f"the engine is {service.state}")
    return JSONResponse({"status": "ok"})


@router.get("/v1/status")
async def status(request: Request, response: Response, service: TheService) -> Status:
    """What the server is busy with. It also sets the cookie that lets a page load `/v1/media`."""
    grant_pass(request, response)
    response.headers["Cache-Control"] = "no-store"
    return Status(
        models="loading" if service.is_loading else service.state,
        library=service.library.status(service.progress) if service.library else None,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: TheService) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return HTMLResponse(live_page(), headers={"X-Frame-Options": "DENY"})
