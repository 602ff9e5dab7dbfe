"""Refitting conflicts' multipliers in the dual norm of an l1 or linf ball.

The search fits in l2. With its members fixed, exponentiated gradient steps then minimise
radius * dual(gamma) + cap * max(alpha). Where that is at most sum(alpha) = 1, the inequality
charges each member only D / cap, which is the least possible. A step loss has no second term.
"""

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm
from rampmip.tree.conflicts.inequalities import ConflictRows
from rampmip.tree.conflicts.separation import NO_ROW

STEP_COUNT = 25
STEP_DECAY, INITIAL_STEP, MAX_LOG_STEP = 0.85, 0.15, 0.15
L1_SMOOTHING = 0.03  # relative to the largest entry


def _compute_smooth_gradient(vectors: Floats, norm: str) -> Floats:
    """Return the gradient of the smoothed l1 or linf `norm` of each of `vectors`."""
    ratios = vectors / np.abs(vectors).max(axis=1, keepdims=True)
    if norm == "l1":
        return ratios / (np.abs(ratios) + L1_SMOOTHING)
    weights = np.square(np.square(np.square(ratios)))
    return np.copysign(weights, ratios) / weights.sum(axis=1, keepdims=True)


def refine_multipliers(
    rows: ConflictRows, problem: Problem, radius: float, members: Ints, multipliers: Floats
) -> float:
    """Improve `multipliers` in place, and return the work.

    Args:
        rows: Of `problem`.
        problem: Its norm is l1 or linf.
        radius: Of the ball in which the conflicts should hold.
        members: Of each conflict, followed by NO_ROW.
        multipliers: Of `members`.
    """
    if not len(slots := np.flatnonzero((members != NO_ROW).any(axis=0))):
        return 0.0
    members, best = members[:, : slots[-1] + 1], multipliers[:, : slots[-1] + 1]
    vectors, is_positive = rows.rows[members], rows.intercept_signs[members] > 0.0
    dual_norm = problem.regulariser.dual_norm
    cap = 0.0 if problem.loss_function.is_step else problem.cap
    alphas, min_values = best, np.full(len(best), np.inf)
    with np.errstate(all="ignore"):  # a conflict whose step is NaN keeps its best multipliers
        for step in range(STEP_COUNT):
            alphas = rows.balance_classes(members, alphas)
            gammas = np.vecmat(alphas, vectors)
            conjugates = radius * compute_norm(gammas, dual_norm)
            values = conjugates + cap * alphas.max(axis=1)
            is_better = values < min_values
            min_values[is_better], best[is_better] = values[is_better], alphas[is_better]
            gradients = radius * np.matvec(vectors, _compute_smooth_gradient(gammas, dual_norm))
            gradients += cap * _compute_smooth_gradient(alphas, "linf")
            for is_in_class in is_positive, ~is_positive:
                weights = alphas * is_in_class
                means = np.vecdot(weights, gradients) / (weights.sum(axis=1) + 1e-300)
                gradients -= is_in_class * means[:, None]
            lengths = (conjugates + 0.1) / np.vecdot(alphas, gradients * gradients)
            log_steps = INITIAL_STEP * STEP_DECAY**step * lengths[:, None] * gradients
            alphas = alphas * np.exp(-np.clip(log_steps, -MAX_LOG_STEP, MAX_LOG_STEP))
    return STEP_COUNT * (1e5 + 0.3 * vectors.size + 20.0 * (best.size + gammas.size))
