"""Jobs on real Ray, which this module starts once."""

import errno
import ipaddress
import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from functools import partial

import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

from dart_launch.corpus import ground_corpus
from dart_launch.corpus.cluster import connected
from dart_launch.corpus.errors import JobError, OutputError, StorageError
from dart_vtg import AsyncGrounder, Grounder
from dart_vtg.errors import ModelError
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.methods import METHODS
from dart_vtg.sample_clip import photograph
from tests.support.clips import write_numbered
from tests.support.corpus import (
    CrashingGrounder,
    DecoderFreezer,
    Once,
    ThreadReporter,
    UnstartableGrounder,
    codes,
    committed,
    descendants,
    read_results,
    write_manifest,
)


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    with connected(None):
        yield


def test_a_private_cluster_listens_on_loopback_and_needs_its_token():
    processes = [psutil.Process(), *descendants(os.getpid(), "ray")]
    hosts = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    address = ray.get_runtime_context().gcs_address
    stranger = subprocess.run(
        [sys.executable, "-c", f"import ray; ray.init({address!r})"],
        env=os.environ | {"RAY_AUTH_TOKEN": "wrong"},
        capture_output=True,
        text=True,
    )
    assert "AuthenticationError" in stranger.stderr


def test_workers_run_at_the_users_own_priority():
    assert ray.get(ray.remote(lambda: os.nice(0)).remote()) == os.nice(0)


@pytest.mark.parametrize(("method", "most_engines"), [("similarity", 2), ("paper", 1)])
def test_engines_share_out_a_nodes_cores_unless_they_load_a_language_model(
    job, videos, monkeypatch, method, most_engines
):
    monkeypatch.setattr("dart_launch.corpus.placement._CPUS_PER_ENGINE", 1)
    rows, cpus = [(video, "bars") for video in videos[:2]], int(ray.cluster_resources()["CPU"])
    summary, results = job(rows, grounder=ThreadReporter, method=method, device="cpu")
    assert summary.placement.engines == (engines := min(most_engines, cpus))
    assert {int(result["reasoning"]) for result in results} == {cpus // engines}


def test_results_equal_grounds_in_the_manifests_order(job, videos, tiny, tmp_path):
    rows = [(video, query) for query in ("bars", "red", "bars") for video in videos[:3]]
    summary, results = job(rows, method="refined")
    with Grounder(**tiny) as grounder:
        expected = grounder.ground_many((tmp_path / video, query) for video, query in rows)
    for result, truth, (video, _) in zip(results, expected, rows, strict=True):
        assert result == truth.model_dump() | {"video": video, "extra": {}}
    assert len(committed(job.out)) == 6  # a repeated row is computed once
    assert (summary.rows, summary.videos, summary.routes.total()) == (9, 3, 9)
    assert set(summary.stage_seconds) == {"decode", "embed", "keyframes", "model"}


def test_a_weak_model_runs_only_if_asked_for_and_then_no_earlier_row_is_reused(job, videos):
    rows = [(videos[0], "bars")]
    summary, [result] = job(rows, method="refined", route=None)
    assert (summary.setup.model, result["usage"]["prompt_tokens"]) == (None, 0)
    assert result["keyframes"]
    summary, _ = job(rows, method="refined", route=None, model=None, dry_run=True)
    assert summary.rows_to_do == 0  # a model that is not consulted is no part of the answer
    summary, [result] = job(rows, method="refined", route="adaptive")
    assert summary.rows_to_do == 1
    assert result["usage"]["prompt_tokens"] > 0


def test_a_later_run_does_only_what_is_new_or_changed(job, videos, tmp_path):
    rows = [(video, "bars") for video in videos[:4]]
    job(rows, limit=3)
    write_numbered(tmp_path / "1.mp4", 20)
    rows = [("5.mp4", "put first"), *rows[:2], ("2.mp4", "edited"), rows[3]]
    summary, results = job(rows, cache_size="1GB")
    assert summary.rows_to_do == 4
    assert [(r["id"], r["query"], r["duration_seconds"]) for r in results] == [
        *[("1", "put first", 7), ("2", "bars", 2), ("3", "bars", 20)],
        *[("4", "edited", 4), ("5", "bars", 5)],
    ]
    summary, results = job(rows, top_k=2)
    assert (summary.rows_to_do, len(results[2]["moments"])) == (5, 2)


def test_a_rows_own_options_count_in_every_format_and_are_redone_when_edited(quick, tmp_path):
    write_numbered(tmp_path / "v.mp4", 100, fps=3)
    columns = ["video", "query", "From Seconds", "to_seconds", "every", "min_score", "end_seconds"]
    rows = [
        ["v.mp4", "bars", "0:01:10", 80, None, None, 1],
        ["v.mp4", "bars", "1:10", 80, True, 1, 1],
    ]
    records = [dict(zip(columns, row, strict=True)) for row in rows]

    def run(name):
        options = quick | {"cache_dir": tmp_path / "cache", "found_threshold": 1, "min_score": 0}
        summary = ground_corpus(tmp_path / name, tmp_path / "out.jsonl", **options)
        return summary.rows_to_do, read_results(tmp_path / "out.jsonl")

    write_manifest(tmp_path / "m.csv", rows, columns)
    _, [plain, strict] = run("m.csv")
    [moment] = plain["moments"]
    assert 70 <= moment["start_seconds"] < moment["end_seconds"] <= 80
    assert (plain["found"], strict["found"], strict["moments"]) == (True, False, [])
    cache = EmbeddingCache(tmp_path / "cache", 0)
    assert [len(cache.read(key).times_seconds) for key in cache.keys()] == [30]  # noqa: SIM118

    book = openpyxl.Workbook()
    for row in [columns, *rows]:
        book.active.append(row)
    book.active["C2"] = timedelta(seconds=70)
    book.save(tmp_path / "m.xlsx")
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "m.parquet")
    assert (run("m.xlsx")[0], run("m.parquet")[0]) == (0, 0)  # they read as the same rows

    records[0] |= {"From Seconds": 90, "to_seconds": None}
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, records)))
    rows_done, [edited, _] = run("m.jsonl")
    assert (rows_done, edited["moments"][0]["start_seconds"] >= 90) == (1, True)


