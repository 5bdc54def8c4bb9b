"""Finds the file that a manifest's cell names."""

from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from dart_launch.corpus import storage
from dart_vtg.errors import GroundingError, VideoError, VideoNotFoundError, first_line
from dart_vtg.video.names import printable


class Located(NamedTuple):
    location: str
    version: str


def find_video(written: str, base: str) -> Located | GroundingError:
    candidates = _candidates(written, base)
    for location in candidates:
        try:
            return Located(location, storage.version(location))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except GroundingError as error:
            return VideoError(str(error))
        except Exception as error:  # each of fsspec's stores has error types of its own
            return VideoError(f"{printable(location)} cannot be read: {first_line(error)}")
    return VideoNotFoundError(f"{candidates[0]} does not exist; check the path or --videos")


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
