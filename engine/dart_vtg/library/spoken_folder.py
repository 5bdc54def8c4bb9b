"""Searches what is said in a folder's videos, alone or beside their pictures."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from dart_vtg.answering import Answerer
from dart_vtg.errors import ROW_ERRORS
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.library.listing import Listing
from dart_vtg.library.merging import LEAST_SHORTLIST
from dart_vtg.library.spoken_index import SpokenIndex
from dart_vtg.library.spoken_updating import backlog, is_current, states, update_spoken
from dart_vtg.library.updating import video_file
from dart_vtg.moments.speech.wording import request_of
from dart_vtg.query import Query
from dart_vtg.results import Grounding
from dart_vtg.runtime.background import in_background
from dart_vtg.runtime.concurrency import for_each, in_thread_to_the_end
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.names import has_video_suffix

Ground = Callable[[Query, Transcript], Awaitable[Grounding]]

_KEPT_WORDS = 400_000
# A server's search waits this long for transcripts, and then answers from those that it has.
_PATIENCE_SECONDS = 5


class SpokenFolder:
    def __init__(self, root: Path, answerer: Answerer) -> None:
        self._index, self._answerer = SpokenIndex(root, answerer.settings), answerer
        self._kept: LRUCache[int, Transcript] = LRUCache(
            _KEPT_WORDS, lambda one: min(len(one.words) + 1, _KEPT_WORDS)
        )
        self._embedding: SharedWork[None] = SharedWork()
        self._jobs: dict[str, tuple[asyncio.Future[None], float]] = {}  # with their deadlines

    async def update(self, listing: Listing, transcribes: bool) -> int:
        """Of a whole folder. Gives the number of files whose words can be searched."""
        await update_spoken(self._index, listing, self._answerer, transcribes)
        known = await asyncio.to_thread(self._index.files)
        gone = [p for p in known.keys() - listing.versions.keys() if not listing.is_out_of_reach(p)]
        if gone and not listing.is_partial:
            await in_thread_to_the_end(self._index.remove, gone)
        return sum(file.has_words for path, file in known.items() if path in listing.versions)

    async def catch_up(self, listing: Listing, transcribes: bool) -> None:
        """Starts what is missing, and leaves it to go on if it takes long."""
        await self._for_a_while(
            f"update {transcribes}",
            lambda: update_spoken(self._index, listing, self._answerer, transcribes),
        )

    async def embed(self, paths: dict[int, str], waits: bool) -> dict[int, str]:
        """Those that can be searched by meaning. Without `waits`, slow work is left running."""
        if not paths:
            return paths
        await (
            self._embed(paths) if waits else self._for_a_while("embed", lambda: self._embed(paths))
        )
        embedded = await asyncio.to_thread(self._index.embedded, await self._encoder())
        return {number: path for number, path in paths.items() if number in embedded}

    async def ready(self, listing: Listing, transcribes: bool) -> tuple[dict[int, str], int]:
        """The paths that can be searched, by number, and how many videos are not yet read."""

        def ready() -> tuple[dict[int, str], int]:
            known, now = self._index.files(), states(listing, self._answerer.settings)
            current = {path for path, state in now.items() if is_current(known.get(path), state)}
            unread = [
                path
                for path in filter(has_video_suffix, backlog(known, now, transcribes))
                if path not in current or (transcribes and known[path].untranscribed is not None)
            ]
            return {n: p for p, n in self._index.numbers().items() if p in current}, len(unread)

        return await asyncio.to_thread(ready)

    async def if_complete(self, listing: Listing, transcribes: bool) -> dict[int, str] | None:
        """Like `ready` if every video has been read. It goes by the listing, not the disk."""
        if self._answerer.settings.evidence == "picture":  # indexing then follows no subtitles
            return None

        def if_complete() -> dict[int, str] | None:
            known = self._index.files()
            for path, version in listing.versions.items():
                if not (file := known.get(path)) or file.version.partition("+")[0] != version:
                    return None
                if transcribes and file.untranscribed is not None:
                    return None
            return {
                n: path for path, n in self._index.numbers().items() if path in listing.versions
            }

        return await asyncio.to_thread(if_complete)

    async def search(
        self,
        listing: Listing,
        paths: dict[int, str],
        query: Query,
        ground: Ground,
        by_meaning: bool,
    ) -> list[Grounding]:
        """A result for each video of a shortlist."""
        request, count = request_of(query.text), max(query.settings.top_k, LEAST_SHORTLIST)
        results: dict[int, Grounding | None] = {}

        async def shortlist() -> list[int]:
            numbers = await asyncio.to_thread(self._index.by_words, request.words, count, paths)
            if by_meaning:
                evidence = (await self._answerer.listener.get()).evidence
                vector, encoder = await evidence.topic_vector(request.said), await self._encoder()
                numbers += await asyncio.to_thread(
                    self._index.by_meaning, vector, encoder, count, paths
                )
            return [n for n in dict.fromkeys(numbers or list(paths)[:1]) if n not in results]

        async def answer(number: int) -> None:
            file, results[number] = video_file(listing, paths[number]), None
            try:
                transcript = await self._transcript(number)
                results[number] = await ground(query._replace(video=file), transcript)
            except ROW_ERRORS as error:
                self._answerer.observer.skipped(file.name, error)

        if not paths:
            return []
        while new := await shortlist():
            await for_each(new, query.settings.videos_in_flight, answer)
            # For every occurrence, the list doubles until its new half holds none.
            if not (query.settings.every and any((r := results[n]) and r.found for n in new)):
                break
            count *= 2
        return [result for result in results.values() if result]

    async def aclose(self) -> None:
        jobs = [job for job, _ in self._jobs.values()]
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)

    async def _for_a_while(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Searches share one job, and one deadline."""
        if name not in self._jobs or self._jobs[name][0].done():
            with in_background():
                begun = asyncio.ensure_future(work())
            self._jobs[name] = begun, time.monotonic() + _PATIENCE_SECONDS
        job, deadline = self._jobs[name]
        await asyncio.wait([job], timeout=max(deadline - time.monotonic(), 0))
        if job.done():
            job.result()

    async def _encoder(self) -> str:
        evidence = (await self._answerer.listener.get()).evidence
        return (await evidence.encoder_checkpoint.get()).revision

    async def _embed(self, paths: dict[int, str]) -> None:
        async def embed(number: int) -> None:
            transcript = await asyncio.to_thread(self._index.transcript, number)
            if transcript.words:
                vectors = (await evidence.passages(transcript, is_indexed=True)).vectors
                assert vectors is not None
                vectors = vectors[: len(transcript.sentences)]
                await in_thread_to_the_end(self._index.put_meanings, number, encoder, vectors)

        evidence, encoder = (await self._answerer.listener.get()).evidence, await self._encoder()
        missing = sorted(paths.keys() - await asyncio.to_thread(self._index.embedded, encoder))
        for done, number in enumerate(missing, 1):
            await self._embedding.join(number, partial(embed, number))
            self._answerer.observer.indexing(done, len(missing))

    async def _transcript(self, number: int) -> Transcript:
        if (transcript := self._kept.get(number)) is None:
            transcript = await asyncio.to_thread(self._index.transcript, number)
            self._kept[number] = transcript
        return transcript
