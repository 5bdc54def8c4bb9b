"""One batch, from wherever it stands to its end: validate, answer, write the files."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from dart_launch.corpus.committer import Committer
from dart_launch.corpus.ledger import Stored
from dart_launch.server.batches.answering import Answerer
from dart_launch.server.batches.endpoints import ENDPOINTS
from dart_launch.server.batches.records import (
    BatchError,
    BatchErrors,
    BatchFolder,
    Ending,
    Outcome,
    StoredBatch,
)
from dart_launch.server.batches.results import Tally, write_files
from dart_launch.server.batches.rows import Row, UnusableInputError, read_rows
from dart_launch.server.uploads import Uploads, new_id
from dart_vtg.runtime.concurrency import in_thread_to_the_end

logger = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25


@dataclass
class BatchRun:
    """Each stage is saved before the next begins, so it may be cut off anywhere and run again."""

    folder: BatchFolder
    batch: StoredBatch
    uploads: Uploads
    max_line_bytes: int
    answerer: Callable[[], Awaitable[Answerer]]  # waits for the models

    async def run(self) -> None:
        batch = self.batch
        if batch.has_ended:
            return
        try:
            rows = await asyncio.to_thread(
                read_rows, self.folder.requests, batch.endpoint, self.max_line_bytes
            )
        except UnusableInputError as error:
            batch.errors = BatchErrors(data=error.faults)
            batch.enter("failed")
            await self._save()
            return
        if batch.status == "validating":
            batch.request_counts.total = len(rows)
            batch.enter("in_progress")
            await self._save()
        if not batch.ending:
            outcome = await self._answer_until_stopped(rows)
            batch.ending = Ending(
                outcome=outcome, output_file_id=new_id("file-"), error_file_id=new_id("file-")
            )
            if outcome != "cancelled":
                batch.enter("finalizing")
            await self._save()
        await self._store_files(rows, batch.ending)
        batch.enter(batch.ending.outcome)
        await self._save()

    async def _answer_until_stopped(self, rows: list[Row]) -> Outcome:
        work = asyncio.create_task(self._answer(rows))
        try:
            while not self.folder.cancelling_at:
                if work.done():
                    work.result()
                    return "completed"
                if time.time() >= self.batch.expires_at:
                    counts = self.batch.request_counts
                    is_done = counts.completed + counts.failed == counts.total
                    return "completed" if is_done else "expired"
                await asyncio.wait([work], timeout=_WATCH_SECONDS)
            return "cancelled"
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _answer(self, rows: list[Row]) -> None:
        batch, ledger, tally = self.batch, self.folder.ledger, Tally(len(rows))
        answerer = await self.answerer()
        if batch.fingerprint not in {"", answerer.fingerprint}:
            logger.info("%s starts again, since the settings or models have changed", batch.id)
        batch.fingerprint = answerer.fingerprint

        def count(committed: Iterable[Stored]) -> None:
            for result in committed:
                tally.add(result)
            tally.report_in(batch)
            self.folder.save(batch)

        await in_thread_to_the_end(count, ledger.committed(batch.fingerprint))
        committer = Committer(ledger, batch.fingerprint, count)
        to_do = [row for row in rows if row.line not in tally.lines]
        work = answerer.answer(
            self.folder.requests, to_do, ENDPOINTS[batch.endpoint], committer.waiting.append
        )
        await committer.run_during(asyncio.create_task(work))

    async def _store_files(self, rows: list[Row], ending: Ending) -> None:
        """Past the quota if need be: results are never thrown away."""
        batch = self.batch
        message = f"the batch was {ending.outcome} before this request was answered"
        otherwise = BatchError(code=f"batch_{ending.outcome}", message=message)
        with self.uploads.incoming() as incoming:

            async def store(kind: str, id: str) -> str | None:
                if not (content := incoming.folder / kind).stat().st_size:
                    return None
                if not self.uploads.holds(id):
                    name, expiry = f"{batch.id}_{kind}.jsonl", batch.output_expires_after
                    await self.uploads.add(content, name, "batch_output", expiry, id)
                return id

            results = self.folder.ledger.committed(batch.fingerprint)
            paths = incoming.folder / "output", incoming.folder / "error"
            tally = await in_thread_to_the_end(write_files, rows, results, otherwise, *paths)
            tally.report_in(batch)
            batch.output_file_id = await store("output", ending.output_file_id)
            batch.error_file_id = await store("error", ending.error_file_id)

    async def _save(self) -> None:
        await in_thread_to_the_end(self.folder.save, self.batch)
