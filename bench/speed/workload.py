"""The labelled videos that are measured, and how timings are summed up."""

import statistics
import sys
import time
from collections import defaultdict
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from bench.labelled import labels_with_paths
from dart_vtg import Settings
from dart_vtg.evaluation.scoring import Label
from dart_vtg.sample_clip import QUERIES, write_clip
from dart_vtg.settings import flag
from dart_vtg.video.timeline import Span

QUERIES_PER_VIDEO = 3
PLANTED_SCENE = "rocket"  # for the long video, and so in no other


class Workload(NamedTuple):
    labels: list[Label]
    rounds: int
    settings: Settings
    folder: Path  # for scratch files

    @property
    def videos(self):
        return list(dict.fromkeys(label.video for label in self.labels))

    @property
    def warm_up(self):
        return str(self.folder / "warm-up.mp4"), "a brick wall"

    def of_round(self, number):
        """Each round has videos of its own."""
        return [label for label in self.labels if label.video in self.videos[number :: self.rounds]]


def load(annotations, videos, video_count, rounds, settings, folder):
    write_clip(folder / "warm-up.mp4", [("brick", 0.4)])
    by_video = defaultdict(list)
    for label in labels_with_paths(annotations, videos) if annotations else _generated(folder):
        if Path(label.video).exists():
            by_video[label.video].append(label)
    chosen = list(by_video.values())[:video_count]
    if len(chosen) < rounds:
        raise SystemExit(f"{rounds} rounds need as many videos, and there are {len(chosen)}")
    labels = [label for own in chosen for label in own[:QUERIES_PER_VIDEO]]
    return Workload(labels, rounds, settings, folder)


def _generated(folder):
    names = [name for name in QUERIES if name != PLANTED_SCENE]
    for number in range(6):
        scenes = [(names[(number + 2 * n) % len(names)], 6 + n) for n in range(4)]
        video = str(write_clip(folder / f"{number}.mp4", scenes))
        spans = pairwise(accumulate((seconds for _, seconds in scenes), initial=0))
        for (name, _), span in zip(scenes, spans, strict=True):
            yield Label("", video, QUERIES[name], [Span(*span)], None, {})


def command(settings, name, *words):
    given = settings.model_dump(exclude_unset=True, exclude_none=True)
    flags = [f"{flag(option)}={value}" for option, value in given.items()]
    return [Path(sys.executable).with_name("dart-vtg"), name, *flags, *words]


def timed(function, *arguments, clock=time.perf_counter, **options):
    start = clock()
    result = function(*arguments, **options)
    return clock() - start, result


def spread(values):
    values = list(values)
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def ratio(what, target, theirs, ours):
    """From the seconds that each took, round by round."""
    ratios = (their / our for their, our in zip(theirs, ours, strict=True))
    return {"what": what, "target": target, **spread(ratios), "theirs": theirs, "ours": ours}
