"""Recent responses, to be retrieved, and the video of each, for `previous_response_id`."""

import json
from typing import Any

from cachetools import TTLCache
from pydantic_core import to_json

from dart_launch.server.media import Reference

_KEPT_SECONDS = 3600
_KEPT_RESPONSES = 100_000
_KEPT_BODY_BYTES = 2**27
_INLINE_CHARACTERS = 4096  # longer than this, a reference holds the video itself


class PastResponses:
    """Inline videos are kept apart, once each, so that they push out only one another."""

    def __init__(self, max_inline_bytes: int) -> None:
        self._bodies: TTLCache[str, bytes] = TTLCache(
            _KEPT_BODY_BYTES, _KEPT_SECONDS, getsizeof=len
        )
        self._videos: TTLCache[str, Reference | bytes] = TTLCache(_KEPT_RESPONSES, _KEPT_SECONDS)
        self._inline: TTLCache[bytes, Reference] = TTLCache(
            max_inline_bytes, _KEPT_SECONDS, getsizeof=_characters
        )

    def add(self, response: dict[str, Any], video: Reference) -> None:
        id = response["id"]
        self._bodies[id] = to_json(response)
        if _characters(video) <= _INLINE_CHARACTERS:
            self._videos[id] = video
        else:
            self._videos[id] = digest = video.digest()
            self._inline[digest] = video

    def response(self, id: str) -> dict[str, Any] | None:
        return json.loads(self._bodies.get(id, "null"))

    def video(self, id: str | None) -> Reference | None:
        found = self._videos.get(id)
        return self._inline.get(found) if isinstance(found, bytes) else found

    def delete(self, id: str) -> bool:
        """Whether there was such a response."""
        return any([self._bodies.pop(id, None), self._videos.pop(id, None)])


def _characters(video: Reference) -> int:
    return sum(len(text) for text in video if text)
