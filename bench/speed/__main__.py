"""Measures the engine beside its alternatives. A GPU machine measures the llava preset."""

import argparse
import json
import os
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

from bench.processes import in_own_process
from bench.speed import workload
from bench.speed.presentation import present
from dart_vtg import Grounder, Settings

PARTS = ["interfaces", "start_up", "throughput", "stages", "peak", "growth", "shortlist"]
# Stock vLLM would report usage and listen on an outside address.
_LOOPBACK = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
_LOOPBACK |= {"NCCL_SOCKET_IFNAME": "lo", "VLLM_WORKER_MULTIPROC_METHOD": "spawn"}


def describe(settings):
    with closing(Grounder(settings)) as grounder:
        return grounder.describe()


def measure(part, work):
    return import_module(f"bench.speed.{part}").measure(work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", help="any label file. Default: generated clips")
    parser.add_argument("--videos", default=".", help="the labelled videos' folder")
    parser.add_argument("--count", type=int, default=6, help="videos, of three queries each")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--out", type=Path, default=Path("bench-results"))
    options = parser.parse_args()
    os.environ.update(_LOOPBACK, VLLM_LOGGING_LEVEL="ERROR")
    options.out.mkdir(parents=True, exist_ok=True)
    settings = Settings.load(options.config)
    setup = in_own_process(describe, settings)
    settings = settings.changed(preset=setup.preset)  # or method and back end would change it
    with tempfile.TemporaryDirectory() as folder:
        work = workload.load(
            options.labels, options.videos, options.count, options.rounds, settings, Path(folder)
        )
        names = [Path(video).name for video in work.videos]
        conditions = {"setup": str(setup), "cores": os.cpu_count(), "videos": names}
        path = options.out / "speed.json"
        earlier = json.loads(path.read_text()) if path.exists() else {}
        # Running some parts again keeps the others' figures, if they are of the same work.
        parts = earlier["parts"] if earlier.get("conditions") == conditions else {}
        for part in options.parts:
            parts[part] = in_own_process(measure, part, work)
            path.write_text(json.dumps({"conditions": conditions, "parts": parts}, indent=1) + "\n")
    print(present([parts[part] for part in PARTS if part in parts], options.out))


if __name__ == "__main__":
    from bench.speed import __main__ as by_name  # so that other processes can import its functions

    by_name.main()
