"""One query against one transcript, with the picture's answer where the query needs that too."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias

from dart_vtg.errors import RequestError
from dart_vtg.evidence.speech.hearing import SpeechEvidence
from dart_vtg.evidence.speech.quotations import Hit, quotation_hits
from dart_vtg.evidence.speech.spelling import tokens_of
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.moments.speech.fusion import capped, either, is_vague, together, with_moments
from dart_vtg.moments.speech.routing import Senses, senses_of
from dart_vtg.moments.speech.selection import spoken_moments
from dart_vtg.moments.speech.wording import Request, request_of
from dart_vtg.query import Query
from dart_vtg.results import SURE_SCORE, Grounding, Moment
from dart_vtg.video.names import printable

Look: TypeAlias = Callable[[Query], Awaitable[Grounding]]

# Words that match this well settle a query, if they are more than the name of a topic.
_SETTLED_LOG_ODDS, _SETTLING_WORDS, _VERBATIM_SCORE = 2.5, 4, 0.95
_NAMED_LOG_ODDS = 1  # a topic's mere name is worth this, wherever it is said
_SHARED_KEYWORDS = 0.5
_MANY = {"top_k": 100, "every": False}
_NO_SPEECH = "no speech was found in it, and no subtitles"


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
        heard = await self.heard(query, request, transcript)
        if senses is Senses.EITHER:
            picture = await look(query)
            warnings = _warnings(request, transcript)
            return with_moments(picture, either(picture, heard), query.settings, warnings)
        unseen = [f'--evidence speech passed over "{request.seen}"'] if request.seen else []
        return spoken_result(query, transcript, heard, [*_warnings(request, transcript), *unseen])

    async def heard(self, query: Query, request: Request, transcript: Transcript) -> list[Moment]:
        settings = query.settings
        if not (inside := transcript.between(*settings.time_range)):
            return []
        hits = await asyncio.to_thread(quotation_hits, transcript, request.said, inside)
        is_long = len(tokens_of(request.said)) >= _SETTLING_WORDS
        is_sure = bool(hits) and hits[0].log_odds >= _SETTLED_LOG_ODDS
        if request.manner == "quotation" or (is_sure and (is_long or request.manner != "topic")):
            return spoken_moments(transcript, hits, settings, joins=False)
        named = [Hit(h.words, _NAMED_LOG_ODDS) for h in hits if h.log_odds >= _SETTLED_LOG_ODDS]
        meant = await self.evidence.topic_hits(transcript, request.said, inside)
        merged: Iterable[Hit] = heapq.merge(
            meant, named if request.manner == "topic" else hits, key=lambda hit: -hit.log_odds
        )
        return spoken_moments(transcript, merged, settings, joins=True)

    async def verbatim(self, query: Query, transcript: Transcript) -> list[Moment]:
        """Where the query's own words are said, if anywhere."""
        request = request_of(query.text)._replace(manner="quotation")
        heard = await self.heard(query, request, transcript)
        return heard if heard and heard[0].score >= _VERBATIM_SCORE else []

    async def _both(
        self, query: Query, request: Request, transcript: Transcript, look: Look
    ) -> Grounding:
        settings, warnings = query.settings, _warnings(request, transcript)
        wide = query._replace(settings=settings.changed(**_MANY))
        seen = wide._replace(text=request.seen or "")
        if not transcript.words and request.manner != "quotation":
            picture = await look(seen._replace(settings=settings))
            moments = capped(picture.moments)
            warnings = [*transcript.warnings, f"{_NO_SPEECH}, so only the picture was searched"]
        else:
            heard = await self.heard(wide, request, transcript)
            if not heard or heard[0].score < settings.min_score:
                return spoken_result(query, transcript, heard, warnings)
            picture = await look(seen)
            moments = together(picture.moments, heard, request.order)
        picture = picture.model_copy(update=query.result_fields)
        return with_moments(picture, moments, settings, warnings)

    async def _open(
        self, query: Query, request: Request, transcript: Transcript, look: Look
    ) -> Grounding:
        """What the picture finds for a description or a thing's name always stays first."""
        settings, depicts = query.settings, request.depicts
        is_long = len(tokens_of(request.said)) >= _SETTLING_WORDS and not request.is_short
        verbatim = await self.verbatim(query, transcript)
        if verbatim and is_long and not depicts:
            return spoken_result(query, transcript, verbatim, transcript.warnings)
        picture = await look(query)
        best = picture.moments[0] if picture.found else None
        if not transcript.words:
            return picture if depicts else _warned(picture, transcript.warnings)
        if best and depicts:
            # Only a whole sentence, word for word, outweighs a picture, and only an unsure one.
            if not (best.is_unsure and verbatim and is_long):
                return picture
            heard, most = verbatim, 1.0
        elif best and request.is_short and not is_vague(best, picture):
            heard, most = verbatim, picture.found_moments[-1].score
        else:
            heard, most = verbatim, 1.0
            if not verbatim and (not depicts or await self._shares_keywords(request, transcript)):
                try:
                    heard = await self.heard(query, request, transcript)
                except RequestError as error:  # nobody asked for speech, so the picture will do
                    return _warned(picture, [f"what is said was not searched: {error}"])
        least = max(SURE_SCORE if depicts or best else 0, settings.min_score)
        if not (heard := [one for one in heard if one.score >= least]):
            return picture
        return with_moments(picture, either(picture, heard, most), settings, transcript.warnings)

    async def _shares_keywords(self, request: Request, transcript: Transcript) -> bool:
        passages = await self.evidence.passages(transcript)
        return bool(passages.keyword_shares(request.said).max() >= _SHARED_KEYWORDS)


def spoken_result(
    query: Query, transcript: Transcript, moments: list[Moment], warnings: Iterable[str]
) -> Grounding:
    result = Grounding(
        id=query.id,
        video=printable(query.video.name),
        duration_seconds=round(transcript.duration_seconds, 3) or None,
        min_score=query.settings.min_score,
        **query.result_fields,
    )
    return with_moments(result, moments, query.settings, list(warnings))


def _warnings(request: Request, transcript: Transcript) -> list[str]:
    return [*transcript.warnings, *request.warnings, *[_NO_SPEECH] * (not transcript.words)]


def _warned(result: Grounding, warnings: Iterable[str]) -> Grounding:
    return result.model_copy(update={"warnings": [*result.warnings, *warnings]})
