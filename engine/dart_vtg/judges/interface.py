"""What the pipeline asks of a judge."""

from typing import Any, NamedTuple, Protocol

from dart_vtg.evidence.track import Track
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.moments.votes import Votes
from dart_vtg.query import Query
from dart_vtg.results import Transcript, Usage
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Video
from dart_vtg.video.timeline import Span


class Verdict(NamedTuple):
    """On one candidate. The default is that of a judge that was not asked."""

    candidate: Candidate  # with the keyframes that the judge saw, and their roles
    votes: Votes | None = None  # None without a usable answer
    span: Span | None = None  # the judge's own; None where it says that the event is not there
    reasoning: str | None = None
    transcript: Transcript | None = None
    usage: Usage = Usage()
    warnings: tuple[str, ...] = ()

    @property
    def result_fields(self) -> dict[str, Any]:
        _, keyframes, entropy, route = self.candidate
        return {
            "route": route,
            "spectral_entropy": round(entropy, 4),
            "keyframes": [keyframes[sample] for sample in sorted(keyframes)],
            "reasoning": self.reasoning,
            "transcript": self.transcript,
        }


class Judge(Protocol):
    """Sees only candidates, and loads when first needed."""

    async def is_needed(self, settings: Settings) -> bool: ...

    async def judge(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> Verdict: ...
