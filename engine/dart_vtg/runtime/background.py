"""Work that nobody waits for, and that gives the models up to work that somebody does."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

# A request uses the models in several steps, with less than this between them.
_LULL_SECONDS = 0.3
# So that a server that is never idle still gets somewhere.
_LONGEST_WAIT_SECONDS = 10
_POLL_SECONDS = 0.05

_is_background = ContextVar("is_background", default=False)


@contextmanager
def in_background() -> Iterator[None]:
    """Marks the calls inside it, and the tasks that they start."""
    token = _is_background.set(True)
    try:
        yield
    finally:
        _is_background.reset(token)


def is_background() -> bool:
    return _is_background.get()


class RightOfWay:
    """Goes by use of the models, not by open requests: one may be waiting for a background scan."""

    def __init__(self) -> None:
        self._users, self._last_used = 0, -math.inf

    @asynccontextmanager
    async def taken(self, background_places: asyncio.Semaphore) -> AsyncIterator[None]:
        """The places bound how much background work can be queued ahead of a newcomer."""
        if is_background():
            async with background_places:
                await self._lull()
                yield
            return
        self._users += 1
        try:
            yield
        finally:
            self._users, self._last_used = self._users - 1, time.monotonic()

    async def _lull(self) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while (now := time.monotonic()) < deadline:
            if not self._users and now - self._last_used > _LULL_SECONDS:
                return
            await asyncio.sleep(_POLL_SECONDS)
