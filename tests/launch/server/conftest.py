import os
import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tests.support.clips import write_numbered
from tests.support.serving import serving, wait_until


@pytest.fixture(scope="session")
def media_root(tmp_path_factory, clip):
    root = tmp_path_factory.mktemp("media")
    shutil.copy(clip, root / "a clip.mp4")
    (root / "link.mp4").symlink_to(clip)
    (root / "loop").symlink_to("loop")
    (root / "notes.mp4").write_text("not a video")
    return root


@pytest.fixture(scope="session")
def server(tmp_path_factory, tiny, media_root):
    options = {"media_root": media_root, "allow_host": "127.0.0.1", "decoder_stall_seconds": 3}
    with serving(
        tmp_path_factory.mktemp("server"), **tiny, **options, entropy_threshold=0
    ) as server:
        yield server


@pytest.fixture(scope="session")
def file_id(server, clip):
    return server.upload(clip)


@pytest.fixture(scope="session")
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("long") / "long.mp4", 5000, fps=3).read_bytes()


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """A library's folder, with a secret beside it. Each video shows frame n at n / 25 s."""
    home = tmp_path_factory.mktemp("library")
    (kinds := home / "footage" / "kinds").mkdir(parents=True)
    for name, options in {
        "plain.mp4": {"sound_seconds": 4},
        "plain.mkv": {},
        "vp9.webm": {"codec": "libvpx-vp9"},
        "hevc.mov": {"codec": "libx265"},
        "mpeg4.avi": {"codec": "mpeg4"},
        "h264.ts": {},
        "late.mkv": {"first_tick": 400, "codec": "libvpx"},
        "late.mp4": {"first_tick": 250},  # FFmpeg writes an empty edit of 10 s
    }.items():
        write_numbered(kinds / name, **options)
    (day := home / "footage" / "day 1").mkdir()
    os.utime(write_numbered(day / "Café <b>.mp4", 5), (0, 1_589_544_000))  # noon on 2020-05-15
    words = "1\n00:00:01,000 --> 00:00:02,000\nThe {} is under the <mat> & the pot\n"
    (day / "Café <b>.srt").write_text(words.format("spare key"))
    (day / "broken.mp4").write_text("no video")
    write_numbered(home / "secret.mp4", 6)
    (home / "secret.srt").write_text(words.format("safe combination"))
    (day / "out.mp4").symlink_to(home / "secret.mp4")
    (day / "up").symlink_to(home)
    (kinds / "plain.srt").symlink_to(home / "secret.srt")
    return home / "footage"


@pytest.fixture(scope="session")
def library(footage, unasked):
    with serving(footage.parent, **unasked, library=footage, api_key="sésame") as server:
        wait_until(lambda: server.http.get("/v1/status").json()["library"]["ready"] == 9)
        yield server


class Redirecting(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if not self.path.startswith("/to/"):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", f"http://{self.path[4:]}:{self.server.server_port}/link.mp4")
        return self.end_headers()


@pytest.fixture
def web(media_root):
    """Our own web server, which is allowed as 127.0.0.1 and not as localhost."""
    with HTTPServer(("127.0.0.1", 0), partial(Redirecting, directory=media_root)) as web:
        web.paths = []
        Thread(target=web.serve_forever, daemon=True).start()
        yield web
        web.shutdown()
