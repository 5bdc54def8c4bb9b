import shutil

import pytest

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
