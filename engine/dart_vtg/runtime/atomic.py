"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = ".partial"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A path to write in a hidden subfolder, which is then removed with whatever it holds."""
    with tempfile.TemporaryDirectory(_PARTIAL, ".", folder) as staging:
        yield Path(staging, "content")


@contextmanager
def replacing(path: Path, staging_folder: Path | None = None, sync: bool = True) -> Iterator[Path]:
    """Yields a path to write, then renames it to `path`. `sync` makes that outlast a power cut."""
    with staged(staging_folder or path.parent) as content:
        yield content
        if sync:
            with content.open("r+b") as file:
                os.fsync(file.fileno())
        content.replace(path)


def remove_abandoned(folder: Path, older_than_seconds: float = 0) -> None:
    """What killed writers left behind."""
    for path in folder.glob(f"*{_PARTIAL}"):
        with suppress(FileNotFoundError):  # another process may be clearing too
            if time.time() - path.stat().st_mtime >= older_than_seconds:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
