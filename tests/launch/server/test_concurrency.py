import base64
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.clips import write_numbered
from tests.support.corpus import descendants
from tests.support.serving import serving, wait_until
from tests.support.vllm_on_cpu import ENVIRONMENT, OPTIONS

SCANS = {"name": "dart_vtg_feature_lookups_total", "origin": "scan"}


@pytest.fixture
def upload_long(server, long_video, tmp_path):
    """Each upload has content of its own, so none is in the cache."""

    def upload():
        (tmp_path / "long.mp4").write_bytes(long_video + os.urandom(4))
        return server.upload(tmp_path / "long.mp4")

    return upload


def test_fifty_requests_that_bring_one_video_share_one_scan(server, tmp_path):
    content = write_numbered(tmp_path / "v.mp4", 31).read_bytes()
    url, before = (
        f"data:video/mp4;base64,{base64.b64encode(content).decode()}",
        server.metric(**SCANS),
    )
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda n: server.ground(f"bars {n}", video_url=url), range(50)))
    assert [reply.json()["data"][0]["query"] for reply in replies] == [
        f"bars {n}" for n in range(50)
    ]
    assert server.metric(**SCANS) == before + 1
    assert server.metric("dart_vtg_queries_total", route="slow") >= 50
    assert server.metric("dart_vtg_stage_seconds_total", stage="model") > 0
    assert server.metric("dart_vtg_requests_total", path="/v1/groundings", status="200") >= 50


def test_a_short_request_passes_long_videos_and_clients_that_leave_free_the_server(
    server, upload_long, tmp_path
):
    before, short = server.metric(**SCANS), server.upload(write_numbered(tmp_path / "v.mp4", 7))
    with httpx.Client(base_url=server.url) as leaving, ThreadPoolExecutor() as pool:
        bodies = [{"file_id": upload_long(), "queries": ["x"], "stream": True} for _ in range(3)]
        requests = [leaving.build_request("POST", "/v1/groundings", json=body) for body in bodies]
        streams = list(pool.map(lambda request: leaving.send(request, stream=True), requests))
        assert server.metric(**SCANS) == before + 3
        assert server.ground(file_id=short, method="similarity").is_success
        assert server.metric("dart_vtg_queue_depth") == 3
        assert next(streams[0].iter_lines()) in {"event: progress", ": waiting"}
    wait_until(lambda: server.metric("dart_vtg_queue_depth") == 0, seconds=5)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_decoder_that_crashes_or_hangs_harms_no_other_request(
    server, upload_long, file_id, fault
):
    def scanning():
        workers = descendants(server.process.pid, "video.worker")
        return [worker for worker in workers if any(doomed in f.path for f in worker.open_files())]

    doomed, before = upload_long(), server.metric(**SCANS)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.ground, file_id=doomed)
        wait_until(lambda: server.metric(**SCANS) > before)
        wait_until(scanning)[0].send_signal(fault)
        assert server.ground(file_id=file_id).is_success
        assert (reply.result().status_code, "long.mp4" in reply.result().text) == (422, True)


def test_with_vllm_a_request_is_dropped_with_its_client_and_a_dead_engine_turns_health_red(
    tmp_path, tiny, clip
):
    options = tiny | {
        "backend": "vllm",
        "vllm_options": json.dumps(OPTIONS),
        "entropy_threshold": 0,
    }
    with serving(tmp_path, os.environ | ENVIRONMENT, **options) as server:
        body = {"file_id": server.upload(clip), "queries": [f"cat {n}" for n in range(200)]}
        assert server.ground(file_id=body["file_id"]).is_success
        with pytest.raises(httpx.ReadTimeout):
            server.http.post("/v1/groundings", json=body, timeout=2)
        wait_until(lambda: server.metric("dart_vtg_queue_depth") == 0, seconds=5)
        assert server.metric("dart_vtg_queries_total") == 1

        [engine] = descendants(server.process.pid, "EngineCore")
        engine.kill()
        wait_until(lambda: server.http.get("/health").status_code == 503, seconds=20)
        assert server.ground(file_id=body["file_id"]).status_code == 503
