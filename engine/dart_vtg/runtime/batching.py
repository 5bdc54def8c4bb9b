"""Model stages: each batches whatever is waiting, and all take turns on one thread."""

import asyncio
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from dart_vtg.runtime.background import RightOfWay
from dart_vtg.runtime.stage_clock import Stage, StageClock

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_BATCHES = 4


class Compute:
    """The one thread that drives the device. Two would only fight over its cores and memory."""

    def __init__(self) -> None:
        self.clock = StageClock()
        self.turn = asyncio.Lock()
        self.right_of_way = RightOfWay()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="dart-vtg-compute")

    async def run(self, function: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.wrap_future(self._thread.submit(function, *arguments))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class Batcher(Generic[Item, Result]):
    def __init__(
        self,
        compute: Compute,
        stage: Stage,
        process: Callable[[list[Item]], Sequence[Result]],
        max_items: int,
    ) -> None:
        self._compute, self._process, self._max_items = compute, process, max_items
        self._stage = stage
        self._queue: asyncio.Queue[tuple[Item, asyncio.Future[Result]]] = asyncio.Queue(
            _QUEUED_BATCHES * max_items
        )
        self._runner: asyncio.Task[None] | None = None
        self._background_places = asyncio.Semaphore(max_items)

    async def submit(self, item: Item) -> Result:
        async with self._compute.right_of_way.taken(self._background_places):
            future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
            await self._queue.put((item, future))
            if self._runner is None or self._runner.done():
                self._runner = asyncio.create_task(self._drain())
            return await future

    async def _drain(self) -> None:
        while not self._queue.empty():
            # The batch is formed only when the thread is free, so it holds all that waited.
            async with self._compute.turn:
                count = min(self._queue.qsize(), self._max_items)
                await self._run([self._queue.get_nowait() for _ in range(count)])

    async def _run(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        if not (batch := [(item, future) for item, future in batch if not future.done()]):
            return
        try:
            with self._compute.clock.busy(self._stage):
                results = await self._compute.run(self._process, [item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1 and not batch[0][1].done():
                batch[0][1].set_exception(error)
            traceback.clear_frames(error.__traceback__)  # they hold the batch's tensors
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
            return
        # Halving finds a bad item, so that it fails alone, or a batch that fits in memory.
        await self._run(batch[: len(batch) // 2])
        await self._run(batch[len(batch) // 2 :])
