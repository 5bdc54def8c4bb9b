import io
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from PIL import Image

from dart_launch.corpus import storage
from dart_launch.corpus.locations import find_image, find_video
from dart_launch.corpus.manifest import read_manifest
from dart_launch.corpus.row_images import RowImages
from dart_vtg.errors import QueryError

LARGE = bytes(range(256)) * 50_000


class NoRanges(BaseHTTPRequestHandler):
    """`/404` answers 404, and so on. `/signed` refuses HEAD, and `/cut` stops halfway."""

    def do_HEAD(self):
        self.send_error(403) if self.path == "/signed" else self.begin()

    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(self.begin()[: 1000 if self.path == "/cut" else None])

    def begin(self):
        name = self.path[1:]
        body = b"video,query\na.mp4,cat\n" if ".csv" in name else LARGE
        if ".png" in name:
            Image.new("RGB", (3, 2), "red").save(picture := io.BytesIO(), "PNG")
            body = picture.getvalue()
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", '"7"')
        self.end_headers()
        return body


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), NoRanges) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["a.mp4", "signed"])
def test_a_large_video_is_fetched_from_a_server_without_ranges(site, name, tmp_path):
    location, version = find_video(name, site)
    storage.download(location, tmp_path / "copy")
    assert (version, (tmp_path / "copy").read_bytes()) == ('12800000-"7"', LARGE)


def test_a_download_that_breaks_off_is_an_error(site, tmp_path):
    with pytest.raises(OSError, match="complete message body"):
        storage.download(f"{site}/cut", tmp_path / "copy")


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        ("404", "video_not_found", "does not exist"),
        ("401", "unreadable_video", "401 Unauthorized"),
        ("403", "unreadable_video", "403 Forbidden"),
        ("503", "unreadable_video", "503 Service Unavailable"),
    ],
)
def test_a_refusal_is_named_as_the_server_gave_it(site, status, code, words):
    error = find_video(status, site)
    assert (error.code, words in str(error)) == (code, True)


def test_a_manifest_is_read_from_an_address_with_a_query(site):
    [row] = read_manifest(f"{site}/m.csv?download=1", "m.csv")
    assert (row.video, row.query) == ("a.mp4", "cat")


async def test_a_rows_image_is_read_from_an_address(site, tmp_path):
    images, found = RowImages(), find_image("red.png", [str(tmp_path), site])
    async with images.opened(found) as image:
        assert image.pixels.tolist() == [[[255, 0, 0]] * 3] * 2
    with pytest.raises(QueryError, match="answered 500"):
        async with images.opened(found._replace(location=f"{site}/500")):
            pass
