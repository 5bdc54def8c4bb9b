"""Brings a folder's index up to date."""

import asyncio
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Protocol

from dart_vtg.errors import (
    ROW_ERRORS,
    BadContentError,
    GroundingError,
    VideoChangedError,
    VideoError,
)
from dart_vtg.evidence.interface import Evidence
from dart_vtg.hooks import Observer
from dart_vtg.library.index import Facts, Index, Indexed
from dart_vtg.library.listing import Listing, describe_left_out
from dart_vtg.library.vectors import Vectors, stretch_vectors
from dart_vtg.query import VideoFile
from dart_vtg.runtime.background import is_background
from dart_vtg.runtime.concurrency import for_each, in_thread_to_the_end
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Video
from dart_vtg.video.names import has_video_suffix

_COMMIT_SECONDS, _COMMIT_ROWS = 30, 50_000
# In the background, searches are waiting for each commit. These may take this share of the time.
_COMMIT_SHARE = 1 / 20


class Identify(Protocol):
    def __call__(self, video: VideoFile, facts: Facts | None = None, /) -> Awaitable[Video]:
        """With `facts`, the file is not read."""


def video_file(listing: Listing, path: str) -> VideoFile:
    return VideoFile(str(listing.root / path), str(Path(listing.name, path)))


async def update_index(
    index: Index,
    listing: Listing,
    evidence: Evidence,
    identify: Identify,
    settings: Settings,
    observer: Observer,
) -> None:
    """The caller holds the index's lock, and has loaded it."""
    listing.expect_mounts(index.mounts)
    for path, reason in listing.out_of_reach.items():
        observer.skipped(video_file(listing, path).name, VideoError(reason))
    left_out = list(listing.left_out)

    def pass_over(path: str, error: GroundingError) -> None:
        if isinstance(error, BadContentError) and not has_video_suffix(path):
            left_out.append(path)
        else:
            observer.skipped(video_file(listing, path).name, error)

    backlog, keys = index.backlog(listing), {file.key for file in index.files.values()}
    for path in sorted(listing.versions.keys() - set(backlog)):
        if fault := index.files[path].fault:
            pass_over(path, BadContentError(video_file(listing, path).name + fault))
    files: dict[str, Indexed] = {}
    vectors: dict[str, Vectors] = {}
    facts: dict[str, Facts] = {}
    failed: set[str] = set()
    committing, done = asyncio.Lock(), 0

    async def commit() -> None:
        nonlocal files, vectors, facts
        batch, files, vectors, facts = (files, vectors, facts), {}, {}, {}
        async with committing:
            await in_thread_to_the_end(index.update, listing, *batch)
            if is_background():
                await in_thread_to_the_end(index.tidy)

    async def take_in_all() -> None:
        """Commits by the clock, so that a short video does not wait for a long one."""
        work = asyncio.create_task(for_each(backlog, settings.videos_in_flight, take_in))
        try:
            spent = 0.0
            while not work.done():
                pause = max(spent / _COMMIT_SHARE, 1) if is_background() else _COMMIT_SECONDS
                await asyncio.wait([work], timeout=pause)
                if files:
                    start = time.monotonic()
                    await commit()
                    spent = time.monotonic() - start
            await work
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def take_in(path: str) -> None:
        nonlocal done
        file = video_file(listing, path)
        try:
            if not listing.is_within_bounds(Path(file.path)):  # it was made a link meanwhile
                raise VideoChangedError.of(file.name)
            video = await identify(file)
            if (key := evidence.key(video)) not in keys:
                entry = (await evidence.index(video, [index.features])).entry
                with index.explained():
                    await asyncio.to_thread(index.features.keep, key, entry)
                vectors[key] = stretch_vectors(entry.features, settings.sample_fps)
                keys.add(key)
            files[path] = Indexed(listing.versions[path], key)
            facts[key] = dict(zip(Video._fields[1:], video[1:], strict=True))
        except ROW_ERRORS as error:
            if isinstance(error, BadContentError):
                fault = str(error).removeprefix(file.name)
                files[path] = Indexed(listing.versions[path], None, fault)
            else:  # it may pass, or depend on an option
                failed.add(path)
            pass_over(path, error)
        done += 1
        observer.indexing(done, len(backlog))
        if sum(map(len, vectors.values())) > _COMMIT_ROWS:
            await commit()

    await take_in_all()
    await commit()
    if not listing.is_partial:
        await in_thread_to_the_end(index.prune, listing, failed)
    if left_out:
        observer.left_out(sorted(left_out), describe_left_out(listing.name, left_out))
