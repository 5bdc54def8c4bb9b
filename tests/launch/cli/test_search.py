import json
from contextlib import closing

import pysubs2
import pytest

from dart_launch import indexing
from dart_vtg import Grounder, Observer
from tests.support.clips import write_numbered
from tests.support.command import assert_refused, run


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "footage").mkdir()
    for seconds in (2, 3):
        write_numbered(folder / f"{seconds}.mp4", seconds)
    (folder / "broken.mov").write_text("no video")
    return folder


def test_search_prints_a_record_a_video_and_writes_every_output(tiny, folder, tmp_path):
    outputs = {"export": "out.srt", "clips": "clips", "report": "out.html"}
    done = run("search", "footage", "bars", "--json", cwd=tmp_path, **tiny, **outputs)
    records = list(map(json.loads, done.stdout.splitlines()))
    scores = [record["moments"][0]["score"] for record in records]
    assert (done.returncode, scores) == (3, sorted(scores, reverse=True))
    assert {record["video"] for record in records} == {"footage/2.mp4", "footage/3.mp4"}
    assert "skipped: footage/broken.mov is not a video" in done.stderr
    moments = sum(len(record["moments"]) for record in records)
    assert len(pysubs2.load(tmp_path / "out.srt")) == len(list(tmp_path.glob("clips/*"))) == moments
    assert (tmp_path / "out.html").read_text().count("data:video/mp4") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone", "a cat"], "gone is not a folder"),
        (["footage", " "], "query is empty"),
        (["footage", "a cat", "--export", "out.doc"], "no known format"),
        (["footage", "a cat", "--clips", "footage/2.mp4/x"], "not a folder that can be written"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(folder, arguments, cause):
    assert_refused(run("search", *arguments, cwd=folder.parent), cause)


def test_index_covers_each_good_folder_and_names_what_it_could_not(tiny, folder, tmp_path):
    (folder / "notes.txt").write_text("take 2 is best")
    done = run("index", "gone", "footage", cwd=tmp_path, **tiny, cache_dir="cache", cache_size=0)
    assert (done.returncode, done.stdout) == (3, "footage: 2 videos indexed\n")
    for words in (
        "error: gone is not a folder",
        "skipped: footage/broken.mov",
        "footage: notes.txt",
    ):
        assert words in done.stderr
    assert len(list(tmp_path.glob("cache/index-v1/*/embeddings-v1/*"))) == 2


def test_a_large_backlog_is_embedded_on_ray_and_not_again(tiny, folder, monkeypatch):
    class Scans(Observer):
        def embedding(self, video, *_):
            scanned.append(video)

    monkeypatch.setattr(indexing, "_MANY_FILES", 3)
    monkeypatch.setattr("dart_launch.corpus.sites._SMALL_VIDEOS", 0)
    scanned = []
    with closing(Grounder(**tiny, cache_dir=folder.parent, observer=Scans())) as grounder:
        indexing.embed_on_ray(grounder, folder)
        assert len(grounder.search(folder, "bars", top_k=100)) == 2
    assert scanned == []
