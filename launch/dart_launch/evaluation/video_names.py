"""Matches the names that labels, predictions and the disk give to one video."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import NamedTuple

from dart_vtg.video.names import VIDEO_SUFFIXES, composed, printable


class Likeness(NamedTuple):
    """Of two names that may be one video's. Greater is closer."""

    extensions: int = 0  # 2 if they are the same, 1 if one name only lacks some, else 0
    shared_folders: int = 0
    is_same_depth: bool = False
    is_same_name: bool = False


class VideoNames:
    """Two names may be one video's if their ids agree, and their folders as far as both go."""

    def __init__(self, names: Iterable[str]) -> None:
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._ending_in: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            *shorter, whole = _tails(name)
            self._whole[whole].append(name)
            for tail in shorter:
                self._ending_in[tail].append(name)

    def closest(self, name: str) -> tuple[Likeness, list[str]]:
        tails = _tails(name)
        others = [other for tail in tails for other in self._whole.get(tail, [])]
        others += self._ending_in.get(tails[-1], [])
        likenesses = {other: _likeness(name, other) for other in others}
        best = max(likenesses.values(), default=Likeness())
        return best, [other for other, likeness in likenesses.items() if likeness == best]


def video_id(name: str) -> str:
    """Label files give bare ids. ActivityNet's start with `v_`, which its files' names may lack."""
    path = _path(name)
    while path.suffix.lower() in VIDEO_SUFFIXES:
        path = PureWindowsPath(path.stem)
    return path.name.removeprefix("v_")


def _path(name: str) -> PureWindowsPath:
    return PureWindowsPath(composed(printable(name)))


def _tails(name: str) -> list[tuple[str, ...]]:
    """The id alone, then with each further folder above it."""
    parts = video_id(name), *reversed(_path(name).parent.parts)
    return [parts[:length] for length in range(1, len(parts) + 1)]


def _likeness(first: str, second: str) -> Likeness:
    paths = _path(first), _path(second)
    short, long = sorted((path.name.removeprefix("v_") for path in paths), key=len)
    shallow, deep = sorted(len(path.parts) for path in paths)
    extensions = 2 if short == long else int(long.startswith(f"{short}."))
    return Likeness(extensions, shallow, shallow == deep, first == second)
