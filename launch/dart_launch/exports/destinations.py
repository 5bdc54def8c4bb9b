"""Checks, before any work, that an output can be written and would destroy nothing."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dart_vtg.errors import GroundingError, SettingsError
from dart_vtg.runtime.atomic import replacing
from dart_vtg.settings import Settings


def check_file(option: str, path: Path, noun: str, is_ours: Callable[[Path], bool]) -> None:
    try:
        _check_writable(option, path, path.parent)
        if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
            raise SettingsError(f"{option} {path} exists and is not {noun}; choose another name")
    except OSError as error:
        raise SettingsError(f"{option} {path}: {error.strerror}") from None


class Receipts:
    """Digests of what was written, to tell a file that may be replaced from one that was edited."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.cache_folder / "receipts-v1"

    def check(self, option: str, path: Path) -> None:
        noun = "an unedited file of dart-vtg's"
        check_file(option, path, noun, lambda file: self._receipt(file).exists())

    def write(self, option: str, path: Path, text: str) -> None:
        self.check(option, path)
        with writing(path), replacing(path.resolve()) as staged:
            staged.write_bytes(text.encode())
        with suppress(OSError):  # without one, the file is only safer
            self._folder.mkdir(parents=True, exist_ok=True)
            self._receipt(path).touch()

    def _receipt(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self._folder / hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(option: str, path: Path) -> None:
    """It need not exist yet."""
    try:
        nearest = next(one for one in (path, *path.absolute().parents) if os.path.lexists(one))
        _check_writable(option, path, nearest)
    except OSError as error:
        raise SettingsError(f"{option} {path}: {error.strerror}") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GroundingError(f"cannot write {path}: {error.strerror}") from None


def _check_writable(option: str, path: Path, folder: Path) -> None:
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SettingsError(f"{option} {path}: {folder} is not a folder that can be written")
