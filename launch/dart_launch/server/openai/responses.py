"""`POST /v1/responses`."""

import time
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from dart_launch.server.conversation import ConversationRequest, Message, Messages
from dart_launch.server.errors import ApiError
from dart_launch.server.openai.answer_format import AnswerFormat, answer_writer
from dart_launch.server.replies import Reply, Stream, event
from dart_launch.server.service import MODEL_NAME, TheService

router = APIRouter()


class TextOptions(BaseModel):
    format: AnswerFormat | None = None


class ResponseRequest(ConversationRequest):
    messages_param = "input"

    input: str | Messages
    text: TextOptions | None = None
    previous_response_id: str | None = None
    store: bool | None = None


@router.post("/v1/responses")
async def create_response(body: ResponseRequest, service: TheService) -> Response:
    """The output's text is the result, as JSON."""
    body.check()
    earlier = service.past_videos.get(body.previous_response_id)
    if body.previous_response_id and not earlier:
        message = "that response is unknown or has expired; send the video again"
        raise ApiError(404, "previous_response_not_found", message, "previous_response_id")
    messages = (
        [Message(role="user", content=body.input)] if isinstance(body.input, str) else body.input
    )
    video, query = body.question(messages, earlier)
    write = answer_writer(body.text.format if body.text else None, "text.format")
    id = uuid.uuid4().hex
    begun = {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": MODEL_NAME,
        "status": "in_progress",
        "previous_response_id": body.previous_response_id,
        "output": [],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
    }

    async def complete() -> dict[str, Any]:
        [result] = (await service.ground(video, [query], body)).data
        if body.store is not False:
            service.past_videos.add(f"resp_{id}", video)
        part = {"type": "output_text", "text": write(result), "annotations": []}
        item = {"id": f"msg_{id}", "type": "message", "role": "assistant", "status": "completed"}
        usage = {
            "input_tokens": result.usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": result.usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": result.usage.prompt_tokens + result.usage.completion_tokens,
        }
        return begun | {
            "status": "completed",
            "output": [item | {"content": [part]}],
            "usage": usage,
        }

    return Reply(complete(), _stream(begun) if body.stream else None)


def _stream(begun: dict[str, Any]) -> Stream[dict[str, Any]]:
    numbers = count()

    def numbered(kind: str, **fields: Any) -> bytes:
        return event({"type": kind, "sequence_number": next(numbers), **fields}, kind)

    def closing(response: dict[str, Any]) -> Iterator[bytes]:
        [item] = response["output"]
        [part] = item["content"]
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        empty = item | {"status": "in_progress", "content": []}
        yield numbered("response.output_item.added", output_index=0, item=empty)
        yield numbered("response.content_part.added", part=part | {"text": ""}, **place)
        yield numbered("response.output_text.delta", delta=part["text"], logprobs=[], **place)
        yield numbered("response.output_text.done", text=part["text"], logprobs=[], **place)
        yield numbered("response.content_part.done", part=part, **place)
        yield numbered("response.output_item.done", output_index=0, item=item)
        yield numbered("response.completed", response=response)

    def failure(error: ApiError) -> bytes:
        # The nested copy is what makes the official client raise.
        return numbered(
            "error", code=error.code, message=error.detail, param=error.param, **error.body
        )

    opening = [numbered(f"response.{kind}", response=begun) for kind in ("created", "in_progress")]
    return Stream(closing, opening, failure=failure)
