"""What a path is given, and what it makes of the model's answer."""

from typing import NamedTuple, Protocol

import numpy as np

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.results import Role
from dart_vtg.video.timeline import Curve, Span

FREE_CHARACTER = "[ -;=-~]"  # printable ASCII but "<", with which control tokens begin
FREE_LENGTHS = (40, 300)  # the least room that is left for the model's own words, and the most

# A model this sure counts in full: doubt about an edge is no doubt about the event.
_SURE_ENOUGH = 0.25


class Scene(NamedTuple):
    """The keyframes' times, rising, and the stretch of video that they come from."""

    times_seconds: list[float]
    window: Span
    may_be_absent: bool = False  # the model may answer that the event is not there


class Reading(NamedTuple):
    span: Span | None  # None where the model puts no frame in the event
    inside: dict[float, float]  # at some rising times, the chance of lying inside the event
    sureness: float = 1  # 0 for a model that would as soon have given any other answer
    absent: float = 0  # the chance that the event is not there at all
    roles: list[Role] | None = None
    reasoning: str | None = None

    @property
    def conviction(self) -> float:
        return min(self.sureness / _SURE_ENOUGH, 1)

    def votes_at(self, times_seconds: Curve) -> Curve:
        """From -1 to 1: positive at times over half as likely to be inside as the likeliest."""
        inside = self.inside_at(times_seconds)
        likeliest = inside.max() if self.span and inside.any() else 1
        return self.conviction * (2 * inside / likeliest - 1)

    def inside_at(self, times_seconds: Curve) -> Curve:
        return np.interp(times_seconds, list(self.inside), list(self.inside.values()))


class Path(Protocol):
    priority: int

    def grammar(self, scene: Scene, max_tokens: int) -> str: ...

    def least_tokens(self, scene: Scene) -> int:
        """A budget in which every answer that `grammar` allows can be finished."""

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        """None if the answer is unusable."""
