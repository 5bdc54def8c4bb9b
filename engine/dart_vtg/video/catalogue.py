"""Remembers what each file holds for as long as the file stays as it is."""

import os
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.messages import Source, Video

# File systems stamp in steps of up to 2 s, so a younger file could change and keep its stamp.
_SETTLED_NANOSECONDS = 2 * 10**9


class Stamp(NamedTuple):
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int  # which, unlike the modification time, no program can set back

    @classmethod
    def from_status(cls, s: os.stat_result) -> "Stamp":
        return cls(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)

    @classmethod
    def read(cls, path: str) -> "Stamp":
        return cls.from_status(Path(path).stat())

    @classmethod
    def of(cls, path: str) -> "Stamp | None":
        try:
            return cls.read(path)
        except (OSError, ValueError):
            return None

    @property
    def version(self) -> str:
        """What job parts and indexes know a file's content by. It is the same after a remount."""
        return f"{self.size}-{self.modified_ns}-{self.changed_ns}"

    @property
    def is_settled(self) -> bool:
        # A card from a camera with a wrong clock may be stamped in the future.
        return abs(time.time_ns() - self.changed_ns) > _SETTLED_NANOSECONDS


class Catalogue:
    def __init__(self, identify: Callable[[Source], Coroutine[Any, Any, Video]]) -> None:
        self._identify = identify
        self._known: LRUCache[tuple[Source, Stamp | None], Video] = LRUCache(4096)
        self._identifying: SharedWork[Video] = SharedWork()

    async def look_up(self, source: Source) -> Video:
        stamp = Stamp.of(source.location)
        if video := self._known.get((source, stamp)):
            return video
        is_settled = stamp and stamp.is_settled
        video = await self._identifying.join((source, stamp), lambda: self._identify(source))
        if is_settled:
            self._known[source, stamp] = video
        return video
