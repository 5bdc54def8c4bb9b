"""Scores methods on spliced videos: random positions, repeats, absent events and order."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.generated.cases import cases, read_scenes
from bench.labelled import markdown, spans
from dart_vtg import Grounder, Settings

METHODS = ["refined", "similarity"]


def marks(case, result):
    """What a result earns, from 0 to 1, under each heading."""
    moments = spans(result)
    if not case.answers:
        return {f"{case.kind}: rejected": not result.found}
    if case.kind == "repeated":
        hits = (any(answer.iou(one) >= 0.5 for one in moments[:3]) for answer in case.answers)
        return {"repeated: both in the top 3": all(hits)}
    overlap = case.answers[0].iou(moments[0])
    if case.kind == "present":
        return {"present: mIoU": overlap, "present: lost": not result.found}
    return {f"{case.kind}: right": result.found and overlap >= 0.5}


def run(settings, all_cases):
    earned, answers = defaultdict(lambda: defaultdict(list)), []
    with Grounder(settings) as grounder:
        for method in METHODS:
            pairs = [(case.video, case.query) for case in all_cases]
            results = grounder.ground_many(pairs, top_k=3, method=method)
            for case, result in zip(all_cases, results, strict=True):
                answers.append({"method": method, **case._asdict(), **marks(case, result)})
                for heading, mark in marks(case, result).items():
                    earned[heading][method].append(mark)
    rows = [
        [heading, len(own[METHODS[0]]), *(100.0 * sum(own[m]) / len(own[m]) for m in METHODS)]
        for heading, own in sorted(earned.items())
    ]
    return markdown(["Per cent", "Queries", *METHODS], rows), answers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="a manifest of photographs or labelled clips")
    parser.add_argument("--wordings", choices=["development", "held_out"], default="development")
    parser.add_argument("--videos", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", help="a TOML file of engine options")
    parser.add_argument("--out", type=Path, help="a folder for the videos and each case's marks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.out or Path(scratch)).mkdir(parents=True, exist_ok=True)
        scenes = read_scenes(options.scenes)
        all_cases = list(cases(scenes, options.wordings, folder, options.videos, options.seed))
        table, answers = run(Settings.load(options.config), all_cases)
        (folder / "cases.jsonl").write_text("".join(json.dumps(one) + "\n" for one in answers))
    print(table)


if __name__ == "__main__":
    main()
