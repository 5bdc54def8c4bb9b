"""Precision and recall of `--every`, on passes spliced into a fixed camera's idle scene.

The videos are Intel's sample-videos (CC BY 4.0). The times and queries in every.json are
model-labelled.
"""

import argparse
import json
import random
import tempfile
from itertools import chain, cycle, islice
from pathlib import Path

from bench.labelled import markdown
from dart_vtg import Grounder, Settings
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.playback import pictures, source_of
from dart_vtg.video.timeline import Span
from dart_vtg.video.writing import write_pictures

FPS, SIZE, PASSES = 6, FrameSize(640, 360, "stretch"), 10


def spliced(video, labels, minutes, out):
    """Writes the video, and gives the times of its passes."""

    def frames(start, end):
        shown = pictures(source_of(str(video)), start, SIZE, FPS)
        return list(islice(shown, round((end - start) * FPS)))

    idle, chance = frames(*labels["idle"]), random.Random(0)
    passes = list(islice(cycle([frames(*span) for span in labels["passes"]]), PASSES))
    parts, truths, count = [], [], 0
    for own in [*passes, []]:
        wait = round(chance.uniform(0.2, 1.8) * minutes * 60 * FPS / (PASSES + 1))
        parts += [islice(cycle(idle + idle[::-1]), wait), own]
        truths.append(Span((count + wait) / FPS, (count := count + wait + len(own)) / FPS))
    write_pictures(out, chain(*parts), FPS)
    return truths[:-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10, help="of idle scene in each video")
    parser.add_argument("--wordings", choices=["development", "held_out"], default="held_out")
    parser.add_argument("--config", help="a TOML file of engine options")
    options, rows = parser.parse_args(), []
    with Grounder(Settings.load(options.config)) as engine, tempfile.TemporaryDirectory() as folder:
        for name, labels in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
            if not (options.videos / name).exists():
                continue
            truths = spliced(options.videos / name, labels, options.minutes, Path(folder, name))
            for query in labels[options.wordings]:
                moments = engine.ground(Path(folder, name), query, every=True).moments
                right = sum(any(one.span.iou(truth) >= 0.5 for one in moments) for truth in truths)
                rows.append([query, len(truths), len(moments), right])
    passes, moments, right = (sum(row[column] for row in rows) for column in (1, 2, 3))
    print(markdown(["Query", "Passes", "Moments", "Right"], rows))
    print(f"precision {right / max(moments, 1):.2f}, recall {right / max(passes, 1):.2f}")


if __name__ == "__main__":
    main()
