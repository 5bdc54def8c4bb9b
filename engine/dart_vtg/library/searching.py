"""A search of a folder by the picture, by what is said, or by both."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dart_vtg.answering import Answerer, with_caveats
from dart_vtg.errors import RequestError
from dart_vtg.library.listing import Listing
from dart_vtg.library.merging import best_across, ranked_moments
from dart_vtg.library.updating import video_file
from dart_vtg.moments.speech.fusion import capped, either, is_vague, warned, with_moments
from dart_vtg.moments.speech.routing import Senses, senses_of
from dart_vtg.moments.speech.wording import request_of
from dart_vtg.query import Query
from dart_vtg.results import SURE_SCORE, Grounding
from dart_vtg.video.names import has_video_suffix, printable

if TYPE_CHECKING:
    from dart_vtg.evidence.speech.transcript import Transcript
    from dart_vtg.library.spoken_folder import SpokenFolder


class Searcher:
    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        self._folders: dict[Path, SpokenFolder] = {}

    async def index(self, listing: Listing) -> int:
        """Takes in subtitles. Only an engine that is there for speech does the costly rest too."""
        folder, is_asked = self._folder(listing), self._answerer.settings.evidence != "auto"
        count = await folder.update(listing, transcribes=is_asked)
        if is_asked:
            await folder.embed((await folder.ready(listing, False))[0], waits=True)
        return count

    async def search(
        self,
        listing: Listing,
        query: Query,
        look: Callable[[], Awaitable[list[Grounding]]],
        waits: bool,
    ) -> list[Grounding]:
        """`look` searches the pictures. Without `waits`, slow indexing is left running."""
        senses, request, seen = senses_of(query), request_of(query.text), None
        if senses is Senses.PICTURE or (senses is Senses.OPEN and request.depicts):
            seen = await look()
            if senses is Senses.PICTURE or any(result.found for result in seen):
                return [with_caveats(result, query) for result in seen]

        async def pictures() -> list[Grounding]:
            return await look() if seen is None else seen

        search = _Search(self._folder(listing), self._answerer, listing, query, waits)
        results, settings = await search.run(pictures), query.settings
        results = [with_caveats(result, query) for result in results]
        return best_across(results, None if settings.every else settings.top_k)

    async def aclose(self) -> None:
        for folder in self._folders.values():
            await folder.aclose()

    def _folder(self, listing: Listing) -> "SpokenFolder":
        from dart_vtg.library.spoken_folder import SpokenFolder

        if listing.root not in self._folders:
            self._folders[listing.root] = SpokenFolder(listing.root, self._answerer)
        return self._folders[listing.root]


class _Search:
    """Words come first, and meaning and pictures only where they leave the query open."""

    def __init__(
        self,
        folder: "SpokenFolder",
        answerer: Answerer,
        listing: Listing,
        query: Query,
        waits: bool,
    ) -> None:
        self._folder, self._answerer, self._listing = folder, answerer, listing
        self._query, self._waits = query, waits
        self._senses, self._request = senses_of(query), request_of(query.text)
        self._warnings: list[str] = []

    async def run(self, pictures: Callable[[], Awaitable[list[Grounding]]]) -> list[Grounding]:
        folder, listing, transcribes = self._folder, self._listing, self._senses.transcribes
        if (
            not self._waits
            and (paths := await folder.if_complete(listing, transcribes)) is not None
        ):
            self._paths, unread = paths, 0
        else:
            await (folder.update if self._waits else folder.catch_up)(listing, transcribes)
            self._paths, unread = await folder.ready(listing, transcribes)
        if self._senses is Senses.OPEN:
            results = await self._open(pictures) if self._paths else await pictures()
            return [warned(one, self._warnings) for one in results]
        if self._senses is Senses.EITHER:
            results = _joined(await pictures(), await self._heard(), self._query, 1)
        else:
            results = await self._heard()
        warnings = self._warnings
        if unread and not self._waits:
            warnings.append(f"{unread:,} of the videos are not yet transcribed; try again later")
        elif not self._paths:
            warnings.append("no speech was found in the folder, and no subtitles")
        results = results or self._nothing()
        return [warned(one, warnings) for one in results]

    async def _heard(self) -> list[Grounding]:
        listener, request = await self._answerer.listener.get(), self._request

        async def ground(query: Query, transcript: "Transcript") -> Grounding:
            if self._senses is Senses.EITHER:
                query = query._replace(settings=query.settings.changed(evidence="speech"))
            return await listener.answer(query, transcript, self._answerer.look)

        if request.manner == "quotation":
            return await self._shortlisted(ground, by_meaning=False)
        may_settle = self._senses is not Senses.BOTH and request.is_settled_by_its_words
        if may_settle and (verbatim := await self._verbatim()):
            return verbatim
        return await self._shortlisted(ground, by_meaning=True)

    async def _open(self, pictures: Callable[[], Awaitable[list[Grounding]]]) -> list[Grounding]:
        listener, request, query = await self._answerer.listener.get(), self._request, self._query

        async def ground(query: Query, transcript: "Transcript") -> Grounding:
            return listener.result(
                query, transcript, await listener.heard(query, request, transcript)
            )

        if (heard := await self._verbatim()) and request.is_sentence:
            return heard
        seen = await pictures()
        if not request.may_be_a_topic:
            return seen
        clear = [one.score for result, one in ranked_moments(seen) if not is_vague(one, result)]
        if request.is_short and clear:  # a thing that is seen comes before any mention of it
            return _joined(seen, heard, query, min(clear))
        try:
            if not heard and (not (request.depicts or clear) or await self._shares_keywords()):
                heard = await self._shortlisted(ground, by_meaning=True)
        except RequestError as error:  # nobody asked for speech, so the picture will do
            warning = f"what is said was not searched: {error}"
            return [warned(one, [warning]) for one in seen]
        sure = [one for one in heard if one.found and one.moments[0].score >= SURE_SCORE]
        return _joined(seen, sure, query, 1) or heard

    async def _verbatim(self) -> list[Grounding]:
        listener = await self._answerer.listener.get()

        async def ground(query: Query, transcript: "Transcript") -> Grounding:
            return listener.result(query, transcript, await listener.verbatim(query, transcript))

        return [one for one in await self._shortlisted(ground, by_meaning=False) if one.found]

    async def _shares_keywords(self) -> bool:
        from dart_vtg.listening import shares_keywords

        listener, shares = await self._answerer.listener.get(), []

        async def ground(query: Query, transcript: "Transcript") -> Grounding:
            shares.append(await asyncio.to_thread(shares_keywords, query, transcript))
            return listener.result(query, transcript, [])

        await self._shortlisted(ground, by_meaning=False)
        return any(shares)

    async def _shortlisted(
        self, ground: "Callable[[Query, Transcript], Awaitable[Grounding]]", by_meaning: bool
    ) -> list[Grounding]:
        paths = await self._folder.embed(self._paths, self._waits) if by_meaning else self._paths
        if waiting := len(self._paths) - len(paths):
            self._warnings.append(
                f"{waiting:,} of the videos are not yet searched by meaning; try again later"
            )
        return await self._folder.search(self._listing, paths, self._query, ground, by_meaning)

    def _nothing(self) -> list[Grounding]:
        """A result to say that nothing was found, and why."""
        paths = sorted(self._listing.versions, key=lambda path: not has_video_suffix(path))
        return [
            Grounding(
                id="",
                video=printable(video_file(self._listing, path).name),
                min_score=self._query.settings.min_score,
                **self._query.result_fields,
            )
            for path in paths[:1]
        ]


def _joined(
    seen: list[Grounding], heard: list[Grounding], query: Query, most_score: float
) -> list[Grounding]:
    """One result for each video. No moment that was only heard scores over `most_score`."""
    results, settings = {result.video: result for result in seen}, query.settings
    for result in heard:
        moments = capped(result.moments, most_score)
        if picture := results.get(result.video):
            moments = either(picture, moments)
        results[result.video] = with_moments(picture or result, moments, settings, result.warnings)
    return list(results.values())
