"""Transcribes in pieces of a few minutes, so that memory is flat and an interrupted run resumes.

A piece ends at the clearest pause just after a fixed time. So it is the same whichever others are
made, and a time range costs only its own.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import count
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache

from dart_vtg.errors import GroundingError, RequestError, first_line
from dart_vtg.evidence.speech.cache import Piece, SpeechCache
from dart_vtg.evidence.speech.transcript import Word, append_word
from dart_vtg.hooks import Observer
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.settings import Settings
from dart_vtg.video.messages import SPEECH_RATE, Audio, Decoders, Video

if TYPE_CHECKING:
    from dart_vtg.models.checkpoint import Checkpoint
    from dart_vtg.models.whisper import Whisper

PIECE_SECONDS, _SEAM_SECONDS = 180, 10
_METHOD_VERSION = 1  # rises when the same model would give other words
_KEPT_PIECES = 512


class Transcriber:
    def __init__(
        self,
        settings: Settings,
        cache: SpeechCache,
        decoders: Decoders,
        clock: StageClock,
        observer: Observer,
    ) -> None:
        self._settings, self._cache, self._decoders = settings, cache, decoders
        self._clock, self._observer = clock, observer
        # A window takes seconds, which other queries must not wait for on the engine's thread.
        self._compute = Compute()
        self.checkpoint = Lazy(lambda: asyncio.to_thread(self._find))
        self._whisper: Whisper | None = None
        self._kept: LRUCache[str, Piece] = LRUCache(_KEPT_PIECES)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def stored(self, video: Video) -> list[Piece] | None:
        """Those of its time range, if all have been made."""
        if not self._cache.folder_of(video.size_bytes).exists():
            return None
        try:
            pieces, missing = await self._stored_from(video, self._first(video))
        except RequestError:  # this Whisper cannot be found, so they are another's
            return None
        return pieces if missing is None else None

    async def transcribe(self, video: Video) -> list[Piece]:
        async with self._turns.setdefault(video.digest, asyncio.Lock()):
            pieces, missing = await self._stored_from(video, self._first(video))
            if missing is None:
                return pieces
            async with aclosing(self._decoders.listen(video, missing * PIECE_SECONDS)) as sound:
                audio = np.zeros(0, np.float32)
                for number in count(missing):
                    audio = await self._filled(audio, sound)
                    pieces.append(
                        await self._read(video, number) or await self._make(video, number, audio)
                    )
                    if _completes(video, pieces[-1]):
                        break
                    audio = audio[PIECE_SECONDS * SPEECH_RATE :]
            return pieces

    def close(self) -> None:
        self._compute.close()
        self._whisper = None

    def _first(self, video: Video) -> int:
        return int(max(video.source.from_seconds - _SEAM_SECONDS, 0) // PIECE_SECONDS)

    async def _stored_from(self, video: Video, first: int) -> tuple[list[Piece], int | None]:
        """The pieces up to the first that is missing, and its number."""
        pieces: list[Piece] = []
        while piece := await self._read(video, first + len(pieces)):
            pieces.append(piece)
            if _completes(video, piece):
                return pieces, None
        return pieces, first + len(pieces)

    async def _key(self, video: Video, number: int) -> str:
        revision, language = (await self.checkpoint.get()).revision, self._settings.language
        recipe = video.digest, revision, language, PIECE_SECONDS, _METHOD_VERSION
        return f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}-{number}"

    async def _read(self, video: Video, number: int) -> Piece | None:
        key = await self._key(video, number)
        if piece := self._kept.get(key):
            return piece
        if piece := await asyncio.to_thread(self._cache.read_piece, video.size_bytes, key):
            self._kept[key] = piece
        return piece

    async def _filled(self, audio: Audio, sound: AsyncIterator[Audio]) -> Audio:
        blocks = [audio]
        with self._clock.busy("decode"):
            while sum(map(len, blocks)) < (PIECE_SECONDS + _SEAM_SECONDS) * SPEECH_RATE:
                if (block := await anext(sound, None)) is None:
                    break
                blocks.append(block)
        return np.concatenate(blocks)

    async def _make(self, video: Video, number: int, audio: Audio) -> Piece:
        """`audio` runs from the piece's fixed time to past the next one's seam."""
        run, checkpoint, words = self._compute.run, await self.checkpoint.get(), list[Word]()
        try:
            async with self._compute.turn:
                whisper = self._whisper = self._whisper or await run(self._load, checkpoint)
                start = await run(_seam, whisper, audio, 0) if number else 0
                stop = await run(_seam, whisper, audio, PIECE_SECONDS * SPEECH_RATE)
                offset, end = (number * PIECE_SECONDS + n / SPEECH_RATE for n in (start, stop))
                segments = whisper.segments(audio[start:stop])
                while True:
                    with self._clock.busy("embed"):
                        if (segment := await run(next, segments, None)) is None:
                            break
                    for begins, ends, text in segment:
                        append_word(words, offset + begins, min(offset + ends, end), text)
                    if segment:
                        words[-1] = words[-1]._replace(ends_line=True)
                        self._report(video, words[-1].end_seconds)
        except (GroundingError, RuntimeError, ValueError) as error:
            reason = first_line(error)
            raise RequestError(f"{video.source.name} was not transcribed: {reason}") from error
        key, piece = await self._key(video, number), Piece(words, end, stop == len(audio))
        self._kept[key] = piece
        await asyncio.to_thread(self._cache.write_piece, video.size_bytes, key, piece)
        self._report(video, end)
        return piece

    def _report(self, video: Video, seconds: float) -> None:
        self._observer.transcribing(video.source.name, seconds, video.sound_seconds)

    def _find(self) -> "Checkpoint":
        return find_checkpoint(self._settings.speech_model)

    def _load(self, checkpoint: "Checkpoint") -> "Whisper":
        from dart_vtg.models.whisper import Whisper

        return Whisper(checkpoint, self._settings)


def find_checkpoint(name: str) -> "Checkpoint":
    """A speech model that cannot be had fails only the queries that need it."""
    from dart_vtg.models.checkpoint import Checkpoint

    try:
        return Checkpoint.find(name)
    except GroundingError as error:
        raise RequestError(str(error)) from None


def _completes(video: Video, piece: Piece) -> bool:
    return piece.is_last or piece.end_seconds >= video.source.to_seconds


def _seam(whisper: "Whisper", audio: Audio, sample: int) -> int:
    """Sound that ends inside a seam all goes to the piece before it."""
    seam = audio[sample : sample + _SEAM_SECONDS * SPEECH_RATE]
    return (
        sample + whisper.pause_in(seam) if len(seam) == _SEAM_SECONDS * SPEECH_RATE else len(audio)
    )
