"""Sends a query to the picture, to what is said or to both. Speech is loaded only when wanted."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from dart_vtg.display.illustration import Illustration
from dart_vtg.display.spoken import illustrate_spoken
from dart_vtg.errors import SoundOnlyError
from dart_vtg.evidence.speech.places import transcript_folder
from dart_vtg.hooks import Observer
from dart_vtg.moments.speech.fusion import capped, with_moments
from dart_vtg.moments.speech.routing import Senses, senses_of
from dart_vtg.moments.speech.wording import other_sound, request_of
from dart_vtg.query import Query, VideoFile
from dart_vtg.results import Grounding, Speech
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Decoders, Source, Video, past_the_end
from dart_vtg.video.sidecars import sidecars_of

if TYPE_CHECKING:
    from dart_vtg.evidence.speech.transcript import Transcript
    from dart_vtg.listening import Listener


class Answerer:
    def __init__(
        self,
        settings: Settings,
        compute: Compute,
        decoders: Decoders,
        observer: Observer,
        source_of: Callable[[VideoFile], Source],
        look: Callable[[Query], Awaitable[Grounding]],
    ) -> None:
        self.settings, self.decoders, self.observer = settings, decoders, observer
        self._compute, self.source_of, self.look = compute, source_of, look
        self.listener = Lazy(lambda: asyncio.to_thread(self._load))

    async def answer(self, query: Query) -> Grounding:
        return with_caveats(await self._answer(query), query)

    async def _answer(self, query: Query) -> Grounding:
        if (senses := senses_of(query)) is Senses.PICTURE:
            return await self.look(query)
        # A file with no picture can answer whatever may be said.
        video = await self.identify(query.video, query.settings, senses is not Senses.OPEN)
        if senses is Senses.OPEN and not self._may_have_words(video):
            return await self.look(query)
        seen = None
        if senses is Senses.OPEN and request_of(query.text).depicts:
            seen = await self.look(query)
            if seen.found and not seen.moments[0].is_unsure:  # nothing that is said outweighs it
                return seen

        async def look(asked: Query) -> Grounding:
            return seen or await self.look(asked)

        if senses is Senses.EITHER and video.source.is_sound_only:
            query = query._replace(settings=query.settings.changed(evidence="speech"))
        transcript = await self.transcript(video, senses.transcribes)
        return await (await self.listener.get()).answer(query, transcript, look)

    async def identify(
        self, file: VideoFile, settings: Settings, takes_sound: bool = True
    ) -> Video:
        """The file, limited to the time range of `settings`."""
        source, (start, end) = self.source_of(file), settings.time_range
        try:
            video = await self.decoders.identify(source)
        except SoundOnlyError as error:
            if not takes_sound:
                advice = "--evidence speech searches what is said in it"
                raise SoundOnlyError(f"{error}; {advice}") from None
            video = await self.decoders.identify(replace(source, is_sound_only=True))
        return video._replace(source=replace(video.source, from_seconds=start, to_seconds=end))

    async def transcript(self, video: Video, transcribes: bool) -> "Transcript":
        evidence = (await self.listener.get()).evidence
        transcript = await evidence.transcript(video, transcribes)
        start, seconds = video.source.from_seconds, transcript.duration_seconds
        if transcribes and start >= seconds > 0:
            raise past_the_end(video.source, seconds)
        return transcript

    async def speech(self, file: VideoFile, settings: Settings) -> Speech:
        from dart_vtg.listening import NO_SPEECH

        transcript = await self.transcript(await self.identify(file, settings), transcribes=True)
        warnings = [*transcript.warnings, *([] if transcript.words else [NO_SPEECH])]
        return Speech(sentences=transcript.written(settings.time_range), warnings=warnings)

    async def prepare(self, file: VideoFile) -> None:
        """Caches all that a query about what is said needs."""
        transcript = await self.transcript(await self.identify(file, self.settings), True)
        if transcript.words:
            await (await self.listener.get()).evidence.passages(transcript)

    async def illustrate(self, query: Query, result: Grounding) -> Illustration | None:
        """None for a result that the picture alone gave."""
        is_heard = any(one.evidence != "picture" for one in result.moments)
        if not (is_heard or senses_of(query) in {Senses.SPEECH, Senses.BOTH}):
            return None
        video = await self.identify(query.video, query.settings)
        scores = {one.span: one.score for one in result.moments}
        return await illustrate_spoken(video, scores, result.duration_seconds or 1, self.decoders)

    async def aclose(self) -> None:
        if listener := await self.listener.release():
            await listener.evidence.aclose()

    def _may_have_words(self, video: Video) -> bool:
        settings = self.settings
        if settings.subtitles and (video.has_text_track or sidecars_of(video.source.location)):
            return True
        is_stored = transcript_folder(settings, video.size_bytes).exists()
        return settings.reuse_transcripts and video.has_sound and is_stored

    def _load(self) -> "Listener":
        from dart_vtg.evidence.speech.hearing import SpeechEvidence
        from dart_vtg.listening import Listener

        return Listener(SpeechEvidence(self.settings, self._compute, self.decoders, self.observer))


def with_caveats(result: Grounding, query: Query) -> Grounding:
    """A result says what of its query went unheard, and is then no more than unsure."""
    caveats, request = [], request_of(query.text)
    if sound := other_sound(query.text):
        caveats.append(f'sounds other than speech are not heard, so "{sound}" was not listened for')
    if request.is_spoken and senses_of(query) is Senses.PICTURE:
        caveats.append("only the picture was searched, not what is said; use --evidence both")
    if not caveats:
        return result
    return with_moments(result, capped(result.moments), query.settings, caveats)
