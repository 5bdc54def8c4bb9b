"""Puts rows to the engine, a video at a time and a few at once, making way for other requests."""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import nullcontext
from http import HTTPStatus
from pathlib import Path
from typing import Any

from dart_launch.corpus.fingerprint import fingerprint
from dart_launch.corpus.ledger import Stored
from dart_launch.server.batches import results
from dart_launch.server.batches.endpoints import Endpoint
from dart_launch.server.batches.rows import Row, read_bodies
from dart_launch.server.errors import ApiError
from dart_launch.server.service import Service
from dart_launch.server.uploads import QuotaError
from dart_vtg.errors import DecoderError
from dart_vtg.methods import METHODS
from dart_vtg.models.presets import Setup
from dart_vtg.runtime.background import in_background
from dart_vtg.runtime.concurrency import for_each

logger = logging.getLogger(__name__)

# A request must wait for the step of rows that the models are on, so on a CPU one lasts about
# this long. A GPU or another machine's model needs many at once to be kept busy.
_STEP_SECONDS = 0.5
_FIRST_STEP_ROWS, _MAX_STEP_ROWS = 4, 64
_MAX_ROWS_IN_FLIGHT = 128
_STEP_BYTES = 2**24  # of bodies, which may hold videos


class Answerer:
    """All batches share one, and so take turns, video by video."""

    def __init__(self, service: Service, setup: Setup) -> None:
        self._service, settings = service, service.settings
        self._is_paced = setup.device == "CPU" and not settings.base_url
        self._most_videos = settings.decoder_count if self._is_paced else settings.videos_in_flight
        self._videos = asyncio.Semaphore(self._most_videos)
        self._rows = asyncio.Semaphore(_MAX_ROWS_IN_FLIGHT)
        # A row may choose any method.
        recipe = fingerprint(settings, setup), [method.version for method in METHODS.values()]
        self.fingerprint = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]

    async def answer(
        self, path: Path, rows: list[Row], endpoint: Endpoint[Any], keep: Callable[[Stored], None]
    ) -> None:
        by_video: dict[bytes | None, deque[Row]] = defaultdict(deque)
        for row in rows:
            if row.fault:
                keep(results.unasked(row, row.fault))
            else:
                by_video[row.video].append(row)

        async def answer_video(waiting: deque[Row]) -> None:
            while True:
                async with self._videos:
                    [first] = await asyncio.to_thread(read_bodies, path, [waiting[0]])
                    video = endpoint.video_of(first)
                    async with self._service.media.kept(video) if video else nullcontext() as kept:
                        if not (isinstance(kept, QuotaError) and _could_fit(kept, path)):
                            return await self._answer_in_steps(path, waiting, endpoint, keep)
                # Only this video waits: it may be the batch's others that take up the room.
                logger.warning("a batch waits for room: %s", kept.detail)
                await self._service.uploads.until_room(kept.needed_bytes)

        with in_background():
            await for_each(by_video.values(), self._most_videos, answer_video)

    async def _answer_in_steps(
        self, path: Path, rows: deque[Row], endpoint: Endpoint[Any], keep: Callable[[Stored], None]
    ) -> None:
        decoder_error: ApiError | None = None

        async def answer(request: tuple[Row, dict[str, Any]]) -> None:
            nonlocal decoder_error
            row, body = request
            async with self._rows:
                reply = decoder_error or await self._reply(endpoint, body, path)
            if not isinstance(reply, ApiError):
                return keep(results.answered(row, reply, endpoint.tokens(reply)))
            if row.video and reply.code == DecoderError.code:  # it would hang or crash again
                decoder_error = reply
            return keep(results.refused(row, reply))

        size = _FIRST_STEP_ROWS if self._is_paced else _MAX_STEP_ROWS
        while step := _take(rows, size):
            began = time.perf_counter()
            bodies = await asyncio.to_thread(read_bodies, path, step)
            await for_each(list(zip(step, bodies, strict=True)), len(step), answer)
            if self._is_paced:
                fitting = round(len(step) * _STEP_SECONDS / (time.perf_counter() - began))
                size = min(max(fitting, size // 2, 1), 2 * size, _MAX_STEP_ROWS)

    async def _reply(
        self, endpoint: Endpoint[Any], body: dict[str, Any], path: Path
    ) -> dict[str, Any] | ApiError:
        """A row does not fail because the engine is down, or the disk or the quota is full."""
        while True:
            await self._service.until_healthy()
            try:
                return await endpoint.answer(body, self._service)
            except Exception as error:
                refusal = ApiError.of(error)
            lacks_room = isinstance(refusal, QuotaError) and _could_fit(refusal, path)
            if lacks_room or refusal.status_code == HTTPStatus.INSUFFICIENT_STORAGE:
                raise refusal  # the whole batch waits, and is tried again
            if refusal.status_code < 500 or await self._service.check_health():
                return refusal


def _could_fit(error: QuotaError, requests: Path) -> bool:
    """The batch's own input counts against the quota until it ends."""
    return error.could_fit(requests.stat().st_size)


def _take(rows: deque[Row], most: int) -> list[Row]:
    step: list[Row] = []
    size_bytes = 0
    while rows and len(step) < most and size_bytes < _STEP_BYTES:
        step.append(rows.popleft())
        size_bytes += step[-1].size_bytes
    return step
