"""What a path is given, and what it makes of the model's answer."""

from typing import NamedTuple, Protocol

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.results import Role
from dart_vtg.video.timeline import Span

FREE_CHARACTER = "[ -;=-~]"  # printable ASCII but "<", with which control tokens begin
FREE_LENGTHS = (40, 300)  # the least room that is left for the model's own words, and the most


class Scene(NamedTuple):
    """The keyframes' times, rising, and the stretch of video that they come from."""

    times_seconds: list[float]
    window: Span
    may_be_absent: bool = False  # the model may answer that the event is not there


class Reading(NamedTuple):
    span: Span | None  # None where the model puts no frame in the event
    inside: list[float]  # for each time shown, the chance that it lies inside the event
    sureness: float = 1  # 0 for a model that would as soon have given any other answer
    absent: float = 0  # the chance that the event is not there at all
    roles: list[Role] | None = None
    reasoning: str | None = None
    # The chances that it runs from the window's start, and to its end. Roles do not say.
    reaches_ends: tuple[float, float] | None = None


class Path(Protocol):
    priority: int

    def grammar(self, scene: Scene, max_tokens: int) -> str: ...

    def least_tokens(self, scene: Scene) -> int:
        """A budget in which every answer that `grammar` allows can be finished."""

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        """None if the answer is unusable."""
