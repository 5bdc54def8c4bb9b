"""The video of each recent response, for `previous_response_id`."""

import hashlib

from cachetools import TTLCache

from dart_launch.server.media import Reference

_KEPT_SECONDS = 3600
_KEPT_RESPONSES = 100_000
_INLINE_CHARACTERS = 4096  # longer than this, a reference holds the video itself


class PastVideos:
    """Inline videos are kept apart, once each, so that they push out only one another."""

    def __init__(self, max_inline_bytes: int) -> None:
        self._responses: TTLCache[str, Reference | bytes] = TTLCache(_KEPT_RESPONSES, _KEPT_SECONDS)
        self._inline: TTLCache[bytes, Reference] = TTLCache(
            max_inline_bytes, _KEPT_SECONDS, getsizeof=_characters
        )

    def add(self, response_id: str, video: Reference) -> None:
        if _characters(video) <= _INLINE_CHARACTERS:
            self._responses[response_id] = video
            return
        digest = hashlib.sha256()
        for text in video:
            digest.update((text or "").encode(errors="replace") + b"\0")
        self._responses[response_id], self._inline[digest.digest()] = digest.digest(), video

    def get(self, response_id: str | None) -> Reference | None:
        found = self._responses.get(response_id)
        return self._inline.get(found) if isinstance(found, bytes) else found


def _characters(video: Reference) -> int:
    return sum(len(text) for text in video if text)
