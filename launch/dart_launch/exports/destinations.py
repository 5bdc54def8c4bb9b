"""Checks, before any work, that an output can be written and would destroy nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dart_vtg.errors import GroundingError, SettingsError

_LOOKED_AT_BYTES = 2**16


def check_file(option: str, path: Path, noun: str, own_start: str) -> None:
    """An existing file may be replaced only if it starts as one of ours does."""
    try:
        _check_writable(option, path, path.parent)
        if path.exists() and not (path.is_file() and _starts_with(path, own_start)):
            raise SettingsError(f"{option} {path} exists and is not {noun}; choose another name")
    except OSError as error:
        raise SettingsError(f"{option} {path}: {error.strerror}") from None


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


def _starts_with(path: Path, pattern: str) -> bool:
    with path.open("rb") as file:
        start = file.read(_LOOKED_AT_BYTES).decode(errors="replace")
    return not start or bool(re.match(pattern, start))
