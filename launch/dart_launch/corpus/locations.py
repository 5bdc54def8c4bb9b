"""Finds the file that a manifest's cell names."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from dart_launch.corpus import storage
from dart_vtg.errors import GroundingError, QueryError, VideoError, VideoNotFoundError, first_line
from dart_vtg.video.names import composed, printable
from dart_vtg.video.sidecars import sidecars_version


class Located(NamedTuple):
    location: str
    version: str  # of the video and its subtitle files


def find_video(written: str, base: str) -> Located | GroundingError:
    candidates = _candidates(written, base)
    for location in chain.from_iterable(map(_spellings, candidates)):
        try:
            return Located(location, storage.version(location) + sidecars_version(location))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except GroundingError as error:
            return VideoError(str(error))
        except Exception as error:  # each of fsspec's stores has error types of its own
            return VideoError(f"{printable(location)} cannot be read: {first_line(error)}")
    return VideoNotFoundError(f"{candidates[0]} does not exist; check the path or --videos")


def find_image(written: str, bases: Sequence[str]) -> Located | GroundingError:
    """Under the first of `bases` that has it."""
    for base in dict.fromkeys(bases):
        if not isinstance(found := find_video(written, base), VideoNotFoundError):
            return found if isinstance(found, Located) else QueryError(str(found))
    return QueryError(f"the image {_candidates(written, bases[0])[0]} does not exist")


def _candidates(written: str, base: str) -> list[str]:
    if storage.is_remote(written):
        return [written]
    windows = PureWindowsPath(written)
    relative = [written, windows.as_posix()]
    if windows.drive:  # written on another machine: its longest tail that exists under the base
        relative += ["/".join(windows.parts[start:]) for start in range(1, len(windows.parts))]
    return list(dict.fromkeys(_join(base, path) for path in relative))


def _join(base: str, path: str) -> str:
    if Path(path).is_absolute():
        return path
    if storage.is_remote(base):
        return f"{base.rstrip('/')}/{path.removeprefix('./')}"
    return str(Path.home() / path[2:] if path.startswith("~/") else Path(base, path))


def _spellings(location: str) -> Iterator[str]:
    """The name, and then those that differ from it only by Unicode normalisation."""
    yield location
    if location.isascii():
        return
    if storage.is_remote(location):
        yield from {composed(location), unicodedata.normalize("NFD", location)} - {location}
        return
    path = Path()
    for part in Path(location).parts:
        if not os.path.lexists(path / part):
            try:
                part = _names_in(path, path.stat().st_mtime_ns)[composed(part)]
            except (OSError, KeyError):
                return
        path /= part
    yield str(path)


@lru_cache(256)
def _names_in(folder: Path, _modified_ns: int) -> dict[str, str]:
    return {composed(path.name): path.name for path in folder.iterdir() if not path.name.isascii()}
