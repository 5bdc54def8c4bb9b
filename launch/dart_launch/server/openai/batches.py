"""`/v1/batches`: many requests from a file, answered in the background."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from dart_launch.server.batches.endpoints import ENDPOINTS
from dart_launch.server.batches.records import Batch, StoredBatch
from dart_launch.server.batches.store import Batches
from dart_launch.server.errors import ApiError
from dart_launch.server.openai.pages import Page
from dart_launch.server.uploads import ExpiresAfter, new_id

router = APIRouter(prefix="/v1/batches")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_Key = Annotated[str, Field(max_length=64)]
_Value = Annotated[str, Field(max_length=512)]


async def _batches(request: Request) -> Batches:
    return request.app.state.batches


TheBatches = Annotated[Batches, Depends(_batches)]


class BatchRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input_file_id: str
    endpoint: str = Field(examples=list(ENDPOINTS))
    completion_window: str = Field(default="24h", pattern=r"^[1-9][0-9]{0,3}[smhd]$")
    metadata: dict[_Key, _Value] | None = Field(default=None, max_length=16)
    output_expires_after: ExpiresAfter | None = None


@router.post("")
async def create_batch(body: BatchRequest, batches: TheBatches) -> Batch:
    if body.endpoint not in ENDPOINTS:
        message = f"endpoint must be one of {', '.join(ENDPOINTS)}"
        raise ApiError(400, "unsupported_value", message, "endpoint")
    now, window = int(time.time()), body.completion_window
    expires_at = now + int(window[:-1]) * _UNIT_SECONDS[window[-1]]
    batch = StoredBatch(id=new_id("batch_"), created_at=now, expires_at=expires_at, **dict(body))
    await batches.create(batch)
    return batch


@router.get("")
async def list_batches(
    batches: TheBatches, after: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> Page[Batch]:
    """The newest first."""
    return Page[Batch].of(await asyncio.to_thread(batches.newest, limit + 1, after), limit)


@router.get("/{batch_id}")
async def retrieve_batch(batch_id: str, batches: TheBatches) -> Batch:
    return batches.get(batch_id)


@router.post("/{batch_id}/cancel")
async def cancel_batch(batch_id: str, batches: TheBatches) -> Batch:
    """The rows answered so far are kept."""
    return batches.cancel(batch_id)
