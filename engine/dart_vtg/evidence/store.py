"""A video's track: from memory, from a cache on disk, or by one scan that its callers share."""

import asyncio
import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence

from cachetools import LRUCache

from dart_vtg.errors import VideoChangedError, VideoNotFoundError
from dart_vtg.evidence.cache import CacheEntry, EmbeddingCache
from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Observer
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.messages import Decoders, Video

_KEPT_BYTES = 256 * 2**20
_SHARED_ATTEMPTS = 3


class TrackStore:
    def __init__(
        self,
        scan: Callable[[Video, str], Awaitable[CacheEntry]],
        decoders: Decoders,
        observer: Observer,
    ) -> None:
        self._scan, self._decoders, self._observer = scan, decoders, observer
        self._kept: LRUCache[str, Track] = LRUCache(
            _KEPT_BYTES, lambda track: min(track.entry.size_bytes, _KEPT_BYTES)
        )
        self._loading: SharedWork[Track] = SharedWork()

    async def get(
        self, video: Video, whole_keys: list[str], caches: Sequence[EmbeddingCache]
    ) -> Track:
        """Of a time range, only that is scanned, and nothing if the whole video has been.

        What is stored under any of the keys will do. A scan is stored under the first.
        """
        source, keys = video.source, whole_keys
        if (limits := (source.from_seconds, source.to_seconds)) != (0, math.inf):
            names = (f"{whole} {limits[0]:f} {limits[1]:f}" for whole in whole_keys)
            keys = [hashlib.sha256(name.encode()).hexdigest() for name in names]
        key = keys[0]
        if track := self._kept.get(key):
            self._observer.found_features(source.name, "memory")
            return track

        def read(keys: list[str]) -> CacheEntry | None:
            return next(filter(None, (cache.read(key) for key in keys for cache in caches)), None)

        async def load() -> Track:
            entry = await asyncio.to_thread(read, keys)
            if not entry and keys != whole_keys:
                kept = self._kept.get(whole_keys[0])
                whole = kept.entry if kept else await asyncio.to_thread(read, whole_keys)
                entry = whole and whole.between(*limits)
            self._observer.found_features(source.name, "disk" if entry else "scan")
            entry = entry or await self._scan(video, key)
            self._kept[key] = track = Track(entry, source)
            return track

        for attempt in range(_SHARED_ATTEMPTS):
            try:
                return await self._loading.join((key, attempt), load)
            except (VideoChangedError, VideoNotFoundError):
                # The scan may have been of another caller's copy, which has since gone.
                if (await self._decoders.identify(source)).digest != video.digest:
                    raise VideoChangedError.of(source.name) from None
        return await load()
