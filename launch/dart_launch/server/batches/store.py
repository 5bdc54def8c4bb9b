"""All of a server's batches: their folders, and a task for each that has not ended."""

import asyncio
import logging
import re
from contextlib import suppress
from itertools import islice

from dart_launch.corpus.errors import OutputError
from dart_launch.server.batches.answering import Answerer
from dart_launch.server.batches.records import FORMAT_VERSION, BatchFolder, StoredBatch
from dart_launch.server.batches.rows import copy_as_utf8
from dart_launch.server.batches.run import BatchRun
from dart_launch.server.errors import ApiError
from dart_launch.server.options import ServerOptions
from dart_launch.server.service import Service
from dart_vtg.runtime import atomic
from dart_vtg.runtime.concurrency import in_thread_to_the_end

logger = logging.getLogger(__name__)

MAX_UNFINISHED = 128  # each holds a file open
_RETRY_SECONDS = 15
_ID = re.compile(r"batch_[0-9a-f]{32}")


class Batches:
    def __init__(self, service: Service, options: ServerOptions) -> None:
        """Resumes those that an earlier server left unfinished."""
        self._service, self._options = service, options
        self._root = options.data_dir / f"batches-v{FORMAT_VERSION}"
        self._root.mkdir(0o700, exist_ok=True)
        self._answerer: Answerer | None = None
        self._unfinished: set[str] = set()
        for folder in map(self._folder, self._ids()):
            if folder.work.exists():
                self._start(folder)

    async def create(self, batch: StoredBatch) -> None:
        """The batch gets its own copy of the input, which the client may then delete."""
        uploads, folder = self._service.uploads, self._folder(batch.id)
        file = uploads.get(batch.input_file_id, "input_file_id")
        if len(self._unfinished) >= MAX_UNFINISHED:
            message = f"{MAX_UNFINISHED} batches are unfinished, the limit; wait or cancel some"
            raise ApiError(429, "overloaded", message)
        with uploads.incoming() as incoming:
            incoming.reserve(file.bytes)

            def write() -> None:
                with atomic.replacing(folder.path, incoming.folder, sync=False) as path:
                    staged = BatchFolder(path)
                    staged.work.mkdir(parents=True)
                    with atomic.replacing(staged.requests) as copy:
                        copy_as_utf8(uploads.content(file), copy, file.filename)
                    staged.save(batch)

            await in_thread_to_the_end(write)
        self._start(folder)

    def get(self, id: str) -> StoredBatch:
        if not (batch := self._find(id)):
            raise ApiError(404, "batch_not_found", f"no batch has the id {id[:80]}", "batch_id")
        return batch

    def newest(self, count: int, before: str | None) -> list[StoredBatch]:
        ids = (id for id in reversed(self._ids()) if not before or id < before)
        return list(islice(filter(None, map(self._find, ids)), count))

    def cancel(self, id: str) -> StoredBatch:
        batch = self.get(id)
        if batch.status in {"validating", "in_progress"}:
            self._folder(id).cancel()
        elif batch.status not in {"cancelling", "cancelled"}:
            message = f"the batch is {batch.status}, so it cannot be cancelled"
            raise ApiError(400, "batch_ended", message, "batch_id")
        return self.get(id)

    def _ids(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self._root.glob("batch_*"))

    def _folder(self, id: str) -> BatchFolder:
        return BatchFolder(self._root / id)

    def _find(self, id: str) -> StoredBatch | None:
        if _ID.fullmatch(id):
            with suppress(FileNotFoundError, ValueError):
                return self._folder(id).read()
        return None

    def _start(self, folder: BatchFolder) -> None:
        self._unfinished.add(folder.path.name)
        task = self._service.start_chore(self._see_through(folder))
        task.add_done_callback(lambda _: self._unfinished.remove(folder.path.name))

    async def _see_through(self, folder: BatchFolder) -> None:
        """A full disk only delays a batch."""
        uploads, max_line_bytes = self._service.uploads, self._options.max_json_bytes
        while batch := self._find(folder.path.name):
            try:
                with folder.ledger.opened():
                    batch = folder.read()  # another server may have held it until now
                    size = 0 if batch.has_ended else folder.requests.stat().st_size
                    with uploads.counting(size):
                        await BatchRun(folder, batch, uploads, max_line_bytes, self._ready).run()
                return await asyncio.to_thread(folder.remove_work)
            except OutputError:  # another server on this folder is running it
                return None
            except Exception:
                logger.exception("%s is held up, and will be tried again", batch.id)
            await asyncio.sleep(_RETRY_SECONDS)
        return None

    async def _ready(self) -> Answerer:
        await self._service.until_healthy()
        setup = await self._service.describe()
        self._answerer = self._answerer or Answerer(self._service, setup)
        return self._answerer
