"""Brings a folder's index up to date, and grounds a query in the videos that it shortlists."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from filelock import AsyncFileLock

from dart_vtg.errors import ROW_ERRORS, BadContentError, VideoError
from dart_vtg.evidence.frames.scoring import Scoring
from dart_vtg.hooks import Observer
from dart_vtg.library.index import Index, Indexed
from dart_vtg.library.listing import Listing
from dart_vtg.library.merging import best_across
from dart_vtg.library.vectors import Vectors, stretch_vectors
from dart_vtg.pipeline import Pipeline
from dart_vtg.query import Question, VideoFile
from dart_vtg.results import Grounding
from dart_vtg.runtime.concurrency import for_each, in_thread_to_the_end
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Video

# Grounding may rank videos otherwise than the index, so even one moment takes a few.
_LEAST_SHORTLIST = 5
_COMMIT_SECONDS, _COMMIT_ROWS = 30, 50_000


class Searcher:
    def __init__(
        self,
        index: Index,
        pipeline: Pipeline,
        identify: Callable[[VideoFile], Awaitable[Video]],
        observer: Observer,
    ) -> None:
        self._index, self._pipeline = index, pipeline
        self._identify, self._observer = identify, observer
        self._turn = asyncio.Lock()
        self.shelf = index.shelf

    async def search(self, listing: Listing, query: str, settings: Settings) -> list[Grounding]:
        scored = await self._pipeline.scorer.submit(Scoring(None, query, settings))
        async with self._turn, AsyncFileLock(self._index.home / "lock"):
            await self._update(listing, settings)
            count = max(settings.top_k, _LEAST_SHORTLIST)
            paths = await in_thread_to_the_end(
                self._index.shortlist, scored.feature.cpu().numpy(), count
            )
        results: dict[str, Grounding] = {}

        async def ground(path: str) -> None:
            file = _file(listing, path)
            try:
                question = Question("", file, query, settings, [self.shelf])
                results[path] = await self._pipeline.ground(await self._identify(file), question)
            except ROW_ERRORS as error:
                self._observer.skipped(file.name, error)

        await for_each(paths, settings.videos_in_flight, ground)
        return best_across([results[path] for path in paths if path in results], settings.top_k)

    async def _update(self, listing: Listing, settings: Settings) -> None:
        index, embeddings = self._index, self._pipeline.embeddings
        await in_thread_to_the_end(index.load)
        for folder, error in listing.unlisted.items():
            self._observer.skipped(_file(listing, folder).name, error)
        backlog, keys = index.backlog(listing), {file.key for file in index.files.values()}
        for path in sorted(listing.versions.keys() - set(backlog)):
            if fault := index.files[path].fault:
                name = _file(listing, path).name
                self._observer.skipped(name, VideoError(name + fault))
        files: dict[str, Indexed] = {}
        vectors: dict[str, Vectors] = {}
        failed: set[str] = set()
        committing, committed, done = asyncio.Lock(), time.monotonic(), 0

        async def commit() -> None:
            nonlocal files, vectors, committed
            batch, files, vectors, committed = (files, vectors), {}, {}, time.monotonic()
            async with committing:
                await in_thread_to_the_end(index.update, listing, *batch)

        async def take_in(path: str) -> None:
            nonlocal done
            file = _file(listing, path)
            try:
                video = await self._identify(file)
                if (key := embeddings.key(video)) not in keys:
                    entry = (await embeddings.of(video, [self.shelf])).entry
                    with index.explained():
                        await asyncio.to_thread(self.shelf.keep, key, entry)
                    vectors[key] = stretch_vectors(entry.features, settings.sample_fps)
                    keys.add(key)
                files[path] = Indexed(listing.versions[path], key)
            except ROW_ERRORS as error:
                if isinstance(error, BadContentError):
                    fault = str(error).removeprefix(file.name)
                    files[path] = Indexed(listing.versions[path], None, fault)
                else:  # it may pass, or depend on an option
                    failed.add(path)
                self._observer.skipped(file.name, error)
            done += 1
            self._observer.indexing(done, len(backlog))
            is_due = time.monotonic() - committed > _COMMIT_SECONDS
            if is_due or sum(map(len, vectors.values())) > _COMMIT_ROWS:
                await commit()

        await for_each(backlog, settings.videos_in_flight, take_in)
        await commit()
        await in_thread_to_the_end(index.prune, listing, failed)


def _file(listing: Listing, path: str) -> VideoFile:
    return VideoFile(str(listing.root / path), str(Path(listing.name, path)))
