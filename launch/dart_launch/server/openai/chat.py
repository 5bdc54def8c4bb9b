"""`POST /v1/chat/completions`."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from dart_launch.server.conversation import ConversationRequest, Messages
from dart_launch.server.openai.answer_format import AnswerFormat, answer_writer
from dart_launch.server.replies import Reply, Stream, event
from dart_launch.server.service import MODEL_NAME, TheService

router = APIRouter()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(ConversationRequest):
    messages_param = "messages"

    messages: Messages
    response_format: AnswerFormat | None = None
    stream_options: StreamOptions | None = None


@router.post("/v1/chat/completions")
async def create_chat_completion(body: ChatRequest, service: TheService) -> Response:
    """The reply's content is the result, as JSON."""
    body.check()
    video, query, image = body.question(body.messages)
    write = answer_writer(body.response_format, "response_format")
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": MODEL_NAME}

    async def complete() -> dict[str, Any]:
        [result] = (await service.ground(video, [query], body, image=image)).data
        message = {"role": "assistant", "content": write(result), "refusal": None}
        usage = result.usage.model_dump()
        return head | {
            "object": "chat.completion",
            "choices": [
                {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
            ],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }

    def chunk(delta: dict[str, str] | None, finish_reason: str | None = None, **more: Any) -> bytes:
        choices = (
            [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        )
        return event(head | {"object": "chat.completion.chunk", "choices": choices} | more)

    def closing(completion: dict[str, Any]) -> Iterator[bytes]:
        yield chunk({"content": completion["choices"][0]["message"]["content"]})
        yield chunk({}, "stop")
        if body.stream_options and body.stream_options.include_usage:
            yield chunk(None, usage=completion["usage"])
        yield b"data: [DONE]\n\n"

    stream = Stream(closing, [chunk({"role": "assistant", "content": ""})]) if body.stream else None
    return Reply(complete(), stream)
