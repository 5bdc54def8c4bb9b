"""A folder of videos with its index: updating it, and searching what it holds."""

import asyncio
from contextlib import suppress

from filelock import AsyncFileLock

from dart_vtg.errors import ROW_ERRORS, SearchIndexError, VideoChangedError
from dart_vtg.hooks import Observer
from dart_vtg.library.index import Index, Indexed
from dart_vtg.library.listing import Listing
from dart_vtg.library.merging import LEAST_SHORTLIST, best_across
from dart_vtg.library.updating import Identify, update_index, video_file
from dart_vtg.library.vectors import Vectors
from dart_vtg.pipeline import Pipeline
from dart_vtg.query import Query
from dart_vtg.results import Grounding
from dart_vtg.runtime.background import is_background
from dart_vtg.runtime.concurrency import for_each, in_thread_to_the_end
from dart_vtg.settings import Settings
from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.messages import Video


class IndexedFolder:
    """Updates take turns. Searches wait for none: they read what has been committed."""

    def __init__(
        self, index: Index, pipeline: Pipeline, identify: Identify, observer: Observer
    ) -> None:
        self.index, self._pipeline = index, pipeline
        self._identify, self._observer = identify, observer
        self._committed = Index(index.home)
        self._writing, self._reading = asyncio.Lock(), asyncio.Lock()

    async def update(self, listing: Listing, settings: Settings) -> int:
        """Gives the number of videos that can now be searched."""
        index, evidence = self.index, self._pipeline.evidence
        async with self._writing, AsyncFileLock(index.lock_path):
            await in_thread_to_the_end(index.load)  # another process may have changed it
            await update_index(index, listing, evidence, self._identify, settings, self._observer)
            count = sum(bool(f.key) and path in listing.versions for path, f in index.files.items())
        if is_background():  # the first search of a changed index loads it, and nobody should wait
            feature = (await evidence.text_feature("a", settings)).feature
            async with self._reading:
                await in_thread_to_the_end(self._shortlist, listing, feature, 1)
        return count

    async def up_to_date(self, listing: Listing) -> dict[str, Indexed]:
        """The listed files that have been dealt with as they now are."""
        async with self._reading:
            return await in_thread_to_the_end(self._up_to_date, listing)

    async def search(self, listing: Listing, query: Query) -> list[Grounding]:
        """Asks `query` of the likeliest videos, in place of its own."""
        evidence, settings = self._pipeline.evidence, query.settings
        count = max(settings.top_k, LEAST_SHORTLIST)
        feature = await self._pipeline.search_vector(query)
        paths: list[str] = []
        results: dict[str, Grounding] = {}

        async def ground(path: str) -> None:
            file = video_file(listing, path)
            try:
                video = await self._recall(listing, path)
                track = await evidence.index(video, [self.index.features])
                asked = query._replace(video=file)
                results[path] = await self._pipeline.ground(video, track, asked)
            except ROW_ERRORS as error:
                self._observer.skipped(file.name, error)

        while True:
            async with self._reading:
                nearest = await in_thread_to_the_end(self._shortlist, listing, feature, count)
            seen = set(paths)
            paths += (new := [path for path in nearest if path not in seen])
            await for_each(new, settings.videos_in_flight, ground)
            # For every occurrence, the list doubles until its new half holds none.
            if not (settings.every and any(results[p].found for p in new if p in results)):
                break
            count *= 2
        ranked = [results[path] for path in paths if path in results]
        return best_across(ranked, None if settings.every else settings.top_k)

    async def _recall(self, listing: Listing, path: str) -> Video:
        """From the index, so that a search neither reads a file whole nor embeds a changed one."""
        file, indexed = video_file(listing, path), self._committed.files.get(path)
        if not indexed or not indexed.key or not indexed.version:
            return await self._identify(file)
        if not (stamp := Stamp.of(file.path)) or stamp.version != indexed.version:
            raise VideoChangedError.of(file.name)
        return await self._identify(file, self._committed.facts.get(indexed.key))

    def _up_to_date(self, listing: Listing) -> dict[str, Indexed]:
        self._committed.follow()
        files, versions = self._committed.files, listing.versions
        return {p: f for p, f in files.items() if p in versions and f.version == versions[p]}

    def _shortlist(self, listing: Listing, feature: Vectors, count: int) -> list[str]:
        with suppress(SearchIndexError):  # a writer may just have compacted what was being read
            return self._committed.shortlist(feature, count, self._up_to_date(listing))
        return self._committed.shortlist(feature, count, self._up_to_date(listing))
