"""The images that an engine's rows name. One that many rows share is read once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cachetools import LRUCache

from dart_launch.corpus import storage
from dart_launch.corpus.locations import Located
from dart_vtg.errors import GroundingError, QueryError
from dart_vtg.query_image import QueryImage, read_image
from dart_vtg.runtime.lazy import Lazy

# Each takes under 2 MB once read, and far more on the way.
_KEPT, _IN_USE, _DOWNLOADS = 64, 64, 4


class RowImages:
    def __init__(self) -> None:
        self._kept: LRUCache[Located, Lazy[QueryImage]] = LRUCache(_KEPT)
        self._in_use, self._downloads = asyncio.Semaphore(_IN_USE), asyncio.Semaphore(_DOWNLOADS)

    @asynccontextmanager
    async def opened(self, image: Located) -> AsyncIterator[QueryImage]:
        async with self._in_use:
            yield await self._kept.setdefault(image, Lazy(lambda: self._read(image.location))).get()

    async def _read(self, location: str) -> QueryImage:
        if not storage.is_remote(location):
            return await read_image(location)
        async with self._downloads:
            return await asyncio.to_thread(_fetch, location)


def _fetch(address: str) -> QueryImage:
    try:
        with storage.reading(address) as file:
            return QueryImage.of(file, address)
    except GroundingError:
        raise
    except storage.error_types(address) as error:
        raise QueryError(f"{address} cannot be read: {storage.reason(error)}") from None
