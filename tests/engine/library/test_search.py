import asyncio
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from dart_vtg import AsyncGrounder, Grounder, Grounding, Moment, Observer
from dart_vtg.errors import FolderError, SearchIndexError
from dart_vtg.library import vectors
from dart_vtg.library.index import Index
from dart_vtg.library.merging import best_across
from tests.support.clips import write_numbered, write_sound


class Watcher(Observer):
    def __init__(self):
        self.scanned, self.skips, self.backlog = [], [], 0
        self.others = []

    def found_features(self, video, origin):
        self.scanned += [Path(video).name] * (origin == "scan")

    def indexing(self, done, total):
        self.backlog = total

    def skipped(self, video, error):
        self.skips.append(Path(video).name)

    def left_out(self, paths, summary):
        self.others += paths


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "footage" / "day 1").mkdir(parents=True)
    for seconds, path in enumerate([root / "a.MP4", root / "it's.mkv", root.parent / "c.mp4"], 2):
        write_numbered(path, seconds)
    (root / "notes.txt").write_text("no video")
    return root.parent


@pytest.fixture
def search(tiny, folder, tmp_path):
    def search(**options):
        watcher = Watcher()
        options = {"cache_dir": tmp_path / "cache", "cache_size": 0, "observer": watcher} | options
        with Grounder(**tiny, method="similarity", **options) as grounder:
            results = grounder.search(folder, "bars", top_k=100)
        return {Path(result.video).name: result.duration_seconds for result in results}, watcher

    return search


def test_later_runs_handle_only_new_changed_and_removed_files(search, folder, tmp_path):
    time.sleep(2.1)  # until the files' dates can be trusted
    found, watcher = search()
    assert found == {"a.MP4": 2, "it's.mkv": 3, "c.mp4": 4}
    assert sorted(watcher.scanned) == sorted(found)
    again, watcher = search()
    assert (again, watcher.scanned, watcher.backlog) == (found, [], 0)

    (folder / "day 1" / "a.MP4").rename(folder / "moved.mp4")
    (folder / "day 1" / "it's.mkv").unlink()
    write_numbered(folder / "c.mp4", 6)
    shutil.copy(folder / "moved.mp4", folder / "copy.mp4")
    found, watcher = search()
    assert (found, watcher.scanned) == ({"moved.mp4": 2, "copy.mp4": 2, "c.mp4": 6}, ["c.mp4"])
    assert len(list(tmp_path.glob("cache/index-v1/*/embeddings-v1/*"))) == 2


def test_a_file_that_cannot_be_read_is_reported_and_no_longer_listed(search, folder):
    search()
    (folder / "c.mp4").write_text("damaged")
    time.sleep(2.1)
    for backlog in (3, 0):  # the second time, it is not read again
        found, watcher = search()
        assert (sorted(found), watcher.skips) == (["a.MP4", "it's.mkv"], ["c.mp4"])
        assert watcher.backlog == backlog


def test_indexing_needs_no_query_and_spares_the_first_search(tiny, search, folder, tmp_path):
    with Grounder(**tiny, cache_dir=tmp_path / "cache", cache_size=0) as grounder:
        assert grounder.index(folder) == 3
    found, watcher = search()
    assert (len(found), watcher.scanned) == (3, [])


