"""One query about one video, and the checks that need no model."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from cachetools import LRUCache
from PIL import Image

from dart_vtg.errors import GroundingError, LimitError, QueryError
from dart_vtg.query_image import ImageInput, QueryImage, name_of, read_image
from dart_vtg.results import Grounding
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.settings import Settings
from dart_vtg.video.names import printable

_KEPT_IMAGES = 32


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
Asked: TypeAlias = str | Image.Image | QueryImage


class Query(NamedTuple):
    id: str
    video: VideoFile
    text: str  # empty where the image is the whole query
    settings: Settings
    image: QueryImage | None = None
    wants_keyframes: bool = True  # even where no judge will look at them

    @property
    def result_fields(self) -> dict[str, Any]:
        """How a result names what was asked."""
        name = self.image and self.image.name
        return {"query": self.text or name, "image": name}


class QueryReader:
    """Checks the queries of one call. An image that they share is read once."""

    def __init__(self, settings: Settings, image: ImageInput | None) -> None:
        self._settings, self._image = settings, image
        self._kept: LRUCache[int, Lazy[QueryImage]] = LRUCache(_KEPT_IMAGES)

    async def read(self, number: str, video: VideoFile, asked: Asked) -> Query:
        text, image = self._parts(asked)
        if self._image is not None and image is not self._image:
            raise QueryError("the query is an image already; give only one")
        check_query(text, self._settings, image is not None)
        if image is None:
            return Query(number, video, text, self._settings)
        picture = await self._kept.setdefault(id(image), Lazy(lambda: read_image(image))).get()
        return Query(number, video, text, self._settings, picture)

    def failed(
        self, number: str, video: VideoFile, asked: Asked, error: GroundingError
    ) -> Grounding:
        text, image = self._parts(asked)
        name = None if image is None else name_of(image)
        return Grounding.failed(number, video.name, str(text), error, name)

    def _parts(self, asked: Asked) -> tuple[str, ImageInput | None]:
        if isinstance(asked, Image.Image | QueryImage):
            return "", asked
        is_blank = self._image is not None and isinstance(asked, str) and not asked.strip()
        return "" if is_blank else asked, self._image


def check_query(query: object, settings: Settings, has_image: bool = False) -> None:
    if not isinstance(query, str):
        raise QueryError(f"the query must be text or a PIL image, not {type(query).__name__}")
    if has_image and not query:
        if settings.evidence in {"speech", "both"}:
            raise QueryError(f"--evidence {settings.evidence} needs words beside the image")
        return
    if has_image and settings.evidence == "speech":
        raise QueryError("--evidence speech would pass over the image; use both")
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
