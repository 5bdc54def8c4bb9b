"""What a judge asks of whatever runs the language model."""

from typing import Protocol

from dart_vtg.judges.backends.chat import Chat
from dart_vtg.judges.backends.messages import Answer, Request


class Backend(Protocol):
    chat: Chat
    context_tokens: int

    async def generate(self, request: Request) -> Answer:
        """Cancelling the caller aborts the request. Raises RequestError or EngineError."""

    async def check_health(self) -> None:
        """Raises EngineError if no request can succeed."""

    async def aclose(self) -> None: ...
