"""Video to answer from a cold cache, through each interface, beside the script.

Labels are measured apart by their `kind` column, such as moving and fixed cameras.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import httpx
import numpy as np

from bench.labelled import pairs, spans
from bench.processes import in_own_process
from bench.speed import script
from bench.speed.workload import command, ratio, timed
from dart_vtg import Grounder
from dart_vtg.evaluation.metrics import query_scores
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.loading import Loader
from dart_vtg.video.timeline import Span
from tests.support.vllm_on_cpu import free_port


def measure(workload):
    model = _downloaded(Loader(workload.settings).choice.encoder)
    in_own_process(script.export, model, workload.folder)
    folders = {"torch": model, "onnx": workload.folder}
    kinds, ratios, facts = defaultdict(list), [], {}
    for label in workload.labels:
        kinds[label.columns.get("kind", "all videos")].append(label)
    first = _first_video(workload.labels)
    trial = {name: _script(name, folder, first)["seconds"] for name, folder in folders.items()}
    runtime = min(trial, key=trial.get)
    for kind, labels in kinds.items():
        runs = [_round(workload, runtime, folders[runtime], labels) for _ in range(workload.rounds)]
        print(kind, runs, flush=True)
        for name in runs[0]["seconds"]:
            theirs, ours = zip(*(run["seconds"][name] for run in runs), strict=True)
            ratios.append(ratio(f"{name} against the script: {kind}", 2, theirs, ours))
        hours = runs[0]["video_seconds"] / 3600
        per_hour = np.median([run["seconds"]["The library"] for run in runs], axis=0) / hours
        facts[kind] = {"seconds_an_hour": per_hour.round().tolist(), "miou": runs[0]["miou"]}
    return {"ratios": ratios, "the script, and dart-vtg": facts | {"runtimes": trial}}


def _downloaded(name):
    checkpoint = Checkpoint.find(name)
    files = "tokenizer.json", "tokenizer_config.json", "model.safetensors"
    return [checkpoint.file(one) for one in files][-1].parent


def _round(workload, runtime, folder, labels):
    """The library and the server are timed once loaded, and the two commands from their start."""

    def cold(interface, labels):
        with tempfile.TemporaryDirectory() as cache:
            return interface(workload.settings.changed(cache_dir=cache), labels, workload.warm_up)

    theirs = _script(runtime, folder, labels)
    seconds, results = cold(lambda *given: in_own_process(_library, *given), labels)
    first = _first_video(labels)
    found = [[Span(*span)] for span in theirs["spans"]], list(map(spans, results))
    return {
        "seconds": {
            "The library": (theirs["seconds"], seconds),
            "The server": (theirs["seconds"], cold(_server, labels)),
            "batch": (theirs["whole"], cold(_batch, labels)),
            "ground": (_script(runtime, folder, first)["whole"], cold(_ground, first)),
        },
        "video_seconds": sum({one.video: one.duration_seconds for one in results}.values()),
        "miou": [_miou(own, labels) for own in found],
    }


def _first_video(labels):
    return [label for label in labels if label.video == labels[0].video]


def _miou(found, labels):
    scores = (query_scores(own, one.windows, False) for own, one in zip(found, labels, strict=True))
    return round(100 * float(np.mean([one["miou"] for one in scores])), 1)


def _script(runtime, folder, labels):
    words = [word for pair in pairs(labels) for word in pair]
    arguments = [sys.executable, "-m", script.__name__, runtime, folder, *words]
    seconds, printed = timed(subprocess.check_output, arguments, stderr=subprocess.DEVNULL)
    return json.loads(printed) | {"whole": seconds}


def _library(settings, labels, warm_up):
    with Grounder(settings) as grounder:
        grounder.ground(*warm_up)
        return timed(grounder.ground_many, pairs(labels))


def _ground(settings, labels, _):
    return timed_command(settings, "ground", labels[0].video, *(label.query for label in labels))


def _batch(settings, labels, _):
    manifest = settings.cache_folder / "manifest.jsonl"
    manifest.write_text("\n".join(json.dumps({"video": v, "query": q}) for v, q in pairs(labels)))
    return timed_command(settings, "batch", manifest, f"--out={manifest.with_name('out.jsonl')}")


def timed_command(settings, *words):
    return timed(subprocess.run, command(settings, *words), capture_output=True, check=True)[0]


def _server(settings, labels, warm_up):
    port = free_port()
    arguments = command(settings, "serve", f"--port={port}", f"--data-dir={settings.cache_folder}")
    with (
        subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None) as client,
        ThreadPoolExecutor(4) as threads,
    ):

        def upload_and_ask(asked):
            video = Path(asked[0][0])
            files = {"file": (video.name, video.read_bytes())}
            upload = client.post("/v1/files", files=files, data={"purpose": "vision"}).json()
            body = {"file_id": upload["id"], "queries": [query for _, query in asked]}
            client.post("/v1/groundings", json=body).raise_for_status()

        try:
            while not _is_ready(client):
                assert server.poll() is None, "the server did not start"
                time.sleep(0.2)
            upload_and_ask([warm_up])
            by_video = [list(own) for _, own in groupby(pairs(labels), lambda pair: pair[0])]
            return timed(lambda: list(threads.map(upload_and_ask, by_video)))[0]
        finally:
            server.terminate()


def _is_ready(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
