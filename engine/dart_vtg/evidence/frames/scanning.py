"""Embeds a video as it is decoded, saving each piece so that an interrupted scan resumes."""

import asyncio
import hashlib
import math
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.errors import VideoChangedError
from dart_vtg.evidence.cache import CacheEntry, EmbeddingCache
from dart_vtg.evidence.track import REGION_UNIT
from dart_vtg.hooks import Observer
from dart_vtg.models.device import cpu_threads
from dart_vtg.models.encoder import Encoder
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.video.messages import Decoders, Pixels, Samples, ScanEnd, Video

_Piece: TypeAlias = tuple[NDArray[np.float32], NDArray[np.int8]]  # features and regions

# Scan messages of 16 frames in a batch. A CPU needs one for each so many threads.
_GPU_BATCH, _THREADS_PER_MESSAGE = 8, 4
_SAMPLES_PER_STEP = 1024
# Of the cache. The pieces of a video that is too long to be kept must not push all else out.
_PIECES_SHARE = 1 / 4


class Scanner:
    def __init__(
        self,
        encoder: Encoder,
        compute: Compute,
        decoders: Decoders,
        cache: EmbeddingCache,
        observer: Observer,
    ) -> None:
        self._encoder, self._decoders, self._cache = encoder, decoders, cache
        self._observer, self._clock = observer, compute.clock
        cpu_batch = math.ceil(cpu_threads() / _THREADS_PER_MESSAGE)
        batch = _GPU_BATCH if encoder.device.is_gpu else cpu_batch
        self._batcher = Batcher(compute, "embed", self._embed, batch)

    async def scan(self, video: Video, key: str) -> CacheEntry:
        """The entry, which is also written to the cache."""
        saved: list[str] = []
        try:
            entry = await self._scan(video, key, saved)
        except VideoChangedError:
            await asyncio.to_thread(self._cache.remove, saved)
            raise
        await asyncio.to_thread(self._cache.offer, key, entry)
        await asyncio.to_thread(self._cache.remove, saved)
        return entry

    async def _scan(self, video: Video, key: str, saved: list[str]) -> CacheEntry:
        pieces, frame_ids, times, positions = [], [], [], []
        async with aclosing(self._decoders.scan(video, self._encoder.frame_size)) as scan:
            while message := await self._next(scan):
                if isinstance(message, ScanEnd):
                    end = message
                    continue
                if len(message.pixels):
                    saved.append(hashlib.sha256(f"{key}{message.frame_ids}".encode()).hexdigest())
                    pieces.append(await self._piece(saved[-1], message.pixels, len(saved)))
                repeats = [len(samples) for samples in message.times_seconds]
                frame_ids.append(np.array(message.frame_ids, np.int64).repeat(repeats, axis=0))
                positions.append(np.repeat(message.positions, repeats))
                times.append(np.concatenate(message.times_seconds))
                self._observer.embedding(video.source.name, times[-1][-1], video.stated_seconds)
        places = np.concatenate(positions)
        features, regions = await asyncio.to_thread(_assembled, pieces, places)
        return CacheEntry(
            features, np.concatenate(times), np.concatenate(frame_ids), *end, places, regions
        )

    async def _next(self, scan: AsyncIterator[Samples | ScanEnd]) -> Samples | ScanEnd | None:
        with self._clock.busy("decode"):
            return await anext(scan, None)

    async def _piece(self, key: str, pixels: Pixels, number: int) -> _Piece:
        if entry := await asyncio.to_thread(self._cache.read, key):
            return entry.features, entry.regions
        features, regions = await self._batcher.submit(pixels)
        entry = CacheEntry(features, np.zeros(0), np.zeros(0, np.int64), 0, [], regions=regions)
        if number * entry.size_bytes <= _PIECES_SHARE * self._cache.max_bytes:
            await asyncio.to_thread(self._cache.offer, key, entry)
        return features, regions

    def _embed(self, groups: list[Pixels]) -> list[_Piece]:
        views = self._encoder.embed_runs(groups)
        regions = ((views[:, 1:] - views[:, :1]) / REGION_UNIT).round().clip(-127, 127)
        ends = np.cumsum([len(group) for group in groups])[:-1]
        arrays = views[:, 0].copy(), regions.astype(np.int8)
        return list(zip(*(np.split(array, ends) for array in arrays), strict=True))


def _assembled(pieces: list[_Piece], positions: NDArray[np.float64]) -> _Piece:
    """A feature for every sample, between those of the embedded frames. It empties `pieces`."""
    kept, regions = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    pieces.clear()
    before = positions.astype(np.intp)
    features, shares = kept[before], (positions - before).astype(np.float32)
    between = np.flatnonzero(shares)
    for rows in np.split(between, range(_SAMPLES_PER_STEP, len(between), _SAMPLES_PER_STEP)):
        mixed = features[rows] + shares[rows, None] * (kept[before[rows] + 1] - features[rows])
        features[rows] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
    return features, regions
