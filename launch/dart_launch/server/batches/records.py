"""A batch as clients see it, and its folder on disk."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel

from dart_launch.corpus.ledger import Ledger
from dart_launch.server.service import MODEL_NAME
from dart_launch.server.uploads import ExpiresAfter
from dart_vtg.runtime import atomic

FORMAT_VERSION = 1

Outcome: TypeAlias = Literal["completed", "failed", "expired", "cancelled"]


class BatchError(BaseModel):
    code: str | None
    message: str
    line: int | None = None
    param: str | None = None


class BatchErrors(BaseModel):
    object: Literal["list"] = "list"
    data: list[BatchError]


class RequestCounts(BaseModel):
    total: int = 0
    completed: int = 0
    failed: int = 0


class BatchUsage(BaseModel):
    input_tokens: int = 0
    input_tokens_details: dict[str, int] = {"cached_tokens": 0}
    output_tokens: int = 0
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}
    total_tokens: int = 0


class Batch(BaseModel):
    id: str
    object: Literal["batch"] = "batch"
    model: str = MODEL_NAME
    endpoint: str
    input_file_id: str
    completion_window: str
    metadata: dict[str, str] | None
    status: Literal["validating", "in_progress", "finalizing", "cancelling", Outcome] = "validating"
    request_counts: RequestCounts = RequestCounts()
    usage: BatchUsage = BatchUsage()
    errors: BatchErrors | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    created_at: int
    expires_at: int
    in_progress_at: int | None = None
    finalizing_at: int | None = None
    cancelling_at: int | None = None
    completed_at: int | None = None
    failed_at: int | None = None
    expired_at: int | None = None
    cancelled_at: int | None = None

    @property
    def has_ended(self) -> bool:
        return self.status in get_args(Outcome)

    def enter(self, status: Literal["in_progress", "finalizing", Outcome]) -> None:
        self.status = status
        setattr(self, f"{status}_at", int(time.time()))


class Ending(BaseModel):
    """Saved before the files are written, so that a restart writes each of them only once."""

    outcome: Outcome
    output_file_id: str
    error_file_id: str


class StoredBatch(Batch):
    output_expires_after: ExpiresAfter | None
    fingerprint: str = ""  # of the settings that its results so far were made with
    ending: Ending | None = None


class BatchFolder:
    """Only the holder of the ledger's lock saves the record, so a cancellation is a file apart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / "work"  # there until the batch has ended
        self.requests = self.work / "requests.jsonl"
        self.ledger = Ledger(str(self.work / "results"), path.name)
        self._record, self._cancellation = path / "batch.json", path / "cancelling_at"

    def read(self) -> StoredBatch:
        batch = StoredBatch.model_validate_json(self._record.read_bytes())
        if cancelling_at := self.cancelling_at:
            batch.cancelling_at = cancelling_at
            if batch.status in {"validating", "in_progress"}:
                batch.status = "cancelling"
        return batch

    def save(self, batch: StoredBatch) -> None:
        with atomic.replacing(self._record, self.work) as staged:
            staged.write_text(batch.model_dump_json(), "utf-8")

    @property
    def cancelling_at(self) -> int | None:
        with suppress(FileNotFoundError):
            return int(self._cancellation.stat().st_mtime)
        return None

    def cancel(self) -> None:
        self._cancellation.touch()  # empty, so that it can be made on a full disk

    def remove_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
