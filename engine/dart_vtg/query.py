"""One query about one video, and the checks that need no model."""

import os
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from dart_vtg.errors import LimitError, QueryError
from dart_vtg.settings import Settings
from dart_vtg.video.names import printable


@dataclass(frozen=True)
class VideoFile:
    """A path, and the name to give it in results and errors."""

    path: str
    name: str

    @classmethod
    def of(cls, video: "VideoPath") -> "VideoFile":
        if isinstance(video, VideoFile):
            return video
        path = os.fspath(video) if isinstance(video, str | os.PathLike) else ""
        return cls(path, path or repr(video)[:80])


VideoPath: TypeAlias = str | os.PathLike[str] | VideoFile


class Query(NamedTuple):
    id: str
    video: VideoFile
    text: str
    settings: Settings


def check_query(query: object, settings: Settings) -> None:
    if not isinstance(query, str):
        raise QueryError(f"the query must be text, not {type(query).__name__}")
    if len(query) > settings.max_query_characters:
        raise LimitError(
            f"the query has {len(query):,} characters, past the limit of "
            f"{settings.max_query_characters:,}; shorten it or raise --max-query-characters"
        )
    if printable(query) != query:
        raise QueryError("the query holds bytes that are not UTF-8; check the text's encoding")
    if not any(character.isprintable() for character in query.strip()):
        raise QueryError("the query is empty; describe what happens, such as 'a dog jumps'")


def check_length(query: Query, seconds: float | None) -> None:
    settings = query.settings
    seconds = min(seconds or 0, settings.time_range[1]) - settings.from_seconds
    if settings.chosen_method.takes_whole_video and seconds > settings.max_paper_seconds:
        raise LimitError(
            f"{query.video.name} lasts {seconds:,.0f} s, past the limit of "
            f"{settings.max_paper_seconds:,g} s for --method paper, which takes a video whole; "
            "use --method refined or --from and --to, or raise --max-paper-seconds"
        )
