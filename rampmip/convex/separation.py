"""Gordan's alternative: either some z has <a_i, z> > 0 for every row, or the rows have a conflict,
which is a non-negative and non-zero mu with sum_i mu_i a_i = 0. Both are decided exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import nnls

from rampmip.arrays import Floats, Ints

type Integers = NDArray[np.object_]

MIN_SINGULAR_VALUE = 1e-9  # relative; below it, whitening would mostly amplify rounding error
MIN_SEPARATION = 1e-6  # of unit rows after whitening, for a direction that needs no exact check
MAX_EXACT_ROWS = 72  # the time of an exact solve grows with the fifth power of this


class Conflict(NamedTuple):
    rows: Ints
    multipliers: Integers  # positive


def to_integers(values: Floats) -> Integers:
    """Return `values` times a power of two that makes every entry an integer."""
    ratios = [value.as_integer_ratio() for value in values.ravel().tolist()]
    unit = max((denominator for _, denominator in ratios), default=1)
    return np.array([n * (unit // d) for n, d in ratios], object).reshape(values.shape)


def to_floats(values: Integers) -> Floats:
    """Return the nearest doubles to `values` divided by their largest magnitude."""
    return (values / max(1, np.abs(values).max())).astype(float)


def _normalise_rows(rows: Floats) -> Floats:
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True, initial=0.0), 1e-300)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1.0)


def whiten_rows(rows: Floats) -> tuple[Floats, Floats]:
    """Return `rows` @ axes with unit lengths and about uncorrelated columns, and those axes."""
    scales = 1.0 / np.maximum(np.abs(rows).max(axis=0), 1e-200)
    _, values, vectors = np.linalg.svd(_normalise_rows(rows * scales), full_matrices=False)
    is_kept = values > MIN_SINGULAR_VALUE * values[0]
    axes = scales[:, None] * vectors[is_kept].T / values[is_kept]
    return _normalise_rows(rows @ axes), axes


def estimate_separation(unit_rows: Floats) -> tuple[Floats | None, Ints]:
    """Return a direction that separates `unit_rows` by MIN_SEPARATION, or else None; and the rows
    that span the point of their convex hull that is nearest to the origin."""
    matrix = np.vstack([unit_rows.T, np.ones(len(unit_rows))])
    weights = nnls(matrix, np.eye(len(matrix))[-1], maxiter=100 * sum(matrix.shape))[0]
    direction = weights @ unit_rows
    is_separated = (unit_rows @ direction).min() > MIN_SEPARATION * np.linalg.norm(direction)
    return direction if is_separated else None, np.flatnonzero(weights > 1e-12)


def _solve_alternative(rows: Integers) -> Conflict | Integers:
    """Phase 1 of the simplex method for sum_i mu_i (a_i, s) = (0, s), with integer pivoting and
    Bland's rule. If that is infeasible, the dual solution is a separating direction; with s as
    large as the entries, it has a margin that survives rounding."""
    is_used = (rows != 0).any(axis=0)
    count, size = len(rows), int(is_used.sum()) + 1
    tableau = np.zeros((size + 1, count + size + 1), object)
    tableau[: size - 1, :count] = rows[:, is_used].T
    tableau[size - 1, :count] = tableau[size - 1, -1] = np.abs(rows).max(initial=1)
    tableau[-1] = -tableau.sum(axis=0)
    tableau[np.arange(size), count + np.arange(size)] = 1
    basis, divisor, pivot_count = count + np.arange(size), 1, 0
    while tableau[-1, -1] and len(candidates := np.flatnonzero(tableau[-1, :count] < 0)):
        entering, pivot_count = candidates[0], pivot_count + 1
        if pivot_count < 2 * size:  # Dantzig's rule is faster, but can cycle
            entering = tableau[-1, :count].argmin()
        column = tableau[:, entering].copy()
        k, *others = sorted(np.flatnonzero(column[:size] > 0), key=basis.item)
        for i in others:
            k = i if tableau[i, -1] * column[k] < tableau[k, -1] * column[i] else k
        pivot_row = tableau[k].copy()
        tableau = (tableau * column[k] - np.outer(column, pivot_row)) // divisor
        tableau[k], divisor, basis[k] = pivot_row, column[k], entering
    if tableau[-1, -1]:
        direction = np.zeros(rows.shape[1], object)
        direction[is_used] = tableau[-1, count : count + size - 1] - divisor
        return direction
    multipliers = tableau[:size, -1]
    return Conflict(basis[multipliers > 0], multipliers[multipliers > 0])


def separate_exactly(rows: Integers, start: Ints) -> Conflict | Integers | None:
    """Return a conflict among `rows`, or a direction that separates them, by constraint generation
    from the rows `start`. Return None if that needs more than MAX_EXACT_ROWS."""
    while len(start) <= MAX_EXACT_ROWS:
        solution = _solve_alternative(rows[start])
        if isinstance(solution, Conflict):
            return solution._replace(rows=start[solution.rows])
        margins = rows @ solution
        if not len(violated := np.flatnonzero(margins <= 0)):
            return solution
        start = np.append(start, violated[np.argsort(margins[violated], kind="stable")[:2]])
    return None
