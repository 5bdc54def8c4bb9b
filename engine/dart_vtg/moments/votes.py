"""Joins the similarity curve with the model's answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE
from dart_vtg.moments.spans import peak_of, runs_of
from dart_vtg.video.timeline import Curve


class Votes(NamedTuple):
    """What a judge adds to the curve in a window."""

    window: range
    values: Curve  # for each sample from its start to its stop; in cosines, as the weight is
    doubt: float = 0  # the log odds that its "not there" takes from a score


def joined(curve: Curve, votes: Sequence[Votes]) -> Curve:
    return curve + _log_odds(len(curve), votes)


def voted_runs(sample_count: int, votes: Sequence[Votes], least_log_odds: float) -> list[range]:
    """The spans that the judge named, but for those where its votes only break ties."""
    evidence = _log_odds(sample_count, votes)
    return [run for run in runs_of(evidence > 0) if peak_of(evidence, run) >= least_log_odds]


def _log_odds(sample_count: int, votes: Sequence[Votes]) -> Curve:
    # What it did not see counts as outside, or a doubted event would lose to any other place.
    evidence = np.full(sample_count, min([0.0, *(one.values.min() for one in votes)]))
    for window, values, _ in reversed(votes):
        evidence[window.start : window.stop] = values
    return LOG_ODDS_PER_COSINE * evidence
