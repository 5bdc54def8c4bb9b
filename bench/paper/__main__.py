"""Runs the paper's experiments on the test sets that it is given. Run it again to resume."""

import argparse
import random
from pathlib import Path

from bench.labelled import labels_with_paths, markdown
from bench.paper.figures import ENTROPY_BINS, draw
from bench.paper.tables import PAPER_MIOU_BY_ENTROPY, PAPER_SECONDS, Experiments, cost
from dart_launch.evaluation.published import ACTIVITYNET, CD, CHARADES, COMPOSITION, WORD
from dart_vtg import Grounder, Settings

SETS = {
    "charades": CHARADES,
    "activitynet": ACTIVITYNET,
    "charades_cd": CD,
    "novel_composition": COMPOSITION,
    "novel_word": WORD,
}


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, name in SETS.items():
        flag = "--" + option.replace("_", "-")
        parser.add_argument(flag, metavar="LABELS", required=name == CHARADES, help=name)
    parser.add_argument(
        "--validation", metavar="LABELS", help="Charades labels for the grid search"
    )
    parser.add_argument("--videos", metavar="DIR", required=True, help="holds all the sets' videos")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--limit", type=int, help="this many queries of each set, drawn at random")
    parser.add_argument("--timed", type=int, default=20, help="queries for Table 7")
    parser.add_argument("--config", help="a TOML file of engine options, such as preset = 'paper'")
    return parser.parse_args()


def drawn(labels, count):
    return random.Random(0).sample(labels, min(count or len(labels), len(labels)))


def main():
    options, sections, all_candidates = parse(), [], []
    settings = Settings.load(options.config, method="paper")
    options.out.mkdir(parents=True, exist_ok=True)

    def read(path):
        return drawn(labels_with_paths(path, options.videos), options.limit)

    def add(title, text):
        sections.append(f"## {title}\n\n{text}")
        print(sections[-1], flush=True)
        (options.out / "tables.md").write_text("\n".join(sections))

    def note(candidates):
        all_candidates.append(candidates)
        return candidates.keyframes

    sets = {name: read(path) for key, name in SETS.items() if (path := getattr(options, key))}
    with Grounder(settings, answer_cache=options.out) as grounder:
        add("Setup", f"{grounder.describe()}\n")
        experiments = Experiments(grounder, sets, options.out / ".videos")
        for number, table in experiments.tables():
            add(f"Table {number}", table)
        by_entropy, by_threshold = experiments.by_entropy(), list(experiments.by_threshold())
        grid = options.validation and experiments.grid(read(options.validation))

    rows = []
    for route in PAPER_SECONDS:  # each with an engine that has seen none of the keyframes
        with Grounder(settings, selector=note) as grounder:
            rows.append(cost(grounder, drawn(sets[CHARADES], options.timed), route))
    add(
        "Table 7",
        "With frame features in the cache.\n\n"
        + markdown(["Route", "Queries", "Keyframes", "Seconds", "The paper's A100"], rows),
    )
    rows = zip(ENTROPY_BINS, *zip(*by_entropy, strict=True), PAPER_MIOU_BY_ENTROPY, strict=True)
    on = ACTIVITYNET if ACTIVITYNET in sets else f"{CHARADES}, where the paper used {ACTIVITYNET}"
    add("Table 8", f"On {on}.\n\n" + markdown(["Entropy", "Queries", "miou", "The paper"], rows))
    add("Grid search", grid or "Not run: give --validation.\n")
    draw(options.out / "figures.png", all_candidates, settings.kernel, by_entropy, by_threshold)


if __name__ == "__main__":
    main()
