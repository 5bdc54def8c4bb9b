"""Jobs that start, or are given, a cluster of their own."""

import logging
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import boto3
import psutil
from moto.server import ThreadedMotoServer
from ray.cluster_utils import Cluster

from dart_launch.corpus import JobObserver, ground_corpus
from dart_launch.corpus.cluster import private_ray
from tests.support.command import command_line, run
from tests.support.corpus import committed, descendants, read_results, write_manifest


def test_killed_batch_resumes_without_repeating_rows(tmp_path, videos, tiny):
    """It begins on Ray, and ends in the command's own process."""
    rows = [(video, f"bars {n}") for n in range(8) for video in videos]
    out = tmp_path / "results.jsonl"
    arguments = ["batch", write_manifest(tmp_path / "manifest.csv", rows), "--out", out]
    with subprocess.Popen(command_line(*arguments, **tiny, engines=1)) as driver:
        while not committed(out):
            assert driver.poll() is None
            time.sleep(0.02)
        started = descendants(driver.pid, "")
        agents = descendants(driver.pid, "Agent")
        driver.kill()
    for agent in agents:  # Ray's own, which would take a minute to give up
        agent.kill()
    _, alive = psutil.wait_procs(started, timeout=30)
    assert [process for process in alive if process.status() != "zombie"] == []
    done_before = len(committed(out))
    assert 0 < done_before < len(rows)

    plan = run(*arguments, "--dry-run", **tiny, engines=1)
    assert f"{len(rows) - done_before} to do, {done_before} already done" in plan.stdout
    assert "placement: 1 engine on 1 node" in plan.stdout
    assert not out.exists()

    resumed = run(*arguments, **tiny)
    assert resumed.returncode == 0, resumed.stderr
    assert "96 found, 0 not found, 0 failed" in resumed.stdout
    assert [(result["video"], result["query"]) for result in read_results(out)] == rows
    assert len(committed(out)) == len(rows)


@contextmanager
def usage_report_sink():
    """A cluster that `ray.init` did not start sends one report even with statistics off."""
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_two_node_cluster_that_loses_its_worker_finishes(tmp_path, videos, quick, monkeypatch):
    class NodeRemover(JobObserver):
        def advanced(self, rows):
            for node in list(cluster.worker_nodes):
                actors = descendants(node.all_processes["raylet"][0].process.pid, "Actor")
                lost.extend(actors)
                cluster.remove_node(node, allow_graceful=False)

    rows, lost = [(video, f"bars {n}") for n in range(300) for video in videos], []
    manifest, out = write_manifest(tmp_path / "manifest.csv", rows), tmp_path / "results.jsonl"
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", f"{Path.home()}/.cache/huggingface"))
    with (
        usage_report_sink() as sink,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        private_ray(Path(home)),
    ):
        monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", sink)
        monkeypatch.setenv("RAY_TMPDIR", home)
        node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 2**27}
        cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            options = {"ray_address": cluster.address, "observer": NodeRemover()}
            summary = ground_corpus(manifest, out, **quick, **options)
        finally:
            cluster.shutdown()
    assert lost
    assert (summary.placement.nodes, summary.placement.engines, summary.failed) == (2, 2, 0)
    assert [(result["video"], result["query"]) for result in read_results(out)] == rows
    assert len(committed(out)) == len(rows)


def test_manifest_videos_and_results_on_s3(tmp_path, videos, tiny, monkeypatch, caplog):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    caplog.set_level(logging.INFO, "werkzeug")
    bucket = boto3.resource("s3").create_bucket(Bucket="corpus")
    rows = [("a.mp4", "bars"), ("b [1].mp4", "bars"), ("gone.mp4", "bars"), ("a.mp4", "red")]
    bucket.upload_file(write_manifest(tmp_path / "manifest.csv", rows), "in/manifest.csv")
    bucket.upload_file(tmp_path / "0.mp4", "in/a.mp4")

    def durations_and_downloads(second_video):
        bucket.upload_file(tmp_path / second_video, "in/b [1].mp4")
        caplog.clear()
        done = run("batch", "s3://corpus/in/manifest.csv", "--out", "s3://corpus/r.jsonl", **tiny)
        assert done.returncode == 3, done.stderr
        downloads = [sum(f"GET /corpus/in/{v}" in m for m in caplog.messages) for v in ("a.", "b")]
        bucket.download_file("r.jsonl", tmp_path / "r.jsonl")
        return [r["duration_seconds"] for r in read_results(tmp_path / "r.jsonl")], downloads

    try:
        assert durations_and_downloads("1.mp4") == ([2, 3, None, 2], [1, 1])
        assert durations_and_downloads("2.mp4") == ([2, 4, None, 2], [0, 1])
    finally:
        server.stop()
