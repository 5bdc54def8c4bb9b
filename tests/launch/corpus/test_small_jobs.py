"""Jobs that run in their own process, with no Ray."""

import os
import subprocess
import time
from functools import partial

import pytest

from dart_launch.corpus import sites
from dart_vtg import AsyncGrounder
from tests.support.clips import write_numbered
from tests.support.command import command_line
from tests.support.corpus import (
    CrashingGrounder,
    DecoderFreezer,
    codes,
    committed,
    write_manifest,
)


def test_the_command_imports_no_ray_and_a_kill_loses_no_committed_row(job, quick, videos, tmp_path):
    rows = [(video, f"bars {n}") for n in range(100) for video in videos]
    manifest, imports = write_manifest(tmp_path / "manifest.csv", rows), tmp_path / "imports"
    command = command_line("batch", manifest, "--out", job.out, **quick)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with imports.open("w") as log, subprocess.Popen(command, env=environment, stderr=log) as driver:
        while not committed(job.out):
            assert driver.poll() is None
            time.sleep(0.02)
        driver.kill()
    modules = {line.rpartition("|")[2].strip() for line in imports.read_text().splitlines()}
    assert ("dart_launch.corpus.dispatcher" in modules, "ray" in modules) == (True, False)
    done_before = len(committed(job.out))
    summary, results = job(rows)
    assert 0 < summary.rows_to_do == len(rows) - done_before
    assert [(result["video"], result["query"]) for result in results] == rows
    assert (summary.placement.is_on_ray, summary.failed) == (False, 0)


def test_a_video_that_is_corrupt_or_hangs_its_decoder_fails_alone(job, videos, tmp_path):
    (tmp_path / "corrupt.mp4").write_bytes(b"not a video")
    write_numbered(tmp_path / "hang.mp4", 3000, fps=3)
    freezing = partial(AsyncGrounder, observer=DecoderFreezer(os.getpid()))
    rows = [(name, "bars") for name in ("hang.mp4", "0.mp4", "corrupt.mp4")]
    _, results = job(rows, grounder=freezing, decoder_stall_seconds=3, cache_dir=tmp_path / "cache")
    assert codes(results) == ["decoder_failed", None, "unreadable_video"]


def test_rows_that_break_or_stall_the_engine_fail_alone(job, videos):
    rows = [("0.mp4", "bars"), ("1.mp4", "bug"), ("2.mp4", "sleep")]
    job(rows[:1])  # so that a slow start is not taken for a stall
    summary, results = job(rows, grounder=CrashingGrounder, engine_stall_seconds=1)
    assert (codes(results), summary.rows_to_do) == ([None, "engine_failed", "engine_failed"], 2)
    assert "ZeroDivisionError: a bug" in results[1]["error"]["message"]
    assert "no progress for 1 s" in results[2]["error"]["message"]


@pytest.mark.parametrize("limit", ["_SMALL_ROWS", "_SMALL_VIDEOS", "_SMALL_BYTES"])
def test_a_job_past_any_limit_goes_to_ray(job, videos, monkeypatch, limit):
    def unreachable(_address):
        raise ConnectionError("Ray was asked for")

    monkeypatch.setattr(sites, "connected", unreachable)
    monkeypatch.setattr(sites, limit, 1)
    with pytest.raises(ConnectionError, match="Ray was asked for"):
        job([(video, "bars") for video in videos[:2]])
