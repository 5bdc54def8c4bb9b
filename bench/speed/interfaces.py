"""One video's queries through the library, the command, a bulk job and the server."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from bench.processes import in_own_process
from bench.speed.workload import ratio, timed
from dart_launch.corpus import ground_corpus
from dart_vtg import Grounder
from dart_vtg.settings import flag
from tests.support.vllm_on_cpu import free_port

_QUERIES = 8
# The command, timed from when its models are loaded until it has printed its results.
_TIMED_COMMAND = """
import sys, time
from dart_launch.cli import main, outputs, progress
began = []
progress.EngineProgress.loaded = lambda _: began.append(time.perf_counter())
outputs.Outputs.write = lambda *_: print(time.perf_counter() - began[0], file=sys.stderr) or True
sys.exit(main.main())
"""


def measure(workload):
    video = workload.videos[0]
    queries = list(dict.fromkeys(label.query for label in workload.labels))[:_QUERIES]
    seconds = {one: [] for one in (library, command, batch, server)}
    for _ in range(workload.rounds):
        for interface, own in seconds.items():
            with tempfile.TemporaryDirectory() as folder:
                settings = workload.settings.changed(cache_dir=folder)
                own.append(in_own_process(interface, settings, video, queries))
    reference = seconds.pop(library)
    names = {command: "The command", batch: "A bulk job", server: "The server"}
    return {
        "ratios": [
            ratio(f"{names[one]}, against the library", 0.9, reference, own)
            for one, own in seconds.items()
        ]
    }


def library(settings, video, queries):
    with Grounder(settings) as grounder:
        return timed(grounder.ground_many, [(video, query) for query in queries])[0]


def command(settings, video, queries):
    arguments = [sys.executable, "-c", _TIMED_COMMAND, "ground", *_flags(settings), "--", video]
    done = subprocess.run([*arguments, *queries], capture_output=True, text=True, check=True)
    return float(done.stderr.split()[-1])


def batch(settings, video, queries):
    manifest = settings.cache_folder / "manifest.jsonl"
    manifest.write_text("\n".join(json.dumps({"video": video, "query": q}) for q in queries))
    return ground_corpus(manifest, manifest.with_name("results.jsonl"), settings).working_seconds


def server(settings, video, queries):
    port, program = free_port(), Path(sys.executable).with_name("dart-vtg")
    arguments = [program, "serve", f"--port={port}", *_flags(settings)]
    with (
        subprocess.Popen(
            arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None) as client,
    ):
        try:
            while not _is_ready(client):
                assert process.poll() is None, "the server did not start"
                time.sleep(0.2)
            return timed(_upload_and_ask, client, Path(video), queries)[0]
        finally:
            process.terminate()


def _upload_and_ask(client, video, queries):
    files = {"file": (video.name, video.read_bytes())}
    upload = client.post("/v1/files", files=files, data={"purpose": "vision"}).raise_for_status()
    body = {"file_id": upload.json()["id"], "queries": queries}
    client.post("/v1/groundings", json=body).raise_for_status()


def _is_ready(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


def _flags(settings):
    given = settings.model_dump(exclude_unset=True, exclude_none=True)
    return [f"{flag(name)}={value}" for name, value in given.items()]
