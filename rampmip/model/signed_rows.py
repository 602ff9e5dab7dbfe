"""The engines' form of a zero-one problem: the rows y (x, 1), with no rounding.

A predictor is z = (w, b), and row i costs c_i unless <a_i, z> > 0. Perturbing z loses no correct
row, so some optimum is generic: no non-zero row has <a_i, z> = 0. Hence exactly one of two opposite
rows is an error, and a sign constraint is a row that costs as much as all the others.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rampmip.arrays import Floats
from rampmip.model.problem import Predictor, Problem
from rampmip.model.tolerances import MAX_STEP_COUNT


@dataclass(frozen=True, eq=False)
class SignedRows:
    """`create_signed_rows` creates it. The order of the rows is the certificate's."""

    problem: Problem
    columns: Floats  # a_i is columns[:, i]
    costs: Floats  # c_i, in units of the objective; 0 if an opposite row is at least as heavy
    constant: float  # what opposite rows and zero rows cost every predictor
    data_row_count: int  # the sign constraints follow these

    def to_predictor(self, z: Floats) -> Predictor:
        """Return the predictor of the point `z`."""
        d = len(self.problem.features)
        return Predictor(z[:d], float(z[d:].sum()))

    def to_point(self, coef: Floats, intercept: float) -> Floats:
        """Return the point z of the predictor (`coef`, `intercept`)."""
        return np.append(coef, intercept)[: len(self.columns)]


def create_signed_rows(problem: Problem) -> SignedRows:
    """Merge the equal rows of `problem`, cancel opposite ones, and append its sign constraints."""
    has_weight, d = problem.weights > 0, len(problem.features)
    is_variable, size = problem.lower < problem.upper, d + problem.fit_intercept
    rows = np.c_[problem.X * is_variable, np.ones(len(problem.y))][has_weight, :size]
    rows *= problem.y[has_weight, None]
    # The union with its negation is symmetric, so reversing it maps each row to its opposite.
    rows, indices = np.unique(np.vstack([rows, -rows]) + 0.0, axis=0, return_inverse=True)
    totals = np.bincount(indices[: len(indices) // 2], problem.costs[has_weight], len(rows))
    shared = np.minimum(totals, totals[::-1])
    constant = 0.5 * (shared.sum() + shared[~rows.any(axis=1)].sum())
    signs = (problem.lower == 0.0) * 1.0 - (problem.upper == 0.0)
    sign_rows = np.zeros((np.count_nonzero(signs), size))
    sign_rows[np.arange(len(sign_rows)), np.flatnonzero(signs)] = signs[signs != 0.0]
    return SignedRows(
        problem,
        np.ascontiguousarray(np.vstack([rows[totals > 0], sign_rows]).T),
        np.append((totals - shared)[totals > 0], np.ones(len(sign_rows))),
        float(constant),
        int(np.count_nonzero(totals)),
    )


def count_objective_steps(problem: Problem) -> int | None:
    """Return the least N such that the objective of `problem` is always a multiple of 1 / N, or
    None if there is none up to `MAX_STEP_COUNT`. With equal weights, N is the number of rows."""
    if not problem.loss_function.is_step or problem.C is not None:
        return None
    values, counts = np.unique(problem.weights[problem.weights > 0], return_counts=True)
    multiples, unit = [], Fraction(values[0])
    for value in map(Fraction, values.tolist()):
        unit /= (value / unit).denominator
        multiples.append(value)
        if value > MAX_STEP_COUNT * unit:
            return None
    step_count = math.sumprod([value // unit for value in multiples], counts.tolist())
    return int(step_count) if step_count <= MAX_STEP_COUNT else None
