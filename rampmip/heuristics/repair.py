"""Converting a kernel's point to a predictor of doubles that attains the kernel's objective.

At an optimum some rows lie exactly on the margin, and rounding can move them below it. Under a
step loss that costs the whole row; under the ramp loss it matters if `C` is large or the optimum
is near 0.
"""

from collections.abc import Iterator

import numpy as np

from rampmip.arrays import Floats
from rampmip.convex.hinges import HingeSolver
from rampmip.model.compensated_arithmetic import (
    compute_compensated_scores,
    compute_scores_with_errors,
)
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Predictor
from rampmip.model.state import SolveState
from rampmip.model.tolerances import (
    DEFAULT_GAP,
    MARGIN_TOLERANCE,
    NEAR_ZERO,
    REPAIR_GAP_FRACTION,
)

# Relative increases of every margin, in the order in which they are tried.
CLEARANCES = (2.0 * MARGIN_TOLERANCE, 5e-11, 1e-7, 1e-5)
ROUNDED_BITS = 24
ALIGNMENT_CELLS = 20_000  # candidates times features
EXACT_PENALTY_FACTOR = 1e4  # a hinge this many times the total cost acts as a constraint


def _round_predictor(predictor: Predictor) -> Predictor:
    """Round to `ROUNDED_BITS` bits of the largest entry, which restores ties in integer data."""
    values = np.append(*predictor)
    unit = np.ldexp(1.0, np.frexp(np.abs(values).max())[1] - ROUNDED_BITS)
    rounded = np.round(values / unit) * unit
    return Predictor(rounded[:-1], float(rounded[-1]))


def _align_intercept(presolved: PresolvedProblem, z: Floats) -> Predictor:
    """Return the predictor of `z`, with its coefficients reduced by up to 1e-11 of their size so
    that the intercept is nearly a double. On columns far from zero, its rounding error would
    otherwise move every margin."""
    coef, offset = presolved.to_predictor(z).coef, presolved.intercept_unit * z[-1]
    factors = 1.0 - 1e-11 * np.random.default_rng(0).random(ALIGNMENT_CELLS // len(coef))
    candidates = np.outer(factors, coef)
    intercepts = compute_compensated_scores(candidates, -presolved.centre, offset)
    errors, _ = compute_scores_with_errors(candidates, -presolved.centre, offset, -intercepts)
    best = np.abs(errors).argmin()
    return Predictor(candidates[best], float(intercepts[best]))


def _refit_with_clearance(
    run: SolveState, presolved: PresolvedProblem, z: Floats, clearance: float
) -> Predictor:
    """Minimise again, with every hinge's breakpoint moved to 1 + `clearance`. The rows that are
    capped at `z` are left out, and for a step loss the others are constraints."""
    is_uncapped = z @ presolved.columns >= presolved.cap_threshold - 2.0 * MARGIN_TOLERANCE
    is_step = presolved.problem.loss_function.is_step
    costs = EXACT_PENALTY_FACTOR * presolved.costs.sum() if is_step else presolved.costs
    solver = HingeSolver(presolved, 1.0 + clearance)
    return presolved.to_predictor(
        solver.minimise_hinges(costs * is_uncapped, should_stop=run.get_stop_status)
    )


def _generate_candidates(
    run: SolveState, presolved: PresolvedProblem, z: Floats, expected: float
) -> Iterator[Predictor]:
    """Yield predictors near `z`, the cheapest and most likely to attain `expected` first."""
    if presolved.problem.loss_function.is_step or expected < NEAR_ZERO:
        yield presolved.to_predictor(z * (1.0 + CLEARANCES[0]))
    yield presolved.to_predictor(z)
    predictor = presolved.to_predictor(z, is_sparse=False)
    yield predictor
    for clearance in CLEARANCES:
        yield presolved.to_predictor(z * (1.0 + clearance))
    yield _round_predictor(predictor)
    if abs(predictor.intercept) > 1e4 * presolved.problem.margin:
        for clearance in CLEARANCES:
            yield _align_intercept(presolved, z * (1.0 + clearance))
    for clearance in CLEARANCES:
        yield _refit_with_clearance(run, presolved, z, clearance)


def try_point(run: SolveState, presolved: PresolvedProblem, z: Floats, expected: float) -> None:
    """Submit predictors near a kernel's point until one attains the kernel's objective.

    Args:
        run: Scores each predictor, and keeps the best.
        presolved: The problem whose coordinates `z` is in.
        z: The point.
        expected: The objective that the kernel computed for `z`.
    """
    tolerance = REPAIR_GAP_FRACTION * min(run.options.gap, DEFAULT_GAP) * expected
    if not expected < run.objective - 0.1 * tolerance:
        return
    for predictor in _generate_candidates(run, presolved, z, expected):
        run.try_solution(*predictor)
        if run.objective <= expected + tolerance or run.stop_status or run.seconds_left <= 0:
            return
