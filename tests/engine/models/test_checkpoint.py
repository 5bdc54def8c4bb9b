import os
import socket
import subprocess
import sys

import huggingface_hub.constants
import pytest

from dart_vtg import Grounder
from dart_vtg.models.checkpoint import Checkpoint

OLD, NEW = "a" * 40, "b" * 40
FILES = ["config.json", "tokenizer_config.json", "tokenizer.json", "preprocessor_config.json"]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--org--name"
    for commit in (OLD, NEW):
        (folder / "snapshots" / commit).mkdir(parents=True)
        for name in FILES:
            (folder / "snapshots" / commit / name).touch()
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(OLD)
    return folder


def test_the_cached_revision_stays_unless_another_is_named(repository):
    found = [Checkpoint.find(name) for name in ("org/name", f"org/name@{NEW}")]
    assert [(one.name, one.revision) for one in found] == [("org/name", OLD), ("org/name", NEW)]


def test_only_a_whole_download_is_read_as_a_folder(repository):
    snapshot = repository / "snapshots" / OLD
    for number in (1, 2):
        assert Checkpoint.find("org/name").location == ("org/name", OLD)
        (snapshot / f"model-0000{number}-of-00002.safetensors").touch()
    assert Checkpoint.find("org/name").location == (str(snapshot), None)
    (snapshot / "tokenizer.json").unlink()
    assert Checkpoint.find("org/name").location == ("org/name", OLD)


def test_a_cached_model_starts_quietly_and_never_calls_the_hub():
    with Grounder(preset="small"):
        pass
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        address = f"http://127.0.0.1:{silent_hub.getsockname()[1]}"
        code = "from dart_vtg import Grounder; Grounder(preset='small').start()"
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"HF_ENDPOINT": address},
            capture_output=True,
            timeout=240,
        )
        silent_hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent_hub.accept()
    assert (done.returncode, done.stderr) == (0, b"")
