"""What is asked of a language model, and what comes back."""

from dataclasses import dataclass
from typing import NamedTuple

from dart_vtg.video.messages import Frame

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
