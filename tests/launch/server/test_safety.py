import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.clips import write_numbered
from tests.support.command import assert_refused, run
from tests.support.serving import serving, wait_until


@pytest.fixture(scope="module")
def strict(tmp_path_factory, tiny):
    limits = {"max_upload": "1MB", "upload_quota": "1.5MB", "max_json": "10kB", "max_waiting": 2}
    with serving(tmp_path_factory.mktemp("strict"), **tiny, **limits, api_key="secret") as server:
        yield server


def code(response):
    return response.status_code, response.json()["error"]["code"]


def test_another_address_needs_a_key():
    assert_refused(run("serve", "--host", "0.0.0.0"), "needs --api-key")


def test_a_port_in_use_is_named(server):
    assert_refused(run("serve", "--port", httpx.URL(server.url).port), "change --port")


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic secret", "Bearer sécret".encode()])
def test_a_missing_or_wrong_key_is_refused(strict, header):
    for path in ("/v1/files", "/metrics"):
        assert code(strict.http.get(path, headers={"Authorization": header})) == (
            401,
            "invalid_api_key",
        )
    assert strict.http.get("/health", headers={"Authorization": header}).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example.org", "Origin": "http://rebound.example.org"},
    ],
)
def test_another_website_cannot_call_it(server, headers):
    assert server.http.get("/v1/files", headers=headers).status_code == 403
    assert server.http.post("/v1/files", files={"file": b"x"}, headers=headers).status_code == 403


def test_no_path_outside_the_media_root_is_read_or_shown_to_exist(server, clip, media_root):
    outside = [
        str(clip),
        clip.as_uri(),
        os.path.relpath(clip, media_root),
        "link.mp4",
        "../gone.mp4",
    ]
    assert {code(server.ground(video_url=url)) for url in outside} == {(403, "video_not_allowed")}
    assert server.ground(video_url="loop/../link.mp4").status_code in {400, 403}
    missing = server.ground(video_url="gone.mp4")
    assert (missing.status_code, str(media_root) in missing.text) == (404, False)
    assert code(server.ground(file_id="../../etc")) == (404, "file_not_found")


def test_by_default_no_path_is_read_and_no_url_fetched(strict, clip, web):
    for url in (str(clip), f"http://127.0.0.1:{web.server_port}/link.mp4"):
        assert code(strict.ground(video_url=url)) == (403, "video_not_allowed")
    assert web.paths == []


def test_only_an_allowed_host_is_fetched_from_redirects_included(server, web):
    base = f"http://127.0.0.1:{web.server_port}"
    assert (
        server.ground(video_url=f"{base}/to/127.0.0.1").json()["data"][0]["duration_seconds"] == 9
    )
    assert code(server.ground(video_url=f"{base}/gone.mp4")) == (400, "download_failed")
    web.paths.clear()
    for url in (f"{base}/to/localhost", f"http://127.0.0.1@localhost:{web.server_port}/link.mp4"):
        assert code(server.ground(video_url=url)) == (403, "video_not_allowed")
    assert web.paths == ["/to/localhost"]


def test_size_limits_and_the_quota_are_named_and_a_refusal_takes_no_room(strict):
    def upload(size):
        return strict.http.post("/v1/files", files={"file": ("v.mp4", bytes(size))})

    assert "--max-json" in strict.ground("x" * 10_000, file_id="x").text
    unannounced = strict.http.post("/v1/groundings", content=iter([bytes(6000)] * 2))
    assert code(unannounced) == code(upload(1_000_001)) == (413, "limit_exceeded")
    first = upload(1_000_000).json()["id"]
    assert code(upload(600_000)) == (413, "quota_exceeded")
    strict.http.delete(f"/v1/files/{first}")
    assert strict.http.delete(f"/v1/files/{upload(1_000_000).json()['id']}").is_success


def test_overload_gets_429_and_passes(strict, clip):
    file_id = strict.upload(clip)
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda n: strict.ground(f"cat {n}", file_id=file_id), range(12)))
    assert {reply.status_code for reply in replies} == {200, 429}
    assert all(reply.is_success or reply.headers["Retry-After"] for reply in replies)
    assert strict.ground(file_id=file_id).is_success
    strict.http.delete(f"/v1/files/{file_id}")


def test_sigterm_drains_and_uploads_survive_a_restart(tmp_path, tiny):
    video = write_numbered(tmp_path / "long.mp4", 1500, fps=3)
    with serving(tmp_path, **tiny) as server, ThreadPoolExecutor() as pool:
        file_id = server.upload(video)
        reply = pool.submit(server.ground, file_id=file_id)
        wait_until(lambda: server.metric("dart_vtg_queue_depth"))
        server.process.send_signal(signal.SIGTERM)
        assert reply.result().is_success
        assert server.process.wait(60) == 0
    leftover = tmp_path / "data/uploads-v1/scratch-of-a-killed-server"
    leftover.mkdir()
    with serving(tmp_path, **tiny) as server:
        assert not leftover.exists()
        assert server.ground(file_id=file_id).json() == reply.result().json()
