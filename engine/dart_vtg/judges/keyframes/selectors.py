"""The paper's alternatives to the DPP. Each gives `count` frames, the most important first."""

from collections.abc import Callable

import numpy as np

from dart_vtg.hooks import Candidates

_RERANK_POOL = 3  # times the count
_SUPPRESSION_SECONDS = 1.0
_MEDOID_ROUNDS = 20


def uniform(candidates: Candidates, count: int) -> list[int]:
    total = len(candidates.similarity)
    return np.unique(((np.arange(count) + 0.5) * total / count).astype(int)).tolist()


def rerank(candidates: Candidates, count: int) -> list[int]:
    pool = uniform(candidates, _RERANK_POOL * count)
    return sorted(pool, key=lambda frame: -candidates.similarity[frame])[:count]


def top_k(candidates: Candidates, count: int) -> list[int]:
    picks: list[int] = []
    times = candidates.times_seconds
    for frame in np.argsort(-candidates.similarity, kind="stable").tolist():
        if (
            len(picks) < count
            and (np.abs(times[picks] - times[frame]) > _SUPPRESSION_SECONDS).all()
        ):
            picks.append(frame)
    return picks


def medoids(candidates: Candidates, count: int) -> list[int]:
    likeness = candidates.features @ candidates.features.T
    centres = uniform(candidates, count)
    for _ in range(_MEDOID_ROUNDS):
        nearest = likeness[:, centres].argmax(axis=1)
        nearest[centres] = range(len(centres))  # so that equal frames leave no cluster empty
        clusters = (np.flatnonzero(nearest == number) for number in range(len(centres)))
        moved = [int(own[likeness[np.ix_(own, own)].sum(axis=1).argmax()]) for own in clusters]
        if moved == centres:
            break
        centres = moved
    return centres


SELECTORS: dict[str, Callable[[Candidates, int], list[int]]] = {
    "uniform": uniform,
    "rerank": rerank,
    "top-k": top_k,
    "medoids": medoids,
}
