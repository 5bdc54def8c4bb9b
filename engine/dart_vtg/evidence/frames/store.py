"""A video's frame features: from memory, from the disk cache, or by one scan."""

import asyncio
import hashlib
from collections.abc import Sequence

from cachetools import LRUCache

from dart_vtg.errors import VideoChangedError, VideoNotFoundError
from dart_vtg.evidence.cache import CacheEntry, EmbeddingCache
from dart_vtg.evidence.frames.scanning import Scanner
from dart_vtg.evidence.frames.track import EmbeddedVideo
from dart_vtg.hooks import Observer
from dart_vtg.models.encoder import Encoder
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.messages import Decoders, Video

_KEPT_BYTES = 256 * 2**20
_SHARED_ATTEMPTS = 3


class Embeddings:
    def __init__(
        self,
        encoder: Encoder,
        compute: Compute,
        decoders: Decoders,
        cache: EmbeddingCache,
        observer: Observer,
    ) -> None:
        self._encoder, self._decoders, self._cache = encoder, decoders, cache
        self._observer = observer
        self._scanner = Scanner(encoder, compute, decoders, cache, observer)
        self._kept: LRUCache[str, EmbeddedVideo] = LRUCache(
            _KEPT_BYTES, lambda video: min(video.entry.size_bytes, _KEPT_BYTES)
        )
        self._loading: SharedWork[EmbeddedVideo] = SharedWork()

    def key(self, video: Video) -> str:
        return self._key(video, video.source.min_change)

    async def of(self, video: Video, shelves: Sequence[EmbeddingCache] = ()) -> EmbeddedVideo:
        """`shelves` are other places to look before scanning."""
        source, key = video.source, self.key(video)
        if embedded := self._kept.get(key):
            self._observer.found_features(source.name, "memory")
            return embedded
        for attempt in range(_SHARED_ATTEMPTS):
            try:
                return await self._loading.join((key, attempt), lambda: self._load(video, shelves))
            except (VideoChangedError, VideoNotFoundError):
                # The scan may have been of another caller's copy, which has since gone.
                if (await self._decoders.identify(source)).digest != video.digest:
                    raise VideoChangedError.of(source.name) from None
        return await self._load(video, shelves)

    async def _load(self, video: Video, shelves: Sequence[EmbeddingCache]) -> EmbeddedVideo:
        key = self.key(video)
        entry = await asyncio.to_thread(self._stored, video, shelves)
        self._observer.found_features(video.source.name, "disk" if entry else "scan")
        entry = entry or await self._scanner.scan(video, key)
        self._kept[key] = embedded = EmbeddedVideo(
            entry, video.source.sample_fps, self._encoder.device.where
        )
        return embedded

    def _stored(self, video: Video, shelves: Sequence[EmbeddingCache]) -> CacheEntry | None:
        key = self.key(video)
        entry = next(filter(None, (cache.read(key) for cache in (*shelves, self._cache))), None)
        # Release 0.1 embedded every frame, and so had no thinning in its keys.
        return entry or self._cache.read(self._key(video))

    def _key(self, video: Video, *thinning: float) -> str:
        source = video.source
        recipe = video.digest, source.decoder, source.sample_fps, self._encoder.signature, *thinning
        return hashlib.sha256(repr(recipe).encode()).hexdigest()
