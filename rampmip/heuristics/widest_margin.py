"""Of the predictors that have the same rows correct, the one with the widest margin on them."""

from collections.abc import Callable, Iterator

import numpy as np

from rampmip.arrays import Flags, Floats
from rampmip.convex.exact import minimise_norm_exactly, to_fractions
from rampmip.heuristics.hinge_fits import create_hinge_solver, presolve_for_hinges
from rampmip.model.problem import Predictor, Problem
from rampmip.model.regulariser import compute_norm
from rampmip.model.state import SolveState
from rampmip.model.validation import LARGEST, SMALLEST

MAX_EXACT_FEATURES = 14
MAX_SCALE_RATIO = 1e5  # of the columns' ranges, for which the floating-point fit is accurate
MARGIN_SHORTFALL = 1e-6


def fit_separator(
    problem: Problem, is_selected: Flags, max_norm: float, should_stop: Callable[[], object] = bool
) -> Predictor:
    """Return the predictor of least norm that puts the rows `is_selected` of `problem` on or beyond
    the margin, if one within `max_norm` does. `should_stop` is polled."""
    # The multipliers of the separation problem sum to at most max_norm^2 for l2, else max_norm,
    # so the hinge is an exact penalty with this C.
    C = float(np.clip(10.0 * max_norm ** (2 if problem.norm == "l2" else 1), SMALLEST, LARGEST))
    loss = "hard-margin" if problem.loss_function.is_scale_free else problem.loss
    separation = problem.replace(C=C, loss=loss, sample_weight=is_selected, class_weight=None)
    presolved = presolve_for_hinges(separation).restrict_to_objective(C)
    solver = create_hinge_solver(presolved)
    return presolved.to_predictor(solver.minimise_hinges(presolved.costs, 0.0, should_stop))


def _fit_separator_exactly(
    run: SolveState, problem: Problem, is_correct: Flags, margins: Floats
) -> Predictor:
    """By constraint generation, from the rows with the least `margins`."""
    signs = problem.y[is_correct]
    normals = to_fractions(signs[:, None] * problem.X[is_correct])
    signs = signs * problem.fit_intercept
    active = np.argsort(margins[is_correct], kind="stable")[: len(problem.features) + 1]
    while True:
        solution = minimise_norm_exactly(problem.regulariser, normals[active], signs[active])
        exact_margins = normals @ solution.coef + signs.astype(int) * solution.intercept
        if exact_margins.min() >= 1 - solution.violation or run.get_stop_status():
            return Predictor(solution.coef.astype(float), float(solution.intercept))
        active = np.append(active, np.argmin(exact_margins))


def _generate_separators(
    run: SolveState, is_correct: Flags, scaled: Predictor
) -> Iterator[Predictor]:
    problem = run.problem.restrict_to_support(scaled.coef)
    max_norm = float(compute_norm(scaled.coef, problem.norm))
    if len(np.unique(problem.y[is_correct])) == 1 and problem.fit_intercept:
        yield Predictor(np.zeros(len(scaled.coef)), float(problem.y[is_correct][0]))
        return
    fitted = fit_separator(problem, is_correct, min(max_norm, LARGEST), lambda: run.stop_status)
    margins, ranges = problem.margins(*fitted), np.ptp(problem.X[is_correct], axis=0)
    is_accurate = margins[is_correct].min() > 1.0 - MARGIN_SHORTFALL
    is_accurate &= (ranges[ranges > 0.0] > ranges.max() / MAX_SCALE_RATIO).all()
    if not is_accurate and len(ranges) <= MAX_EXACT_FEATURES and not run.get_stop_status():
        yield _fit_separator_exactly(run, problem, is_correct, problem.margins(*scaled))
    yield fitted
    yield scaled


def widen_margin(run: SolveState) -> None:
    """Replace the zero-one incumbent of `run` by the predictor of least norm that has t >= 1 on its
    correct rows, unless rounding that to doubles would lose a row."""
    problem, (coef, intercept) = run.problem, run.incumbent
    margins = problem.margins(coef, intercept)
    is_correct = (margins > 0.0) & (problem.weights > 0.0)
    if not is_correct.any() or not np.abs(coef).max() < LARGEST * margins[is_correct].min():
        return
    scaled = Predictor(coef / margins[is_correct].min(), intercept / margins[is_correct].min())
    for candidate in _generate_separators(run, is_correct, scaled):
        candidate = Predictor(problem.round_inward(candidate.coef), candidate.intercept + 0.0)
        if (problem.margins(*candidate)[is_correct] > 0.0).all():
            run.incumbent = candidate
            run.objective = min(run.objective, problem.objective(*candidate))
            return
