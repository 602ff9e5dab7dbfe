"""Dot products that stay accurate under cancellation, such as a timestamp against an intercept."""

from fractions import Fraction
from typing import Any

import numpy as np

from rampmip.arrays import Floats, Ints

EPSILON = 2.0**-52
MIN_EXACT_PRODUCT = 2.0**-960  # the rounding error of a smaller product can underflow


def _split_mantissas(values: Floats) -> tuple[Floats, Floats]:
    """Return two 26-bit parts of each double, whose products are exact (Veltkamp's split)."""
    scaled = values * (2.0**27 + 1.0)
    high = scaled - (scaled - values)
    return high, values - high


def compute_scores_with_errors(
    X: Floats, coef: Floats, intercept: float, *offsets: Floats
) -> tuple[Floats, Floats]:
    """Return X @ coef + intercept + sum(offsets) as if computed in twice the precision (Ogita,
    Rump and Oishi's Dot2), and a bound on each entry's error, which is 0 for an exact zero."""
    products = X * coef
    (x_high, x_low), (coef_high, coef_low) = _split_mantissas(X), _split_mantissas(coef)
    residuals = (x_high * coef_high - products) + x_high * coef_low + x_low * coef_high
    residuals += x_low * coef_low
    sums, corrections = np.full(len(X), intercept), residuals.sum(axis=1)
    residual_norms = np.abs(residuals).sum(axis=1)
    for term in (*products.T, *offsets):
        new_sums = sums + term
        added = new_sums - sums
        residual = (sums - (new_sums - added)) + (term - added)
        corrections += residual
        residual_norms += np.abs(residual)
        sums = new_sums
    scores = sums + corrections
    errors = EPSILON * (np.abs(scores) + (2 * len(coef) + len(offsets)) * residual_norms)
    underflows = (np.abs(products) < MIN_EXACT_PRODUCT) & (X != 0.0) & (coef != 0.0)
    return scores, errors + MIN_EXACT_PRODUCT * underflows.sum(axis=1)


def compute_compensated_scores(X: Floats, coef: Floats, intercept: float) -> Floats:
    """Return X @ coef + intercept as if computed in twice the precision."""
    return compute_scores_with_errors(X, coef, intercept)[0]


def compute_exact_score(row: Floats, coef: Floats, intercept: float) -> Fraction:
    """Return <row, coef> + intercept with no rounding."""
    pairs = zip(row.tolist(), coef.tolist(), strict=True)
    return sum((Fraction(x) * Fraction(w) for x, w in pairs if x and w), Fraction(intercept))


def find_uncertain_rows(X: Any, coef: Floats, intercept: float) -> Ints:
    """Return the rows of `X`, which may be sparse, at which rounding could change the sign of
    X @ coef + intercept."""
    errors = (len(coef) + 2) * EPSILON * (abs(X) @ np.abs(coef) + abs(intercept))
    return np.flatnonzero(np.abs(X @ coef + intercept) < errors)


def compute_scores_with_exact_signs(X: Any, coef: Floats, intercept: float) -> Floats:
    """Return X @ coef + intercept, rounded only once where that decides the sign. `X` may be
    sparse."""
    scores = X @ coef + intercept
    for i in find_uncertain_rows(X, coef, intercept):
        row = X[[i]].toarray()[0] if hasattr(X, "toarray") else X[i]
        scores[i] = float(compute_exact_score(row, coef, intercept))
    return scores
