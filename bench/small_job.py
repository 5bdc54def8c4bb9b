"""What `batch` costs over `ground`, in its own process and on Ray: whole commands, by the clock.

python -m bench.small_job VIDEO
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

QUERIES, REPEATS = ["a person opens a door", "a dog jumps", "a car turns left"], 3


def seconds_of(*arguments):
    """By the clock, and of CPU time in the processes that the command waits for."""

    def now():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = now()
    program = Path(sys.executable).with_name("dart-vtg")
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return [after - start for after, start in zip(now(), before, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, metavar="VIDEO")
    video = str(parser.parse_args().video.absolute())
    with tempfile.TemporaryDirectory() as folder:
        manifest, cache = Path(folder, "rows.jsonl"), f"--cache-dir={folder}"
        manifest.write_text("\n".join(json.dumps({"video": video, "query": q}) for q in QUERIES))
        commands = {
            "ground": lambda _: ["ground", video, *QUERIES],
            "batch": lambda n: ["batch", manifest, f"--out={folder}/here-{n}.jsonl"],
            "on Ray": lambda n: ["batch", manifest, f"--out={folder}/ray-{n}.jsonl", "--engines=1"],
        }
        seconds_of(*commands["ground"](0), cache)  # embeds the video
        for name, command in commands.items():
            runs = [seconds_of(*command(n), cache) for n in range(REPEATS)]
            clock, cpu = (round(median(column), 2) for column in zip(*runs, strict=True))
            print(json.dumps({"what": name, "seconds": clock, "cpu_seconds": cpu}), flush=True)


if __name__ == "__main__":
    main()
