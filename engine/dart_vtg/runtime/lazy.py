"""Something slow to make, made when first wanted."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

Made = TypeVar("Made")


class Lazy(Generic[Made]):
    """Callers share one attempt, which cancelling them does not stop. A failed one is repeated."""

    def __init__(self, make: Callable[[], Coroutine[Any, Any, Made]]) -> None:
        self._make = make
        self._task: asyncio.Task[Made] | None = None

    @property
    def if_ready(self) -> Made | None:
        task = self._task
        return task.result() if task and task.done() and not task.exception() else None

    async def get(self) -> Made:
        if not self._task or (self._task.done() and self._task.exception()):
            self._task = asyncio.create_task(self._make())
        return await asyncio.shield(self._task)

    async def release(self) -> Made | None:
        """Waits for any attempt, since a load cannot be interrupted, and gives up its result."""
        if self._task:
            await asyncio.wait([self._task])
        made, self._task = self.if_ready, None
        return made
