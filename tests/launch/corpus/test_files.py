"""Manifests, parts and outputs. Nothing here needs Ray."""

import fsspec
import pytest

from dart_launch.corpus import ground_corpus
from dart_launch.corpus.errors import JobError, OutputError
from dart_launch.corpus.fingerprint import fingerprint
from dart_launch.corpus.folders import list_videos
from dart_launch.corpus.ledger import Ledger
from dart_launch.corpus.locations import find_video
from dart_launch.corpus.placement import place
from dart_vtg import Settings
from dart_vtg.errors import SettingsError
from dart_vtg.models.presets import Setup
from tests.support.clips import write_numbered, write_sound
from tests.support.command import assert_refused, run
from tests.support.corpus import read_results, write_manifest


def test_a_folder_gives_its_videos_whatever_their_names_and_says_what_it_left_out(tmp_path):
    for name in ("card/b.MP4", "card/notes.txt", "card/._b.mp4", "card/.trash/d.mp4", "far/c.mkv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write_numbered(tmp_path / "card/tape.xyz", 1, format="mpegts")
    write_sound(tmp_path / "card/sound.m4a")
    (tmp_path / "card/a").symlink_to(tmp_path / "far")
    (tmp_path / "card/unplugged").symlink_to(tmp_path / "gone")
    # An empty query fails its row, and so no engine is needed.
    summary = ground_corpus(tmp_path / "card", tmp_path / "r.jsonl", queries=["", " "])
    videos = [result["video"] for result in read_results(tmp_path / "r.jsonl")]
    assert videos == ["a/c.mkv", "a/c.mkv", "b.MP4", "b.MP4", "tape.xyz", "tape.xyz"]
    assert summary.left_out == ["._b.mp4", ".trash", "notes.txt", "sound.m4a"]
    assert summary.skipped == ["unplugged"]


def test_object_storage_is_listed_by_names():
    store = fsspec.filesystem("memory")
    for name in ("a.ts", "b.bin", "c.xyz", "d.txt", "e.jpg", ".f/g.mp4"):
        store.pipe(f"/card/{name}", b"")
    listing = list_videos("memory://card", Settings())
    assert list(listing.versions) == ["a.ts", "b.bin", "c.xyz"]
    assert listing.left_out == [".f/g.mp4", "d.txt", "e.jpg"]


@pytest.mark.parametrize(
    "written", ["day/a.mp4", r".\day\a.mp4", r"D:\shoot\day\a.mp4", r"\\nas\x\day\a.mp4"]
)
def test_windows_paths_resolve(tmp_path, written):
    (tmp_path / "day").mkdir()
    for name in ("day/a.mp4", "a.mp4"):
        (tmp_path / name).touch()
    assert find_video(written, str(tmp_path)).location == str(tmp_path / "day/a.mp4")


def test_a_name_finds_its_file_in_another_unicode_normalisation(tmp_path):
    on_disk = tmp_path / "d\u00eda" / "cafe\u0301 \u00f1.mp4"
    on_disk.parent.mkdir()
    on_disk.touch()
    assert find_video("di\u0301a/caf\u00e9 \u00f1.mp4", str(tmp_path)).location == str(on_disk)
    assert find_video("d\u00eda/cafe \u00f1.mp4", str(tmp_path)).code == "video_not_found"


def test_duplicate_ids_are_refused_before_anything_starts(tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", ["1ab", "2ab", "1ac"], ["id", "video", "query"])
    assert_refused(run("batch", manifest, "--out", tmp_path / "r.jsonl"), '"1" to rows 1 and 3')
    assert list(tmp_path.iterdir()) == [manifest]


def test_a_wrong_videos_folder_stops_before_anything_starts(tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", [(f"{n}.mp4", "x") for n in range(30)])
    with pytest.raises(JobError, match=r"30 of 30 rows failed.*--videos"):
        ground_corpus(manifest, tmp_path / "r.jsonl")


def test_only_the_jobs_own_unedited_output_is_overwritten(tmp_path):
    manifest, out = write_manifest(tmp_path / "m.csv", [("gone.mp4", "x")]), tmp_path / "r.jsonl"
    for _ in range(2):
        ground_corpus(manifest, out)
    assert read_results(out)[0]["error"]["code"] == "video_not_found"
    out.write_text("my notes")
    for precious in (out, manifest):
        content = precious.read_text()
        with pytest.raises(OutputError, match="did not write it"):
            ground_corpus(manifest, precious)
        assert precious.read_text() == content


def test_parts_of_format_1_are_found_and_a_damaged_line_costs_only_itself(tmp_path):
    setup = Setup("small", "refined", "e", "1", "m", "2", "vllm", "any GPU", "bfloat16")
    key = fingerprint(Settings(), setup)
    assert key == fingerprint(Settings(sample_fps=3.0, cache_size=0), setup)
    (tmp_path / "r.jsonl.parts").mkdir()
    (tmp_path / f"r.jsonl.parts/v1-part-{key}-1-a.jsonl").write_text(
        '{"key": "a", "error": null}\n{"key": "b", "err\n{"key": "c", "error": {"code": "x"}}\n'
    )
    ledger = Ledger(str(tmp_path / "r.jsonl"), "r.jsonl")
    assert [result[:2] for result in ledger.committed(key)] == [("a", None), ("c", "x")]
    (tmp_path / "r.jsonl.parts/v2-part").touch()
    with pytest.raises(OutputError, match="later dart-vtg"):
        ledger.check_output()


@pytest.mark.parametrize(
    ("nodes", "options", "expected"),
    [
        ([{"CPU": 2}], {}, (1, 0, 1)),
        ([{"CPU": 2, "GPU": 1}], {}, (1, 1, 1)),
        ([{}, {"CPU": 32, "GPU": 4}, {"CPU": 32}], {}, (4, 1, 4)),
        ([{"CPU": 16, "GPU": 3}] * 2, {"tensor_parallel": 2}, (2, 2, 4)),
        ([{"CPU": 8, "GPU": 2}], {"device": "cpu"}, (1, 0, 2)),
    ],
)
def test_pools_follow_the_hardware(nodes, options, expected):
    found = place(nodes, Settings(**options))
    assert (found.engines, found.gpus_per_engine, found.decode_actors_per_engine) == expected


@pytest.mark.parametrize(
    ("cpus", "limits", "expected"),
    [
        ([16], {}, (1, 16, 4)),
        ([24], {}, (1, 24, 6)),
        ([64], {}, (4, 16, 4)),
        ([64], {"most_copies": 1}, (1, 64, 8)),
        ([64], {"most_threads": 16}, (1, 16, 8)),
        ([64], {"engines": 8}, (8, 8, 2)),
        ([32, 32], {"engines": 3}, (3, 16, 5)),
        ([32, 64], {}, (4, 16, 6)),
    ],
)
def test_large_machines_get_several_engines_that_never_share_a_core(cpus, limits, expected):
    found = place([{"CPU": n} for n in cpus], Settings(), **{"most_copies": 1000} | limits)
    assert (found.engines, found.threads_per_engine, found.decode_actors_per_engine) == expected


def test_more_engines_than_gpus_are_refused_rather_than_awaited():
    with pytest.raises(SettingsError, match="GPUs for 1 engine"):
        place([{"CPU": 8, "GPU": 1}], Settings(), engines=2)
