"""What is stored about one folder: its files, their features and their vectors."""

import hashlib
import json
import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dart_vtg.errors import SearchIndexError, first_line
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.library.listing import Listing
from dart_vtg.library.vectors import VectorIndex, Vectors
from dart_vtg.models.presets import Setup
from dart_vtg.runtime.atomic import remove_abandoned, replacing
from dart_vtg.settings import Settings

FORMAT_VERSION = 1
# Raise it when the decoders learn to read more, so that files which failed are tried again.
_READER_VERSION = 2
# Ray's engines write features without the lock.
_ABANDONED_AFTER_SECONDS = 3600


class Indexed(NamedTuple):
    version: str | None
    key: str | None  # of its features, and so shared by copies
    fault: str | None = None  # why it has none; it is tried again only once it has changed


def index_home(listing: Listing, settings: Settings, setup: Setup) -> Path:
    encoding = setup.encoder_revision, setup.dtype, settings.decoder
    recipe = str(listing.root), *encoding, float(settings.sample_fps), settings.frame_change
    name = hashlib.sha256(ascii(recipe).encode()).hexdigest()[:24]
    return settings.cache_folder / f"index-v{FORMAT_VERSION}" / name


class Index:
    """A file is listed only once its vectors are in, so an interruption does no harm.

    Hold `lock_path` from `load` on, for as long as the index is read or changed.
    """

    def __init__(self, home: Path) -> None:
        self.home, self.lock_path = home, home / "lock"
        # The cache evicts, and a shortlisted video must not have to be embedded again.
        self.features = EmbeddingCache(home, sys.maxsize)
        self.files: dict[str, Indexed] = {}
        self.mounts: set[str] = set()  # the subfolders where drives were mounted
        with self.explained():
            home.mkdir(parents=True, exist_ok=True)
            self._vectors = VectorIndex(home / "vectors")

    def load(self) -> None:
        with self.explained():
            path = self.home / "files.json"
            if not self._vectors.refresh():
                path.unlink(missing_ok=True)  # or it would vouch for a table that is half rebuilt
            stored = json.loads(path.read_text()) if path.exists() else {"files": {}}
            files = {name: Indexed(*fields) for name, fields in stored["files"].items()}
            knows_faults = stored.get("reader") == _READER_VERSION
            self.files = {name: file for name, file in files.items() if file.key or knows_faults}
            self.mounts = set(stored.get("mounts", []))

    def backlog(self, listing: Listing) -> list[str]:
        return [
            path
            for path, version in listing.versions.items()
            if not version or path not in self.files or self.files[path].version != version
        ]

    def update(
        self, listing: Listing, files: Mapping[str, Indexed], vectors: Mapping[str, Vectors]
    ) -> None:
        with self.explained():
            self._vectors.add(vectors)
            self._save(listing, {**self.files, **files})

    def prune(self, listing: Listing, failed: set[str]) -> None:
        """Forgets files that have gone or failed, and all that only they needed."""
        kept = {
            path: file
            for path, file in self.files.items()
            if (path in listing.versions and path not in failed) or listing.is_out_of_reach(path)
        }
        with self.explained():
            # Features come before vectors and go after them, so they show every stray key.
            unused = self.features.keys() - {file.key for file in kept.values()}
            self._save(listing, kept)
            self._vectors.remove(unused)
            self._vectors.tidy(has_shrunk=bool(unused))
            self.features.remove(unused)
            for folder in (self.home, self.features.folder):
                remove_abandoned(folder, _ABANDONED_AFTER_SECONDS)

    def shortlist(
        self, query: Vectors, count: int, among: Container[str] | None = None
    ) -> list[str]:
        """The paths of the best videos, of all or of those in `among`."""
        keys = {path: file.key for path, file in self.files.items() if file.key}
        wanted = {path: key for path, key in keys.items() if among is None or path in among}
        with self.explained():
            nearest = self._vectors.nearest(query, count, {*keys.values()} - {*wanted.values()})
        ranks = {key: rank for rank, key in enumerate(nearest)}
        ranked = sorted((ranks[key], path) for path, key in wanted.items() if key in ranks)
        return [path for _, path in ranked[:count]]

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError, KeyError, TypeError) as error:
            raise SearchIndexError(
                f"the index in {self.home} failed: {first_line(error)}; free some space, "
                "or delete its files.json and vectors, which are rebuilt without embedding"
            ) from error

    def _save(self, listing: Listing, files: dict[str, Indexed]) -> None:
        mounts = listing.mounts | set(filter(listing.is_out_of_reach, self.mounts))
        if (files, mounts) != (self.files, self.mounts):
            content = {"folder": str(listing.root), "reader": _READER_VERSION, "files": files}
            with replacing(self.home / "files.json") as staged:
                staged.write_text(json.dumps(content | {"mounts": sorted(mounts)}))
            self.files, self.mounts = files, mounts
