"""The Pyomo model for users, with `w` and `b` in the data's units."""

import numpy as np
import pyomo.environ as pyo

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.mip.builder import assemble_model
from rampmip.mip.choices import (
    DEFAULT_ACCURACY,
    HIGHS_INTEGRALITY_TOLERANCE,
    L2_FORMS,
    MIN_ACCURACY,
    TIGHTENINGS,
)
from rampmip.mip.formulation import Formulation, compute_max_intercept, create_plain_formulation
from rampmip.mip.scaling import MAX_LEAK, compute_leak, require_solvable, scale_formulation
from rampmip.model import validation
from rampmip.model.minimum_margin import impose_minimum_margin
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm
lazy from rampmip.mip.tightened import create_tightened_formulation  # loads the compiled solvers


def build_model(
    problem: Problem,
    *,
    l2: str = "polyhedral",
    accuracy: float = DEFAULT_ACCURACY,
    tighten: str = "none",
    max_norm: float | None = None,
    max_intercept: float | None = None,
    integrality_tolerance: float = HIGHS_INTEGRALITY_TOLERANCE,
) -> pyo.ConcreteModel:
    """Build the big-M model, with variables `w[feature]`, `b`, `xi[row]` and `z[row]`.

    Args:
        problem: The data and options. A zero-one problem gets the least minimum margin that
            `integrality_tolerance` allows, the parameter `min_margin`, so its model's optimum is
            only an upper bound.
        l2: "polyhedral" for a linear model, whose optimum is a lower bound; or "quadratic" for the
            exact norm, which HiGHS and GLPK do not accept.
        accuracy: The polyhedron underestimates the squared norm by at most `accuracy *
            max_norm**2`.
        tighten: "none", "lp" or "tree". A tightened model contains only the predictors that are as
            good as a heuristic's, so an added constraint can make it infeasible.
        max_norm, max_intercept: An untightened model is exact for every predictor with norm(w) <=
            `max_norm` and |b + <center, w>| <= `max_intercept`. All three are parameters of the
            model. `center` is 0 unless the columns' offsets would make M too large and
            `max_intercept` is None.
        integrality_tolerance: That of the solver that will read the model, by default HiGHS's.
            InputError is raised if M is too large for it.
    """
    validation.require_choice("l2", l2, L2_FORMS)
    validation.require_choice("tighten", tighten, TIGHTENINGS)
    validation.require_positive_number("integrality_tolerance", integrality_tolerance)
    if not MIN_ACCURACY <= validation.require_positive_number("accuracy", accuracy) < 1.0:
        raise InputError(f"accuracy must lie between {MIN_ACCURACY:g} and 1, not {accuracy!r}")
    remedy = "lower the radius or C, or scale the columns"
    if is_zero_one := problem.loss_function.is_scale_free:
        min_margin = float(f"{1.5 * len(problem.features) * integrality_tolerance / MAX_LEAK:.2g}")
        problem = impose_minimum_margin(problem, min_margin)
        remedy = "use the hard-margin loss with a radius"
    if tighten != "tree":
        remedy += ", or pass tighten='tree' (--tighten tree)"
    objective_limit = None
    if tighten == "none":
        radius = _resolve_max_norm(problem, max_norm)
        form = _create_untightened(problem, radius, max_intercept, integrality_tolerance)
    elif max_norm is None and max_intercept is None:
        form, objective_limit = create_tightened_formulation(problem, tighten == "tree")
    else:
        raise InputError("max_norm and max_intercept apply only to a model that is not tightened")

    scaled = scale_formulation(form, accuracy if l2 == "polyhedral" else None)
    require_solvable(scaled, integrality_tolerance, remedy)
    model = assemble_model(scaled)
    if not model.objective.polynomial_degree():
        constant = pyo.value(model.objective)  # Pyomo's writers log a warning for a constant
        model.constant = pyo.Var(bounds=(constant, constant))
        model.objective.expr = model.constant
    elif objective_limit is not None:
        model.cutoff = pyo.Constraint(expr=model.objective.expr / objective_limit <= 1.0)
    if is_zero_one:
        model.min_margin = pyo.Param(initialize=min_margin)
    model.max_norm = pyo.Param(initialize=form.radius)
    if problem.fit_intercept:
        model.max_intercept = pyo.Param(initialize=float(form.max_abs_bounds[-1]))
        center = {} if form.center is None else zip(model.w, form.center.tolist(), strict=True)
        model.center = pyo.Param(model.features, initialize=dict(center), default=0.0)
    return model


def _resolve_max_norm(problem: Problem, max_norm: float | None) -> float:
    regulariser = problem.regulariser
    if max_norm is None:
        min_penalty = regulariser.compute_penalty(regulariser.min_norm_coef)
        max_loss = problem.cap * float(problem.costs.sum())
        return regulariser.compute_max_norm(min_penalty + max_loss)
    if problem.C is None:
        raise InputError("max_norm applies to the penalised form; the bounded one has its radius")
    radius = validation.require_positive_number("max_norm", max_norm)
    if radius < compute_norm(regulariser.min_norm_coef, problem.norm):
        raise InputError(f"no coefficients within the bounds have norm at most {max_norm}")
    return radius


def _create_untightened(
    problem: Problem, radius: float, max_intercept: float | None, integrality_tolerance: float
) -> Formulation:
    """Center the columns only if M requires it, since that narrows the range of b."""
    rows = np.flatnonzero(problem.weights)

    def create_formulation(center: Floats | None) -> Formulation:
        bound = max_intercept or compute_max_intercept(problem, radius, center)
        return create_plain_formulation(problem, rows, problem.costs[rows], radius, bound, center)

    if max_intercept is not None:
        validation.require_positive_number("max_intercept", max_intercept)
    form = create_formulation(None)
    can_center = problem.fit_intercept and max_intercept is None
    if can_center and compute_leak(form, integrality_tolerance) > MAX_LEAK:
        X = problem.X[rows]
        return create_formulation((X.min(axis=0) + X.max(axis=0)) / 2.0)
    return form
