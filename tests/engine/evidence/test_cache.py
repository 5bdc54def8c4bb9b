import os
import subprocess
import sys

import numpy as np
import pytest

from dart_vtg.evidence.cache import CacheEntry, EmbeddingCache


def entry(value, samples=50):
    features = np.full((samples, 16), value, np.float32)
    return CacheEntry(
        features, np.arange(samples) / 3, np.ones((samples, 2), np.int64), 9.5, ["cut"]
    )


def stored_bytes(cache):
    return sum(path.stat().st_size for path in cache.folder.iterdir())


@pytest.fixture
def cache(tmp_path):
    return EmbeddingCache(tmp_path, 20_000)


def test_an_entry_comes_back_whole(cache):
    cache.write("a", entry(1))
    np.testing.assert_equal(tuple(cache.read("a")), tuple(entry(1)))
    assert cache.read("b") is None


def test_damage_anywhere_is_a_miss_never_a_wrong_entry(cache):
    cache.write("a", entry(1, samples=2))
    [path] = cache.folder.iterdir()
    whole = path.read_bytes()
    for i in range(len(whole)):
        for damaged in (whole[:i], whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :]):
            path.write_bytes(damaged)
            assert cache.read("a") is None


def test_the_least_recently_used_entry_is_evicted(cache):
    for age, key in enumerate("abcd"):
        cache.write(key, entry(1))
        os.utime(cache.folder / f"{key}.safetensors", (age, age))
    cache.read("a")
    cache.write("e", entry(1))
    assert [key for key in "abcde" if cache.read(key)] == ["a", "c", "d", "e"]
    assert stored_bytes(cache) <= 20_000


def test_an_entry_past_the_limit_evicts_nothing(cache):
    cache.write("small", entry(1))
    cache.write("huge", entry(1, samples=1000))
    assert cache.read("small") and not cache.read("huge")


def test_only_abandoned_partial_files_are_cleared(cache):
    cache.folder.mkdir()
    for name in ("old.partial", "notes.txt", "new.partial"):
        (cache.folder / name).touch()
        os.utime(cache.folder / name, None if name == "new.partial" else (0, 0))
    cache.write("a", entry(1))
    assert {p.name for p in cache.folder.iterdir()} == {"a.safetensors", "new.partial", "notes.txt"}


WRITER = """
import pathlib, sys, numpy as np
from dart_vtg.evidence.cache import CacheEntry, EmbeddingCache
cache = EmbeddingCache(pathlib.Path(sys.argv[1]), 20_000)
for i in range(1500):
    features = np.full((50, 16), i % 7, np.float32)
    cache.write(str(i % 7), CacheEntry(features, np.zeros(50), np.zeros((50, 2), int), 1.0, []))
    found = cache.read(str(i % 5))
    assert found is None or (found.features == i % 5).all()
"""


def test_two_processes_share_a_folder(cache, tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert 0 < stored_bytes(cache) <= 25_000
