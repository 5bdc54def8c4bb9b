"""Fits scores to events that are present and absent, the two weighing the same, and checks them."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

Values = NDArray[np.float64]
Truths = NDArray[np.bool_]

_BINS = 10


def logistic_weights(terms: Values, is_present: Truths, prior: Values, pull: float) -> Values:
    """One for each column of `terms`. `pull` keeps them near `prior` when the rows are few."""
    shares, signs = _shares(is_present) * len(terms), np.where(is_present, 1, -1)

    def loss(weights: Values) -> tuple[float, Values]:
        margins, away = signs * (terms @ weights), weights - prior
        slope = pull * away - terms.T @ (shares * signs * expit(-margins))
        return pull / 2 * away @ away - shares @ log_expit(margins), slope

    return minimize(loss, prior, jac=True).x


def found_figures(scores: Values, is_present: Truths, min_score: float) -> dict[str, float]:
    """Shares from 0 to 1. The error is the mean gap between a bin's score and its share present."""
    present, absent = scores[is_present], scores[~is_present]
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    gaps = np.bincount(bins, _shares(is_present) * (is_present - scores))
    return {
        "found": float(np.mean(present >= min_score)),
        "rejected": float(np.mean(absent < min_score)),
        "calibration_error": float(np.abs(gaps).sum()),
    }


def _shares(is_present: Truths) -> Values:
    return 0.5 / np.where(is_present, is_present.sum(), (~is_present).sum())
