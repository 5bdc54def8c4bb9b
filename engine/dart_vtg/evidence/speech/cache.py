"""Whisper's words and the vectors of phrases on disk. They are small, so none is evicted."""

import io
import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from dart_vtg.evidence.speech.places import speech_folder, transcript_folder
from dart_vtg.evidence.speech.transcript import Word
from dart_vtg.runtime.atomic import replacing
from dart_vtg.settings import Settings

logger = logging.getLogger(__name__)


class Piece(NamedTuple):
    """A few minutes of a transcript, from one pause to another."""

    words: list[Word]
    end_seconds: float
    is_last: bool


class SpeechCache:
    """Safe to share between processes. A missing or damaged entry reads as None."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, speech_folder(settings)
        self._has_warned = False

    def folder_of(self, size_bytes: int) -> Path:
        return transcript_folder(self._settings, size_bytes)

    def read_piece(self, size_bytes: int, key: str) -> Piece | None:
        with suppress(OSError, ValueError, TypeError):
            words, *facts = from_json((self.folder_of(size_bytes) / f"{key}.json").read_bytes())
            return Piece([Word(*word) for word in words], *facts)
        return None

    def write_piece(self, size_bytes: int, key: str, piece: Piece) -> None:
        if self._settings.cache_size:
            self._offer(self.folder_of(size_bytes) / f"{key}.json", to_json(piece))

    def read_vectors(self, key: str) -> NDArray[np.float16] | None:
        with suppress(OSError, ValueError, EOFError):
            return np.load(self._folder / "vectors" / f"{key}.npy")
        return None

    def write_vectors(self, key: str, vectors: NDArray[np.float16]) -> None:
        np.save(content := io.BytesIO(), vectors)
        self._offer(self._folder / "vectors" / f"{key}.npy", content.getvalue())

    def _offer(self, path: Path, content: bytes) -> None:
        """Failing to write costs only time."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as staged:
                staged.write_bytes(content)
        except OSError as error:
            if not self._has_warned:
                logger.warning("cannot write to the cache %s: %s", self._folder, error.strerror)
            self._has_warned = True
