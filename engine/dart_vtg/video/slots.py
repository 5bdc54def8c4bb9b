"""Limits how many decoders work at once, without letting stuck ones block the rest."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_MOST_SET_ASIDE = 8


class Slots:
    def __init__(self, size: int) -> None:
        self._working = asyncio.Semaphore(size)
        self._all = asyncio.Semaphore(size + _MOST_SET_ASIDE)

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Callable[[], None]]:
        """Yields a function that sets the holder aside: it goes on, and the next one starts."""
        async with self._all:
            await self._working.acquire()
            is_working = True

            def set_aside() -> None:
                nonlocal is_working
                if is_working:
                    is_working = False
                    self._working.release()

            try:
                yield set_aside
            finally:
                set_aside()
