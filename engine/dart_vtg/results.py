"""The record of a query's answer, the same in every interface."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, Field

from dart_vtg.errors import GroundingError
from dart_vtg.video.names import printable
from dart_vtg.video.timeline import Span

SURE_SCORE = 0.6


class Route(StrEnum):
    FAST = "fast"
    SLOW = "slow"


class Role(StrEnum):
    BEFORE = "before"
    START = "start"
    DURING = "during"
    END = "end"
    AFTER = "after"


class Moment(BaseModel):
    start_seconds: float
    end_seconds: float
    score: float = Field(description="An estimate of the chance that the event happens here.")
    evidence: Literal["picture", "speech", "both"] = Field(
        default="picture", description="What found it."
    )
    text: str | None = Field(default=None, description="The words that were said.")

    @property
    def is_unsure(self) -> bool:
        return self.score < SURE_SCORE

    @property
    def span(self) -> Span:
        return Span(self.start_seconds, self.end_seconds)


class Sentence(BaseModel):
    """A part of what is said in a video."""

    start_seconds: float
    end_seconds: float
    text: str


class Speech(BaseModel):
    sentences: list[Sentence]
    warnings: list[str] = []


class Keyframe(BaseModel):
    time_seconds: float
    relevance: float
    role: Role | None = None
    is_context: bool = Field(default=False, description="Added to show what surrounds the event.")


class Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: Self) -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Transcript(BaseModel):
    prompt: str = Field(description="With a placeholder for each frame.")
    answer: str


class Failure(BaseModel):
    code: str
    message: str

    @classmethod
    def of(cls, error: GroundingError) -> Self:
        return cls(code=error.code, message=printable(str(error)))


class Grounding(BaseModel):
    """When a query happens in a video. Times are seconds from the start of playback."""

    id: str
    video: str
    query: str = Field(description="The text, or the name of an image that was given alone.")
    image: str | None = Field(default=None, description="The name of the query's image.")
    duration_seconds: float | None = None
    found: bool = False
    moments: list[Moment] = Field(
        default=[], description="Best first. One that scores under `min_score` is only a guess."
    )
    min_score: float = 0
    route: Route | None = None
    spectral_entropy: float | None = None
    keyframes: list[Keyframe] = []
    reasoning: str | None = None
    warnings: list[str] = []
    error: Failure | None = None
    usage: Usage = Field(default_factory=Usage)
    transcript: Transcript | None = None
    format_version: int = 1

    @property
    def label(self) -> str:
        """What was asked, for people to read."""
        return self.query if self.image in {None, self.query} else f"{self.image} + {self.query}"

    @property
    def found_moments(self) -> list[Moment]:
        """`moments` without the guesses."""
        return [one for one in self.moments if self.found and one.score >= self.min_score]

    def _repr_html_(self) -> str:
        from dart_vtg.display.notebook import as_html

        moments = [
            (one.span, f"score {one.score:.2f}{', unsure' * one.is_unsure}{_quoted(one)}")
            for one in self.found_moments
        ]
        notes = [self.error.message] if self.error else [] if moments else ["Not found"]
        notes += [f"Warning: {warning}" for warning in self.warnings]
        return as_html(self.label, self.video, self.duration_seconds or 1, moments, notes)

    @classmethod
    def failed(
        cls, id: str, video: str, query: str, error: GroundingError, image: str | None = None
    ) -> Self:
        asked = printable(query or image or "")
        return cls(id=id, video=printable(video), query=asked, image=image, error=Failure.of(error))


def _quoted(moment: Moment) -> str:
    return f': "{moment.text}"' if moment.text else ""
