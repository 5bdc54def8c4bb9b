"""Frame features on disk: one checksummed safetensors file for each video and encoder."""

import json
import logging
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from dart_vtg.runtime.atomic import remove_abandoned, replacing

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_HEADER_BYTES = 512
_ABANDONED_AFTER_SECONDS = 3600
# The folder is listed again after this share of the limit has been written, and that much is freed.
_SLACK = 1 / 16


class CacheEntry(NamedTuple):
    features: NDArray[np.float32]  # (samples, D)
    times_seconds: NDArray[np.float64]  # (samples,)
    frame_ids: NDArray[np.int64]  # (samples, 2): timestamp and picture checksum
    duration_seconds: float
    warnings: list[str]
    positions: NDArray[np.float64] = np.zeros(0)  # (samples,) among the frames that were embedded
    regions: NDArray[np.int8] = np.zeros((0, 0, 0), np.int8)  # (embedded frames, regions, D)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: a for name, a in self._asdict().items() if isinstance(a, np.ndarray)}

    def between(self, start_seconds: float, end_seconds: float) -> "CacheEntry | None":
        """The samples of that part, if it has any."""
        part = slice(*np.searchsorted(self.times_seconds, [start_seconds, end_seconds]))
        if not len(positions := self.positions[part]):
            return None
        first = int(positions[0])
        return self._replace(
            features=self.features[part],
            times_seconds=self.times_seconds[part],
            frame_ids=self.frame_ids[part],
            positions=positions - first,
            regions=self.regions[first : int(positions[-1]) + 2],
        )

    @property
    def size_bytes(self) -> int:
        return _HEADER_BYTES + sum(array.nbytes for array in self.arrays.values())


class EmbeddingCache:
    """Safe to share between processes: an entry appears whole, by rename, or not at all."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder / f"embeddings-v{FORMAT_VERSION}"
        self.max_bytes = max_bytes
        self._room_bytes = 0.0
        self._has_warned = False

    def read(self, key: str) -> CacheEntry | None:
        """None for an entry that is missing or damaged."""
        path = self._path(key)
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                names = [name for name in CacheEntry._fields if name in file.keys()]  # noqa: SIM118
                arrays = {name: file.get_tensor(name) for name in names}
            if metadata["checksum"] != _checksum(key, arrays, metadata["facts"]):
                return None
        except (OSError, SafetensorError, KeyError, TypeError):
            return None
        with suppress(OSError):
            os.utime(path)  # eviction goes by last use
        return CacheEntry(**arrays, **json.loads(metadata["facts"]))

    def write(self, key: str, entry: CacheEntry) -> None:
        if entry.size_bytes > self.max_bytes:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if entry.size_bytes > self._room_bytes:
            self._make_room(entry.size_bytes)
        self._room_bytes -= entry.size_bytes
        facts = json.dumps({"duration_seconds": entry.duration_seconds, "warnings": entry.warnings})
        metadata = {"facts": facts, "checksum": _checksum(key, entry.arrays, facts)}
        with replacing(self._path(key), sync=False) as staged:  # the checksum finds a torn file
            try:
                save_file(entry.arrays, staged, metadata)
            except SafetensorError as error:
                raise OSError(None, str(error)) from error

    def keys(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.safetensors")}

    def keep(self, key: str, entry: CacheEntry) -> None:
        if not self._path(key).exists():
            self.write(key, entry)

    def offer(self, key: str, entry: CacheEntry) -> None:
        """Writes the entry if it can. Failing to costs only time."""
        try:
            self.write(key, entry)
        except OSError as error:
            if not self._has_warned:
                logger.warning("cannot write to the cache %s: %s", self.folder, error.strerror)
            self._has_warned = True

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(OSError):
                self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _make_room(self, needed_bytes: int) -> None:
        remove_abandoned(self.folder, _ABANDONED_AFTER_SECONDS)
        entries = []
        for path in self.folder.glob("*.safetensors"):
            with suppress(FileNotFoundError):  # another process may be evicting too
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        self._room_bytes = max(needed_bytes, self.max_bytes * _SLACK)
        excess = sum(size for _, size, _ in entries) + self._room_bytes - self.max_bytes
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= size


def _checksum(key: str, arrays: dict[str, np.ndarray], facts: str) -> str:
    value = zlib.crc32(
        repr((key, facts, [(a.shape, a.dtype.str) for a in arrays.values()])).encode()
    )
    for array in arrays.values():
        value = zlib.crc32(array.reshape(-1).view(np.uint8).data, value)
    return f"{value:08x}"
