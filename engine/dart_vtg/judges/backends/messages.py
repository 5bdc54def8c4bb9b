"""What is asked of a language model, and what comes back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dart_vtg.video.messages import Frame

if TYPE_CHECKING:
    from dart_vtg.judges.backends.chat import Chat

# The most alternatives for a token that a vLLM server gives by default.
ALTERNATIVES = 20


@dataclass(frozen=True)
class Request:
    """One user turn, to be answered greedily."""

    parts: list[str | Frame]
    grammar: str | None  # EBNF that the answer must match
    max_tokens: int
    priority: int = 0  # lower goes first


class Token(NamedTuple):
    """Probabilities are among the tokens that the grammar allowed."""

    text: str
    probability: float
    alternatives: list[tuple[str, float]]  # the likeliest, this token included


class Answer(NamedTuple):
    tokens: list[Token]
    prompt_tokens: int

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)


class Backend(Protocol):
    chat: "Chat"
    context_tokens: int

    async def generate(self, request: Request) -> Answer:
        """Cancelling the caller aborts the request. Raises RequestError or EngineError."""

    async def check_health(self) -> None:
        """Raises EngineError if no request can succeed."""

    async def aclose(self) -> None: ...
