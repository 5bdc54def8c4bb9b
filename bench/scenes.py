"""Writes generated clips with exact labels to a folder, for `dart-vtg evaluate`.

Each photograph appears once for two seconds between two others, and once as a whole clip.
"""

import json
import random
import sys
from pathlib import Path

from dart_vtg.sample_clip import QUERIES, write_clip


def labels(folder):
    chance = random.Random(7)
    for name, query in QUERIES.items():
        before, after = chance.sample(sorted(set(QUERIES) - {name}), 2)
        start, length = chance.randint(50, 150) / 25, chance.randint(125, 250) / 25
        for kind, scenes, span in [
            ("two seconds", [(before, start), (name, 2), (after, 3)], (start, start + 2)),
            ("whole clip", [(name, length)], (0, length)),
        ]:
            video = write_clip(folder / f"{name} {kind}.mp4", scenes).name
            times = dict(zip(("start_seconds", "end_seconds"), span, strict=True))
            yield {"video": video, "query": query, "kind": kind, **times}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in labels(folder)))
