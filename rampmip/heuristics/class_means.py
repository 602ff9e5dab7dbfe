"""The direction between the class means: a predictor that costs a few passes over the data."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.model.problem import Predictor, Problem
from rampmip.model.regulariser import compute_norm

SAMPLE_ROWS = 2_000
SCALE_FACTORS = 2.0 ** np.arange(-4, 9)  # of the scale at which the means are on the margin
THRESHOLD_SHIFTS = np.linspace(-1.0, 1.0, 9)  # from the midpoint, in distances between the means


def _compute_objectives(
    problem: Problem, coef: Floats, intercepts: Floats, rows: slice = slice(None)
) -> Floats:
    """The objective for each of `intercepts`, estimated from `rows` in plain floating point."""
    weights = problem.weights[rows]
    margins = problem.y[rows] * (problem.X[rows] @ coef + intercepts[:, None])
    mean_losses = problem.losses(margins) @ weights / (weights.sum() or 1.0)
    total_cost = 1.0 if problem.C is None else problem.C * problem.weights.sum()
    return problem.regulariser.compute_penalty(coef) + total_cost * mean_losses


def fit_class_means(problem: Problem) -> Predictor | None:
    """Return a feasible predictor along the difference of the weighted class means of `problem`,
    or None if there is no such direction.

    It is the better of the boundary midway between the means, on the sphere in the bounded form,
    and the best scale and threshold on a sample of the rows.
    """
    class_weights = np.array([problem.weights * (problem.y == sign) for sign in (-1, 1)])
    totals = class_weights.sum(axis=1, keepdims=True)
    if not totals.all():
        return None
    means = class_weights @ problem.X / totals
    direction = means[1] - means[0]
    if not (length := float(compute_norm(direction, "l2"))) > 1e-100:
        return None
    direction /= length
    unit_scale = 2.0 * problem.margin / length
    max_scale = unit_scale
    if problem.radius is not None:
        max_scale = problem.radius / float(compute_norm(direction, problem.norm))

    sample = slice(None, None, 1 + len(problem.X) // SAMPLE_ROWS)
    candidates: list[tuple[float, Floats, float]] = []  # objective, coef, intercept
    for scale in (max_scale, *unit_scale * SCALE_FACTORS):
        coef = problem.round_inward(scale * direction)
        negative, positive = means @ coef * problem.fit_intercept
        intercepts = -0.5 * (negative + positive) + THRESHOLD_SHIFTS * (positive - negative)
        objectives = _compute_objectives(problem, coef, intercepts, sample)
        candidates += zip(objectives, [coef] * len(intercepts), intercepts, strict=True)
    midway, tuned = candidates[len(THRESHOLD_SHIFTS) // 2], min(candidates, key=lambda c: c[0])
    _, coef, intercept = min(
        midway, tuned, key=lambda c: _compute_objectives(problem, c[1], np.array([c[2]]))[0]
    )
    return Predictor(coef, float(intercept))
