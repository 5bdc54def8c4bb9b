"""The found moments of some results, each with its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dart_vtg import Grounding
from dart_vtg.library.merging import ranked_moments
from dart_vtg.results import Moment
from dart_vtg.video.messages import Source
from dart_vtg.video.playback import source_of


class Cut(NamedTuple):
    video: str
    query: str
    rank: int  # among its query's moments
    moment: Moment
    duration_seconds: float  # the video's

    @property
    def source(self) -> Source:
        return source_of(self.video)

    @property
    def path(self) -> Path:
        return Path(self.source.location)


def cuts_of(results: Sequence[Grounding]) -> list[Cut]:
    """Query by query, and best first across each query's videos. Best guesses are left out."""
    by_query: dict[str, list[Grounding]] = {}
    for result in results:
        by_query.setdefault(result.query, []).append(result)
    return [
        Cut(result.video, query, rank, moment, result.duration_seconds or moment.end_seconds)
        for query, own in by_query.items()
        for rank, (result, moment) in enumerate(ranked_moments(own), 1)
    ]


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
