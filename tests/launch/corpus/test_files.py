"""Manifests, parts and outputs. Nothing here needs Ray."""

import csv
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dart_launch.corpus import ground_corpus
from dart_launch.corpus.errors import JobError, ManifestError, OutputError
from dart_launch.corpus.fingerprint import fingerprint
from dart_launch.corpus.ledger import Ledger
from dart_launch.corpus.locations import find_video
from dart_launch.corpus.manifest import Row, read_folder, read_manifest
from dart_launch.corpus.placement import place
from dart_launch.corpus.writers import writer_for
from dart_vtg import Grounding, Keyframe, Moment, Settings
from dart_vtg.errors import SettingsError
from dart_vtg.models.presets import Setup
from tests.support.command import assert_refused, run
from tests.support.corpus import read_results, write_manifest

CLEAN = 'id,video,query,Note\n007,a.mp4,NA,1.50\n,b.mp4,"red; then, blue",\n'
ROWS = [
    Row("007", "a.mp4", "NA", {"Note": "1.50"}),
    Row("2", "b.mp4", "red; then, blue", {"Note": ""}),
]


def rows_of(tmp_path, content, name="m.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_manifest(str(tmp_path / name), name))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'sep=;\nid;video;query;Note\n007;a.mp4;NA;1.50\n;b.mp4;"red; then, blue";\n',
        "id\tvideo\tquery\tNote\n007\ta.mp4\tNA\t1.50\n\tb.mp4\tred; then, blue\n",
        'My video list, March\n\nID, Video ,QUERY,Note,\n,,,\n007, a.mp4 ,NA,1.50,\n\n,b.mp4, "red; then, blue",,\n',  # noqa: E501
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    assert rows_of(tmp_path, content) == ROWS


def test_json_lines_and_parquet_keep_other_columns_types(tmp_path):
    records = [{"id": 7, "Video": "a.mp4", "query": "NA", "tags": [1, 2]}]
    expected = [Row("7", "a.mp4", "NA", {"tags": [1, 2]})]
    assert rows_of(tmp_path, f"\ufeff\n{json.dumps(records[0])}\r\n", "m.JSONL") == expected
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "m.parquet")
    assert list(read_manifest(str(tmp_path / "m.parquet"), "m")) == expected


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("m.csv", "video,query\na,red, then blue\nb,ok\n", "line 2 has more cells"),
        ("m.csv", 'video,query\na,"stop" he says\nb,ok\n', "line 2 has a stray quote"),
        ("m.csv", "video,query\n,red\nb,ok\n", "row 1 names no video"),
        ("m.jsonl", '{"video": "a", \n{"video": "b", "query": "ok"}', "line 1 is not a JSON"),
    ],
)
def test_a_bad_row_is_kept_with_its_fault(tmp_path, name, content, fault):
    bad, good = rows_of(tmp_path, content, name)
    assert fault in bad.fault
    assert good == Row("2", "b", "ok", {})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "video;sentence\na;b\n", r'no "query" column \(found: video, sentence\)'),
        ("m.csv", "", "is empty"),
        ("m.jsonl", '[{"video": "a", "query": "b"}]', "is a JSON array"),
        ("m.csv", "video,query,Query\n", 'two columns named "query"'),
        ("m.csv", 'video,query\na,"open\nb,ok\n', "line 2: a quote is not closed"),
        ("m.csv", "video,query\na,café\n".encode("cp1252"), "not UTF-8"),
        ("m.jsonl", '{"video": "a", "text": "b"}', 'no "query" column'),
        ("m.parquet", "text", "not a readable Parquet"),
        ("m.xlsx", "", "not a manifest"),
    ],
)
def test_an_unusable_manifest_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ManifestError, match=message):
        rows_of(tmp_path, content, name)


def test_a_folder_gives_every_query_for_every_video(tmp_path):
    for name in ("b.MP4", "a/c.mkv", "notes.txt", "._b.mp4", ".trash/d.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    rows = [row[:3] for row in read_folder(str(tmp_path), "folder", ["x", "y"])]
    assert rows == [
        ("1", "a/c.mkv", "x"),
        ("2", "a/c.mkv", "y"),
        ("3", "b.MP4", "x"),
        ("4", "b.MP4", "y"),
    ]


@pytest.mark.parametrize(
    "written", ["day/a.mp4", r".\day\a.mp4", r"D:\shoot\day\a.mp4", r"\\nas\x\day\a.mp4"]
)
def test_windows_paths_resolve(tmp_path, written):
    (tmp_path / "day").mkdir()
    for name in ("day/a.mp4", "a.mp4"):
        (tmp_path / name).touch()
    assert find_video(written, str(tmp_path)).location == str(tmp_path / "day/a.mp4")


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
    key = fingerprint(Settings(sample_fps=3.0, cache_size=0), setup)
    assert key == "2b2cca1e9840ca80"
    (tmp_path / "r.jsonl.parts").mkdir()
    (tmp_path / f"r.jsonl.parts/v1-part-{key}-1-a.jsonl").write_text(
        '{"key": "a", "error": null}\n{"key": "b", "err\n{"key": "c", "error": {"code": "x"}}\n'
    )
    ledger = Ledger(str(tmp_path / "r.jsonl"), "r.jsonl")
    assert [result[:2] for result in ledger.committed(key)] == [("a", None), ("c", "x")]
    (tmp_path / "r.jsonl.parts/v2-part").touch()
    with pytest.raises(OutputError, match="later dart-vtg"):
        ledger.check_output()


def write_results(path, extra):
    moments = [Moment(start_seconds=1, end_seconds=2, score=0.5)]
    keyframes = [Keyframe(time_seconds=1, relevance=0.5, role="start")]
    result = Grounding(id="007", video="v", query="=1+1", moments=moments, keyframes=keyframes)
    records = [
        result.model_dump() | {"found": found, "extra": dict(extra)} for found in (True, False)
    ]
    writer_for(path.name)(path, iter(records), {k: {type(v): v} for k, v in extra.items()})
    return result


def test_csv_holds_no_formula_and_no_guess(tmp_path):
    write_results(tmp_path / "r.csv", {"offset": "-1.5", "note": " @SUM(A1)"})
    found, guess = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (found["query"], found["extra.note"], found["extra.offset"]) == (
        "'=1+1",
        "' @SUM(A1)",
        "-1.5",
    )
    assert (found["start_seconds"], guess["start_seconds"]) == ("1.0", "")


def test_parquet_holds_the_whole_record(tmp_path):
    result = write_results(tmp_path / "r.parquet", {"day": date(2020, 1, 2), "tags": ["a"]})
    _, record = pq.read_table(tmp_path / "r.parquet").to_pylist()
    assert record == result.model_dump() | {"extra": {"day": date(2020, 1, 2), "tags": '["a"]'}}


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


def test_more_engines_than_gpus_are_refused_rather_than_awaited():
    with pytest.raises(SettingsError, match="GPUs for 1 engine"):
        place([{"CPU": 8, "GPU": 1}], Settings(), engines=2)
