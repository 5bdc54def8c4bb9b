"""Uploaded files, a folder each, which outlive the server and stay within a quota."""

import asyncio
import logging
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from dart_launch.server.errors import ApiError
from dart_launch.server.guard import too_large
from dart_launch.server.options import ServerOptions
from dart_vtg.runtime import atomic
from dart_vtg.runtime.concurrency import in_thread_to_the_end

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_EXPIRY_INTERVAL_SECONDS = 1
_ID = re.compile(r"file-[0-9a-f]{32}")


class ExpiresAfter(BaseModel):
    anchor: Literal["created_at"] = "created_at"
    seconds: int = Field(ge=1, le=10**9)


class FileObject(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"
    expires_at: int | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


class Incoming(NamedTuple):
    folder: Path
    reserve: Callable[[int], None]  # call it before writing that many more bytes


class QuotaError(ApiError):
    def __init__(self, needed_bytes: int, quota_bytes: int) -> None:
        message = f"files fill the quota of {quota_bytes:,} bytes (--upload-quota); delete some"
        super().__init__(413, "quota_exceeded", message)
        self.needed_bytes, self._quota_bytes = needed_bytes, quota_bytes

    def could_fit(self, beside_bytes: int) -> bool:
        """If all else were deleted."""
        return self.needed_bytes + beside_bytes <= self._quota_bytes


class Uploads:
    def __init__(self, options: ServerOptions) -> None:
        self._options = options
        self._folder = options.data_dir / f"uploads-v{FORMAT_VERSION}"
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        for scratch in self._folder.glob("scratch-*"):
            # One that is still locked belongs to another server on this folder.
            with suppress(Timeout), FileLock(scratch / "lock", blocking=False):
                shutil.rmtree(scratch)
        self._scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=self._folder))
        self._scratch_lock = FileLock(self._scratch / "lock")
        self._scratch_lock.acquire()
        files = self._stored()
        self._used_bytes = sum(file.bytes for file in files)
        self._expiring = {file.id: file for file in files if file.expires_at}

    @contextmanager
    def incoming(self, slack_bytes: int = 0) -> Iterator[Incoming]:
        """A scratch folder, counted against the quota for as long as it is in use."""
        counted = 0

        def reserve(size: int) -> None:
            nonlocal counted
            self.check_size(counted + size - slack_bytes)
            self.check_room(size, counted)
            counted += size
            self._used_bytes += size

        try:
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                yield Incoming(Path(folder), reserve)
        finally:
            self._used_bytes -= counted

    @contextmanager
    def counting(self, size: int) -> Iterator[None]:
        """Counts bytes that are kept elsewhere against the quota."""
        self._used_bytes += size
        try:
            yield
        finally:
            self._used_bytes -= size

    def check_size(self, size: int) -> None:
        if size > self._options.max_upload_bytes:
            raise too_large("upload", self._options.max_upload_bytes, "--max-upload")

    def check_room(self, size: int, already_counted: int = 0) -> None:
        if self._used_bytes + size > (quota := self._options.upload_quota_bytes):
            raise QuotaError(already_counted + size, quota)

    async def until_room(self, size: int) -> None:
        while self._used_bytes + size > self._options.upload_quota_bytes:
            await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)

    async def add(
        self,
        content: Path,
        filename: str,
        purpose: str,
        expires_after: ExpiresAfter | None = None,
        id: str | None = None,
    ) -> FileObject:
        """Moves `content`, which lies in an incoming folder, into the store."""
        now = int(time.time())
        file = FileObject(
            id=id or new_id("file-"),
            bytes=content.stat().st_size,
            created_at=now,
            filename=filename,
            purpose=purpose,
            expires_at=now + expires_after.seconds if expires_after else None,
        )

        def store() -> None:
            with atomic.replacing(self._folder / file.id, self._scratch, sync=False) as folder:
                folder.mkdir()
                with atomic.replacing(folder / "content") as staged:
                    content.rename(staged)
                with atomic.replacing(folder / "file.json") as staged:
                    staged.write_text(file.model_dump_json(), "utf-8")

        await in_thread_to_the_end(store)
        self._used_bytes += file.bytes
        if file.expires_at:
            self._expiring[file.id] = file
        return file

    def holds(self, id: str) -> bool:
        return self._read(id) is not None

    def get(self, id: str, param: str = "file_id") -> FileObject:
        if not (file := self._read(id)) or file.has_expired:
            raise ApiError(404, "file_not_found", f"no file has the id {id[:80]}", param)
        return file

    def content(self, file: FileObject) -> Path:
        return self._folder / file.id / "content"

    def all(self) -> list[FileObject]:
        """Oldest first."""
        return [file for file in self._stored() if not file.has_expired]

    async def delete(self, id: str) -> None:
        await self._remove(self.get(id))

    async def expire_forever(self) -> None:
        """Frees the room of expired files. They are out of reach even before that."""
        while True:
            for file in [file for file in self._expiring.values() if file.has_expired]:
                try:
                    await self._remove(file)
                except OSError as error:
                    logger.error("%s has expired, but cannot be removed: %s", file.id, error)
            await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch_lock.release()

    def _read(self, id: str) -> FileObject | None:
        if _ID.fullmatch(id):
            with suppress(FileNotFoundError, ValueError):
                return FileObject.model_validate_json(
                    (self._folder / id / "file.json").read_bytes()
                )
        return None

    def _stored(self) -> list[FileObject]:
        names = sorted(folder.name for folder in self._folder.glob("file-*"))
        return list(filter(None, map(self._read, names)))

    async def _remove(self, file: FileObject) -> None:
        self._expiring.pop(file.id, None)
        trash = self._scratch / file.id
        with suppress(FileNotFoundError):  # another server on this folder came first
            (self._folder / file.id).rename(trash)  # works on a full disk too
        self._used_bytes -= file.bytes
        await asyncio.to_thread(shutil.rmtree, trash, ignore_errors=True)


def new_id(prefix: str) -> str:
    """Ids sort by age."""
    return f"{prefix}{time.time_ns():016x}{secrets.token_hex(8)}"
