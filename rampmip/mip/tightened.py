"""The engine's tightening, converted to the data's units."""

from dataclasses import replace

import numpy as np

from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.mip.formulation import Formulation, create_plain_formulation
from rampmip.mip.tightening import improve_incumbent, tighten_formulation
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.problem import Problem
from rampmip.model.state import SolveState
from rampmip.model.tolerances import NEAR_ZERO
from rampmip.model.validation import LARGEST

CUTOFF_SLACK = 1e-5  # relative; above solvers' feasibility tolerances


def create_tightened_formulation(problem: Problem, tree_bounds: bool) -> tuple[Formulation, float]:
    """A formulation that holds every predictor as good as the incumbent, and an objective limit
    just above the incumbent's. Equal rows are merged under the index of one of them.

    `tree_bounds` permits a short tree search.
    """
    run = SolveState(_disable_sphere_rule(problem), Options(engine="mip", tree_bounds=tree_bounds))
    presolved = presolve(run.problem, run.objective)
    improve_incumbent(run, IncumbentSearch(run, presolved))
    presolved = presolved.restrict_to_objective(run.objective + run.absolute_gap)
    tightened = tighten_formulation(run, presolved)

    units = np.diag(presolved.axes)
    center = presolved.centre if problem.fit_intercept else None
    if problem.fit_intercept:
        units = np.append(units, presolved.intercept_unit)
    lower, upper = units * tightened.box_lower, units * tightened.box_upper
    form = create_plain_formulation(
        problem,
        presolved.source_rows,
        presolved.costs,
        presolved.radius,
        float(max(-lower[-1], upper[-1])),
        center,
    )
    form = replace(
        form,
        box_lower=np.maximum(lower, form.box_lower),
        box_upper=np.minimum(upper, form.box_upper),
        margin_lower=tightened.margin_lower,
        margin_upper=tightened.margin_upper,
        conflicts=tightened.conflicts,
    )
    min_objective = NEAR_ZERO * min(1.0, problem.cap * float(presolved.costs.sum()))
    return form, run.objective + CUTOFF_SLACK * max(run.objective, min_objective)


def _disable_sphere_rule(problem: Problem) -> Problem:
    """Add redundant finite bounds. The sphere rule discards predictors inside the ball, one of
    which may be the optimum under a user's constraints."""
    if problem.radius is None:
        return problem
    bound = min(2.0 * problem.radius, LARGEST)
    return problem.replace(
        lower=np.maximum(problem.lower, -bound), upper=np.minimum(problem.upper, bound)
    )
