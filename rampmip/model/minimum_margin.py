"""A hard-margin problem that stands in for a zero-one problem where a method needs a scale."""

import numpy as np

from rampmip.model.problem import Problem
from rampmip.model.validation import LARGEST, SMALLEST

DEFAULT_MIN_MARGIN = 1e-3  # a big-M model's M is about the number of features over this


def impose_minimum_margin(problem: Problem, min_margin: float = DEFAULT_MIN_MARGIN) -> Problem:
    """Return `problem` unless its loss is zero-one. Otherwise return the hard-margin problem in
    which a row is correct if t >= `min_margin` max_j |w_j| range_j, where range_j is the range of
    column j, or its largest magnitude if there is no intercept. Its optimum is an upper bound."""
    if not problem.loss_function.is_scale_free:
        return problem
    X = problem.X[problem.weights > 0]
    ranges = np.ptp(X, axis=0) if problem.fit_intercept else np.abs(X).max(axis=0)
    ranges[ranges == 0.0] = ranges.max() or 1.0
    limits = np.maximum(1.0 / np.maximum(min_margin * ranges, 2.0 / LARGEST), 2.0 * SMALLEST)
    return problem.replace(
        loss="hard-margin",
        norm="linf",
        radius=limits.max(),
        lower=np.maximum(problem.lower, -limits),
        upper=np.minimum(problem.upper, limits),
    )


def format_minimum_margin(problem: Problem, min_margin: float = DEFAULT_MIN_MARGIN) -> str:
    """Return the condition under which `impose_minimum_margin` counts row i as correct."""
    size = "the range of column j" if problem.fit_intercept else "max_k |x_kj|"
    return f"t_i >= {min_margin:g} |w_j| times {size}, for every j"
