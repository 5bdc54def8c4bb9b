"""A video's transcript, from its subtitles or from Whisper, and how well a text matches it."""

import asyncio
import hashlib
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from dart_vtg.errors import GroundingError, RequestError
from dart_vtg.evidence.speech.cache import SpeechCache
from dart_vtg.evidence.speech.quotations import Hit
from dart_vtg.evidence.speech.topics import Passages
from dart_vtg.evidence.speech.transcribing import Transcriber, find_checkpoint
from dart_vtg.evidence.speech.transcript import Transcript, words_of
from dart_vtg.hooks import Observer
from dart_vtg.models.encoder import Features
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Decoders, Sidecar, Video
from dart_vtg.video.sidecars import sidecars_of

if TYPE_CHECKING:
    from dart_vtg.models.int8.sentence_encoder import SentenceEncoder

_KEPT_WORDS, _KEPT_TOPICS = 250_000, 4096
_TEXTS_PER_ENTRY, _TEXTS_PER_TURN = 512, 16
# Subtitles that run on for longer were made for another cut of the video.
_OVERRUN_SECONDS = 5


class SpeechEvidence:
    """Loads each of its two models only when a query needs it."""

    def __init__(
        self, settings: Settings, compute: Compute, decoders: Decoders, observer: Observer
    ) -> None:
        self._settings, self._compute, self._decoders = settings, compute, decoders
        self._cache = SpeechCache(settings)
        self._transcriber = Transcriber(settings, self._cache, decoders, compute.clock, observer)
        self.encoder_checkpoint = Lazy(
            lambda: asyncio.to_thread(find_checkpoint, settings.sentence_encoder)
        )
        self._encoder = Lazy(self._load_encoder)
        self._texts = Batcher(compute, "embed", _embed, 1)
        self._kept: LRUCache[Hashable, Transcript] = LRUCache(
            _KEPT_WORDS, lambda one: min(len(one.words) + 100, _KEPT_WORDS)
        )
        self._topics: LRUCache[str, Features] = LRUCache(_KEPT_TOPICS)
        self._passages: WeakKeyDictionary[Transcript, Passages] = WeakKeyDictionary()
        self._shared: SharedWork[Any] = SharedWork()

    async def transcript(self, video: Video, transcribes: bool) -> Transcript:
        """Its subtitles, or else Whisper's words. It is empty if neither is to be had."""
        subtitles, pieces = await self._subtitles(video), None
        if subtitles.words or not video.has_sound:
            return subtitles
        if transcribes:
            pieces = await self._transcriber.transcribe(video)
        elif self._settings.reuse_transcripts:
            pieces = await self._transcriber.stored(video)
        if not pieces:
            return subtitles
        key = video.digest, len(pieces), pieces[-1].end_seconds, *subtitles.warnings
        if (known := self._kept.get(key)) is None:
            words = [word for piece in pieces for word in piece.words]
            heard = words[-1].end_seconds if words else 0
            seconds = max(_stated_seconds(video) or pieces[-1].end_seconds, heard)
            known = self._kept[key] = Transcript(words, seconds, subtitles.warnings)
        return known

    async def topic_hits(self, transcript: Transcript, topic: str, inside: range) -> Iterator[Hit]:
        return (await self.passages(transcript)).hits(await self.topic_vector(topic), inside)

    async def passages(self, transcript: Transcript, is_indexed: bool = False) -> Passages:
        """What an index needs is stored even with no cache, or each search would embed it again."""
        if transcript not in self._passages:
            made = await self._shared.join(
                transcript, lambda: self._embedded(transcript, is_indexed)
            )
            self._passages[transcript] = made
        return self._passages[transcript]

    async def topic_vector(self, topic: str) -> Features:
        async def embed() -> Features:
            return (await self._texts.submit((await self._encoder.get(), [topic], True)))[0]

        if (vector := self._topics.get(topic)) is None:
            vector = self._topics[topic] = await self._shared.join(topic, embed)
        return vector

    async def aclose(self) -> None:
        self._transcriber.close()
        await self._encoder.release()

    async def _subtitles(self, video: Video) -> Transcript:
        sidecars = sidecars_of(video.source.location)
        if not (self._settings.subtitles and (sidecars or video.has_text_track)):
            return Transcript([], _stated_seconds(video))
        if (known := self._kept.get(key := (video.digest, sidecars))) is None:
            known = await self._shared.join(key, lambda: self._read(video, sidecars))
            if all(sidecar.is_settled for sidecar in sidecars):
                self._kept[key] = known
        return known

    async def _read(self, video: Video, sidecars: tuple[Sidecar, ...]) -> Transcript:
        with self._compute.clock.busy("decode"):
            cues, warnings = await self._decoders.subtitles(
                video, sidecars, self._settings.language
            )
        words = await asyncio.to_thread(words_of, cues)
        end = words[-1].end_seconds if words else 0
        seconds = _stated_seconds(video) or end
        if end > seconds + _OVERRUN_SECONDS:
            warnings.append(
                f"the subtitles run to {end:,.0f} s and the video to {seconds:,.0f} s, so their "
                "times may be wrong; --no-subtitles transcribes instead"
            )
        return Transcript([one for one in words if one.start_seconds < seconds], seconds, warnings)

    async def _embedded(self, transcript: Transcript, is_indexed: bool) -> Passages:
        passages, parts = await asyncio.to_thread(Passages, transcript), []
        revision = (await self.encoder_checkpoint.get()).revision
        # Each part is cached by its own words, so that long work resumes and follows any edit.
        for start in range(0, len(passages.texts), _TEXTS_PER_ENTRY):
            texts = passages.texts[start : start + _TEXTS_PER_ENTRY]
            key = hashlib.sha256(ascii((revision, texts)).encode()).hexdigest()
            if (vectors := await asyncio.to_thread(self._cache.read_vectors, key)) is None:
                encoder, starts = await self._encoder.get(), range(0, len(texts), _TEXTS_PER_TURN)
                turns = [(encoder, texts[n : n + _TEXTS_PER_TURN], False) for n in starts]
                rows = [await self._texts.submit(turn) for turn in turns]
                vectors = np.concatenate(rows, dtype=np.float16)
                if is_indexed or self._settings.cache_size:
                    await asyncio.to_thread(self._cache.write_vectors, key, vectors)
            parts.append(vectors)
        passages.vectors = np.concatenate(parts, dtype=np.float32)
        return passages

    async def _load_encoder(self) -> "SentenceEncoder":
        checkpoint = await self.encoder_checkpoint.get()

        def load() -> "SentenceEncoder":
            from dart_vtg.models.int8.sentence_encoder import SentenceEncoder

            return SentenceEncoder(checkpoint)

        try:
            return await asyncio.to_thread(load)
        except GroundingError as error:
            raise RequestError(str(error)) from error


def _embed(batch: "list[tuple[SentenceEncoder, list[str], bool]]") -> list[Features]:
    return [encoder.embed(texts, are_topics) for encoder, texts, are_topics in batch]


def _stated_seconds(video: Video) -> float:
    """A slide may be one frame long, under an hour of sound."""
    picture, sound = video.stated_seconds or 0, video.sound_seconds or 0
    return sound if sound > picture + _OVERRUN_SECONDS or not picture else picture
