"""Joins the similarity curve with the model's answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE
from dart_vtg.video.timeline import Curve


class Votes(NamedTuple):
    """What a judge adds to the curve at each sample that it saw of a window."""

    window: range
    samples: list[int]
    values: list[float]  # in cosines, as the model's weight is
    doubt: float = 0  # the log odds that its "not there" takes from a score


def joined(curve: Curve, votes: Sequence[Votes]) -> Curve:
    """The model's votes at its keyframes, interpolated over the windows that it saw."""
    # What it did not see counts as outside, or a doubted event would lose to any other place.
    evidence = np.full(len(curve), min([0.0, *(value for one in votes for value in one.values)]))
    for window, samples, values, _ in reversed(votes):
        seen = np.arange(window.start, window.stop)
        evidence[seen] = np.interp(seen, samples, values)
    return curve + LOG_ODDS_PER_COSINE * evidence
