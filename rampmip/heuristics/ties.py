"""Rows that tie on the margin of a step loss, decided in exact arithmetic.

In decimal data, several rows often reach the margin exactly at a point of the sphere. As doubles
they then miss it, or clear it, by about 1e-17, which no kernel can resolve.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.convex.exact import Fractions, MinNormSolution, minimise_norm_exactly, to_fractions
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.model.tolerances import MARGIN_TOLERANCE, MIN_CONFLICT_DEPTH

MAX_EXACT_SIZE = 64  # rows plus three times the features; an exact solve then takes about a second
ROUNDING_ATTEMPTS = 100


class Conflict(NamedTuple):
    """A proof that `rows` cannot all reach the margin: with these multipliers, a node in which
    they are all uncapped has a dual bound of at least 1."""

    rows: Ints
    multipliers: Fractions
    gamma: Fractions


class Tie(NamedTuple):
    rows: Ints  # those that determine the predictor of minimum norm
    conflict: Conflict | None  # None if they can all reach the margin


def _find_conflict(
    presolved: PresolvedProblem, rows: Ints, solution: MinNormSolution
) -> Conflict | None:
    """Return the conflict if <gamma, w> >= dual_value has no solution in the ball."""
    regulariser, radius = presolved.problem.regulariser, Fraction(presolved.radius)
    gamma, dual_value = solution.gamma, solution.dual_value
    if dual_value <= 0 or (regulariser.is_penalised and not solution.violation):
        return None
    # A lower bound on dual_value - radius * dual_norm(gamma), with no square root.
    if regulariser.norm == "l2":
        depth = (dual_value**2 - radius**2 * (gamma @ gamma)) / (2 * dual_value)
    else:
        magnitudes = np.abs(gamma).tolist()
        depth = dual_value - radius * (max if regulariser.norm == "l1" else sum)(magnitudes)
    max_margin = 1.0 + presolved.radius * presolved.dual_norms[rows].max()
    if depth <= Fraction(MIN_CONFLICT_DEPTH * max_margin) * solution.multipliers.sum():
        return None
    support = np.flatnonzero(solution.multipliers)
    return Conflict(rows[support], solution.multipliers[support] / depth, gamma / depth)


def _generate_roundings(coef: Floats) -> Iterator[Floats]:
    """Yield `coef`, then vectors that differ from it by a few units in the last place."""
    yield coef
    rng = np.random.default_rng(0)
    for _ in range(ROUNDING_ATTEMPTS):
        steps = rng.integers(-3, 4, len(coef)) * rng.integers(0, 2, len(coef))
        yield coef + steps * np.spacing(coef) * (coef != 0.0)


def _round_solution(
    run: SolveState, presolved: PresolvedProblem, rows: Ints, solution: MinNormSolution
) -> None:
    """Submit a predictor of doubles near `solution` that puts `rows` on or beyond the margin."""
    problem, source_rows = run.problem, presolved.source_rows[rows]
    X, is_positive = to_fractions(problem.X[source_rows]), problem.y[source_rows] > 0
    margin, centre = Fraction(problem.margin), to_fractions(presolved.centre)
    target_intercept = margin * solution.intercept - centre @ solution.coef
    for rounded in _generate_roundings(solution.coef.astype(float)):
        coef = problem.round_inward(rounded)
        scores = X @ to_fractions(coef)
        lower = max(margin - scores[is_positive], default=-math.inf)
        upper = min(-margin - scores[~is_positive], default=math.inf)
        nearest = float(min(max(target_intercept, lower), upper))
        neighbours = nearest, math.nextafter(nearest, math.inf), math.nextafter(nearest, -math.inf)
        for intercept in neighbours if problem.fit_intercept else (0.0,):
            if lower <= intercept <= upper:
                run.try_solution(coef, intercept)
                return


def analyse_tie(run: SolveState, presolved: PresolvedProblem, z: Floats, rows: Ints) -> Tie | None:
    """Decide whether some rows can all reach the margin. If so, submit a predictor that does it,
    provided that one can be found among the doubles.

    Args:
        run: Receives the predictor, and is charged for the work.
        presolved: The problem.
        z: A point at which `rows` reach the margin to within the kernels' tolerance.
        rows: Indices of presolved rows.

    Returns:
        The tie, or None if there is none or it has too many rows or features.
    """
    problem, centre = run.problem, presolved.centre
    X, signs = problem.X[presolved.source_rows[rows]], problem.y[presolved.source_rows[rows]]
    margins, is_active = z @ presolved.columns[:, rows], np.zeros(len(rows), bool)
    # Row generation: the exact solve includes only the rows that have been on or near the margin.
    while (is_new := ~is_active & (margins < 1.0 + 2.0 * MARGIN_TOLERANCE)).any():
        new = np.flatnonzero(is_new)
        is_active[new[np.argsort(margins[new])[: len(z) + 1]]] = True
        size = np.count_nonzero(is_active) + 3 * len(centre)
        if size > MAX_EXACT_SIZE or run.get_stop_status():
            return None
        run.work += 2e3 * size**3
        scales = to_fractions(signs[is_active, None]) / Fraction(problem.margin)
        normals = scales * (to_fractions(X[is_active]) - to_fractions(centre))
        solution = minimise_norm_exactly(
            problem.regulariser, normals, signs[is_active] * problem.fit_intercept
        )
        if conflict := _find_conflict(presolved, rows[is_active], solution):
            return Tie(conflict.rows, conflict)
        if solution.violation or (np.abs(solution.coef) > 2.0 * presolved.radius).any():
            return None
        scores = (X - centre) @ solution.coef.astype(float) / problem.margin
        margins = signs * (scores + float(solution.intercept))
    if not is_active.any():
        return None
    _round_solution(run, presolved, rows[is_active], solution)
    return Tie(rows[is_active][np.flatnonzero(solution.multipliers)], None)
