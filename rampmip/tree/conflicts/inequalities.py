"""The valid inequality of a conflict.

For any alpha >= 0 in which the intercept cancels, and gamma = sum_i alpha_i y_i x_i, a predictor
with norm(w) <= r has sum_i alpha_i (1 - t_i) >= D = sum_i alpha_i - r dual(gamma). An uncapped row
has 1 - t_i <= loss_i, and 1 - t_i <= 0 under a step loss. So sum_i v_i loss_i >= D holds with
v_i = max(alpha_i, D / cap), or D / cap under a step loss: if a row is capped, its term suffices.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.regulariser import compute_norm
from rampmip.tree.conflicts.separation import NO_ROW

SLACK = 1e-9  # relative to sum_i alpha_i; for the checker, which rounds the multipliers
MIN_DEPTH = 1e-3  # of D, relative to sum_i alpha_i


class Conflicts(NamedTuple):
    """The first axis of every array is the conflict. Padding has NO_ROW and zeros."""

    members: Ints
    multipliers: Floats  # alpha
    loss_weights: Floats  # v
    bounds: Floats  # D
    search_weights: Floats  # the final weight of the trial that found it

    def take_conflicts(self, indices: np.ndarray) -> Conflicts:
        """Return a copy of the conflicts that `indices`, or a mask, selects."""
        return Conflicts._make(array[indices] for array in self)


class ConflictRows:
    """The rows of `presolved` as functions of w and the centred intercept. The inequalities hold
    for the predictors in its box."""

    def __init__(self, presolved: PresolvedProblem) -> None:
        self._presolved, problem, d = presolved, presolved.problem, len(presolved.axes)
        signs = problem.y[presolved.source_rows]
        self.rows = signs[:, None] * (problem.X[presolved.source_rows] - presolved.centre)
        self.rows /= problem.margin
        self.intercept_signs = signs * problem.fit_intercept
        extents = np.abs(presolved.box).max(axis=0)
        max_intercept = extents[d:].sum() * presolved.intercept_unit / problem.margin
        max_coef = np.maximum(np.abs(presolved.axes) @ extents[:d], presolved.radius)
        self._max_margins = np.einsum("ij,j->i", np.abs(self.rows), max_coef) + max_intercept + 1.0

    def compute_gammas(self, members: Ints, multipliers: Floats) -> Floats:
        """Return gamma for each conflict with these `members` and `multipliers`."""
        gammas = np.zeros((len(members), self.rows.shape[1]))
        for slot in np.flatnonzero(multipliers.any(axis=0)):
            gammas += multipliers[:, slot, None] * self.rows[members[:, slot]]
        return gammas

    def balance_classes(self, members: Ints, multipliers: Floats) -> Floats:
        """Scale `multipliers` to a sum of 1 in which the intercept cancels; or else to NaN."""
        if not self._presolved.problem.fit_intercept:
            return multipliers / multipliers.sum(axis=1, keepdims=True)
        is_positive = self.intercept_signs[members] > 0.0
        parts = np.array([multipliers * is_positive, multipliers * ~is_positive])
        return 0.5 * (parts / parts.sum(axis=2, keepdims=True)).sum(axis=0)

    def create_conflicts(
        self, members: Ints, multipliers: Floats, search_weights: Floats, radius: float
    ) -> Conflicts:
        """Return the inequalities with D > 0 that the non-negative `multipliers` of `members` prove
        within `radius`, which is at most the problem's, with their `search_weights`."""
        problem = self._presolved.problem
        scale = float(self._presolved.costs.mean())  # the checker's grid is fine in these units
        with np.errstate(all="ignore"):
            multipliers = scale * self.balance_classes(members, multipliers)
            gammas = self.compute_gammas(members, multipliers)
            conjugates = radius * compute_norm(gammas, problem.regulariser.dual_norm)
            # Every sum has at most this relative error, also the one that cancels the intercept.
            relative_error = (members.shape[1] + self.rows.shape[1] + 16) * 2.0**-50
            errors = relative_error * (multipliers * self._max_margins[members]).sum(axis=1)
            bounds = (1.0 - SLACK) * scale - conjugates - errors
            loss_weights = (1.0 + SLACK) * np.maximum(
                multipliers * (not problem.loss_function.is_step),
                (members != NO_ROW) * (bounds[:, None] / problem.cap),
            )
        conflicts = Conflicts(members, multipliers, loss_weights, bounds, search_weights)
        return conflicts.take_conflicts(bounds > MIN_DEPTH * scale)
