"""Keeps every engine full, and gives the rows of a lost one to the next."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dart_launch.corpus.engine import Engine
from dart_launch.corpus.errors import DecodeActorLostError, JobError
from dart_launch.corpus.ledger import Stored
from dart_launch.corpus.summary import JobObserver, Summary
from dart_launch.corpus.worker import stored
from dart_launch.corpus.worklist import Task
from dart_vtg import EngineError, Grounding, GroundingError
from dart_vtg.models.presets import Setup

# A task that was in flight at a loss runs alone from then on, so only a culprit gets this far.
_MAX_ATTEMPTS = 3
_MAX_LOSSES_IN_A_ROW = 4
_ROWS_IN_FLIGHT = 512


class _Attempt(NamedTuple):
    task: Task
    number: int


class Dispatcher:
    def __init__(
        self,
        tasks: Iterator[Task],
        videos_in_flight: int,
        stall_seconds: float,
        on_results: Callable[[Task, list[Stored]], None],
        summary: Summary,
        observer: JobObserver,
    ) -> None:
        self._tasks, self._videos_in_flight, self._on_results = tasks, videos_in_flight, on_results
        self._summary, self._observer = summary, observer
        self._stall_seconds = stall_seconds
        self._again: deque[_Attempt] = deque()
        self._next_task = next(tasks, None)
        self._changed = asyncio.Event()
        self._began: float | None = None
        self.in_flight = 0

    @property
    def has_more(self) -> bool:
        return bool(self._next_task or self._again)

    async def run(self, engines: list[Engine], check: Callable[[Setup], None]) -> None:
        """`check` refuses an engine whose setup is not the job's."""
        feeders = {asyncio.create_task(self._keep_alive(engine, check)) for engine in engines}
        for feeder in feeders:
            feeder.add_done_callback(lambda _: self._changed.set())
        try:
            # The work's end is the job's end, even if an engine is still waiting for a node.
            while self.has_more or self.in_flight:
                await self._changed.wait()
                self._changed.clear()
                for feeder in [feeder for feeder in feeders if feeder.done()]:
                    feeders.remove(feeder)
                    error = feeder.exception()
                    assert error
                    if not isinstance(error, EngineError):
                        raise error
                    if not feeders:
                        raise JobError(
                            f"an engine failed {_MAX_LOSSES_IN_A_ROW} times in a row: {error}"
                        ) from error
        finally:
            for feeder in feeders:
                feeder.cancel()
            await asyncio.gather(*feeders, return_exceptions=True)
            self._summary.working_seconds = time.monotonic() - (self._began or time.monotonic())

    async def _keep_alive(self, engine: Engine, check: Callable[[Setup], None]) -> None:
        losses = 0
        while True:
            finished: list[bool] = []
            try:
                check(await engine.describe())
                await engine.start()
                if self._began is None:
                    self._began = time.monotonic()
                    self._observer.began()
                await self._feed(engine, finished)
            except EngineError as error:
                losses = 1 if finished else losses + 1
                explained = engine.explained(error)
                await engine.stop()
                if losses == _MAX_LOSSES_IN_A_ROW:
                    raise explained from error
                self._summary.restarts += 1
                self._observer.restarted(str(explained))

    async def _feed(self, engine: Engine, finished: list[bool]) -> None:
        """Runs until the engine is lost. `finished` is marked once any task has its results."""
        running: dict[asyncio.Task[list[Stored]], _Attempt] = {}
        try:
            while True:
                while attempt := self._take(list(running.values())):
                    running[asyncio.create_task(engine.ground(attempt.task))] = attempt
                    self.in_flight += 1
                if not running:
                    await asyncio.sleep(0.2)  # another engine may yet lose rows
                    continue
                done, _ = await asyncio.wait(
                    running, timeout=self._stall_seconds, return_when=asyncio.FIRST_COMPLETED
                )
                if not done:
                    await engine.check_progress(self._stall_seconds)
                for call in sorted(done, key=lambda call: call.exception() is not None):
                    if not isinstance(error := call.exception(), DecodeActorLostError):
                        results = call.result()
                        finished[:] = [True]
                        self._on_results(running[call].task, results)
                    else:
                        self._retry(running[call], error)
                    del running[call]
                    self.in_flight -= 1
                self._changed.set()
        except EngineError as error:
            for attempt in running.values():
                self._retry(attempt, error)
                if attempt.number == _MAX_ATTEMPTS:  # the culprit is found, so the engine is not it
                    finished[:] = [True]
            self.in_flight -= len(running)
            self._changed.set()
            raise
        finally:
            for call in running:
                call.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _take(self, running: list[_Attempt]) -> _Attempt | None:
        if any(attempt.number > 1 for attempt in running):
            return None
        if self._again:
            return None if running else self._again.popleft()
        rows = sum(len(attempt.task.entries) for attempt in running)
        if not self._next_task or len(running) >= self._videos_in_flight or rows >= _ROWS_IN_FLIGHT:
            return None
        task, self._next_task = self._next_task, next(self._tasks, None)
        return _Attempt(task, 1)

    def _retry(self, attempt: _Attempt, error: GroundingError) -> None:
        task, number = attempt
        if number < _MAX_ATTEMPTS:
            self._again.append(_Attempt(task, number + 1))
            return
        error = type(error)(f"{task.location} was tried {number} times, and each time {error}")
        failures = [Grounding.failed(e.id, task.location, e.query, error) for e in task.entries]
        self._on_results(task, list(map(stored, task.entries, failures)))
