"""The `Decoders` interface across Ray: actors that decode, and an engine's handle on them."""

import asyncio
import os
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import ray
from cachetools import LRUCache
from ray.exceptions import RayError, RayTaskError

from dart_launch.corpus.actors.downloads import Downloads
from dart_launch.corpus.errors import DecodeActorLostError
from dart_launch.corpus.placement import PROCESSES_PER_DECODE_ACTOR, RESERVED_CPUS
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.settings import Settings
from dart_vtg.video.messages import (
    Audio,
    FrameId,
    FrameSize,
    Pixels,
    Samples,
    ScanEnd,
    Sidecar,
    Source,
    Subtitles,
    Video,
)
from dart_vtg.video.pool import DecoderPool


class DecodeActor:
    """Holds supervised decoder processes. A scan is pulled, which is its back-pressure."""

    def __init__(self, settings: Settings, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        processes = settings.decoder_processes or PROCESSES_PER_DECODE_ACTOR
        self._pool = DecoderPool(processes, settings.decoder_stall_seconds)
        # In Ray's own folder, which goes with a private cluster even if this actor is killed.
        self._downloads = Downloads(ray.get_runtime_context().get_temp_dir())
        # Each with a lock, since a generator cannot be closed while it runs.
        self._scans: dict[str, tuple[AsyncGenerator[Any, None], asyncio.Lock]] = {}

    async def identify(self, source: Source) -> Video:
        async with self._downloads.local(source) as local:
            return (await self._pool.identify(local))._replace(source=source)

    async def scan_on(self, scan_id: str, method: str, video: Video, argument: object) -> Any:
        """The next message of the pool's `scan` or `listen`, and None after the last."""
        if scan_id not in self._scans:
            self._scans[scan_id] = self._scan(method, video, argument), asyncio.Lock()
        scan, lock = self._scans[scan_id]
        async with lock:
            return await anext(scan, None)

    async def end_scan(self, scan_id: str) -> None:
        scan, lock = self._scans.pop(scan_id)
        async with lock:
            await scan.aclose()

    async def frames_at(
        self, video: Video, frame_ids: list[FrameId], size: FrameSize
    ) -> list[Pixels]:
        async with self._downloads.local(video.source) as local:
            return await self._pool.frames_at(video._replace(source=local), frame_ids, size)

    async def subtitles(
        self, video: Video, sidecars: tuple[Sidecar, ...], language: str | None
    ) -> Subtitles:
        async with self._downloads.local(video.source) as local:
            return await self._pool.subtitles(video._replace(source=local), sidecars, language)

    async def close(self) -> None:
        await self._pool.aclose()
        self._downloads.close()

    async def _scan(self, method: str, video: Video, argument: object) -> AsyncGenerator[Any, None]:
        async with (
            self._downloads.local(video.source) as local,
            aclosing(
                getattr(self._pool, method)(video._replace(source=local), argument)
            ) as messages,
        ):
            async for message in messages:
                yield message


class RayDecoders:
    """Its actors belong to the engine that made them, and end with it."""

    def __init__(self, count: int, settings: Settings, environment: dict[str, str]) -> None:
        options = ray.remote(DecodeActor).options(
            num_cpus=RESERVED_CPUS, scheduling_strategy="SPREAD"
        )
        self._start: Callable[[], Any] = lambda: options.remote(settings, environment)
        self._actors = [self._start() for _ in range(count)]
        self._load = [0] * count
        # A video stays with one actor, which may hold a copy of it.
        self._slots: LRUCache[str, int] = LRUCache(4096)
        self._known: LRUCache[Source, Video] = LRUCache(4096)
        self._identifying: SharedWork[Video] = SharedWork()

    async def identify(self, source: Source) -> Video:
        """Once a job: the next run sees a replaced file by its version."""
        if source not in self._known:
            self._known[source] = await self._identifying.join(
                source, lambda: self._call(self._slot(source), "identify", source)
            )
        return self._known[source]

    def scan(self, video: Video, size: FrameSize) -> AsyncGenerator[Samples | ScanEnd, None]:
        return self._pull("scan", video, size)

    def listen(self, video: Video, start_seconds: float) -> AsyncGenerator[Audio, None]:
        return self._pull("listen", video, start_seconds)

    async def subtitles(
        self, video: Video, sidecars: tuple[Sidecar, ...], language: str | None
    ) -> Subtitles:
        return await self._call(self._slot(video.source), "subtitles", video, sidecars, language)

    async def has_text_track(self, source: Source) -> bool:
        return (await self.identify(source)).has_text_track

    async def _pull(self, method: str, video: Video, argument: object) -> AsyncGenerator[Any, None]:
        slot, scan_id = self._slot(video.source), uuid.uuid4().hex
        actor = self._actors[slot]
        self._load[slot] += 1
        try:
            while True:
                pull = actor.scan_on.remote(scan_id, method, video, argument)
                if (message := await self._result(slot, actor, pull)) is None:
                    return
                yield message
        finally:
            self._load[slot] -= 1
            actor.end_scan.remote(scan_id)

    async def frames_at(
        self, video: Video, frame_ids: list[FrameId], size: FrameSize
    ) -> list[Pixels]:
        return await self._call(self._slot(video.source), "frames_at", video, frame_ids, size)

    async def aclose(self) -> None:
        await asyncio.gather(*(a.close.remote() for a in self._actors), return_exceptions=True)

    def _slot(self, source: Source) -> int:
        if source.location not in self._slots:
            self._slots[source.location] = self._load.index(min(self._load))
        return self._slots[source.location]

    async def _call(self, slot: int, method: str, *arguments: object) -> Any:
        actor = self._actors[slot]
        self._load[slot] += 1
        try:
            return await self._result(slot, actor, getattr(actor, method).remote(*arguments))
        finally:
            self._load[slot] -= 1

    async def _result(self, slot: int, actor: Any, call: Any) -> Any:
        try:
            return await call
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            if self._actors[slot] is actor:
                ray.kill(actor)
                self._actors[slot] = self._start()
            raise DecodeActorLostError("a decode actor was lost") from error
