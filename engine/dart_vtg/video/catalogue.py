"""Knows each file by its content, and reads that only once while the file stays as it is."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from dart_vtg.errors import DecoderError
from dart_vtg.shared_work import SharedWork
from dart_vtg.video.messages import Decoders, Identity, Source

# File systems stamp in steps of up to 2 s, so a younger file could change and keep its stamp.
_SETTLED_NANOSECONDS = 2 * 10**9


class Stamp(NamedTuple):
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int  # which, unlike the modification time, no program can set back

    @classmethod
    def of(cls, path: Path) -> "Stamp | None":
        try:
            s = path.stat()
        except (OSError, ValueError):
            return None
        return cls(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)


@dataclass(frozen=True)
class Video:
    source: Source
    identity: Identity
    stamp: Stamp | None

    def check_unchanged(self) -> None:
        if Stamp.of(self.source.path) != self.stamp:
            raise DecoderError(f"{self.source.name} changed while it was being read; try again")


class Catalogue:
    def __init__(self, decoders: Decoders) -> None:
        self._decoders = decoders
        self._known: LRUCache[tuple[Source, Stamp | None], Video] = LRUCache(4096)
        self._identifying: SharedWork[Identity] = SharedWork()

    async def open(self, source: Source) -> Video:
        stamp = Stamp.of(source.path)
        if video := self._known.get((source, stamp)):
            return video
        is_settled = stamp and time.time_ns() - stamp.changed_ns > _SETTLED_NANOSECONDS
        identity = await self._identifying.join(
            (source, stamp), lambda: self._decoders.identify(source)
        )
        video = Video(source, identity, stamp)
        if is_settled:
            self._known[source, stamp] = video
        return video
