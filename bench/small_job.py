"""What `batch` costs over `ground`, in its own process and on Ray: whole commands, by the clock.

python -m bench.small_job VIDEO
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

QUERIES, REPEATS = ["a person opens a door", "a dog jumps", "a car turns left"], 3


def seconds_of(*arguments):
    program, start = Path(sys.executable).with_name("dart-vtg"), time.perf_counter()
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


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
            seconds = median(seconds_of(*command(n), cache) for n in range(REPEATS))
            print(json.dumps({"what": name, "seconds": round(seconds, 2)}), flush=True)


if __name__ == "__main__":
    main()
