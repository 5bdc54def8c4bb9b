"""Keeps one folder's index up to date for as long as the server runs."""

import asyncio
import logging
import time
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from dart_vtg import AsyncGrounder, GroundingError
from dart_vtg.errors import BadContentError, FolderError
from dart_vtg.library.listing import Listing
from dart_vtg.runtime.background import in_background
from dart_vtg.video.names import has_video_suffix, printable

if TYPE_CHECKING:
    from dart_vtg.library.index import Indexed

logger = logging.getLogger(__name__)

# The folder is listed again and again, since network drives send no notice of a change.
_LEAST_PAUSE_SECONDS, _LISTING_SHARE = 1, 1 / 50
_SETTLING_SECONDS = 2.1
_RETRY_SECONDS = 300  # for failures that may pass


class WatchedFolder:
    """Its videos go by `name` and their path under it, and never by the server's own path."""

    def __init__(self, name: str, root: Path, bounds: list[Path], grounder: AsyncGrounder) -> None:
        self._grounder = grounder
        self.listing = Listing(name, root, bounds=bounds)
        self.paths: dict[str, str] = {}  # in the listing, by each file's name in results
        self.subfolders: set[PurePosixPath] = set()  # that hold videos, named likewise
        self.ready: set[str] = set()  # paths that a search covers
        self.waiting: set[str] = set()
        self.problems: dict[str, str] = {}  # by name
        self.has_looked = asyncio.Event()
        self._failures: dict[str, str] = {}  # by name, of those that may pass
        self._unplugged: dict[str, str] = {}

    async def watch(self) -> None:
        update: asyncio.Task[None] | None = None
        updated, retry_at = None, 0.0
        try:
            while True:
                seconds = await self._look()
                is_due = self.listing != updated or time.monotonic() > retry_at
                # A folder with no videos may be a drive that is not mounted: it keeps its index.
                if is_due and self.listing.versions and (not update or update.done()):
                    updated, retry_at = self.listing, time.monotonic() + _RETRY_SECONDS
                    update = asyncio.create_task(self._update(updated))
                await asyncio.sleep(max(seconds / _LISTING_SHARE, _LEAST_PAUSE_SECONDS))
        finally:
            if update:
                update.cancel()
                await asyncio.wait([update])

    def note_failure(self, video: str, error: GroundingError) -> None:
        # The index itself remembers bad content.
        if (name := printable(video)) in self.paths and not isinstance(error, BadContentError):
            self._failures[name] = str(error)

    async def _look(self) -> float:
        """Gives the seconds that a listing takes."""
        start = time.monotonic()
        listing = await asyncio.to_thread(self._list)
        seconds = time.monotonic() - start
        if None in listing.versions.values():  # or a file that was just renamed would be forgotten
            await asyncio.sleep(_SETTLING_SECONDS)
            listing = await asyncio.to_thread(self._list)
        # A file that is still being written waits until it is whole.
        versions: dict[str, str | None] = {p: v for p, v in listing.versions.items() if v}
        settled = replace(listing, versions=versions, is_partial=versions != listing.versions)
        try:
            indexed = await self._grounder.indexed(settled)
        except GroundingError as error:
            indexed = {}
            self._note_breakdown(error)
        await asyncio.to_thread(self._take_stock, listing, indexed)
        self.listing = settled
        self.has_looked.set()
        return seconds

    def _take_stock(self, listing: Listing, indexed: "dict[str, Indexed]") -> None:
        names = {path: printable(f"{listing.name}/{path}") for path in listing.versions}
        problems = {
            f"{listing.name}/{path}": why
            for path, why in (listing.out_of_reach | self._unplugged).items()
        }
        problems |= {
            names[path]: names[path] + file.fault
            for path, file in indexed.items()
            if file.fault and has_video_suffix(path)
        }
        waiting = listing.versions.keys() - indexed.keys()
        failable = {listing.name, *(names[path] for path in waiting)}
        problems |= {name: why for name, why in self._failures.copy().items() if name in failable}
        for name in problems.keys() - self.problems.keys():
            logger.warning("skipped: %s", printable(problems[name]))
        # A library's own message may quote the path.
        root = f"{listing.root}/"
        self.problems = {n: why.replace(root, f"{listing.name}/") for n, why in problems.items()}
        self.ready = {path for path, file in indexed.items() if file.key}
        self.waiting = {path for path in waiting if names[path] not in problems}
        self.paths = {name: path for path, name in names.items()}
        inmost = {name.rpartition("/")[0] for name in self.paths}
        self.subfolders = {one for name in inmost for one in PurePosixPath(name, "_").parents[:-1]}

    def _list(self) -> Listing:
        name, root, bounds = self.listing.name, self.listing.root, self.listing.bounds
        try:
            return Listing.walk(root, bounds, name)
        except FolderError:
            reason = f"{name} is not there; is its drive mounted?"
            return Listing(name, root, out_of_reach={".": reason}, bounds=bounds)

    async def _update(self, listing: Listing) -> None:
        self._failures.pop(listing.name, None)
        try:
            own = replace(listing, out_of_reach={**listing.out_of_reach})
            with in_background():
                await self._grounder.index(own)
            # The index knows where drives used to be mounted, and has added those that are gone.
            self._unplugged = dict(own.out_of_reach.items() - listing.out_of_reach.items())
        except Exception as error:  # the rest of the server goes on, and this is tried again
            self._note_breakdown(error)

    def _note_breakdown(self, error: Exception) -> None:
        if (name := self.listing.name) not in self._failures:
            logger.error("%s", error, exc_info=not isinstance(error, GroundingError))
        self._failures[name] = f"{name} cannot be indexed; the server's log says why"
