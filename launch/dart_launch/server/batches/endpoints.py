"""The routes that a batch may call. A row gets the very answer that a request would."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from dart_launch.server.conversation import url_of
from dart_launch.server.errors import ApiError
from dart_launch.server.groundings import GroundingsRequest, create_groundings
from dart_launch.server.media import Reference
from dart_launch.server.openai.chat import ChatRequest, create_chat_completion
from dart_launch.server.openai.responses import ResponseRequest, create_response
from dart_launch.server.replies import Reply
from dart_launch.server.service import GroundingParameters, Service

Body = TypeVar("Body", bound=GroundingParameters)


@dataclass(frozen=True)
class Endpoint(Generic[Body]):
    request: type[Body]
    route: Callable[[Body, Service], Awaitable[Response]]
    video: Callable[[Body], Reference]
    # The input and output tokens of each result in an answer.
    tokens: Callable[[dict[str, Any]], list[tuple[int, int]]]

    def video_of(self, body: dict[str, Any]) -> Reference | None:
        try:
            return self.video(self._parse(body))
        except ApiError:  # `answer` says why
            return None

    async def answer(self, body: dict[str, Any], service: Service) -> dict[str, Any]:
        reply = await self.route(self._parse(body), service)
        assert isinstance(reply, Reply)
        return to_jsonable_python(await reply.work)

    def _parse(self, body: dict[str, Any]) -> Body:
        # Stored, a batch's responses would push out those of everyone else.
        unstored = {"store": False} if "store" in self.request.model_fields else {}
        try:
            return self.request.model_validate(body | {"stream": False} | unstored)
        except ValidationError as error:
            faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
            raise ApiError.of(RequestValidationError(faults)) from None


def _chat_tokens(answer: dict[str, Any]) -> tuple[int, int]:
    return answer["usage"]["prompt_tokens"], answer["usage"]["completion_tokens"]


ENDPOINTS: dict[str, Endpoint[Any]] = {
    "/v1/chat/completions": Endpoint(
        ChatRequest,
        create_chat_completion,
        video=lambda body: body.question(body.messages)[0],
        tokens=lambda answer: [_chat_tokens(answer)],
    ),
    "/v1/responses": Endpoint(
        ResponseRequest,
        create_response,
        video=lambda body: body.question(body.messages)[0],
        tokens=lambda answer: [(answer["usage"]["input_tokens"], answer["usage"]["output_tokens"])],
    ),
    "/v1/groundings": Endpoint(
        GroundingsRequest,
        create_groundings,
        video=lambda body: Reference(body.file_id, url=body.video_url and url_of(body.video_url)),
        tokens=lambda answer: list(map(_chat_tokens, answer["data"])),
    ),
}
