"""Calibrates scores on a user's present and absent events."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit

from dart_launch.corpus.manifest import read_manifest
from dart_launch.evaluation.videos import with_files
from dart_vtg import Grounder
from dart_vtg.evaluation.calibrating import found_figures, logistic_weights
from dart_vtg.evaluation.scoring import Label

Pair: TypeAlias = tuple[str, str]  # a video and a query

_ABSENT_PER_QUERY, _VIDEOS_COMPARED = 2, 16
_PULL = 1  # so that a handful of labels cannot make every score 0 or 1
_LEAST_SCORE, _LEAST_SCALE = 1e-4, 0.01


class ScoreFit(NamedTuple):
    options: dict[str, float]  # fitted on all the videos
    # On the checking half, with the settings as they were and as the other half fitted them.
    before: dict[str, float]
    after: dict[str, float]


def choosing_half(videos: Iterable[str]) -> set[str]:
    names = sorted(set(videos))
    return set(random.Random(0).sample(names, len(names) // 2))


def read_absent(path: str | os.PathLike[str], folder: str) -> list[Pair]:
    rows = read_manifest(os.fspath(path), os.fspath(path))
    labels = [Label(row.id, row.video, row.query, [], None, {}) for row in rows]
    return [(label.video, label.query) for label in with_files(labels, folder)]


def presumed_absent(labels: list[Label]) -> list[Pair]:
    said: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        said[label.video] |= _words(label.query)
    chance, videos, pairs = random.Random(0), sorted(said), list[Pair]()
    for label in labels:
        own = _words(label.query)
        drawn = chance.sample(videos, min(_VIDEOS_COMPARED, len(videos)))
        others = sorted((v for v in drawn if own - said[v]), key=lambda v: len(own & said[v]))
        pairs += [(video, label.query) for video in others[:_ABSENT_PER_QUERY]]
    return pairs


def fit_scores(
    grounder: Grounder, root: Path, present: list[Pair], absent: list[Pair], weights: dict[str, Any]
) -> ScoreFit | None:
    pairs, settings = present + absent, grounder.settings
    results = grounder.ground_many(
        [(root / video, query) for video, query in pairs], score_scale=1, score_shift=0, **weights
    )
    rows = [number for number, result in enumerate(results) if result.moments]
    scores = np.array([results[row].moments[0].score for row in rows])
    terms = np.column_stack(
        [logit(scores.clip(_LEAST_SCORE, 1 - _LEAST_SCORE)), np.ones(len(rows))]
    )
    is_present, chosen = np.less(rows, len(present)), choosing_half(video for video, _ in pairs)
    checks = np.array([pairs[row][0] not in chosen for row in rows], bool)
    if len(set(zip(is_present, checks, strict=True))) < 4:
        return None

    def fitted(rows: Any) -> list[float]:
        scale, shift = logistic_weights(terms[rows], is_present[rows], np.array([1.0, 0]), _PULL)
        return [round(max(float(scale), _LEAST_SCALE), 3), round(float(shift), 3)]

    before, after = (
        found_figures(expit(terms[checks] @ own), is_present[checks], settings.min_score)
        for own in ([settings.score_scale, settings.score_shift], fitted(~checks))
    )
    scale, shift = fitted(slice(None))
    return ScoreFit({"score_scale": scale, "score_shift": shift}, before, after)


def _words(query: str) -> set[str]:
    """Cut short, so that most of a word's forms are one."""
    return {word[:4] for word in re.findall(r"\w+", query.lower())}
