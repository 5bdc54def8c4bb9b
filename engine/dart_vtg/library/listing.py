"""The videos under a folder, each with a version that changes when its content does."""

import os
from pathlib import Path
from typing import NamedTuple

from dart_vtg.errors import FolderError, VideoError
from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.messages import locate
from dart_vtg.video.names import is_video_name


class Listing(NamedTuple):
    name: str  # the folder, as it was given
    root: Path
    versions: dict[str, str | None]  # by relative path; None where it cannot be trusted
    unlisted: dict[str, VideoError]  # subfolders that could not be read

    @classmethod
    def of(cls, folder: str | os.PathLike[str]) -> "Listing":
        name = os.fspath(folder)
        root = Path(locate(name))
        if not name or not os.path.isdir(root):  # noqa: PTH112 (Path's raises on some names)
            raise FolderError(f"{name} is not a folder; give a folder of videos")
        listing = cls(name, root.resolve(), {}, {})
        seen = {listing.root}  # links may lead in a circle
        for parent, folders, files in os.walk(listing.root, True, listing._note_unlisted, True):
            # A folder goes by its own name rather than by a link's.
            visible = sorted(Path(parent, one) for one in folders if not one.startswith("."))
            folders.clear()
            for path in sorted(visible, key=os.path.islink):
                if (target := Path(os.path.realpath(path))) not in seen:
                    seen.add(target)
                    folders.append(path.name)
            for file in sorted(files):
                if is_video_name(relative := Path(parent, file).relative_to(listing.root)):
                    listing.versions[str(relative)] = _version(Path(parent, file))
        if not listing.versions:  # perhaps a drive that is not mounted, so its index must stay
            raise FolderError(f"{name} holds no video files that can be listed")
        return listing

    def has_gone(self, path: str) -> bool:
        is_out_of_sight = any(Path(path).is_relative_to(folder) for folder in self.unlisted)
        return path not in self.versions and not is_out_of_sight

    def _note_unlisted(self, error: OSError) -> None:
        relative = os.path.relpath(error.filename, self.root)
        message = f"{Path(self.name, relative)} cannot be read: {error.strerror}"
        self.unlisted[relative] = VideoError(message)


def _version(path: Path) -> str | None:
    stamp = Stamp.of(str(path))
    return stamp.version if stamp and stamp.is_settled else None
