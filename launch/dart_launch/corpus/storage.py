"""Files on this machine, on a web server, or in object storage through fsspec."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import fsspec

from dart_launch.corpus import web
from dart_launch.corpus.errors import StorageError
from dart_vtg.errors import GroundingError, SettingsError, first_line
from dart_vtg.runtime import atomic
from dart_vtg.video.catalogue import Stamp


def is_remote(location: str) -> bool:
    return "://" in location


def file_system(location: str) -> Any:
    try:
        protocol = location.partition("://")[0] if is_remote(location) else "file"
        # Listings are not cached: a second look must see what has changed.
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise SettingsError(f"{location} cannot be opened: {first_line(error)}") from None


def error_types(location: str) -> type[Exception]:
    """Each of fsspec's stores has error types of its own, with no common base."""
    return Exception if is_remote(location) else OSError


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or first_line(error)


def parent(location: str) -> str:
    return location.rpartition("/")[0] if is_remote(location) else str(Path(location).parent)


def suffix(location: str) -> str:
    path = location.partition("?")[0] if web.is_address(location) else location
    return PurePosixPath(path).suffix.lower()


def version(location: str) -> str:
    """Changes whenever the file's content does, and costs no reading of it."""
    if not is_remote(location):
        return Stamp.read(location).version
    if web.is_address(location):
        return web.version(location)
    info = file_system(location).info(location)
    marks = ("size", "ETag", "etag", "Last-Modified", "mtime", "created")
    return "-".join(str(info[mark]) for mark in marks if mark in info)


@contextmanager
def reading(location: str) -> Iterator[BinaryIO]:
    """A file that can seek."""
    if web.is_address(location):
        with tempfile.TemporaryFile() as copy:
            web.download(location, copy)
            copy.seek(0)
            yield copy
    else:
        opener = file_system(location).open if is_remote(location) else open
        with opener(location, "rb") as file:
            yield file


def download(location: str, target: Path) -> None:
    with target.open("wb") as local:
        if web.is_address(location):
            web.download(location, local)
        else:
            with reading(location) as remote:
                shutil.copyfileobj(remote, local, 2**23)


@contextmanager
def replacing(location: str, staging_folder: Path) -> Iterator[Path]:
    """Yields a path to write. Its content then appears at `location` whole, or not at all."""
    with explained("write", location):
        if is_remote(location):
            with atomic.staged(staging_folder) as staged:
                yield staged
                file_system(location).put_file(str(staged), location)
        else:
            with atomic.replacing(Path(location), staging_folder) as staged:
                yield staged


@contextmanager
def explained(action: str, location: str) -> Iterator[None]:
    try:
        yield
    except GroundingError:
        raise
    except error_types(location) as error:
        raise StorageError(
            f"cannot {action} {location}: {reason(error)}; "
            "finished rows are kept, so mend that and run the same command again"
        ) from error
