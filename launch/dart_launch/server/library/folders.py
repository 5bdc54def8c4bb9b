"""The library: every folder of `--library`, as one."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from dart_launch.server.errors import ApiError
from dart_launch.server.library.filters import Filters
from dart_launch.server.library.watching import WatchedFolder
from dart_vtg import AsyncGrounder, Grounding, GroundingError, VideoFile
from dart_vtg.library.merging import best_across
from dart_vtg.moments.speech.fusion import warned
from dart_vtg.query_image import QueryImage
from dart_vtg.runtime.background import is_background
from dart_vtg.runtime.concurrency import map_all
from dart_vtg.video.names import printable

logger = logging.getLogger(__name__)

_NAMED_PROBLEMS, _NAMED_FOLDERS, _NAMED_SCANS = 100, 1000, 4
# By video, of the search in progress. The engine tells only its observer of them.
_failures: ContextVar[dict[str, GroundingError] | None] = ContextVar("failures", default=None)


class Coverage(BaseModel):
    """Counts of videos."""

    ready: int = Field(description="Indexed, and so searched.")
    waiting: int = Field(description="New or changed, and not yet searched.")


class Scan(BaseModel):
    video: str
    embedded_seconds: float
    total_seconds: float | None


class LibraryStatus(Coverage):
    is_listed: bool = Field(description="False until the folders have first been listed.")
    indexing: list[Scan]
    folders: list[str] = Field(description="Those that hold videos, the shallowest 1,000.")
    skipped: int
    problems: list[str] = Field(description="Why, for the first 100 that were skipped.")


class Library:
    def __init__(self, folders: Iterable[Path], grounder: AsyncGrounder) -> None:
        self._grounder, self._folders = grounder, list[WatchedFolder]()
        roots = {folder.resolve(): folder for folder in folders}
        counts: Counter[str] = Counter()
        for root, given in roots.items():
            name = root.name if given.name in {"", ".."} else given.name
            counts[name := printable(name or "library")] += 1
            name = name if counts[name] == 1 else f"{name} ({counts[name]})"
            self._folders.append(WatchedFolder(name, root, list(roots), grounder))

    def __bool__(self) -> bool:
        return bool(self._folders)

    async def watch(self) -> None:
        await map_all(self._folders, WatchedFolder.watch)

    def note_failure(self, video: str, error: GroundingError) -> None:
        if (failures := _failures.get()) is not None and not is_background():
            logger.warning("not searched: %s: %s", printable(video), printable(str(error)))
            failures.setdefault(video, error)
            return
        for folder in self._folders:
            folder.note_failure(video, error)

    def status(self, scans: Mapping[str, tuple[float, float | None]]) -> LibraryStatus:
        problems = [why for folder in self._folders for why in folder.problems.values()]
        indexing = (
            Scan(video=printable(video), embedded_seconds=done, total_seconds=total)
            for video, (done, total) in scans.items()
            if any(one.paths.get(printable(video)) in one.waiting for one in self._folders)
        )
        return LibraryStatus(
            ready=sum(len(folder.ready) for folder in self._folders),
            waiting=sum(len(folder.waiting) for folder in self._folders),
            is_listed=all(folder.has_looked.is_set() for folder in self._folders),
            indexing=list(islice(indexing, _NAMED_SCANS)),
            folders=sorted(self._subfolders()[:_NAMED_FOLDERS]),
            skipped=len(problems),
            problems=[printable(why) for why in sorted(problems)[:_NAMED_PROBLEMS]],
        )

    async def search(
        self, query: str, image: QueryImage | None, filters: Filters, options: dict[str, Any]
    ) -> tuple[list[Grounding], Coverage]:
        """The coverage is of the videos that pass the filters."""
        await self._look()
        coverage = Coverage(ready=0, waiting=0)

        async def search(folder: WatchedFolder) -> list[Grounding]:
            listing = await asyncio.to_thread(filters.applied, folder.listing)
            # Asked afresh, so that the counts are of the very videos that are searched.
            indexed = await self._grounder.indexed(listing)
            coverage.ready += sum(bool(file.key) for file in indexed.values())
            coverage.waiting += len((listing.versions.keys() & folder.waiting) - indexed.keys())
            # A file with no picture may still have speech.
            listing = replace(listing, versions={p: file.version for p, file in indexed.items()})
            return await self._grounder.search(listing, query, image=image, **options)

        failures: dict[str, GroundingError] = {}
        token = _failures.set(failures)
        try:
            results = list(chain.from_iterable(await map_all(self._folders, search)))
        finally:
            _failures.reset(token)
        if failures:
            first = self.refusal(next(iter(failures.values())))
            if not any(result.moments for result in results):
                raise first
            warning = f"{len(failures):,} of the videos could not be searched: {first.detail}"
            results = [warned(result, [warning]) for result in results]
        settings = self._grounder.settings.for_call(**options).with_many_moments()
        return best_across(results, None if settings.every else settings.top_k), coverage

    async def file(self, name: str) -> VideoFile:
        """A name is only looked up among those that were listed, and never read as a path."""
        await self._look()
        for folder in self._folders:
            if (path := folder.paths.get(name)) is not None:
                file = folder.listing.root / path
                if folder.listing.is_within_bounds(file):  # it may be a link by now
                    return VideoFile(str(file), name)
        raise ApiError(404, "video_not_found", f"the library has no video {name[:255]}", "video")

    def refusal(self, error: Exception) -> ApiError:
        """Without the server's paths, which another library's message may quote."""
        refusal = ApiError.of(error)
        for listing in (folder.listing for folder in self._folders):
            refusal.detail = refusal.detail.replace(f"{listing.root}/", f"{listing.name}/")
        return refusal

    async def _look(self) -> None:
        if not self:
            raise ApiError(404, "no_library", "this server has no library; start it with --library")
        for folder in self._folders:
            await folder.has_looked.wait()

    def _subfolders(self) -> list[str]:
        """The shallowest first."""
        paths = chain.from_iterable(folder.subfolders for folder in self._folders)
        return [str(path) for path in sorted(paths, key=lambda path: (len(path.parts), path))]
