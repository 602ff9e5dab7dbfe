"""The predictor of minimum norm that puts a few rows on or beyond the margin, in exact arithmetic.

It decides what floating point cannot: whether rows that tie on the margin to within rounding error
can all reach it inside the ball.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rampmip.arrays import Floats
from rampmip.model.regulariser import Regulariser

type Fractions = NDArray[np.object_]

# The cost of violating the rows. It exceeds any norm within the limits on data and options by so
# much that the multipliers of infeasible rows are a Farkas certificate to any precision needed.
VIOLATION_COST = 2**1024


class MinNormSolution(NamedTuple):
    """A primal and dual solution. Every w within the bounds for which some intercept puts all rows
    at t >= 1 satisfies <gamma, w> >= dual_value."""

    coef: Fractions
    intercept: Fraction
    violation: Fraction  # the rows reach t = 1 - violation; positive only if no w gives t >= 1
    multipliers: Fractions  # one for each row
    gamma: Fractions
    dual_value: Fraction


def to_fractions(values: ArrayLike) -> Fractions:
    """Return an object array of the fractions that equal `values`."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values).astype(object))


def _solve_complementarity(matrix: Fractions, offsets: Fractions) -> Fractions:
    """Return x >= 0 with s = matrix @ x + offsets >= 0 and <x, s> = 0, by Lemke's method with the
    lexicographic ratio test. `matrix` must be positive semidefinite, a solution must exist, and
    some offset must be negative."""
    size = len(offsets)
    # The columns are: the basic variables' values, s, x, and the artificial variable.
    tableau = to_fractions(np.column_stack([offsets, np.eye(size), -matrix, -np.ones(size)]))
    basis, entering = np.arange(1, size + 1), 2 * size + 1
    row = min(range(size), key=lambda i: tableau[i].tolist())
    while True:
        tableau[row] /= tableau[row, entering]
        others = np.setdiff1d(np.flatnonzero(tableau[:, entering]), row)
        columns = np.flatnonzero(tableau[row])
        tableau[np.ix_(others, columns)] -= np.outer(
            tableau[others, entering], tableau[row, columns]
        )
        leaving, basis[row] = int(basis[row]), entering
        if leaving == 2 * size + 1:
            values = to_fractions(np.zeros(2 * size + 1))
            values[basis] = tableau[:, 0]
            return values[size + 1 :]
        entering = leaving + size if leaving <= size else leaving - size
        candidates, column = np.flatnonzero(tableau[:, entering] > 0), 0
        while len(candidates) > 1:
            ratios = tableau[candidates, column] / tableau[candidates, entering]
            candidates, column = candidates[ratios == ratios.min()], column + 1
        row = int(candidates[0])


def minimise_norm_exactly(
    regulariser: Regulariser, normals: Fractions, signs: Floats
) -> MinNormSolution:
    """Minimise the norm of w subject to t_i = <normals[i], w> + signs[i] b >= 1.

    Args:
        regulariser: Gives the norm and the bounds on w. Its radius is ignored.
        normals: One row of coefficients for each constraint.
        signs: The coefficient of the intercept b in each constraint: -1, 1, or 0 without one.
    """
    row_count, d = normals.shape
    # The variables are non-negative: the positive and negative parts of w and of b, a bound on
    # every |w_j| (for linf), and the violation. These matrices select them.
    identity = np.eye(2 * d + 4, dtype=int)
    positive, negative = identity[:d], identity[d : 2 * d]
    w, b, max_coef, violation = positive - negative, identity[-4] - identity[-3], *identity[-2:]

    has_lower, has_upper = np.isfinite(regulariser.lower), np.isfinite(regulariser.upper)
    bound_normals = np.vstack([positive[has_lower, :d], -positive[has_upper, :d]])
    blocks = [normals @ w + np.outer(signs.astype(int), b) + violation, bound_normals @ w]
    limits = [np.ones(row_count), regulariser.lower[has_lower], -regulariser.upper[has_upper]]
    if regulariser.norm == "linf":
        blocks, limits = [*blocks, max_coef - positive - negative], [*limits, np.zeros(d)]
    constraints, right_sides = to_fractions(np.vstack(blocks)), to_fractions(np.concatenate(limits))
    norm_costs = {"l2": 0 * max_coef, "l1": (positive + negative).sum(axis=0), "linf": max_coef}
    costs = to_fractions(norm_costs[regulariser.norm]) + to_fractions(violation) * VIOLATION_COST

    hessian = w.T @ w * (regulariser.norm == "l2")
    zeros = np.zeros((len(constraints), len(constraints)), dtype=int)
    solution = _solve_complementarity(
        np.block([[hessian, -constraints.T], [constraints, zeros]]), np.append(costs, -right_sides)
    )
    primal, dual = np.split(solution, [len(identity)])
    return MinNormSolution(
        coef=w @ primal,
        intercept=b @ primal,
        violation=primal[-1],
        multipliers=dual[:row_count],
        gamma=dual[: row_count + len(bound_normals)] @ np.vstack([normals, bound_normals]),
        dual_value=dual @ right_sides,
    )
