"""`make gpu-check`: tests, sanitizers and benchmarks on a GPU, with no download, to one JSON file.

`--rehearse` runs the benchmarks' code at toy sizes on the CPU.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench.gpu import keyframes, models
from dart_vtg.models.device import Device

GPU_TESTS = ["tests/kernels/test_fused.py", "tests/engine/judges/keyframes/test_analyser.py"]


def command(*words, timeout_seconds):
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout_seconds)
    return {"passed": done.returncode == 0, "output": (done.stdout + done.stderr)[-3000:]}


def sanitizer(tool):
    watch = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    return command(*watch, sys.executable, "-m", "bench.gpu.sanitized", timeout_seconds=60)


def gpu_steps():
    import cupy

    device = Device.choose("cuda")
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", *GPU_TESTS]
    steps = {
        "tests": partial(command, *tests, timeout_seconds=120),
        "memcheck": partial(sanitizer, "memcheck"),
        "racecheck": partial(sanitizer, "racecheck"),
        "llava": lambda: asyncio.run(models.measure(models.FULL, device)),
    }
    for queries, frames, repeats in [(1, 96, 20), (16, 96, 10), (4096, 96, 5), (1024, 360, 3)]:
        run = partial(keyframes.measure, cupy, device.where, queries, frames, repeats)
        steps[f"keyframes_{queries}x{frames}"] = run
    for frames in (96, 360):
        steps[f"eigenvalues_{frames}"] = partial(keyframes.eigenvalue_solvers, cupy, frames, 64, 3)
    return device, steps


def rehearsal_steps():
    device = Device.choose("cpu", "float32")
    return device, {
        "llava": lambda: asyncio.run(models.measure(models.REHEARSAL, device)),
        "keyframes": partial(keyframes.measure, np, device.where, 8, 40, 1),
        "eigenvalues": partial(keyframes.eigenvalue_solvers, np, 40, 2, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    if not arguments.rehearse and not torch.cuda.is_available():
        sys.exit("error: torch sees no NVIDIA GPU; --rehearse runs the benchmarks on the CPU")

    device, steps = rehearsal_steps() if arguments.rehearse else gpu_steps()
    results = {}
    report = {"device": device.name, "torch": torch.__version__, "steps": results}
    for name, step in steps.items():
        start = time.monotonic()
        try:
            result = {"passed": True} | step()
        except Exception:  # the other steps are still worth having
            result = {"passed": False, "output": traceback.format_exc()}
        results[name] = result | {"seconds": round(time.monotonic() - start, 1)}
        ratios = {key: round(value, 1) for key, value in result.items() if "speedup" in key}
        print(name, "passed" if result["passed"] else f"FAILED\n{result['output']}", ratios or "")
        arguments.out.write_text(json.dumps(report, indent=2))
        torch.cuda.empty_cache()
    return not all(result["passed"] for result in results.values())


if __name__ == "__main__":
    sys.exit(main())