def test_an_image_column_is_asked_and_a_changed_image_is_asked_again(quick, clip, tmp_path):
    still, out = tmp_path / "still.png", tmp_path / "results.jsonl"
    (tmp_path / "broken.png").write_text("not a picture")
    cells = [("", "still.png"), ("a cat", "still.png"), ("a cat", ""), ("", "broken.png")]
    rows = [(clip.name, *own) for own in [*cells, ("", "gone.png"), ("", "")]]
    manifest = write_manifest(tmp_path / "manifest.csv", rows, ("video", "query", "Image"))
    with Grounder(**quick) as grounder:
        for name, rows_to_do in [("chelsea", 4), ("rocket", 2)]:
            photograph(name).save(still)
            summary = ground_corpus(manifest, out, videos=clip.parent, **quick)
            results = read_results(out)
            assert summary.rows_to_do == rows_to_do
            expected = grounder.ground(clip, image=still).model_dump()
            assert results[0]["moments"] == [pytest.approx(expected["moments"][0], abs=2e-4)]
    assert [(one["query"], one["image"]) for one in results[:3]] == [
        ("still.png", "still.png"),
        ("a cat", "still.png"),
        ("a cat", None),
    ]
    assert codes(results) == [None] * 3 + ["invalid_query"] * 3


def test_a_job_begun_by_another_version_of_its_method_asks_before_mixing(job, videos, monkeypatch):
    rows = [(video, "bars") for video in videos[:2]]
    _, before = job(rows, limit=1)
    method = METHODS["similarity"]
    monkeypatch.setitem(METHODS, "similarity", replace(method, version=method.version + 1))
    with pytest.raises(OutputError, match=r"holds 1 row done by version .*--old-results redo"):
        job(rows)
    assert read_results(job.out) == before
    summary, results = job(rows, old_results="keep")
    assert (summary.rows_to_do, [len(result["warnings"]) for result in results]) == (1, [1, 0])


