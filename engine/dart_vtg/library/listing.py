"""The files under a folder that may be videos, for search and for bulk jobs alike."""

import os
import re
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from dart_vtg.errors import FolderError
from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.messages import locate
from dart_vtg.video.names import has_video_suffix
from dart_vtg.video.sidecars import SUBTITLE_SUFFIXES, sidecars_of

# Text and photographs come in thousands, so their first bytes rule them out with no decoder.
_TEXT = re.compile(rb"(?!YUV4MPEG)[\t\n\r\x20-\xff]*")
_PHOTO = re.compile(rb"\xff\xd8\xff|II|MM|FUJIFILM|....ftyp(avif|crx |hei|mif1)", re.DOTALL)
_PHOTO_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".heic", ".jpeg", ".jpg", ".nef", ".orf", ".raf", ".rw2"),
    *(".thm", ".tif", ".tiff"),
}
_FIRST_BYTES = 2048
_NAMED_FILES = 10


@dataclass
class Listing:
    """Paths are relative to the root. Links are followed, and each folder is listed once."""

    name: str  # the folder, as it was given
    root: Path
    # None where the file is too fresh for its version to be trusted.
    versions: dict[str, str | None] = field(default_factory=dict)
    # Of subtitle files too, so that two listings differ once one has been edited.
    modified_seconds: dict[str, float] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # hidden, or plainly no video
    out_of_reach: dict[str, str] = field(default_factory=dict)  # files and folders, and why
    mounts: set[str] = field(default_factory=set)
    bounds: Collection[Path] = ()  # if there are any, links are followed only into these folders
    # Some files were held back as too fresh. Any that seems gone may be among them, renamed.
    is_partial: bool = False

    @classmethod
    def of(cls, folder: str | os.PathLike[str]) -> "Listing":
        """Refuses a folder with no videos: it may be a drive that is not mounted."""
        listing = cls.walk(folder)
        if not listing.versions:
            reason = next((f" ({reason})" for reason in listing.out_of_reach.values()), "")
            raise FolderError(f"{listing.name} holds no video files that can be listed{reason}")
        return listing

    @classmethod
    def walk(
        cls, folder: str | os.PathLike[str], bounds: Collection[Path] = (), name: str = ""
    ) -> "Listing":
        name, root = name or os.fspath(folder), Path(locate(os.fspath(folder)))
        if not name or not os.path.isdir(root):  # noqa: PTH112 (Path's raises on some names)
            raise FolderError(f"{name} is not a folder; give a folder of videos")
        listing = cls(name, root.resolve(), bounds=bounds)
        # Links come last, so that a folder goes by its own name. They may lead in a circle.
        waiting, links, seen = [listing.root], list[Path](), set[str]()
        while waiting or links:
            path = (waiting or links).pop()
            if (target := os.path.realpath(path)) not in seen:
                seen.add(target)
                for inner in reversed(listing._list(path)):
                    (links if inner.is_symlink() else waiting).append(inner)
        listing.versions = dict(sorted(listing.versions.items()))
        if any(path.lower().endswith(SUBTITLE_SUFFIXES) for path in listing.left_out):
            beside = (sidecars_of(str(listing.root / path)) for path in listing.versions)
            used = {sidecar.path for own in beside for sidecar in own}
            listing.left_out = [p for p in listing.left_out if str(listing.root / p) not in used]
        return listing

    def expect_mounts(self, mounts: Iterable[str]) -> None:
        """Where a drive used to be, a missing or empty folder means that it is unplugged."""
        for path in set(mounts) - self.mounts:
            if not self.is_out_of_reach(path) and not any((self.root / path).glob("*")):
                self._cannot_reach(path, "is not mounted")

    def is_out_of_reach(self, path: str) -> bool:
        if not self.out_of_reach or path in self.versions:
            return False
        return any(str(one) in self.out_of_reach for one in (path, *PurePath(path).parents))

    def is_within_bounds(self, path: Path) -> bool:
        return not self.bounds or any(map(Path(os.path.realpath(path)).is_relative_to, self.bounds))

    def _list(self, folder: Path) -> list[Path]:
        """Takes in the folder's files, and gives its subfolders."""
        relative = folder.relative_to(self.root)
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each is slow)
        except OSError as error:
            self._cannot_reach(str(relative), f"cannot be read: {error.strerror}")
            return []
        if folder != self.root and os.path.ismount(folder):
            self.mounts.add(str(relative))
        if not names and folder.is_symlink():
            self._cannot_reach(str(relative), "links to an empty folder; is its drive mounted?")
        return [folder / name for name in names if self._take(str(relative / name))]

    def _take(self, relative: str) -> bool:
        """True for a folder that is to be listed."""
        path = self.root / relative
        if path.name.startswith("."):
            self.left_out.append(relative)
            return False
        try:
            if self.bounds and path.is_symlink() and not self.is_within_bounds(path):
                self._cannot_reach(relative, "links to somewhere outside the library")
                return False
            if stat.S_ISDIR((status := path.stat()).st_mode):
                return True
            if has_video_suffix(relative) or (stat.S_ISREG(status.st_mode) and _may_be_video(path)):
                stamp = Stamp.from_status(status)
                self.versions[relative] = stamp.version if stamp.is_settled else None
            else:
                self.left_out.append(relative)
            if relative in self.versions or relative.lower().endswith(SUBTITLE_SUFFIXES):
                self.modified_seconds[relative] = status.st_mtime
        except FileNotFoundError:
            if path.is_symlink():
                self._cannot_reach(relative, f"links to {path.readlink()}, which is not there")
        except OSError as error:
            self._cannot_reach(relative, f"cannot be read: {error.strerror}")
        return False

    def _cannot_reach(self, relative: str, reason: str) -> None:
        self.out_of_reach[relative] = f"{Path(self.name, relative)} {reason}"


def _may_be_video(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_FIRST_BYTES)
    is_photo = path.suffix.lower() in _PHOTO_SUFFIXES and _PHOTO.match(start)
    # Some recorders pad with bytes that would pass for text, but never make a line of them.
    is_text = _TEXT.fullmatch(start) and (b"\n" in start or len(start) < _FIRST_BYTES)
    return not (is_photo or is_text)


def describe_left_out(folder: str, paths: Collection[str]) -> str:
    """One line: by name where there are few, and else by kind."""

    def kind(path: PurePath) -> str:
        is_hidden = any(part.startswith(".") for part in path.parts)
        return "hidden" if is_hidden else path.suffix.lower() or "with no extension"

    words = sorted(paths)
    if len(paths) > _NAMED_FILES:
        kinds = Counter(kind(PurePath(path)) for path in words).most_common(_NAMED_FILES)
        words = [f"{count:,} {name}" for name, count in kinds]
        if rest := len(paths) - sum(count for _, count in kinds):
            words.append(f"{rest:,} others")
    return f"hidden or not video, under {folder}: {', '.join(words)}"
