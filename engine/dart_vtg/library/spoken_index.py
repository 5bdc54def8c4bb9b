"""What is said in a folder's videos: one SQLite file, which shortlists them by words or meaning."""

import hashlib
import heapq
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import pairwise
from os import fsdecode, fsencode
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from dart_vtg.errors import SearchIndexError, first_line
from dart_vtg.evidence.speech.spelling import stem, tokens_of
from dart_vtg.evidence.speech.transcript import Transcript, Word
from dart_vtg.models.encoder import Features, unit
from dart_vtg.settings import Settings

FORMAT_VERSION = 1
# A passage's row is its file's number and then its own, so a file's are found by a range.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    number INTEGER PRIMARY KEY AUTOINCREMENT, path UNIQUE, version, has_words, untranscribed, fault
);
CREATE TABLE IF NOT EXISTS transcripts (number INTEGER PRIMARY KEY, content);
CREATE TABLE IF NOT EXISTS meanings (number INTEGER PRIMARY KEY, encoder, vectors);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(stems, tokenize=ascii);
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(passages, row);
"""
_PASSAGE_BITS = 24
_PASSAGE_TOKENS, _PASSAGE_STEP = 48, 36
# Ranking takes time for each passage that holds any of the terms, so only the rarest are asked for.
_MOST_TERMS, _MOST_RANKED = 32, 30_000
_ROWS_PER_VIDEO = 20
# The encoder's first dimensions hold the most, and a byte for each is enough for a shortlist.
_DIMENSIONS, _STEPS = 256, 240
_WAIT_SECONDS = 120


class Spoken(NamedTuple):
    version: str  # of the video and its subtitle files
    has_words: bool = False
    # Set until Whisper has heard it: the state of its stored transcripts, when they were looked at.
    untranscribed: str | None = None
    fault: str | None = None


class SpokenIndex:
    """Each call is one transaction, so threads and processes may share it."""

    def __init__(self, root: Path, settings: Settings) -> None:
        recipe = str(root), settings.speech_model, settings.language, settings.subtitles
        name = hashlib.sha256(ascii((*recipe, settings.reuse_transcripts)).encode()).hexdigest()
        self.path = (
            settings.cache_folder / f"speech-index-v{FORMAT_VERSION}" / f"{name[:24]}.sqlite"
        )

    def files(self) -> dict[str, Spoken]:
        with self._opened() as db:
            rows = db.execute("SELECT path, version, has_words, untranscribed, fault FROM files")
            return {fsdecode(path): Spoken(*facts) for path, *facts in rows}

    def put(self, files: Mapping[str, tuple[Spoken, Transcript | None]]) -> None:
        made = {path: _rows(one) for path, (_, one) in files.items() if one and one.words}
        with self._opened() as db:
            _remove(db, files)
            for path, (file, _) in files.items():
                insert = "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)"
                number = db.execute(insert, (fsencode(path), *file)).lastrowid or 0
                if path in made:
                    content, passages = made[path]
                    db.execute("INSERT INTO transcripts VALUES (?, ?)", (number, content))
                    db.executemany(
                        "INSERT INTO passages (rowid, stems) VALUES (?, ?)",
                        enumerate(passages, number << _PASSAGE_BITS),
                    )

    def remove(self, paths: Collection[str]) -> None:
        with self._opened() as db:
            _remove(db, paths)

    def numbers(self) -> dict[str, int]:
        """Of the files with words. A changed file gets a new one."""
        with self._opened() as db:
            rows = db.execute("SELECT path, number FROM files WHERE has_words")
            return {fsdecode(path): number for path, number in rows}

    def transcript(self, number: int) -> Transcript:
        """Empty if another process has just removed it."""
        with self._opened() as db:
            for [content] in db.execute(
                "SELECT content FROM transcripts WHERE number = ?", [number]
            ):
                words, *facts = from_json(zlib.decompress(content))
                return Transcript(list(map(Word._make, words)), *facts)
        return Transcript([], 0)

    def embedded(self, encoder: str) -> set[int]:
        with self._opened() as db:
            return {
                n for [n] in db.execute("SELECT number FROM meanings WHERE encoder = ?", [encoder])
            }

    def put_meanings(self, number: int, encoder: str, vectors: Features) -> None:
        short = np.rint(unit(vectors[:, :_DIMENSIONS]) * _STEPS).clip(-127, 127).astype(np.int8)
        with self._opened() as db:
            db.execute(
                "INSERT OR REPLACE INTO meanings SELECT number, ?, ? FROM files WHERE number = ?",
                (encoder, short.tobytes(), number),
            )

    def by_words(self, text: str, count: int, among: Collection[int]) -> list[int]:
        """Files with the very words first, and then those with the most of its rare ones."""
        stems = list(map(stem, tokens_of(text)))
        found: dict[int, None] = {}
        with self._opened() as db:
            db.execute("CREATE TEMP TABLE among (number INTEGER PRIMARY KEY)")
            db.executemany("INSERT INTO among VALUES (?)", ([number] for number in among))
            matching = f"FROM passages WHERE passages MATCH ? AND rowid >> {_PASSAGE_BITS} IN among"
            if stems:
                phrase = _phrase(stems[: _PASSAGE_TOKENS - _PASSAGE_STEP + 1])
                rows = db.execute(
                    f"SELECT DISTINCT rowid >> {_PASSAGE_BITS} {matching} LIMIT ?", (phrase, count)
                )
                found |= dict.fromkeys(number for [number] in rows)
            if len(found) < count and (terms := _rarest(db, stems)):
                rows = db.execute(
                    f"SELECT rowid >> {_PASSAGE_BITS} {matching} ORDER BY bm25(passages) LIMIT ?",
                    (" OR ".join(terms), _ROWS_PER_VIDEO * count),
                )
                found |= dict.fromkeys(number for [number] in rows)
        return list(found)[:count]

    def by_meaning(
        self, vector: Features, encoder: str, count: int, among: Collection[int]
    ) -> list[int]:
        """Files with the nearest sentences. They are compared a file at a time, in flat memory."""
        wanted, best = vector[:_DIMENSIONS], {}
        with self._opened() as db:
            rows = db.execute("SELECT number, vectors FROM meanings WHERE encoder = ?", [encoder])
            for number, stored in rows:
                if number in among:
                    sentences = np.frombuffer(stored, np.int8).reshape(-1, _DIMENSIONS)
                    best[number] = (sentences.astype(np.float32) @ wanted).max()
        return heapq.nlargest(count, best, best.__getitem__)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(
                sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level="IMMEDIATE")
            ) as db:
                db.executescript(_SCHEMA)
                with db:
                    yield db
        except (OSError, sqlite3.Error, zlib.error) as error:
            raise SearchIndexError(
                f"the index {self.path} failed: {first_line(error)}; free some space, or delete "
                "it: it is rebuilt without transcribing"
            ) from error


def _rows(transcript: Transcript) -> tuple[bytes, list[str]]:
    content = to_json([transcript.words, transcript.duration_seconds, transcript.warnings])
    stems = list(map(stem, transcript.tokens))
    starts = range(0, len(stems), _PASSAGE_STEP)
    return zlib.compress(content, 1), [" ".join(stems[n : n + _PASSAGE_TOKENS]) for n in starts]


def _remove(db: sqlite3.Connection, paths: Collection[str]) -> None:
    for path in paths:
        gone = db.execute("DELETE FROM files WHERE path = ? RETURNING number", [fsencode(path)])
        for [number] in gone.fetchall():
            db.execute("DELETE FROM transcripts WHERE number = ?", [number])
            db.execute("DELETE FROM meanings WHERE number = ?", [number])
            rows = number << _PASSAGE_BITS, (number + 1) << _PASSAGE_BITS
            db.execute("DELETE FROM passages WHERE rowid >= ? AND rowid < ?", rows)


def _rarest(db: sqlite3.Connection, stems: list[str]) -> list[str]:
    """Words, and pairs of neighbours, which are rare even where their words are not."""
    stems = stems[:_MOST_TERMS]
    query = "SELECT coalesce(max(doc), 0) FROM vocabulary WHERE term = ?"
    counts = {own: db.execute(query, [own]).fetchone()[0] for own in set(stems)}
    groups = [(own,) for own in stems] + list(pairwise(stems))
    # No more passages hold a pair than its rarer word, and as a rule far fewer.
    costs = {group: min(map(counts.__getitem__, group)) / len(group) ** 3 for group in groups}
    terms, total = list[str](), 0.0
    for group in sorted(filter(costs.get, costs), key=costs.__getitem__):
        if terms and (total := total + costs[group]) > _MOST_RANKED:
            break
        terms.append(_phrase(list(group)))
    return terms


def _phrase(stems: list[str]) -> str:
    """Tokens hold only letters and digits, so none can end the quotation."""
    return f'"{" ".join(stems)}"'
