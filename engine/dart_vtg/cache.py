"""Frame features on disk: one checksummed safetensors file for each video and encoder."""

import json
import os
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

FORMAT_VERSION = 1
_ABANDONED_AFTER_SECONDS = 3600
# The folder is listed again after this share of the limit has been written, and that much is freed.
_SLACK = 1 / 16


class CacheEntry(NamedTuple):
    features: NDArray[np.float32]  # (samples, D)
    times_seconds: NDArray[np.float64]  # (samples,)
    frame_ids: NDArray[np.int64]  # (samples, 2): timestamp and picture checksum
    duration_seconds: float
    warnings: list[str]


_ARRAYS = CacheEntry._fields[:3]


class EmbeddingCache:
    """Safe to share between processes: an entry appears whole, by rename, or not at all."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder / f"embeddings-v{FORMAT_VERSION}"
        self._max_bytes = max_bytes
        self._room_bytes = 0.0

    def read(self, key: str) -> CacheEntry | None:
        """None for an entry that is missing or damaged."""
        path = self._path(key)
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                arrays = [file.get_tensor(name) for name in _ARRAYS]
            if metadata["checksum"] != _checksum(key, arrays, metadata["facts"]):
                return None
        except (OSError, SafetensorError, KeyError, TypeError):
            return None
        with suppress(OSError):
            os.utime(path)  # eviction goes by last use
        return CacheEntry(*arrays, **json.loads(metadata["facts"]))

    def write(self, key: str, entry: CacheEntry) -> None:
        arrays = {name: getattr(entry, name) for name in _ARRAYS}
        facts = json.dumps({"duration_seconds": entry.duration_seconds, "warnings": entry.warnings})
        content = save(
            arrays, {"facts": facts, "checksum": _checksum(key, list(arrays.values()), facts)}
        )
        if len(content) > self._max_bytes:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if len(content) > self._room_bytes:
            self._make_room(len(content))
        self._room_bytes -= len(content)
        descriptor, temporary = tempfile.mkstemp(".partial", dir=self.folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            Path(temporary).replace(self._path(key))
        finally:
            Path(temporary).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _make_room(self, needed_bytes: int) -> None:
        entries = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another process may be evicting too
                status = path.stat()
                if path.suffix == ".safetensors":
                    entries.append((status.st_mtime_ns, status.st_size, path))
                elif (
                    path.suffix == ".partial"
                    and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS
                ):
                    path.unlink()
        self._room_bytes = max(needed_bytes, self._max_bytes * _SLACK)
        excess = sum(size for _, size, _ in entries) + self._room_bytes - self._max_bytes
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= size


def _checksum(key: str, arrays: list[np.ndarray], facts: str) -> str:
    value = zlib.crc32(repr((key, facts, [(a.shape, a.dtype.str) for a in arrays])).encode())
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).data, value)
    return f"{value:08x}"
