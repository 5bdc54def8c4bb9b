import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tests.support.clips import write_numbered
from tests.support.serving import serving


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