def test_bad_videos_fail_only_their_own_rows_and_can_be_retried(job, videos, tmp_path):
    (tmp_path / "corrupt.mp4").write_bytes(b"not a video")
    write_numbered(tmp_path / "hang.mp4", 3000, fps=3)
    rows = [(name, "bars") for name in ("hang.mp4", "gone.mp4", "0.mp4", "corrupt.mp4")]
    rows.append(("0.mp4", ""))
    freezing = partial(AsyncGrounder, observer=DecoderFreezer(os.getpid()))
    summary, results = job(rows, grounder=freezing, decoder_stall_seconds=3)
    expected = ["decoder_failed", "video_not_found", None, "unreadable_video", "invalid_query"]
    assert (codes(results), summary.failed) == (expected, 4)
    summary, results = job(rows, retry_failed=True)
    assert (codes(results), summary.rows_to_do) == ([None, *expected[1:]], 2)


@pytest.mark.parametrize("actor", ["EngineActor", "DecodeActor"])
def test_a_killed_actor_is_replaced_and_its_rows_are_redone(job, videos, actor):
    def kill():
        [process] = descendants(os.getpid(), f"ray::{actor}")
        process.kill()

    summary, results = job([(video, "bars") for video in videos], observer=Once(kill))
    assert [result["duration_seconds"] for result in results] == list(range(2, 14))
    assert len(committed(job.out)) == 12
    assert summary.restarts == (actor == "EngineActor")


def test_rows_that_kill_or_hang_every_engine_fail_alone(job, videos):
    rows = [("0.mp4", "bars"), ("1.mp4", "poison"), ("2.mp4", "bars"), ("3.mp4", "sleep")]
    summary, results = job(rows, grounder=CrashingGrounder, engine_stall_seconds=4)
    assert codes(results) == [None, "engine_failed", None, "engine_failed"]
    assert "no progress for 4 s" in results[3]["error"]["message"]
    assert summary.restarts <= 5


def test_an_engine_that_never_starts_stops_the_job_with_its_cause_and_log(job, videos, tmp_path):
    with pytest.raises(JobError, match=r"4 times in a row.*out of memory.*libcuda.so is") as raised:
        job([("0.mp4", "bars")], grounder=UnstartableGrounder, cache_dir=tmp_path)
    [log] = [log for log in tmp_path.glob("logs/*") if str(log) in str(raised.value)]
    assert "Traceback" in log.read_text()


def test_a_bad_model_is_refused_not_retried(job, videos):
    with pytest.raises(ModelError, match="no/such/folder"):
        job([("0.mp4", "bars")], encoder="./no/such/folder")


def test_a_run_where_nearly_everything_fails_stops_early(job, tmp_path):
    for n in range(300):
        (tmp_path / f"{n}.mp4").write_text("not a video")
    with pytest.raises(JobError, match=r"most with unreadable_video .*is not a video file"):
        job([(f"{n}.mp4", "bars") for n in range(300)])
    assert 20 <= len(committed(job.out)) < 100


def test_a_second_run_on_one_output_is_refused(job, videos):
    def second_run():
        with pytest.raises(OutputError, match="another run is writing"):
            job([("0.mp4", "bars")])

    assert codes(job([("0.mp4", "bars")], observer=Once(second_run))[1]) == [None]


def test_a_full_disk_is_a_clear_error_and_loses_nothing(job, videos, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    rows = [(video, "bars") for video in videos]
    _, before = job(rows[:2])
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space left"):
        job(rows, observer=Once(lambda: patch.setattr(os, "fsync", full)))
    assert read_results(job.out) == before
    summary, results = job(rows)
    assert (summary.rows_to_do, codes(results)) == (10, [None] * 12)
