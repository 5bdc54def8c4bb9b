"""The driver's handle on a worker, which it can replace."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dart_launch.corpus.ledger import Stored
from dart_launch.corpus.worker import Worker
from dart_launch.corpus.worklist import Task
from dart_vtg import AsyncGrounder, EngineError, GroundingError, Settings
from dart_vtg.errors import first_line
from dart_vtg.models.presets import Setup
from dart_vtg.video.pool import DecoderPool

_ANSWER_SECONDS = 20


class Engine(ABC):
    """Raises EngineError when the worker is lost or cannot go on."""

    def __init__(self, settings: Settings, grounder: Callable[..., AsyncGrounder]) -> None:
        self.settings = settings  # a change holds for any worker that replaces the present one
        self._grounder = grounder
        self._worker: Any = None
        self._steps = 0
        self._earlier_seconds: Counter[str] = Counter()
        self._seconds: Counter[str] = Counter()

    @property
    def stage_seconds(self) -> Counter[str]:
        return self._earlier_seconds + self._seconds

    async def describe(self) -> Setup:
        self._worker = self._worker or self._new_worker()
        return await self._call("describe")

    async def start(self) -> None:
        await self._call("start")

    async def ground(self, task: Task) -> list[Stored]:
        results, seconds = await self._call("ground", task)
        self._seconds = Counter(seconds)
        return results

    async def check_progress(self, since_seconds: float) -> None:
        """For when no task has come back for that long, which a long video may explain."""
        try:
            steps = await asyncio.wait_for(self._call("steps"), _ANSWER_SECONDS)
        except TimeoutError:
            steps = self._steps
        if steps == self._steps:
            raise EngineError(f"the engine made no progress for {since_seconds:g} s")
        self._steps = steps

    def explained(self, error: EngineError) -> EngineError:
        """The same failure, with what else is known of it."""
        return error

    async def stop(self) -> None:
        if self._worker:
            try:
                with suppress(GroundingError, TimeoutError):
                    await asyncio.wait_for(self._call("close"), _ANSWER_SECONDS)
            finally:
                self._worker, self._steps = None, 0
                self._earlier_seconds, self._seconds = self.stage_seconds, Counter()

    @abstractmethod
    def _new_worker(self) -> Any: ...

    @abstractmethod
    async def _call(self, method: str, *arguments: object) -> Any:
        """Calls a method of `Worker`."""


class LocalEngine(Engine):
    """Its worker is in this process. Decoders are still subprocesses, which can be ended."""

    def _new_worker(self) -> Worker:
        settings = self.settings
        decoders = DecoderPool(settings.decoder_count, settings.decoder_stall_seconds)
        return Worker(settings, self._grounder, decoders)

    async def _call(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._worker, method)(*arguments)
        except GroundingError:
            raise
        except Exception as error:
            raise unexpected(error) from error


def unexpected(error: BaseException) -> EngineError:
    return EngineError(f"the engine failed: {type(error).__name__}: {first_line(error)}")
