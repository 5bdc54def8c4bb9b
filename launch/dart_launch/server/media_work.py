"""Makes stills, previews and clips in processes of their own, so that a bad file harms no more."""

import asyncio
from collections.abc import Callable
from typing import Literal, TypeVar

from cachetools import LRUCache

from dart_launch.exports.previews import Original, original
from dart_vtg import Settings
from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.messages import Source
from dart_vtg.video.pool import DecoderPool

Result = TypeVar("Result")
Lane = Literal["stills", "previews", "clips"]


class MediaWork:
    def __init__(self, settings: Settings) -> None:
        count = settings.decoder_count
        # A lane each, so that a click on a hit waits for no thumbnails and for nobody's download.
        sizes: dict[Lane, int] = {"stills": count, "previews": count, "clips": max(count // 2, 1)}
        self._lanes = {lane: asyncio.Semaphore(size) for lane, size in sizes.items()}
        self._pool = DecoderPool(sum(sizes.values()), settings.decoder_stall_seconds)
        self._originals: LRUCache[Stamp | None, Original | None] = LRUCache(4096)

    async def original(self, source: Source) -> Original | None:
        """Kept, since a player asks for many ranges of one file."""
        if not (stamp := Stamp.of(source.location)) or stamp not in self._originals:
            self._originals[stamp] = await self.run("previews", original, source)
        return self._originals[stamp]

    async def run(
        self, lane: Lane, function: Callable[..., Result], source: Source, *arguments: object
    ) -> Result:
        async with self._lanes[lane]:
            return await self._pool.run(function, source, *arguments)

    async def aclose(self) -> None:
        await self._pool.aclose()
