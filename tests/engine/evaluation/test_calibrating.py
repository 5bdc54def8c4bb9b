import numpy as np
import pytest
from scipy.special import expit

from dart_vtg.evaluation.calibrating import found_figures, logistic_weights


def test_the_fit_finds_the_true_odds_however_many_are_absent():
    # Unit normals at 1 and -1 have log odds of 2x.
    chance, is_present = np.random.default_rng(0), np.arange(20_000) < 4000
    values = chance.normal(np.where(is_present, 1, -1))
    terms = np.column_stack([values, np.ones(len(values))])
    assert logistic_weights(terms, is_present, np.zeros(2), 1) == pytest.approx([2, 0], abs=0.08)
    figures = found_figures(expit(2 * values), is_present, 0.5)
    assert figures == pytest.approx(
        {"found": 0.841, "rejected": 0.841, "calibration_error": 0}, abs=0.02
    )


def test_a_score_that_is_always_high_has_its_distance_from_a_half_as_error():
    figures = found_figures(np.full(4, 0.9), np.array([True, False, False, False]), 0.3)
    assert figures == pytest.approx({"found": 1, "rejected": 0, "calibration_error": 0.4})
