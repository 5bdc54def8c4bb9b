"""What is stored about one folder: its files, their features and their vectors."""

import hashlib
import json
import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from dart_vtg.errors import SearchIndexError, first_line
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.evidence.frames.recipes import Recipe, recipes
from dart_vtg.library.listing import Listing
from dart_vtg.library.vectors import VectorIndex, Vectors
from dart_vtg.models.presets import Setup
from dart_vtg.runtime.atomic import remove_abandoned, replacing
from dart_vtg.settings import Settings
from dart_vtg.video.catalogue import Stamp

FORMAT_VERSION = 1
# Raise it when the decoders learn to read more, so that files which failed are tried again.
_READER_VERSION = 2
# Ray's engines write features without the lock.
_ABANDONED_AFTER_SECONDS = 3600

Facts: TypeAlias = dict[str, Any]  # the fields of a `Video`, but for its source


class Indexed(NamedTuple):
    version: str | None
    key: str | None  # of its features, and so shared by copies
    fault: str | None = None  # why it has none; it is tried again only once it has changed


def index_home(listing: Listing, settings: Settings, setup: Setup) -> Path:
    """Where an earlier release began the folder's index, or else a new place."""

    def home(recipe: Recipe) -> Path:
        encoding = setup.encoder_revision, recipe.dtype, settings.decoder
        facts = str(listing.root), *encoding, float(settings.sample_fps), recipe.thinning
        name = hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
        return settings.cache_folder / f"index-v{FORMAT_VERSION}" / name

    embeds_all = settings.embeds_all(is_gpu=setup.device != "CPU")
    known = recipes(setup.dtype, settings.frame_change, settings.is_sparse, embeds_all)
    homes = list(map(home, known))
    return next(filter(Path.exists, homes), homes[0])


class Index:
    """A file is listed only once its vectors are in, so an interruption does no harm.

    To change it, hold `lock_path` from `load` on. To only read it, `follow` needs no lock.
    """

    def __init__(self, home: Path) -> None:
        self.home, self.lock_path = home, home / "lock"
        # The cache evicts, and a shortlisted video must not have to be embedded again.
        self.features = EmbeddingCache(home, sys.maxsize)
        self.files: dict[str, Indexed] = {}
        self.mounts: set[str] = set()  # the subfolders where drives were mounted
        # By key. Learning them again would mean reading each shortlisted file whole.
        self.facts: dict[str, Facts] = {}
        self._path = home / "files.json"
        self._stamp: Stamp | None = None
        with self.explained():
            home.mkdir(parents=True, exist_ok=True)
            self._vectors = VectorIndex(home / "vectors")

    def load(self) -> None:
        with self.explained():
            if not self._vectors.refresh():
                self._path.unlink(missing_ok=True)  # or it would vouch for a half-rebuilt table
            self._read()

    def follow(self) -> None:
        """Takes in what writers have committed. Files first: their vectors were in before them."""
        with self.explained():
            self._read()
            self._vectors.refresh()

    def backlog(self, listing: Listing) -> list[str]:
        return [
            path
            for path, version in listing.versions.items()
            if not version or path not in self.files or self.files[path].version != version
        ]

    def update(
        self,
        listing: Listing,
        files: Mapping[str, Indexed],
        vectors: Mapping[str, Vectors],
        facts: Mapping[str, Facts],
    ) -> None:
        with self.explained():
            self._vectors.add(vectors)
            self.facts |= facts
            self._save(listing, {**self.files, **files})

    def tidy(self) -> None:
        """Keeps searches quick in the middle of a long update."""
        with self.explained():
            self._vectors.tidy()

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

    def _read(self) -> None:
        if (stamp := Stamp.of(str(self._path))) and stamp == self._stamp:
            return
        stored = json.loads(self._path.read_text()) if stamp else {"files": {}}
        files = {name: Indexed(*fields) for name, fields in stored["files"].items()}
        is_current = stored.get("reader") == _READER_VERSION
        self.files = {name: file for name, file in files.items() if file.key or is_current}
        self.facts = stored.get("facts", {}) if is_current else {}
        self.mounts, self._stamp = set(stored.get("mounts", [])), stamp

    def _save(self, listing: Listing, files: dict[str, Indexed]) -> None:
        mounts = listing.mounts | set(filter(listing.is_out_of_reach, self.mounts))
        if (files, mounts) != (self.files, self.mounts):
            content = {"folder": str(listing.root), "reader": _READER_VERSION, "files": files}
            facts = {f.key: self.facts[f.key] for f in files.values() if f.key in self.facts}
            with replacing(self._path) as staged:
                staged.write_text(json.dumps(content | {"mounts": sorted(mounts), "facts": facts}))
            self.files, self.mounts = files, mounts
