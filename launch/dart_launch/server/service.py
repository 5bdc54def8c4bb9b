"""The engine as the routes see it."""

import asyncio
import gc
import logging
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from cachetools import TTLCache
from fastapi import Depends, Request
from pydantic import BaseModel, Field, StrictFloat

from dart_launch.server.errors import ApiError
from dart_launch.server.images import fetch_image
from dart_launch.server.library.folders import Library
from dart_launch.server.media import Media, Reference
from dart_launch.server.media_work import MediaWork
from dart_launch.server.metrics import Metrics
from dart_launch.server.openai.past_responses import PastResponses
from dart_launch.server.options import ServerOptions
from dart_launch.server.uploads import Uploads
from dart_vtg import AsyncGrounder, EngineError, Grounding, Illustration, Observer, Settings
from dart_vtg.errors import GroundingError, SettingsError
from dart_vtg.methods import MethodName
from dart_vtg.models.presets import Setup
from dart_vtg.settings import EvidenceName, flag

logger = logging.getLogger(__name__)

MODEL_NAME = "dart-vtg"
_HEALTH_INTERVAL_SECONDS = 1
_RANGE = ("from_seconds", "to_seconds")


class GroundingParameters(BaseModel):
    max_moments: int | None = Field(default=None, ge=1, le=100, strict=True)
    method: MethodName | None = None
    every: bool | None = Field(default=None, strict=True)
    min_score: float | None = Field(default=None, ge=0, le=1, strict=True)
    evidence: EvidenceName | None = None
    from_seconds: StrictFloat | str | None = Field(default=None, examples=[90, "1:30"])
    to_seconds: StrictFloat | str | None = None
    stream: bool | None = Field(default=None, strict=True)

    def options(self, settings: Settings) -> dict[str, Any]:
        """As the engine names them."""
        options = self.model_dump(include={"method", "every", "min_score", "evidence", *_RANGE})
        if self.max_moments and self.every is None:  # whatever the server's own default
            options["every"] = False
        try:
            settings.for_call(**options)
        except SettingsError as error:
            message = str(error)
            param = _RANGE[message.startswith(flag(_RANGE[1]))]
            for name in _RANGE:
                message = message.replace(flag(name), name, 1)
            raise ApiError(400, "invalid_value", message[:200], param) from None
        return options | {"top_k": self.max_moments}


class Groundings(BaseModel):
    object: Literal["list"] = "list"
    data: list[Grounding]
    illustrations: list[Illustration | None] | None = None


class Service(Observer):
    def __init__(
        self, settings: Settings, options: ServerOptions, grounder: Callable[..., AsyncGrounder]
    ) -> None:
        self.settings, self._grounder = settings, grounder(settings, observer=self)
        self.uploads = Uploads(options)
        self.media = Media(options, self.uploads)
        self.settings = self._grounder.settings
        self.library = Library(options.library, self._grounder)
        self.media_work = MediaWork(self.settings)
        self.metrics = Metrics(lambda: self._grounder.stage_seconds)
        self.state: Literal["loading", "ok", "dead"] = "loading"
        # Seconds embedded and seconds in all, by the video's name.
        self.progress: TTLCache[str, tuple[float, float | None]] = TTLCache(1024, 30)
        self.past_responses = PastResponses(options.max_json_bytes)
        self._chores: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Loads the models, then watches them for as long as the server runs."""
        self.start_chore(self.uploads.expire_forever())
        await self._grounder.start()
        # Or each full collection walks all of torch's objects, and stalls every request for 0.25 s.
        gc.collect()
        gc.freeze()
        self.start_chore(self.library.watch())
        while True:
            await self.check_health()
            await asyncio.sleep(_HEALTH_INTERVAL_SECONDS)

    @property
    def is_loading(self) -> bool:
        """Some models load only when a query first needs them."""
        return self._grounder.is_loading

    def start_chore(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Work that no request waits for. It is cancelled before the engine closes."""
        self._chores.add(chore := asyncio.create_task(work))
        chore.add_done_callback(self._chores.discard)
        return chore

    async def check_health(self) -> bool:
        try:
            await self._grounder.check_health()
            self.state = "ok"
        except EngineError as error:
            if self.state != "dead":
                logger.error("%s", error)
            self.state = "dead"
        return self.state == "ok"

    async def until_healthy(self) -> None:
        while self.state != "ok":
            await asyncio.sleep(_HEALTH_INTERVAL_SECONDS / 4)

    async def describe(self) -> Setup:
        return await self._grounder.describe()

    async def aclose(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self.media_work.aclose()
        self.uploads.close()
        await self.media.aclose()
        await self._grounder.aclose()

    async def ground(
        self,
        reference: Reference,
        queries: list[str],
        parameters: GroundingParameters,
        illustrate: bool = False,
        image: Reference | None = None,
    ) -> Groundings:
        """A query that fails has its `error`. If all do, that is the request's error."""
        if self.state == "dead":
            raise ApiError(
                503, EngineError.code, "the model's engine is down; see the server's log"
            )
        options = parameters.options(self._grounder.settings)
        options["image"] = image and await fetch_image(self.media, image)
        async with self.media.opened(reference) as video:
            pairs = [(video, query) for query in queries]
            results = await self._grounder.ground_many(pairs, **options)
            errors = []
            for result in results:
                self.metrics.queries.labels(
                    "failed" if result.error else result.route or "none"
                ).inc()
                if failure := result.error:
                    # A library's own message may quote the path.
                    failure.message = failure.message.replace(video.path, video.name)
                    errors.append(ApiError.of_failure(failure))
                    failure.message = errors[-1].detail
            if len(errors) == len(results):
                raise errors[0]

            async def draw(result: Grounding) -> Illustration | None:
                if result.error:
                    return None
                return await self._grounder.illustrate(video, result, **options)

            pictures = await asyncio.gather(*map(draw, results)) if illustrate else None
        return Groundings(data=results, illustrations=pictures)

    def loading(self, setup: Setup) -> None:
        logger.info("%s", setup)

    def loaded(self) -> None:
        logger.info("ready")

    def skipped(self, video: str, error: GroundingError) -> None:
        self.library.note_failure(video, error)

    def left_out(self, paths: list[str], summary: str) -> None:
        logger.debug("left out: %s", summary)  # or every change would log it again

    def found_features(self, video: str, origin: str) -> None:
        self.metrics.features.labels(origin).inc()

    def embedding(self, video: str, done_seconds: float, total_seconds: float | None) -> None:
        self.progress[video] = done_seconds, total_seconds

    transcribing = embedding


def check_model(name: str) -> None:
    if name != MODEL_NAME:
        message = f'there is no model "{name[:80]}"; this server has "{MODEL_NAME}"'
        raise ApiError(404, "model_not_found", message, "model")


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]
