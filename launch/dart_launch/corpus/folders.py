"""The videos under a folder, on this machine or in object storage."""

import asyncio
import mimetypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path, PurePosixPath

from dart_launch.corpus import storage
from dart_launch.corpus.errors import ManifestError
from dart_vtg.errors import BadContentError, GroundingError, SoundOnlyError
from dart_vtg.library.listing import Listing
from dart_vtg.runtime.concurrency import for_each
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Source
from dart_vtg.video.names import has_video_suffix
from dart_vtg.video.pool import DecoderPool

# Python's own table, which is the same on every machine.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True]


def list_folder(name: str) -> Listing:
    """Every file that may be a video."""
    return _list_store(name) if storage.is_remote(name) else Listing.walk(name)


def list_videos(name: str, settings: Settings) -> Listing:
    """Also leaves out the local files with other extensions in which a decoder finds no video."""
    listing = list_folder(name)
    doubtful = [path for path in listing.versions if not has_video_suffix(path)]
    if doubtful and not storage.is_remote(name):
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop already
            thread.submit(asyncio.run, _sift(listing, doubtful, settings)).result()
    return listing


async def _sift(listing: Listing, paths: list[str], settings: Settings) -> None:
    async def check(path: str) -> None:
        try:
            await pool.check(Source(str(listing.root / path), path))
        except BadContentError as error:
            if not (isinstance(error, SoundOnlyError) and settings.evidence == "speech"):
                del listing.versions[path]
                listing.left_out.append(path)
        except GroundingError:
            pass  # it may be a video, and its rows will say what is wrong

    count = settings.decoder_count
    async with aclosing(DecoderPool(count, settings.decoder_stall_seconds)) as pool:
        await for_each(paths, count, check)


def _list_store(address: str) -> Listing:
    """By names alone, since looking into a file would mean downloading it."""
    files, listing = storage.file_system(address), Listing(address, Path())
    try:
        is_folder = files.isdir(address)
        root, found = (files.info(address)["name"], files.find(address)) if is_folder else ("", [])
    except storage.error_types(address) as error:
        raise ManifestError(f"{address} cannot be read: {storage.reason(error)}") from None
    if not is_folder:
        raise ManifestError(f"{address} is not a folder; give a folder of videos")
    # A key that ends in a slash only marks a folder.
    for path in (PurePosixPath(one).relative_to(root) for one in sorted(found) if one[-1] != "/"):
        kind = _MEDIA_TYPES.get(path.suffix.lower(), "video/unknown")
        may_be_video = has_video_suffix(str(path)) or kind.startswith("video/") or "octet" in kind
        if may_be_video and not any(part.startswith(".") for part in path.parts):
            listing.versions[str(path)] = None
        else:
            listing.left_out.append(str(path))
    return listing
