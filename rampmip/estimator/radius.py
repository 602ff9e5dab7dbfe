"""The estimator's default radius: the norm of a robust linear discriminant.

A radius that is too small makes a constant classifier optimal. One that is too large turns the
ramp into the 0-1 loss, which overfits and is slow to prove.
"""

import numpy as np

from rampmip.arrays import Flags, Floats
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm
from rampmip.model.validation import LARGEST, SMALLEST

CLASS_DISTANCE = 3.5  # in margins, between the scores of the two class means
MIN_SEPARATION = 0.25  # of the class means, in deviations; bounds the radius for noise
MAX_INLIER_DISTANCE = 2.5  # from the median, in median distances
MIN_NEAR_FRACTION = 0.25
SHRINKAGE = 0.1  # of the covariance towards its diagonal, and of that towards its median
MAX_SAMPLE_CELLS = 1_000_000  # for each class


def _compute_median(values: Floats, weights: Floats) -> Floats:
    """Along the first axis. An integer weight has the same effect as a repeated row."""
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _compute_scale(deviations: Floats, weights: Floats) -> float:
    """The median of the positive `deviations`: most of a sparse column's are 0. 1 if none is."""
    is_positive = deviations > 0.0
    if not is_positive.any():
        return 1.0
    return float(_compute_median(deviations[is_positive], weights[is_positive]))


def _find_inliers(X: Floats, weights: Floats) -> Flags:
    """The rows that are near the median of `X`, with each column in units of its own scale."""
    deviations = np.abs(X - _compute_median(X, weights))
    deviations /= [_compute_scale(column, weights) for column in deviations.T]
    distances = compute_norm(deviations, "l2")
    return distances <= MAX_INLIER_DISTANCE * _compute_scale(distances, weights)


def _compute_class_moments(X: Floats, weights: Floats, is_near: Flags) -> tuple[Floats, Floats]:
    """The mean and covariance of the inliers of one class.

    `is_near` marks the inliers of both classes together. It removes outliers that outnumber their
    class, and is ignored for a small class that lies far from the other.
    """
    if weights[is_near].sum() >= MIN_NEAR_FRACTION * weights.sum():
        X, weights = X[is_near], weights[is_near]
    weights = weights * _find_inliers(X, weights)
    weights /= weights.sum()
    origin = X[weights.argmax()]  # makes the variance of a constant column exactly 0
    mean = origin + weights @ (X - origin)
    return mean, (weights * (X - mean).T) @ (X - mean)


def _compute_discriminant(problem: Problem) -> Floats | None:
    """Coefficients in Fisher's direction whose scores of the class means differ by 1, or None if
    there is no such direction."""
    rng, sample_size = np.random.default_rng(0), MAX_SAMPLE_CELLS // len(problem.features)
    classes = [np.flatnonzero((problem.y == sign) & (problem.weights > 0)) for sign in (-1, 1)]
    if not all(map(len, classes)):
        return None
    rows = np.hstack([rng.choice(c, min(len(c), sample_size), replace=False) for c in classes])
    X, y, weights = problem.X[rows], problem.y[rows], problem.weights[rows]
    is_near = _find_inliers(X, weights)
    moments = [
        _compute_class_moments(X[mask], weights[mask], is_near[mask]) for mask in (y < 0, y > 0)
    ]
    means, covariances = zip(*moments, strict=True)
    difference, covariance = means[1] - means[0], (covariances[0] + covariances[1]) / 2.0
    variances = np.diag(covariance)
    if not variances.any():
        return difference / (difference @ difference) if difference.any() else None
    ridge = SHRINKAGE * (variances + SHRINKAGE * _compute_scale(variances, np.ones(len(variances))))
    covariance = covariance + np.diag(ridge)
    direction = np.linalg.solve(covariance, difference) if difference.any() else 1.0 / ridge
    deviation = np.sqrt(direction @ covariance @ direction)
    return direction / max(direction @ difference, MIN_SEPARATION * deviation)


def compute_default_radius(problem: Problem) -> float:
    """Return a radius that is inversely proportional to the scale of `problem.X`, and that far
    outliers barely change. The radius or C of `problem` is ignored."""
    coef = _compute_discriminant(problem)
    radius = 1.0 if coef is None else CLASS_DISTANCE * compute_norm(coef, problem.norm)
    # Rounding to three digits removes the effect of the rows' order.
    rounded = float(f"{problem.margin * radius:.3g}")
    min_norm = float(compute_norm(problem.regulariser.min_norm_coef, problem.norm))
    return min(max(rounded + min_norm, SMALLEST), LARGEST)
