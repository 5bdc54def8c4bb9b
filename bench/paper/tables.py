"""The paper's Tables 1 to 8, and its grid search, from one engine whose answers are kept."""

import time
from itertools import product
from pathlib import Path

import numpy as np

from bench.labelled import markdown, pairs, scored, spans
from dart_launch.evaluation.published import (
    ACTIVITYNET,
    CD,
    CHARADES,
    COMPOSITION,
    OOD_SECONDS,
    WORD,
    paper_rows,
)
from dart_launch.evaluation.videos import shifted, with_prefixes
from dart_vtg.evaluation.metrics import query_scores

SCORES = ["r1@0.3", "r1@0.5", "r1@0.7", "miou"]
# Each variant's options, and the paper's scores for it.
SELECTIONS = {
    "k-medoids": ({"selection": "medoids"}, [67.24, 47.53, 26.18, 45.73]),
    "Uniform, re-ranked": ({"selection": "rerank"}, [68.15, 48.62, 27.08, 46.52]),
    "Top-k with suppression": ({"selection": "top-k"}, [69.07, 49.81, 27.92, 47.38]),
    "DPP": ({}, [70.98, 52.04, 29.45, 48.93]),
}
ABLATIONS = {
    "Whole": SELECTIONS["DPP"],
    "Uniform keyframes": ({"selection": "uniform"}, [66.51, 46.79, 25.55, 44.70]),
    "Eight keyframes": ({"fixed_keyframes": 8}, [68.62, 49.01, 26.73, 47.26]),
    "Generic chain of thought": ({"slow_prompt": "generic"}, [68.14, 48.65, 25.92, 46.13]),
    "Fast only": ({"route": "fast"}, [66.35, 46.71, 25.34, 44.34]),
    "Slow only": ({"route": "slow"}, [68.71, 49.80, 26.78, 47.53]),
}
PAPER_SECONDS = {"slow": 5.1, "adaptive": 3.9}
PAPER_MIOU_BY_ENTROPY = [49.2, 43.7, 37.1, 31.8, 27.4]
GRID = {
    "visual_sigma": [0.25, 0.5, 1.0],
    "temporal_sigma_seconds": [1.0, 2.0, 4.0],
    "relevance_temperature": [0.05, 0.1, 0.2],
}


class Experiments:
    """`sets` holds the labels of whichever of the paper's test sets are at hand."""

    def __init__(self, grounder, sets, folder):
        self._grounder, self._sets, self._folder = grounder, sets, folder

    def results(self, labels, **options):
        return self._grounder.ground_many(pairs(labels), top_k=5, **options)

    def tables(self):
        ood = [(name, seconds) for name in OOD_SECONDS for seconds in OOD_SECONDS[name]]
        yield 1, self._headline(1, [(CHARADES, 0), (ACTIVITYNET, 0)], SCORES)
        yield 2, self._headline(2, ood, SCORES[1:])
        yield 3, self._headline(3, [(CD, 0), (COMPOSITION, 0), (WORD, 0)], SCORES)
        yield 4, self._headline(4, [(CHARADES, 0)], ["r1@0.5", "r1@0.7", "r5@0.5", "r5@0.7"])
        yield 5, self._variants(SELECTIONS)
        yield 6, self._variants(ABLATIONS)

    def by_entropy(self):
        """For each fifth of the range: its queries, and their mIoU on the fast path."""
        labels = self._sets.get(ACTIVITYNET) or self._sets[CHARADES]
        bins = [[] for _ in PAPER_MIOU_BY_ENTROPY]
        for label, result in zip(labels, self.results(labels, route="fast"), strict=True):
            if not result.error:
                bins[min(int(result.spectral_entropy * 5), 4)].append(_overlap(label, result))
        return [(len(own), float(np.mean(own)) if own else None) for own in bins]

    def by_threshold(self):
        """Each query has been down both paths, so any threshold only chooses between answers."""
        labels = self._sets[CHARADES]
        both = zip(*(self.results(labels, route=route) for route in ("fast", "slow")), strict=True)
        both = list(both)
        for threshold in np.linspace(0, 1, 21).tolist():
            chosen = [pair[(pair[0].spectral_entropy or 0) > threshold] for pair in both]
            tokens = np.mean([result.usage.completion_tokens for result in chosen])
            yield (
                threshold,
                float(tokens),
                float(np.mean(list(map(_overlap, labels, chosen)))),
            )

    def grid(self, labels):
        rows = []
        for values in product(*GRID.values()):
            results = self.results(labels, **dict(zip(GRID, values, strict=True)))
            keyframes = float(np.mean([len(result.keyframes) for result in results]))
            rows.append(
                [*map(str, values), len(labels), keyframes, scored(labels, results)["miou"]]
            )
        return markdown([*GRID, "Queries", "Keyframes", "miou"], rows)

    def _headline(self, table, runs, names):
        rows = []
        for name, seconds in runs:
            title = f"{name}, {seconds} s in front" if seconds else name
            if labels := self._sets.get(name):
                root = str(Path(labels[0].video).parent)
                labels = with_prefixes(
                    shifted(labels, seconds), root, seconds, self._folder, self._grounder.settings
                )
                rows.append(self._row(title, labels, names))
            paper = paper_rows(name, seconds)[f"Table {table}"]
            rows.append(
                [f"{title}: the paper", paper["queries"], None, *map(paper.get, names), None]
            )
        return markdown(["", "Queries", "Failed", *names, "95% interval of mIoU"], rows)

    def _variants(self, variants):
        rows = [
            [
                *self._row(title, self._sets[CHARADES], SCORES, **options),
                " / ".join(map(str, paper)),
            ]
            for title, (options, paper) in variants.items()
        ]
        return markdown(
            ["", "Queries", "Failed", *SCORES, "95% interval of mIoU", "The paper"], rows
        )

    def _row(self, title, labels, names, **options):
        report = scored(labels, self.results(labels, **options))
        interval = report["intervals"] and "{:.0f}-{:.0f}".format(*report["intervals"]["miou"])
        return [title, report["queries"], report["failed"], *map(report.get, names), interval]


def cost(grounder, labels, route):
    """A row of Table 7, one query at a time as in the paper."""
    start = time.perf_counter()
    results = [grounder.ground_many([pair], route=route)[0] for pair in pairs(labels)]
    seconds = (time.perf_counter() - start) / len(labels)
    keyframes = float(np.mean([len(result.keyframes) for result in results]))
    return [route, len(labels), keyframes, seconds, PAPER_SECONDS[route]]


def _overlap(label, result):
    return 100 * query_scores(spans(result), label.windows, False)["miou"]
