"""A video's frame features: from memory, from the disk cache, or by one scan."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray

from dart_vtg.batching import Batcher, Compute
from dart_vtg.cache import CacheEntry, EmbeddingCache
from dart_vtg.errors import VideoChangedError, VideoNotFoundError
from dart_vtg.hooks import Observer
from dart_vtg.models.encoder import Encoder
from dart_vtg.shared_work import SharedWork
from dart_vtg.spans import Timeline
from dart_vtg.video.messages import Decoders, FrameId, Pixels, Samples, ScanEnd, Video

logger = logging.getLogger(__name__)

_Groups: TypeAlias = dict[tuple[FrameId, ...], NDArray[np.float32]]

_KEPT_BYTES = 256 * 2**20
_UNFINISHED_BYTES = 2**30
_SHARED_ATTEMPTS = 3
# The features of a longer video stay on the host, and only its windows go to the GPU.
_DEVICE_BYTES_PER_VIDEO = 32 * 2**20
# Scan messages of 16 frames in a batch. A CPU is already saturated by one.
_GPU_BATCH, _CPU_BATCH = 8, 1


@dataclass(frozen=True, eq=False)
class EmbeddedVideo:
    features: torch.Tensor  # (samples, D)
    timeline: Timeline
    frame_ids: NDArray[np.int64]
    warnings: list[str]

    def frame_id(self, sample: int) -> FrameId:
        return FrameId(*self.frame_ids[sample].tolist())

    def cuts(self, min_similarity: float) -> NDArray[np.intp]:
        """The first sample of each new shot."""
        return np.flatnonzero(self._likeness_to_next < min_similarity) + 1

    @cached_property
    def _likeness_to_next(self) -> NDArray[np.float32]:
        return torch.einsum("id,id->i", self.features[:-1], self.features[1:]).cpu().numpy()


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
        batch = _GPU_BATCH if encoder.device.is_gpu else _CPU_BATCH
        self._batcher = Batcher(compute, "embed", self._embed, batch)
        self._clock = compute.clock
        self._kept: LRUCache[str, EmbeddedVideo] = LRUCache(
            _KEPT_BYTES, lambda video: min(video.features.nbytes, _KEPT_BYTES)
        )
        # The features of scans that were cut off, by the frames of each message.
        self._unfinished: LRUCache[str, _Groups] = LRUCache(
            _UNFINISHED_BYTES,
            lambda groups: min(sum(g.nbytes for g in groups.values()), _UNFINISHED_BYTES),
        )
        self._loading: SharedWork[EmbeddedVideo] = SharedWork()

    async def of(self, video: Video) -> EmbeddedVideo:
        source = video.source
        recipe = (video.digest, source.decoder, source.sample_fps, self._encoder.signature)
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()
        if embedded := self._kept.get(key):
            self._observer.found_features(source.name, "memory")
            return embedded
        for attempt in range(_SHARED_ATTEMPTS):
            try:
                return await self._loading.join((key, attempt), lambda: self._load(video, key))
            except (VideoChangedError, VideoNotFoundError):
                # The scan may have been of another caller's copy, which has since gone.
                if (await self._decoders.identify(source)).digest != video.digest:
                    raise VideoChangedError.of(source.name) from None
        return await self._load(video, key)

    async def _load(self, video: Video, key: str) -> EmbeddedVideo:
        entry = await asyncio.to_thread(self._cache.read, key)
        self._observer.found_features(video.source.name, "disk" if entry else "scan")
        if entry is None:
            entry = await self._scan(video, key)
            try:
                await asyncio.to_thread(self._cache.write, key, entry)
            except OSError as error:
                logger.warning(
                    "cannot write to the cache %s: %s", self._cache.folder, error.strerror
                )
        features = torch.from_numpy(entry.features)
        if features.nbytes <= _DEVICE_BYTES_PER_VIDEO:
            features = features.to(self._encoder.device.where)
        timeline = Timeline(entry.times_seconds, entry.duration_seconds, video.source.sample_fps)
        self._kept[key] = embedded = EmbeddedVideo(
            features, timeline, entry.frame_ids, entry.warnings
        )
        return embedded

    async def _scan(self, video: Video, key: str) -> CacheEntry:
        groups = self._unfinished.pop(key, {})
        features, frame_ids, times = [], [], []
        try:
            async with aclosing(self._decoders.scan(video, self._encoder.frame_size)) as scan:
                while message := await self._next(scan):
                    if isinstance(message, ScanEnd):
                        end = message
                        continue
                    if (ids := tuple(message.frame_ids)) not in groups:
                        groups[ids] = await self._batcher.submit(message.pixels)
                    repeats = [len(samples) for samples in message.times_seconds]
                    features.append(groups[ids].repeat(repeats, axis=0))
                    frame_ids.append(np.array(ids, np.int64).repeat(repeats, axis=0))
                    times.append(np.concatenate(message.times_seconds))
                    self._observer.embedding(video.source.name, times[-1][-1], video.stated_seconds)
        except BaseException:
            if groups:  # a caller who comes back pays again only for the decoding
                self._unfinished[key] = groups
            raise
        return CacheEntry(
            np.concatenate(features), np.concatenate(times), np.concatenate(frame_ids), *end
        )

    async def _next(self, scan: AsyncIterator[Samples | ScanEnd]) -> Samples | ScanEnd | None:
        with self._clock.busy("decode"):
            return await anext(scan, None)

    def _embed(self, groups: list[Pixels]) -> list[NDArray[np.float32]]:
        features = self._encoder.embed_frames([frame for group in groups for frame in group])
        return [part.numpy() for part in features.cpu().split([len(group) for group in groups])]
