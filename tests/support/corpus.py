"""Manifests for bulk jobs, and engines with a fault built in."""

import asyncio
import csv
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from dart_launch.corpus import JobObserver
from dart_vtg import AsyncGrounder, Grounding, Observer
from dart_vtg.models.device import cpu_threads
from dart_vtg.models.presets import Setup


def write_manifest(path, rows, columns=("video", "query")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])
    return path


def read_results(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def committed(out):
    parts = sorted(Path(f"{out}.parts").glob("*.jsonl"))
    return [record for part in parts for record in read_results(part)]


def codes(results):
    return [result["error"] and result["error"]["code"] for result in results]


class Once(JobObserver):
    """Acts when the first rows come back."""

    def __init__(self, action):
        self._actions = [action]

    def advanced(self, rows):
        while self._actions:
            self._actions.pop()()


def descendants(pid, title):
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if title in " ".join(process.cmdline()):
                found.append(process)
    return found


class CrashingGrounder(AsyncGrounder):
    """Its process dies on the query "poison", it raises on "bug", and it hangs on "sleep"."""

    async def ground_many(self, pairs):
        if any(query == "poison" for _, query in pairs):
            os._exit(1)
        if any(query == "bug" for _, query in pairs):
            raise ZeroDivisionError("a bug")
        if any(query == "sleep" for _, query in pairs):
            await asyncio.Event().wait()
        return await super().ground_many(pairs)


class UnstartableGrounder(AsyncGrounder):
    async def start(self):
        # As with vLLM, only a child process knows the cause.
        subprocess.run([sys.executable, "-c", "raise OSError('libcuda.so is missing')"])
        raise MemoryError("out of memory")

    async def describe(self):
        return Setup("small", "similarity", "encoder", "1", None, None, None, "CPU", "float32")


class ThreadReporter(AsyncGrounder):
    """Answers with the number of threads that its encoder may use."""

    async def start(self):
        pass

    async def describe(self):
        model = "model" if self.settings.method == "paper" else None
        return Setup(
            "small", self.settings.method, "encoder", "1", model, "1", None, "CPU", "float32"
        )

    async def ground_many(self, pairs):
        return [Grounding(id="", video=v, query=q, reasoning=str(cpu_threads())) for v, q in pairs]


class DecoderFreezer(Observer):
    """Stops the decoder process, among a driver's descendants, that is scanning hang.mp4."""

    def __init__(self, driver_pid):
        self._driver_pid = driver_pid

    def embedding(self, video, *_):
        if video.endswith("hang.mp4"):
            for process in descendants(self._driver_pid, "video.worker"):
                if any(file.path == video for file in process.open_files()):
                    process.send_signal(signal.SIGSTOP)
