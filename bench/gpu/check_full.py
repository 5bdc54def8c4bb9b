"""`make gpu-check-full`: Ray, the encoder, CuPy and vLLM together, on generated clips.

It runs the llava preset with its real weights; `DART_VTG_*` variables change that.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import threading
from dataclasses import asdict
from itertools import accumulate, pairwise
from pathlib import Path

import psutil
import pynvml

from dart_launch.corpus import ground_corpus
from dart_vtg.sample_clip import QUERIES, write_clip
from dart_vtg.video.timeline import Span


class PeakMemory(threading.Thread):
    """Of all this program's processes on the host, and of the fullest GPU."""

    def __init__(self):
        super().__init__(daemon=True)
        self.host_bytes, self.gpu_bytes, self.done = 0, None, threading.Event()
        try:
            pynvml.nvmlInit()
            self._gpus = list(
                map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            )
        except pynvml.NVMLError:
            self._gpus = []

    def run(self):
        while not self.done.wait(0.5):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            self.host_bytes = max(self.host_bytes, sum(map(resident_bytes, family)))
            for gpu in self._gpus:
                self.gpu_bytes = max(self.gpu_bytes or 0, pynvml.nvmlDeviceGetMemoryInfo(gpu).used)


def resident_bytes(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def write_corpus(folder, clips):
    chance, rows = random.Random(0), []
    for number in range(clips):
        scenes = [
            (name, chance.randint(50, 300) / 25) for name in chance.sample(sorted(QUERIES), 4)
        ]
        video = write_clip(folder / f"{number}.mp4", scenes).name
        spans = pairwise(accumulate((seconds for _, seconds in scenes), initial=0))
        for (name, _), span in zip(scenes, spans, strict=True):
            rows.append({"video": video, "query": QUERIES[name], "truth": span})
    (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "manifest.jsonl"


def overlap(result):
    spans = [Span(moment["start_seconds"], moment["end_seconds"]) for moment in result["moments"]]
    return spans[0].iou(Span(*result["extra"]["truth"])) if spans else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check-full.json"))
    parser.add_argument("--clips", type=int, default=64)
    arguments = parser.parse_args()
    os.environ.setdefault("DART_VTG_PRESET", "llava")
    os.environ.setdefault("DART_VTG_BACKEND", "vllm")

    with tempfile.TemporaryDirectory() as name:
        folder, memory = Path(name), PeakMemory()
        manifest, out = write_corpus(folder, arguments.clips), folder / "results.jsonl"
        memory.start()
        summary = ground_corpus(manifest, out, engines=1, cache_dir=folder)
        memory.done.set()
        overlaps = [overlap(json.loads(line)) for line in out.read_bytes().splitlines()]
    report = {
        "setup": asdict(summary.setup),
        "queries": summary.rows,
        "failures": summary.examples,
        "queries_per_second": summary.rows / summary.working_seconds,
        "mean_iou": sum(overlaps) / len(overlaps),
        "routes": summary.routes,
        "stage_seconds": summary.stage_seconds,
        "peak_gpu_bytes": memory.gpu_bytes,
        "peak_host_bytes": memory.host_bytes,
    }
    arguments.out.write_text(json.dumps(report, indent=2))
    print(arguments.out.read_text())
    return bool(summary.failed)


if __name__ == "__main__":
    sys.exit(main())
