"""The norm in a Pyomo model: a ball in the bounded form, a penalty in the penalised one."""

import math
from typing import Any

import numpy as np
import pyomo.environ as pyo

from rampmip.mip.formulation import Formulation


def add_norm(model: pyo.ConcreteModel, form: Formulation, coefficients: list[Any]) -> Any:
    """Add to `model` the norm of `form.scales * coefficients`, and return the penalty, which is 0
    in the bounded form."""
    problem = form.problem
    terms = zip(model.features, form.scales.tolist(), coefficients, strict=True)
    w = {feature: scale * variable for feature, scale, variable in terms}
    if problem.norm == "linf" and problem.C is None:
        return 0.0  # the box is the ball
    if problem.norm == "l2":
        norm, limit, weight = _add_squared_norm(model, form, w), form.radius**2, 0.5
    else:
        norm, limit, weight = _add_polyhedral_norm(model, form, w), form.radius, 1.0
    if problem.C is not None:
        return weight * form.penalty_weight * norm
    model.ball = pyo.Constraint(expr=norm <= limit)
    return 0.0


def _add_variable(
    model: pyo.ConcreteModel, name: str, unit: float, upper: float, *index_sets: Any
) -> pyo.Var:
    """Add a variable in [0, upper]. `model.<name>` is `unit` times it: in the data's units."""
    variable = pyo.Var(*index_sets, bounds=(0.0, upper))
    model.add_component(name if unit == 1.0 else f"scaled_{name}", variable)
    if unit != 1.0:
        unscaled = pyo.Expression(*index_sets, rule=lambda _, j=None: unit * variable[j])
        model.add_component(name, unscaled)
    return variable


def _add_polyhedral_norm(model: pyo.ConcreteModel, form: Formulation, w: dict[Any, Any]) -> Any:
    """l1 sums one bound on |w_j| for each coefficient; linf has one bound for them all."""
    is_l1 = form.problem.norm == "l1"
    index_sets = [model.features] if is_l1 else []
    variable = _add_variable(model, "size", form.norm_unit, form.radius, *index_sets)
    size = variable if is_l1 else dict.fromkeys(w, variable)
    model.size_above = pyo.Constraint(model.features, rule=lambda _, j: w[j] <= size[j])
    model.size_below = pyo.Constraint(model.features, rule=lambda _, j: -w[j] <= size[j])
    return pyo.quicksum(variable.values())


def _add_squared_norm(model: pyo.ConcreteModel, form: Formulation, w: dict[Any, Any]) -> Any:
    if form.accuracy is None and form.tangents is None:
        return pyo.quicksum(term**2 for term in w.values())
    square = _add_variable(model, "square", form.norm_unit**2, form.radius**2, model.features)
    lower, upper = (form.scales * corner[: len(w)] for corner in (form.box_lower, form.box_upper))
    if form.accuracy is not None:
        max_error = form.accuracy * form.radius**2
        _add_folds(model, w, square, lower.tolist(), upper.tolist(), max_error)
    if form.tangents is not None:
        model.tangent = pyo.ConstraintList()
        # Over the box, a tangent outside it is weaker than the one at its face.
        for j, points in zip(w, np.clip(form.tangents, lower, upper).T, strict=True):
            for p in np.unique(points).tolist():
                model.tangent.add(square[j] >= 2.0 * p * w[j] - p * p)
    return pyo.quicksum(square.values())


def _add_folds(
    model: pyo.ConcreteModel,
    w: dict[Any, Any],
    square: pyo.Var,
    lower_bounds: list[float],
    upper_bounds: list[float],
    max_error: float,
) -> None:
    """Constrain sum(square) >= sum(w_j^2) - max_error, with a few rows for each j.

    On an interval of length s, the chord of x^2 is too high by h (s - h), where h is the distance
    to either end. Folding the interval in half gives h' = min(h, s - h) in [0, s/2], and
    h (s - h) = h' s/2 + h' (s/2 - h'). After k folds the last term is at most s^2 / 4^(k+1).
    """
    spans = [upper - lower for lower, upper in zip(lower_bounds, upper_bounds, strict=True)]
    unfolded_error = sum(span**2 for span in spans) / 4.0
    depth = math.ceil(math.log(max(unfolded_error / max_error, 4.0), 4.0))
    model.fold = pyo.Var(model.features, range(depth), domain=pyo.NonNegativeReals)
    model.folding = pyo.ConstraintList()
    for j, lower, upper, span in zip(w, lower_bounds, upper_bounds, spans, strict=True):
        distance, estimate = w[j] - lower, (lower + upper) * w[j] - lower * upper
        for level in range(depth):
            folded = model.fold[j, level]
            model.folding.add(folded <= distance)
            model.folding.add(folded <= span - distance)
            distance, span = folded, span / 2.0
            estimate = estimate - span * folded
        model.folding.add(square[j] >= estimate - span**2 / 4.0)
