"""The manifest and its results in a scratch database, so that memory does not grow with them."""

import hashlib
import json
import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic_core import from_json

from dart_launch.corpus import storage
from dart_launch.corpus.errors import ManifestError, RowError
from dart_launch.corpus.ledger import Stored
from dart_launch.corpus.locations import Located, find_image, find_video
from dart_launch.corpus.manifest import Row
from dart_launch.corpus.row_options import image_of, options_of
from dart_vtg import Grounding, GroundingError, Settings
from dart_vtg.errors import LimitError
from dart_vtg.query import check_query
from dart_vtg.video.names import printable

# A video's queries go to one engine together, up to this many.
_QUERIES_PER_TASK = 256
_FILES_PER_LOOKUP = 1024

# Paths are stored as bytes, since a file's name need not be UTF-8.
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;
CREATE TABLE rows (position INTEGER PRIMARY KEY, id, video, query, image, options, extra, fault);
CREATE TABLE videos (video PRIMARY KEY, location, version, fault) WITHOUT ROWID;
CREATE TABLE images (image PRIMARY KEY, image_location, image_version, fault) WITHOUT ROWID;
CREATE TABLE keys (position INTEGER PRIMARY KEY, key, warning);
CREATE TABLE pending (position INTEGER PRIMARY KEY);
CREATE TABLE results (key UNIQUE, code, line);
"""
_FILES = "JOIN videos USING (video) LEFT JOIN images USING (image)"
_KEY = "digest(?, location, version, query, options, image_location, image_version)"


class Entry(NamedTuple):
    """A distinct query of a video. `key` covers all that decides its result."""

    key: str
    id: str  # of the first row that asks it
    query: str
    rows: int
    options: dict[str, Any]  # the settings that its row gives
    image: Located | None = None


class Task(NamedTuple):
    location: str
    entries: list[Entry]


class Worklist:
    def __init__(self) -> None:
        # With no name it is a file in TMPDIR that is gone even after a kill.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._db.create_function("digest", -1, _digest, deterministic=True)
        self._retry_failed = False
        # For each of the manifest's other columns, a value of each type that it holds.
        self.extra_samples: dict[str, dict[type, Any]] = {}

    def close(self) -> None:
        self._db.close()

    def add_rows(self, rows: Iterable[Row], name: str, settings: Settings) -> int:
        cells = (self._cells(row, settings) for row in rows)
        count = self._db.executemany(
            "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", cells
        ).rowcount
        if count < 1:
            raise ManifestError(f"{name} has no rows or videos")
        repeated = self._db.execute(
            "SELECT id, min(position), max(position) FROM rows GROUP BY id HAVING count(*) > 1"
        ).fetchone()
        if repeated:
            id, first, last = repeated
            raise ManifestError(
                f'{name} gives the id "{id}" to rows {first} and {last}; make ids unique'
            )
        return count

    def locate_videos(self, base: str) -> int:
        return self._locate("video", partial(find_video, base=base), storage.is_remote(base))

    def locate_images(self, bases: Sequence[str]) -> None:
        self._locate("image", partial(find_image, bases=bases), any(map(storage.is_remote, bases)))

    def locations(self) -> list[str]:
        found = self._db.execute("SELECT DISTINCT location FROM videos WHERE fault IS NULL")
        return [_decode(location) for [location] in found]

    def faulty_records(self) -> Iterator[dict[str, Any]]:
        """The rows that fail as written, with no model asked."""
        faults = self._db.execute("SELECT fault FROM rows WHERE fault IS NOT NULL")
        return (from_json(fault) for [fault] in faults)

    def store(self, results: Iterable[Stored]) -> None:
        """In the order in which they were made. A failure never replaces a success."""
        self._db.executemany(
            "INSERT INTO results VALUES (?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET code = excluded.code, line = excluded.line WHERE code IS NOT NULL",
            results,
        )

    def plan(self, fingerprint: str, retry_failed: bool) -> int:
        """Finds the rows with no result for these settings and this file, and counts them."""
        self._retry_failed = retry_failed
        self._db.execute(
            f"INSERT INTO keys SELECT position, {_KEY}, NULL "
            f"FROM rows {_FILES} WHERE rows.fault IS NULL",
            [fingerprint],
        )
        self._db.execute(
            "INSERT INTO pending SELECT position FROM keys LEFT JOIN results USING (key) "
            f"WHERE results.key IS NULL OR NOT {self._is_final}"
        )
        return self.rows_to_do

    def take_over(self, fingerprint: str, warning: str) -> int:
        """After `plan`: rows with no result take those stored under another fingerprint."""
        count = self._db.execute(
            "UPDATE keys SET key = old.key, warning = ? FROM ("
            "  SELECT position, key FROM pending JOIN rows USING (position)"
            f"  {_FILES} CROSS JOIN results ON key = {_KEY}"
            f"  WHERE {self._is_final}"
            ") AS old WHERE keys.position = old.position "
            "AND NOT EXISTS (SELECT 1 FROM results WHERE results.key = keys.key)",
            [warning, fingerprint],
        ).rowcount
        self._db.execute(
            "DELETE FROM pending "
            "WHERE position IN (SELECT position FROM keys WHERE warning IS NOT NULL)"
        )
        return count

    @property
    def rows_to_do(self) -> int:
        return self._number("SELECT count(*) FROM pending")

    @property
    def mixes_versions(self) -> bool:
        return self._number("SELECT count(DISTINCT coalesce(warning, '')) FROM keys") > 1

    def videos_with_a_success(self) -> int:
        return self._number(
            "SELECT count(DISTINCT video) FROM keys JOIN results USING (key) "
            "JOIN rows USING (position) WHERE code IS NULL"
        )

    def tasks(self) -> Iterator[Task]:
        """Videos come shuffled, so that early failures and speed speak for the whole corpus."""
        pending = self._db.execute(
            "SELECT location, key, id, query, count(*), options, image_location, image_version, "
            "min(position) FROM pending "
            f"JOIN keys USING (position) JOIN rows USING (position) {_FILES} "
            "GROUP BY key ORDER BY digest(location)"
        )
        for location, rows in groupby(pending, itemgetter(0)):
            entries = (
                Entry(key, id, query, count, json.loads(options or "{}"), _located(image, version))
                for _, key, id, query, count, options, image, version, _ in rows
            )
            while group := list(islice(entries, _QUERIES_PER_TASK)):
                yield Task(_decode(location), group)

    def records(self) -> Iterator[dict[str, Any]]:
        """A result for each row, in the manifest's order."""
        mixes_versions = self.mixes_versions
        for id, video, query, image, extra, line, warning in self._db.execute(
            "SELECT id, video, query, image, extra, coalesce(fault, line), warning FROM rows "
            "LEFT JOIN keys USING (position) LEFT JOIN results USING (key) ORDER BY position"
        ):
            record = from_json(line)
            record.pop("key", None)
            image = image and printable(_decode(image))
            record.update(id=id, video=printable(_decode(video)), query=query or image or "")
            record.update(image=image)
            record["extra"] = pickle.loads(extra) if extra else {}
            if warning and mixes_versions:
                record["warnings"].append(warning)
            yield record

    def _cells(self, row: Row, settings: Settings) -> tuple[object, ...]:
        for column, value in row.extra.items():
            is_huge = type(value) is int and abs(value) > 2**53  # no number type is sure to hold it
            self.extra_samples.setdefault(column, {})[object if is_huge else type(value)] = value
        fault = options = image = None
        try:
            if row.fault:
                raise RowError(row.fault)
            image, own = image_of(row), options_of(row, settings)
            check_query(row.query, settings.changed(evidence=own.get("evidence")), bool(image))
            if own:
                options = json.dumps(own, sort_keys=True)
        except GroundingError as error:
            fault = _fault(error)
        extra = pickle.dumps(row.extra) if row.extra else None
        asked = printable(row.query), image and _encode(image)
        return printable(row.id), _encode(row.video), *asked, options, extra, fault

    def _locate(
        self, kind: str, find: Callable[[str], Located | GroundingError], is_base_remote: bool
    ) -> int:
        """Fills the table of videos or of images, fails the rows of those not found, and counts."""
        names = self._db.execute(
            f"SELECT DISTINCT {kind} FROM rows WHERE fault IS NULL AND {kind} IS NOT NULL"
        )

        def locate(name: bytes) -> tuple[object, ...]:
            found = find(_decode(name))
            if isinstance(found, GroundingError):
                return name, None, None, _fault(found)
            return name, _encode(found.location), found.version, None

        with ThreadPoolExecutor(32) as pool:
            while group := [name for [name] in names.fetchmany(_FILES_PER_LOOKUP)]:
                # Threads pay only where each look-up waits for the network.
                is_remote = is_base_remote or storage.is_remote(_decode(group[0]))
                located = pool.map(locate, group) if is_remote else map(locate, group)
                self._db.executemany(f"INSERT INTO {kind}s VALUES (?, ?, ?, ?)", located)
        self._db.execute(
            f"UPDATE rows SET fault = files.fault FROM {kind}s AS files WHERE "
            f"rows.{kind} = files.{kind} AND rows.fault IS NULL AND files.fault IS NOT NULL"
        )
        return self._number(f"SELECT count(*) FROM {kind}s")

    @property
    def _is_final(self) -> str:
        """Limits are no part of a key, so that raising one redoes only the rows that it refused."""
        return "(code IS NULL)" if self._retry_failed else f"(code IS NOT '{LimitError.code}')"

    def _number(self, sql: str) -> int:
        return self._db.execute(sql).fetchone()[0]


def _located(location: bytes | None, version: str) -> Located | None:
    return Located(_decode(location), version) if location else None


def _fault(error: GroundingError) -> str:
    return Grounding.failed("", "", "", error).model_dump_json()


def _digest(*parts: str | bytes | None) -> str:
    """None counts for nothing, so a row with no options has the key that stored parts hold."""
    texts = [_decode(p) if isinstance(p, bytes) else p for p in parts if p is not None]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]


def _encode(path: str) -> bytes:
    return path.encode(errors="surrogatepass")


def _decode(path: bytes) -> str:
    return path.decode(errors="surrogatepass")
