"""One query against one transcript, with the picture's answer where the query needs that too."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import numpy as np

from dart_vtg.errors import RequestError
from dart_vtg.evidence.speech.hearing import SpeechEvidence
from dart_vtg.evidence.speech.quotations import quotation_hits
from dart_vtg.evidence.speech.spelling import keywords_of, stem
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.moments.speech.fusion import capped, either, is_vague, together, warned, with_moments
from dart_vtg.moments.speech.routing import Senses, senses_of
from dart_vtg.moments.speech.selection import spoken_moments
from dart_vtg.moments.speech.wording import Request, request_of
from dart_vtg.query import Query
from dart_vtg.results import Grounding, Moment
from dart_vtg.video.names import printable

Look: TypeAlias = Callable[[Query], Awaitable[Grounding]]

_SURE_LOG_ODDS, _SURE_SCORE = 3, 0.95  # of words that are the query's own, or nearly
_NAMED_LOG_ODDS = 1  # a topic's mere name is worth this, wherever it is said
_SHARED_KEYWORDS, _NEARBY_TOKENS = 0.6, 30
NO_SPEECH = "no speech was found in it, and no subtitles"
_MANY = {"top_k": 100, "every": False}


class Listener:
    def __init__(self, evidence: SpeechEvidence) -> None:
        self.evidence = evidence

    async def answer(self, query: Query, transcript: Transcript, look: Look) -> Grounding:
        """`look` asks the picture, and is called only if that can change the answer."""
        request, senses = request_of(query.text), senses_of(query)
        if senses is Senses.BOTH:
            return await self._both(query, request, transcript, look)
        if senses is Senses.OPEN:
            return await self._open(query, request, transcript, look)
        result = self.result(query, transcript, await self.heard(query, request, transcript))
        if senses is Senses.EITHER:
            picture = await look(query)
            moments = either(picture, result.moments)
            return with_moments(picture, moments, query.settings, result.warnings)
        return warned(result, [f'"{request.seen}" was not looked for'] if request.seen else [])

    async def heard(self, query: Query, request: Request, transcript: Transcript) -> list[Moment]:
        settings = query.settings
        if not (inside := transcript.between(*settings.time_range)):
            return []
        hits = await asyncio.to_thread(quotation_hits, transcript, request.words, inside)
        sure = [hit for hit in hits if hit.log_odds >= _SURE_LOG_ODDS]
        if request.manner == "quotation" or (sure and request.is_settled_by_its_words):
            return spoken_moments(transcript, hits, settings, joins=False)
        if request.manner == "topic":
            hits = [hit._replace(log_odds=_NAMED_LOG_ODDS) for hit in sure]
        meant = await self.evidence.topic_hits(transcript, request.said, inside)
        merged = heapq.merge(meant, hits, key=lambda hit: -hit.log_odds)
        return await asyncio.to_thread(spoken_moments, transcript, merged, settings, joins=True)

    async def verbatim(self, query: Query, transcript: Transcript) -> list[Moment]:
        """Where the query's own words are said, if anywhere."""
        request = request_of(query.text)._replace(manner="quotation")
        heard = await self.heard(query, request, transcript)
        return heard if heard and heard[0].score >= _SURE_SCORE else []

    def result(self, query: Query, transcript: Transcript, moments: list[Moment]) -> Grounding:
        result = Grounding(
            id=query.id,
            video=printable(query.video.name),
            duration_seconds=round(transcript.duration_seconds, 3) or None,
            min_score=query.settings.min_score,
            **query.result_fields,
        )
        warnings = [*transcript.warnings, *request_of(query.text).warnings]
        warnings += [] if transcript.words else [NO_SPEECH]
        return with_moments(result, moments, query.settings, warnings)

    async def _both(
        self, query: Query, request: Request, transcript: Transcript, look: Look
    ) -> Grounding:
        settings = query.settings
        wide = query._replace(settings=settings.changed(**_MANY))
        heard = await self.heard(wide, request, transcript)
        spoken = self.result(query, transcript, heard)
        if not spoken.found and request.manner == "quotation":
            return spoken
        picture = await look(wide._replace(text=request.seen or ""))
        if spoken.found:
            moments = together(picture.moments, heard, request.order)
        elif transcript.words:  # the best guess is where the rest is seen
            moments = capped(picture.moments, max((one.score for one in heard), default=0))
        else:  # a silent copy may still show someone talking
            moments = capped(picture.moments)
        picture = picture.model_copy(update=query.result_fields)
        return with_moments(picture, moments, settings, spoken.warnings)

    async def _open(
        self, query: Query, request: Request, transcript: Transcript, look: Look
    ) -> Grounding:
        """For a query that names no speech, unless it is a description that is surely seen."""
        settings, depicts = query.settings, request.depicts
        heard = await self.verbatim(query, transcript)
        if heard and request.is_sentence and not depicts:
            return self.result(query, transcript, heard)
        picture = await look(query)
        best = picture.moments[0] if picture.found else None
        is_open = not depicts and (not best or is_vague(best, picture))
        if (depicts and best) or not request.may_be_a_topic:
            # Only a whole sentence, word for word, outweighs an unsure picture.
            heard = heard if request.is_sentence else []
        elif best and request.is_short and not is_vague(best, picture):
            heard = capped(heard, picture.found_moments[-1].score)  # the thing before its name
        elif not heard and (is_open or await asyncio.to_thread(shares_keywords, query, transcript)):
            try:
                heard = await self.heard(query, request, transcript)
            except RequestError as error:  # nobody asked for speech, so the picture will do
                return warned(picture, [f"what is said was not searched: {error}"])
            heard = [one for one in heard if not one.is_unsure]
        if not (heard := [one for one in heard if one.score >= settings.min_score]):
            return picture if depicts else warned(picture, transcript.warnings)
        return with_moments(picture, either(picture, heard), settings, transcript.warnings)


def shares_keywords(query: Query, transcript: Transcript) -> bool:
    """Whether most of them are said close together, which is worth the sentence encoder's time."""
    keywords = keywords_of(request_of(query.text).said)
    if not (keywords and transcript.tokens):
        return False
    stems, window = np.array(list(map(stem, transcript.tokens))), np.ones(_NEARBY_TOKENS)
    nearby = [np.convolve(stems == keyword, window) > 0 for keyword in keywords]
    return bool(np.mean(nearby, axis=0).max() >= _SHARED_KEYWORDS)
