"""Curves are log odds, and scores are chances."""

from typing import Any

import numpy as np


def chance_of(log_odds: Any) -> Any:
    """Of a number or an array. SciPy's `expit` would slow every start."""
    return np.exp(-np.logaddexp(0, -log_odds))
