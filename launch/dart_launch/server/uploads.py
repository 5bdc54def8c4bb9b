"""Uploaded files, a folder each, which outlive the server and stay within a quota."""

import asyncio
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
from pydantic import BaseModel

from dart_launch.server.errors import ApiError
from dart_launch.server.guard import too_large
from dart_launch.server.options import ServerOptions

FORMAT_VERSION = 1
_ID = re.compile(r"file-[0-9a-f]{32}")


class FileObject(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"


class Incoming(NamedTuple):
    folder: Path
    reserve: Callable[[int], None]  # call it before writing that many more bytes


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
        self._used_bytes = sum(file.bytes for file in self.all())

    @contextmanager
    def incoming(self, slack_bytes: int = 0) -> Iterator[Incoming]:
        """A scratch folder, counted against the quota for as long as it is in use."""
        counted = 0

        def reserve(size: int) -> None:
            nonlocal counted
            self.check_size(counted + size - slack_bytes)
            self.check_room(size)
            counted += size
            self._used_bytes += size

        try:
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                yield Incoming(Path(folder), reserve)
        finally:
            self._used_bytes -= counted

    def check_size(self, size: int) -> None:
        if size > self._options.max_upload_bytes:
            raise too_large("upload", self._options.max_upload_bytes, "--max-upload")

    def check_room(self, size: int) -> None:
        if self._used_bytes + size > (quota := self._options.upload_quota_bytes):
            message = f"files fill the quota of {quota:,} bytes (--upload-quota); delete some"
            raise ApiError(413, "quota_exceeded", message)

    def add(self, content: Path, filename: str, purpose: str) -> FileObject:
        """Moves `content`, which lies in an incoming folder, into the store."""
        now, size = time.time_ns(), content.stat().st_size
        self.check_size(size)
        id = f"file-{now:016x}{secrets.token_hex(8)}"  # ids sort by age
        file = FileObject(
            id=id, bytes=size, created_at=now // 10**9, filename=filename, purpose=purpose
        )
        staged = content.parent / id
        staged.mkdir()
        content.rename(staged / "content")
        (staged / "file.json").write_text(file.model_dump_json(), "utf-8")
        staged.rename(self._folder / id)
        self._used_bytes += size
        return file

    def get(self, id: str) -> FileObject:
        if _ID.fullmatch(id):
            with suppress(FileNotFoundError, ValueError):
                return FileObject.model_validate_json(
                    (self._folder / id / "file.json").read_bytes()
                )
        raise ApiError(404, "file_not_found", f"no file has the id {id[:80]}", "file_id")

    def content(self, file: FileObject) -> Path:
        return self._folder / file.id / "content"

    def all(self) -> list[FileObject]:
        """Oldest first."""
        files = []
        for folder in sorted(self._folder.glob("file-*")):
            with suppress(ApiError):
                files.append(self.get(folder.name))
        return files

    async def delete(self, id: str) -> None:
        file = self.get(id)
        trash = (self._folder / id).rename(self._scratch / id)  # works on a full disk too
        self._used_bytes -= file.bytes
        await asyncio.to_thread(shutil.rmtree, trash)

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch_lock.release()