def test_linked_folders_are_searched_once(search, folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    write_numbered(tmp_path / "elsewhere" / "d.mp4", 5)
    for name, target in [("link", tmp_path / "elsewhere"), ("circle", folder), ("a", "day 1")]:
        (folder / name).symlink_to(target)
    found, watcher = search()
    assert (found["d.mp4"], watcher.backlog) == (5, 4)


def test_content_decides_what_is_a_video_and_the_rest_is_named(search, folder):
    write_numbered(folder / "tape.xyz", 5, format="mpegts")
    write_numbered(folder / "no extension", 6, format="matroska")
    write_sound(folder / "sound.m4a")
    shutil.copy(folder / "c.mp4", folder / ".hidden.mp4")
    os.mkfifo(folder / "pipe")
    time.sleep(2.1)
    for backlog in (6, 0):  # the sound is opened only once
        found, watcher = search()
        assert (found["tape.xyz"], found["no extension"], len(found)) == (5, 6, 5)
        assert watcher.others == [".hidden.mp4", "day 1/notes.txt", "pipe", "sound.m4a"]
        assert (watcher.skips, watcher.backlog) == ([], backlog)


@pytest.mark.parametrize("kind", ["dangling link", "link to a mount point", "mount point"])
def test_an_unplugged_drive_is_named_and_keeps_its_part_of_the_index(
    search, folder, tmp_path, monkeypatch, kind
):
    drive = folder / "drive" if kind == "mount point" else tmp_path / "drive"
    (drive / "clips").mkdir(parents=True)
    write_numbered(drive / "clips" / "d.mp4", 5)
    with monkeypatch.context() as patch:
        if kind == "mount point":
            patch.setattr(os.path, "ismount", lambda path: path == drive)
        else:
            (folder / "drive").symlink_to(drive)
        everything, _ = search()
    drive.rename(tmp_path / "unplugged")
    if kind != "dangling link":
        drive.mkdir()
    for _ in range(2):
        found, watcher = search()
        assert (everything.keys() - found.keys(), watcher.skips) == ({"d.mp4"}, ["drive"])
    (tmp_path / "unplugged").replace(drive)
    found, watcher = search()
    assert (found, watcher.scanned, watcher.skips) == (everything, [], [])


@pytest.mark.filterwarnings("error:optimize")
def test_deleted_videos_free_their_space(search, folder, tmp_path):
    def sizes():
        files = ("embeddings-v1/*", "vectors/*/data/*")
        return [sum(p.stat().st_size for p in tmp_path.glob(f"cache/*/*/{f}")) for f in files]

    search()
    before = sizes()
    for video in (folder / "day 1").iterdir():
        video.unlink()
    found, watcher = search()
    assert (list(found), watcher.skips) == (["c.mp4"], [])
    assert all(0 < now < then for now, then in zip(sizes(), before, strict=True))


@pytest.mark.parametrize("lost", [["files.json"], ["files.json", "*.manifest"], ["*.manifest"]])
def test_a_kill_during_the_first_commit_blocks_nothing(search, tmp_path, lost):
    found, _ = search()
    for pattern in lost:
        [path] = (tmp_path / "cache").rglob(pattern)
        path.unlink()
    again, watcher = search()
    assert (again, watcher.scanned) == (found, [])


def test_a_reader_follows_a_rebuild_by_another(tiny, search, folder, tmp_path):
    time.sleep(2.1)
    with Grounder(**tiny, method="similarity", cache_dir=tmp_path / "cache") as reader:
        assert len(reader.search(folder, "bars", top_k=100)) == 3
        for path in tmp_path.glob("cache/index-v1/*/vectors"):
            shutil.rmtree(path)
        (folder / "c.mp4").unlink()
        search()
        assert len(reader.search(folder, "bars", top_k=100)) == 2


def test_an_interrupted_update_leaves_nothing_behind(search, folder, tmp_path, monkeypatch):
    search()
    write_numbered(folder / "c.mp4", 6)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Index, "prune", lambda *_: 1 / 0)
        search()
    assert search()[0]["c.mp4"] == 6
    assert len(list(tmp_path.glob("cache/index-v1/*/embeddings-v1/*"))) == 3


def test_an_empty_folder_is_refused_and_keeps_its_index(search, folder, tmp_path):
    search()
    folder.rename(tmp_path / "unmounted")
    folder.mkdir()
    with pytest.raises(FolderError, match="holds no video"):
        search()
    (tmp_path / "unmounted").replace(folder)
    assert search()[1].scanned == []


def test_a_damaged_index_is_named_and_rebuilt_without_embedding(search, tmp_path):
    found, _ = search()
    [files] = tmp_path.glob("cache/index-v1/*/files.json")
    files.write_text("{")
    with pytest.raises(SearchIndexError, match=r"delete its files\.json"):
        search()
    shutil.rmtree(files.with_name("vectors"))
    again, watcher = search()
    assert (again, watcher.scanned) == (found, [])


async def test_two_grounders_search_one_folder_at_once(tiny, folder, tmp_path):
    options = tiny | {"method": "similarity", "cache_dir": tmp_path / "cache"}
    async with AsyncGrounder(**options) as one, AsyncGrounder(**options) as other:
        searches = (grounder.search(folder, "bars") for grounder in (one, other, one))
        first, *others = await asyncio.gather(*searches)
    assert first
    assert others == [first, first]


def test_moments_are_ranked_across_videos_and_weak_ones_dropped():
    def result(video, found, *scores):
        moments = [Moment(start_seconds=0, end_seconds=1, score=score) for score in scores]
        return Grounding(id="", video=video, query="q", found=found, moments=moments)

    results = [
        result("no", False, 0.4, 0.3),
        result("b", True, 0.7, 0.6),
        result("a", True, 0.9, 0.8, 0.2),
    ]
    merged = [(r.id, r.video, [m.score for m in r.moments]) for r in best_across(results, 3)]
    assert merged == [("1", "a", [0.9, 0.8]), ("2", "b", [0.7]), ("3", "no", [0.4])]


def test_the_compressed_index_agrees_with_exact_search_as_videos_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "_ROWS_PER_REBUILD", 5000)
    random = np.random.default_rng(0)
    videos = {f"{n:x}": random.normal(0, 0.1, (200, 64)).astype(np.float32) for n in range(30)}
    query = random.normal(0, 0.1, 64).astype(np.float32)
    index = vectors.VectorIndex(tmp_path)
    index.add(videos)
    index.tidy()
    assert index._table.list_indices()
    videos["ff"] = np.tile(10 * query, (1000, 1))  # one long match must not crowd out the rest
    index.add({"ff": videos["ff"]})
    exact = sorted(videos, key=lambda key: -(videos[key] @ query).max())
    index.remove([exact.pop(1)])
    assert index.nearest(query, 5) == exact[:5]
    index.tidy(has_shrunk=True)
    assert index.nearest(query, 5, excluded=exact[:2]) == exact[2:7]
    index.remove(videos)
    index.tidy(has_shrunk=True)
    index.add({"ff": videos["ff"]})
    index.tidy()
    assert index.nearest(query, 5) == ["ff"]
