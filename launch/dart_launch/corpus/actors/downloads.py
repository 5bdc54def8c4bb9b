"""Local copies of remote videos, for as long as a decode actor needs them."""

import asyncio
import tempfile
import uuid
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from dart_launch.corpus import storage
from dart_vtg.errors import VideoError, first_line
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.messages import Source

# Copies that are not in use are kept up to this size, since keyframes are fetched later.
_KEPT_BYTES = 4 * 2**30


class Downloads:
    def __init__(self, folder: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="dart-videos-", dir=folder)
        self._copies: OrderedDict[str, tuple[Path, int]] = OrderedDict()  # oldest use first
        self._users: Counter[str] = Counter()
        self._fetching: SharedWork[None] = SharedWork()
        self._bytes = 0

    @asynccontextmanager
    async def local(self, source: Source) -> AsyncIterator[Source]:
        location = source.location
        if not storage.is_remote(location):
            yield source
            return
        self._users[location] += 1
        try:
            if location not in self._copies:
                await self._fetching.join(location, lambda: self._fetch(location))
            self._copies.move_to_end(location)
            yield replace(source, location=str(self._copies[location][0]))
        finally:
            self._users -= Counter([location])
            self._evict()

    def close(self) -> None:
        self._folder.cleanup()

    async def _fetch(self, location: str) -> None:
        path = Path(self._folder.name, uuid.uuid4().hex)
        try:
            await asyncio.to_thread(storage.download, location, path)
        except Exception as error:  # each of fsspec's stores has error types of its own
            path.unlink(missing_ok=True)
            raise VideoError(f"{location} cannot be downloaded: {first_line(error)}") from None
        self._copies[location] = path, path.stat().st_size
        self._bytes += self._copies[location][1]

    def _evict(self) -> None:
        # Never the latest: a video larger than the limit would be fetched for every call.
        while self._bytes > _KEPT_BYTES:
            idle = (location for location in self._copies if location not in self._users)
            oldest = next(idle, None)
            if oldest is None or oldest == next(reversed(self._copies)):
                return
            path, size = self._copies.pop(oldest)
            path.unlink()
            self._bytes -= size
