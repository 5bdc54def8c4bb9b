"""Keyframes' pixels: the recent ones from memory, the rest by seeking."""

import asyncio

from cachetools import LRUCache

from dart_vtg.errors import VideoChangedError, VideoNotFoundError
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.video.messages import Decoders, Frame, FrameId, FrameSize, Video

_KEPT_BYTES = 256 * 2**20


class FrameStore:
    def __init__(self, decoders: Decoders, size: FrameSize, clock: StageClock) -> None:
        self._decoders, self._size, self._clock = decoders, size, clock
        self._kept: LRUCache[str, Frame] = LRUCache(_KEPT_BYTES, lambda frame: frame.pixels.nbytes)
        self._gathering: dict[str, set[FrameId]] = {}
        self._fetches: SharedWork[dict[FrameId, Frame]] = SharedWork()

    async def get(self, video: Video, frame_ids: list[FrameId]) -> list[Frame]:
        found = {i: frame for i in frame_ids if (frame := self._kept.get(self._key(video, i)))}
        if missing := set(frame_ids) - set(found):
            wanted = self._gathering.setdefault(video.digest, set())
            wanted |= missing
            try:
                found |= await self._fetches.join(id(wanted), lambda: self._gather(video, wanted))
            except (VideoChangedError, VideoNotFoundError):
                found |= await self._fetch(video, missing)  # that was another caller's copy
        return [found[frame_id] for frame_id in frame_ids]

    async def _gather(self, video: Video, wanted: set[FrameId]) -> dict[FrameId, Frame]:
        await asyncio.sleep(0)  # queries planned in one batch join one pass over the file
        del self._gathering[video.digest]
        return await self._fetch(video, wanted)

    async def _fetch(self, video: Video, wanted: set[FrameId]) -> dict[FrameId, Frame]:
        frame_ids = sorted(wanted)
        with self._clock.busy("decode"):
            pictures = await self._decoders.frames_at(video, frame_ids, self._size)
        frames = {
            frame_id: Frame(self._key(video, frame_id), pixels)
            for frame_id, pixels in zip(frame_ids, pictures, strict=True)
        }
        self._kept.update({frame.key: frame for frame in frames.values()})
        return frames

    def _key(self, video: Video, frame_id: FrameId) -> str:
        size = f"{self._size.mode}{self._size.width}x{self._size.height}"
        return f"{video.digest}-{video.source.decoder}-{frame_id.pts}-{size}"
