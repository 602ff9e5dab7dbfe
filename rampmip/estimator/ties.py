"""Choosing the maximum-margin predictor among tied optima of the bounded form."""

from dataclasses import replace

import numpy as np

from rampmip.heuristics.widest_margin import fit_separator
from rampmip.model.options import Options
from rampmip.model.problem import Problem
from rampmip.model.result import Result, Status
from rampmip.model.state import SolveState

CLEARANCE = 1e-7  # relative; keeps rounding error from giving a support vector a loss


def maximise_margin(problem: Problem, result: Result) -> Result:
    """If every uncapped row of `result` has zero loss, all separators of those rows in the ball
    tie, and some generalise poorly. Return `result` with the one of minimum norm."""
    if problem.radius is None or result.is_constant or result.status is Status.TIME_LIMIT:
        return result
    losses = problem.losses(problem.margins(result.coef, result.intercept))
    is_uncapped = (problem.weights > 0) & (losses < problem.cap)
    if not is_uncapped.any() or losses[is_uncapped].max() > CLEARANCE:
        return result
    restricted = problem.restrict_to_support(result.coef)
    coef, intercept = fit_separator(restricted, is_uncapped, problem.radius)

    run = SolveState(problem, Options())
    run.objective = np.inf
    factor = 1.0 + CLEARANCE
    if run.try_solution(factor * coef, factor * intercept) > result.objective:
        return result
    scored = run.create_result(result.engine)
    fields = ("objective", "coef", "intercept", "accuracy", "capped_rows", "is_constant")
    lower_bound = min(result.lower_bound, scored.objective)
    return replace(result, lower_bound=lower_bound, **{key: getattr(scored, key) for key in fields})
