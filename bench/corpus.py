"""The bulk job's own cost, with instant models: rows a second, and the driver's memory."""

import json
import random
import resource
import tempfile
import time
from pathlib import Path

from bench.processes import in_own_process
from dart_launch.corpus import ground_corpus

# The engine, the rows and the rows for each video.
SCALES = [
    ("InstantAnswers", 100_000, 3),
    ("InstantAnswers", 100_000, 10),
    ("InstantAnswers", 1_000_000, 10),
    ("InstantModels", 100_000, 1000),
]


class Named:
    """Imports the engine where it is called, so that the driver stays as it is for users."""

    def __init__(self, name):
        self._name = name

    def __call__(self, *arguments, **options):
        from bench import instant

        return getattr(instant, self._name)(*arguments, **options)


def write_corpus(folder, rows, rows_per_video, needs_content):
    from dart_vtg.sample_clip import write_clip

    count = rows // rows_per_video
    content = write_clip(folder / "a.mp4", [("coffee", 30)]).read_bytes() if needs_content else b""
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(content + number.to_bytes(4))  # no two alike
    chance = random.Random(0)
    with (folder / "manifest.csv").open("w") as manifest:
        manifest.write("video,query,note\n")
        for row in range(rows):
            manifest.write(
                f"{chance.randrange(count)}.mp4,a person opens door number {row},{row}\n"
            )
    return folder / "manifest.csv"


def run_at_scale(engine, rows, rows_per_video):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        manifest = write_corpus(folder, rows, rows_per_video, engine == "InstantModels")
        options = {"grounder": Named(engine), "method": "similarity", "cache_dir": folder}
        start = time.perf_counter()
        summary = ground_corpus(manifest, folder / "results.jsonl", **options)
        seconds = time.perf_counter() - start
        ground_corpus(manifest, folder / "results.jsonl", **options)
        rerun_seconds = time.perf_counter() - start - seconds
    assert (summary.rows, summary.failed) == (rows, 0), summary
    return {
        "engine": engine,
        "rows": rows,
        "rows_per_video": rows_per_video,
        "rows_per_second_working": round(rows / summary.working_seconds),
        "rows_per_second_whole_call": round(rows / seconds),
        "seconds_with_nothing_to_do": round(rerun_seconds, 1),
        "driver_peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
    }


def main():
    for scale in SCALES:
        print(json.dumps(in_own_process(run_at_scale, *scale)), flush=True)


if __name__ == "__main__":
    from bench import corpus  # by name, so that Ray's workers can import `Named`

    corpus.main()
