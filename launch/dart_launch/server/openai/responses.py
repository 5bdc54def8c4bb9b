"""`/v1/responses`: create, retrieve and delete."""

import time
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from dart_launch.server.conversation import (
    ConversationRequest,
    Message,
    Messages,
    unreadable_on_client,
)
from dart_launch.server.errors import ApiError
from dart_launch.server.media import Reference
from dart_launch.server.openai.answer_format import AnswerFormat, answer_writer
from dart_launch.server.replies import Reply, Stream, event
from dart_launch.server.service import MODEL_NAME, Service, TheService

router = APIRouter()

_BEGUN: dict[str, Any] = {"status": "in_progress", "output": [], "usage": None}


class TextOptions(BaseModel):
    format: AnswerFormat | None = None


class Tool(BaseModel):
    type: str
    execution: str | None = None


class ResponseRequest(ConversationRequest):
    messages_param = "input"

    input: str | Messages
    text: TextOptions | None = None
    previous_response_id: str | None = None
    store: bool | None = None
    tools: list[Tool] | None = None

    def check(self) -> None:
        super().check()
        for tool in self.tools or []:
            if tool.type != "video_read":
                message = f'tools: "{tool.type[:40]}" cannot be honoured; only video_read can'
                raise ApiError(400, "unsupported_parameter", message, "tools")
            if tool.execution != "server":
                raise unreadable_on_client(tool.type, "tools")

    @property
    def messages(self) -> list[Message]:
        if isinstance(self.input, str):
            return [Message(role="user", content=self.input)]
        return self.input

    def earlier_video(self, service: Service) -> Reference | None:
        earlier = service.past_responses.video(self.previous_response_id)
        if self.previous_response_id and not earlier:
            message = "that response is unknown or has expired; send the video again"
            raise ApiError(404, "previous_response_not_found", message, "previous_response_id")
        return earlier


@router.post("/v1/responses")
async def create_response(body: ResponseRequest, service: TheService) -> Response:
    """The output's text is the result, as JSON."""
    body.check()
    video, query, image = body.question(body.messages, body.earlier_video(service))
    write = answer_writer(body.text.format if body.text else None, "text.format")
    id = uuid.uuid4().hex
    begun = {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": MODEL_NAME,
        **_BEGUN,
        "previous_response_id": body.previous_response_id,
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [tool.model_dump() for tool in body.tools or []],
    }

    async def complete() -> dict[str, Any]:
        [result] = (await service.ground(video, [query], body, image=image)).data
        part = {"type": "output_text", "text": write(result), "annotations": []}
        item = {"id": f"msg_{id}", "type": "message", "role": "assistant", "status": "completed"}
        usage = {
            "input_tokens": result.usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": result.usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": result.usage.prompt_tokens + result.usage.completion_tokens,
        }
        response = begun | {
            "status": "completed",
            "output": [item | {"content": [part]}],
            "usage": usage,
        }
        if body.store is not False:
            service.past_responses.add(response, video)
        return response

    return Reply(complete(), _stream(begun) if body.stream else None)


@router.get("/v1/responses/{response_id}")
async def retrieve_response(
    response_id: str,
    service: TheService,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1, le=2**31)] = -1,
) -> Response:
    """With `stream`, its events are sent again."""
    if not (response := service.past_responses.response(response_id)):
        raise _unknown(response_id)
    if not stream:
        return JSONResponse(response)
    replay = _stream(response | _BEGUN)
    events = [*replay.opening, *replay.closing(response)]
    return Response(b"".join(events[starting_after + 1 :]), media_type="text/event-stream")


@router.delete("/v1/responses/{response_id}")
async def delete_response(response_id: str, service: TheService) -> dict[str, Any]:
    if not service.past_responses.delete(response_id):
        raise _unknown(response_id)
    return {"id": response_id, "object": "response", "deleted": True}


def _unknown(id: str) -> ApiError:
    message = f"no response has the id {id[:80]}; they are kept for an hour, or until a restart"
    return ApiError(404, "response_not_found", message, "response_id")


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
