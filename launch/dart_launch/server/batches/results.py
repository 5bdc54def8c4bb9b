"""What became of each row: in the ledger, in the batch's counts, and in its two files."""

import sqlite3
import uuid
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from dart_launch.corpus.ledger import Stored
from dart_launch.server.batches.records import Batch, BatchError, BatchUsage, RequestCounts
from dart_launch.server.batches.rows import Row
from dart_launch.server.errors import ApiError


def answered(row: Row, body: dict[str, Any], tokens: list[tuple[int, int]]) -> Stored:
    return _stored(row, None, _response(200, body), None, tokens)


def refused(row: Row, error: ApiError) -> Stored:
    return _stored(row, error.code or "failed", _response(error.status_code, error.body), None, [])


def unasked(row: Row, fault: BatchError) -> Stored:
    return _stored(row, fault.code, None, fault, [])


def _response(status: int, body: dict[str, Any]) -> dict[str, Any]:
    return {"status_code": status, "request_id": f"req_{uuid.uuid4().hex}", "body": body}


def _stored(
    row: Row,
    code: str | None,
    response: dict[str, Any] | None,
    error: BatchError | None,
    tokens: list[tuple[int, int]],
) -> Stored:
    output = {
        "id": f"batch_req_{uuid.uuid4().hex}",
        "custom_id": row.custom_id,
        "response": response,
        "error": error,
    }
    key = str(row.line)
    record = {"key": key, "error": code and {"code": code}, "tokens": tokens, "output": output}
    return Stored(key, code, to_json(record))


class Tally:
    """Counts each row once, however often it was committed."""

    def __init__(self, total: int) -> None:
        self._counts, self._usage = RequestCounts(total=total), BatchUsage()
        self.lines: set[int] = set()

    def add(self, result: Stored) -> bool:
        """Whether the row is new."""
        if int(result.key) in self.lines:
            return False
        self.lines.add(int(result.key))
        self._counts.failed += bool(result.code)
        self._counts.completed += not result.code
        for input_tokens, output_tokens in from_json(result.line)["tokens"]:
            self._usage.input_tokens += input_tokens
            self._usage.output_tokens += output_tokens
            self._usage.total_tokens += input_tokens + output_tokens
        return True

    def report_in(self, batch: Batch) -> None:
        batch.request_counts, batch.usage = self._counts.model_copy(), self._usage.model_copy()


def write_files(
    rows: list[Row], results: Iterable[Stored], otherwise: BatchError, output: Path, errors: Path
) -> Tally:
    """Every row goes to one file, in the input's order. One with no result gets `otherwise`."""
    tally = Tally(len(rows))
    rest = (unasked(row, row.fault or otherwise) for row in rows if row.line not in tally.lines)
    # With no name it is a temporary file, so that sorting takes no memory.
    with closing(sqlite3.connect("")) as table:
        table.execute("CREATE TABLE results (line INTEGER PRIMARY KEY, code, record)")
        distinct = (result for result in chain(results, rest) if tally.add(result))
        table.executemany("INSERT INTO results VALUES (?, ?, ?)", distinct)
        with output.open("wb") as good, errors.open("wb") as bad:
            for code, record in table.execute("SELECT code, record FROM results ORDER BY line"):
                (bad if code else good).write(to_json(from_json(record)["output"]) + b"\n")
    return tally
