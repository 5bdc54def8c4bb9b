"""What is stored about one folder: its files, their features and their vectors."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dart_vtg.errors import SearchIndexError, first_line
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.library.listing import Listing
from dart_vtg.library.vectors import VectorIndex, Vectors
from dart_vtg.models.presets import Setup
from dart_vtg.runtime.atomic import replacing
from dart_vtg.settings import Settings

FORMAT_VERSION = 1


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
    """A file is listed only once its vectors are in, so an interruption does no harm."""

    def __init__(self, home: Path) -> None:
        self.home = home
        # The cache evicts, and a shortlisted video must not have to be embedded again.
        self.features = EmbeddingCache(home, sys.maxsize)
        self.files: dict[str, Indexed] = {}
        with self.explained():
            home.mkdir(parents=True, exist_ok=True)
            self._vectors = VectorIndex(home / "vectors")

    def load(self) -> None:
        with self.explained():
            path = self.home / "files.json"
            is_there = self._vectors.refresh() and path.exists()
            stored = json.loads(path.read_text())["files"] if is_there else {}
            self.files = {name: Indexed(*fields) for name, fields in stored.items()}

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
        kept = {p: f for p, f in self.files.items() if not (listing.has_gone(p) or p in failed)}
        with self.explained():
            # Features come before vectors and go after them, so they show every stray key.
            unused = self.features.keys() - {file.key for file in kept.values()}
            self._save(listing, kept)
            self._vectors.remove(unused)
            self.features.remove(unused)
            self._vectors.tidy()

    def shortlist(self, query: Vectors, count: int) -> list[str]:
        with self.explained():
            ranks = {key: rank for rank, key in enumerate(self._vectors.nearest(query, count))}
        paths = [path for path, file in self.files.items() if file.key in ranks]
        return sorted(paths, key=lambda path: (ranks[self.files[path].key or ""], path))[:count]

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
        if files != self.files:
            with replacing(self.home / "files.json") as staged:
                staged.write_text(json.dumps({"folder": str(listing.root), "files": files}))
            self.files = files
