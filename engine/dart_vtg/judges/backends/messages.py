"""What is asked of a language model, and what comes back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dart_vtg.video.messages import Frame, Pixels

# The most alternatives for a token that a vLLM server gives by default.
ALTERNATIVES = 20
# The most in a segment. A stock Qwen3-VL server keeps room for no more picture tokens than this.
SEGMENT_FRAMES, SEGMENT_TOKENS = 256, 12288


class Segment(NamedTuple):
    """Frames that the model gets as one video, at their own size. Its processor adds the times."""

    frames: list[Frame]
    fps: float
    first_index: int  # of its first frame, had the whole video been sampled at this rate

    @property
    def key(self) -> str:
        identity = repr(([frame.key for frame in self.frames], self.fps, self.first_index))
        return hashlib.sha256(identity.encode()).hexdigest()

    @property
    def pixels(self) -> Pixels:
        return np.stack([frame.pixels for frame in self.frames])

    @property
    def metadata(self) -> dict[str, Any]:
        """As transformers and vLLM name it."""
        stop = self.first_index + len(self.frames)
        indices = list(range(self.first_index, stop))
        return {"fps": self.fps, "frames_indices": indices, "total_num_frames": stop}


Part: TypeAlias = str | Frame | Segment


@dataclass(frozen=True)
class Request:
    """One user turn, to be answered greedily."""

    parts: Sequence[Part]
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
