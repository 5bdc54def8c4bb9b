"""A job's durable state: the folder of committed parts beside its output."""

import hashlib
import json
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic_core import from_json

from dart_launch.corpus import storage
from dart_launch.corpus.errors import OutputError
from dart_vtg.runtime.atomic import remove_abandoned

FORMAT_VERSION = 1
_PARTS_READ_AT_ONCE = 16


class Stored(NamedTuple):
    key: str
    code: str | None  # of its error
    line: bytes  # the result and its key, as JSON


class Ledger:
    """Files are only added, each whole and under a name of its own, so no two runs collide."""

    def __init__(self, out: str, name: str) -> None:
        self._out, self.name = out, name
        self._folder = f"{out}.parts"
        self._files = storage.file_system(out)
        # A rename is atomic only within one file system.
        self._staging = Path(tempfile.gettempdir() if storage.is_remote(out) else self._folder)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps a second run off a local output. In object storage it would only repeat work."""
        if storage.is_remote(self._out):
            yield
            return
        lock = FileLock(self._staging / "lock", blocking=False)
        with storage.explained("write", self._folder):
            try:
                self._staging.mkdir(parents=True, exist_ok=True)
                lock.acquire()
            except Timeout:
                raise OutputError(
                    f"another run is writing {self.name}; wait for it or choose another --out"
                ) from None
        try:
            remove_abandoned(self._staging)
            yield
        finally:
            lock.release()

    def check_output(self) -> None:
        """Refuses to go on if the output exists and is not one that this job wrote."""
        names = self._names("v")
        if any(re.match(rf"v(?!{FORMAT_VERSION}-)\d+-", name) for name in names):
            raise OutputError(f"{self.name}.parts was written by a later dart-vtg; upgrade it")
        with storage.explained("read", self._out):
            if not self._files.exists(self._out):
                return
            if self._files.isdir(self._out):
                raise OutputError(f"{self.name} is a folder; give --out a file name")
            if self._files.size(self._out) and (not names or _receipt(self._out) not in names):
                raise OutputError(
                    f"{self.name} exists, and this job did not write it or it was edited since; "
                    "move it away or choose another --out"
                )

    def record_settings(self, fingerprint: str, record: dict[str, Any]) -> None:
        content = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2) + "\n"
        self._add(f"v{FORMAT_VERSION}-settings-{fingerprint}.json", content.encode())

    def recorded_settings(self) -> dict[str, dict[str, Any]]:
        """By fingerprint. A damaged record is passed over."""
        prefix, records = f"v{FORMAT_VERSION}-settings-", {}
        for name in self._names(prefix):
            with suppress(ValueError):
                records[PurePosixPath(name).stem.removeprefix(prefix)] = from_json(self._read(name))
        return records

    def commit(self, fingerprint: str, results: list[Stored]) -> None:
        name = f"{_part_prefix(fingerprint)}{time.time_ns()}-{uuid.uuid4().hex[:8]}.jsonl"
        self._add(name, b"".join(result.line + b"\n" for result in results))

    def committed(self, fingerprint: str) -> Iterator[Stored]:
        """Oldest first. A damaged line is passed over, and so its row is done again."""
        names = iter(self._names(_part_prefix(fingerprint)))
        with ThreadPoolExecutor(_PARTS_READ_AT_ONCE) as pool:
            while group := list(islice(names, _PARTS_READ_AT_ONCE)):
                for content in pool.map(self._read, group):
                    yield from filter(None, map(_parse, content.splitlines()))

    def publish(self, write: Callable[[Path], None]) -> None:
        with storage.replacing(self._out, self._staging) as staged:
            write(staged)
            self.check_output()
            # The receipt goes first: an output with none would be taken for a stranger's.
            self._add(_receipt(str(staged)), b"")

    def _add(self, name: str, content: bytes) -> None:
        with storage.replacing(f"{self._folder}/{name}", self._staging) as staged:
            staged.write_bytes(content)

    def _read(self, name: str) -> bytes:
        with storage.explained("read", self._folder):
            return self._files.cat_file(f"{self._folder}/{name}")

    def _names(self, prefix: str) -> list[str]:
        with storage.explained("read", self._folder):
            exists = self._files.isdir(self._folder)
            paths = self._files.ls(self._folder, detail=False) if exists else []
        names = (PurePosixPath(path).name for path in paths)
        return sorted(name for name in names if name.startswith(prefix))


def _part_prefix(fingerprint: str) -> str:
    return f"v{FORMAT_VERSION}-part-{fingerprint}-"


def _receipt(location: str) -> str:
    with storage.reading(location) as file:
        digest = hashlib.sha256()
        while block := file.read(2**23):
            digest.update(block)
    return f"v{FORMAT_VERSION}-output-{digest.hexdigest()[:32]}"


def _parse(line: bytes) -> Stored | None:
    try:
        record = from_json(line)
        return Stored(record["key"], record["error"] and record["error"]["code"], line)
    except (ValueError, KeyError, TypeError):
        return None
