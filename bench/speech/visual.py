"""Whether subtitles make a visual query worse. Each labelled video gets two kinds of them.

`unrelated` is a development talk. `misleading` speaks of every queried event in other words than
the query's, at the wrong time: in the video's first or last seconds, whichever is further from it.
"""

import json
import tempfile
from collections import defaultdict
from pathlib import Path

from pysubs2 import SSAEvent, SSAFile

from bench.speech.fitting import talks
from dart_vtg import Grounder, Settings


def measure(labels_path: Path, folder: Path, settings: Settings) -> dict[str, object]:
    labels = list(map(json.loads, labels_path.read_text("utf-8").splitlines()))
    report = {}
    with tempfile.TemporaryDirectory() as scratch, Grounder(settings) as grounder:
        pairs = [(folder / label["video"], label["query"]) for label in labels]
        plain = grounder.ground_many(pairs, evidence="picture")
        runs = {"none": grounder.ground_many(pairs)}
        for kind in ("unrelated", "misleading"):
            cues = defaultdict(list)
            for label, result in zip(labels, plain, strict=True):
                cues[label["video"]] += _cues(kind, label, result.duration_seconds)
            for video, own in cues.items():
                (link := Path(scratch, kind, video)).parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to((folder / video).absolute())
                (file := SSAFile()).extend(SSAEvent(*cue) for cue in sorted(set(own)))
                file.save(str(link.with_suffix(".srt")))
            pairs = [(Path(scratch, kind, label["video"]), label["query"]) for label in labels]
            runs[kind] = grounder.ground_many(pairs)
    for kind, results in {"--evidence picture": plain, **runs}.items():
        ious = [
            result.moments[0].span.iou((label["start_seconds"], label["end_seconds"]))
            for label, result in zip(labels, results, strict=True)
        ]
        changed = [a.query for a, b in zip(plain, results, strict=True) if a.moments != b.moments]
        report[kind] = {"mIoU": round(100 * sum(ious) / len(ious), 1), "changed": changed}
    return {"queries": len(labels), **report}


def _cues(kind: str, label: dict, seconds: float) -> list[tuple[int, int, str]]:
    if kind == "unrelated":
        cues = [cue for cue in talks()[1].cues if cue.end_seconds < seconds]
        return [(round(1000 * start), round(1000 * end), text) for start, end, text in cues]
    is_early = label["start_seconds"] + label["end_seconds"] < seconds
    start = round(1000 * max(seconds - 2, 0)) if is_early else 0
    return [(start, start + 2000, f"And then I {' '.join(label['query'].split()[-3:])}")]
