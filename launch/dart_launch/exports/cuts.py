"""The found moments of some results, each with its file."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dart_vtg import Grounding
from dart_vtg.errors import SettingsError
from dart_vtg.library.merging import ranked_moments
from dart_vtg.results import Moment
from dart_vtg.video.messages import Source
from dart_vtg.video.playback import source_of
from dart_vtg.video.timeline import Span


class Cut(NamedTuple):
    video: str
    query: str
    rank: int  # among its query's moments
    moment: Moment
    span: Span  # the moment with its handles
    duration_seconds: float  # the video's
    location: str | None = None  # the file's path, where `video` is only a name for it

    @property
    def label(self) -> str:
        """The doubt comes first, since editors cut long names short."""
        return one_line(f"Unsure: {self.query}" if self.moment.is_unsure else self.query)

    @property
    def source(self) -> Source:
        return replace(source_of(self.location or self.video), name=self.video)

    @property
    def path(self) -> Path:
        return Path(self.source.location)


def cuts_of(
    results: Sequence[Grounding], pad_seconds: float = 0, source_order: bool = False
) -> list[Cut]:
    """Query by query, and best first across each query's videos. Best guesses are left out."""
    check_pad(pad_seconds)
    by_query: dict[str, list[Grounding]] = {}
    for result in results:
        by_query.setdefault(result.label, []).append(result)
    cuts = []
    for query, own in by_query.items():
        for rank, (result, moment) in enumerate(ranked_moments(own), 1):
            duration = max(result.duration_seconds or 0, moment.end_seconds)
            start = max(round(moment.start_seconds - pad_seconds, 6), 0.0)
            end = min(round(moment.end_seconds + pad_seconds, 6), duration)
            cuts.append(Cut(result.video, query, rank, moment, Span(start, end), duration))
    return sorted(cuts, key=_place_in_source) if source_order else cuts


def check_pad(pad_seconds: float) -> None:
    if not 0 <= pad_seconds < math.inf:
        raise SettingsError(f"--pad is {pad_seconds:g}; give 0 or more seconds")


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _place_in_source(cut: Cut) -> tuple[str, str, Span]:
    """Numbers in names count as numbers, so part2 comes before part10."""
    name = re.sub(r"\d+", lambda number: number[0].zfill(20), cut.video.casefold())
    return name, cut.video, cut.moment.span
