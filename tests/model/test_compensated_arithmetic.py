from fractions import Fraction

import numpy as np
import pytest

from rampmip.model.compensated_arithmetic import (
    compute_compensated_scores,
    compute_exact_score,
    compute_scores_with_errors,
)


def test_exact_score_has_no_rounding_error():
    x = np.array([2.0**60, 1.0, 0.0, -(2.0**60)])
    assert compute_exact_score(x, np.ones(4), 2.0**-70) == 1 + Fraction(1, 2**70)


def test_compensated_scores_are_accurate_under_cancellation():
    rng = np.random.default_rng(0)
    X, w = 1e12 + rng.normal(size=(20, 5)), rng.normal(size=5)
    b = -1e12 * w.sum()
    exact = [float(compute_exact_score(x, w, b)) for x in X]
    assert X @ w + b != pytest.approx(exact, abs=1e-6)
    assert compute_compensated_scores(X, w, b) == pytest.approx(exact, abs=1e-14)


def test_error_bound_contains_exact_score():
    rng = np.random.default_rng(0)
    X, coef = (
        rng.normal(size=(200, 4)) * 10.0 ** rng.integers(-20, 20, (200, 4)),
        rng.normal(size=4),
    )
    offsets = -(X @ coef + 0.1)
    scores, errors = compute_scores_with_errors(X, coef, 0.1, offsets)
    for row, offset, score, error in zip(X, offsets, scores, errors, strict=True):
        assert (
            abs(compute_exact_score(row, coef, 0.1) + Fraction(offset) - Fraction(score)) <= error
        )
    assert (errors <= 1e-28 * (np.abs(X).sum(axis=1) + 1)).all()
