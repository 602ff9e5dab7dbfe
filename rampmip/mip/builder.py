"""The one definition of the big-M model. docs/mip.md derives it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyomo.environ as pyo

from rampmip.arrays import Flags, Floats
from rampmip.mip.formulation import Formulation
from rampmip.mip.norm_terms import add_norm

type Poll = Callable[[], None]  # called often during long work, which it may abort by raising

# A row that links w or b to the scaled variables is safe up to this ratio between its
# coefficients. Beyond it, presolvers that substitute through it lose the optimum.
MAX_LINK_RATIO = 2.0**24


def create_predictor_model(form: Formulation) -> tuple[pyo.ConcreteModel, list[Any]]:
    """A model with only w, b, the norm's constraints and the expression `penalty`; and the
    variables of the point z of `form`."""
    names = form.problem.features
    model = pyo.ConcreteModel(name="rampmip")
    is_distinct = len(set(names)) == len(names)
    model.features = pyo.Set(initialize=names if is_distinct else range(len(names)))
    model.link = pyo.ConstraintList()
    units = np.ones(len(form.box_lower)) if form.units is None else form.units
    point = _add_coefficients(model, units[: len(names)])
    if form.problem.fit_intercept:
        point.append(_add_intercept(model, form, units, point))
    for variable, lower, upper in zip(
        point, form.box_lower.tolist(), form.box_upper.tolist(), strict=True
    ):
        variable.bounds = lower, upper
    model.penalty = pyo.Expression(expr=add_norm(model, form, point[: len(names)]))
    return model, point


def _can_link(units: Floats) -> bool:
    return bool(np.maximum(units, 1.0 / units).max() <= MAX_LINK_RATIO)


def _add_coefficients(model: pyo.ConcreteModel, units: Floats) -> list[Any]:
    """Add `w` and return the variables w / units. A scaled w_j is free and in its link only."""
    unit_of = dict(zip(model.features, units.tolist(), strict=True))
    model.scaled_w = scaled = pyo.Var(pyo.Any, dense=False)
    if not _can_link(units):
        model.w = pyo.Expression(model.features, rule=lambda _, j: unit_of[j] * scaled[j])
        return list(scaled.values())
    model.w = pyo.Var(model.features)
    for j, unit in unit_of.items():
        if unit != 1.0:
            model.link.add((model.w[j] - unit * scaled[j]) / min(1.0, unit) == 0.0)
    return [model.w[j] if unit == 1.0 else scaled[j] for j, unit in unit_of.items()]


def _add_intercept(
    model: pyo.ConcreteModel, form: Formulation, units: Floats, coefficients: list[Any]
) -> Any:
    """Add `b` and return the variable (b + <center, w>) / units[-1]."""
    if units[-1] == 1.0 and form.center is None:
        model.b = pyo.Var()
        return model.b
    model.scaled_b = pyo.Var()
    center = np.zeros(len(coefficients)) if form.center is None else form.center
    weights = np.append(-center, 1.0) * units
    intercept = build_inner_product(weights, [*coefficients, model.scaled_b])
    activity = float(np.abs(weights) @ form.max_abs_bounds)
    if _can_link(units[-1:]) and activity <= MAX_LINK_RATIO * units[-1]:
        model.b = pyo.Var()
        # The divisor keeps the row's rounding error below the feasibility tolerance.
        divisor = max(min(1.0, units[-1]), activity / 1e6)
        model.link.add((model.b - intercept) / divisor == 0.0)
    else:
        model.b = pyo.Expression(expr=intercept)
    return model.scaled_b


def get_predictor_variables(model: pyo.ConcreteModel) -> list[Any]:
    """Each w_j, and then b if `model` has it."""
    return [*model.w.values(), *([model.b] if hasattr(model, "b") else [])]


def build_inner_product(weights: Floats, variables: list[Any]) -> Any:
    """The linear expression <weights, variables>, without its zero terms."""
    return pyo.quicksum(a * x for a, x in zip(weights.tolist(), variables, strict=True) if a)


def _add_feature_budget(model: pyo.ConcreteModel, form: Formulation, point: list[Any]) -> None:
    """Add `selected`, which is empty with no budget. The coefficients in `point` are 0 unless their
    feature is selected, and their bounds serve as M."""
    budget = form.problem.feature_budget
    model.selected = pyo.Var(model.features if budget else [], domain=pyo.Binary)
    if budget is None:
        return
    model.budget = pyo.Constraint(expr=pyo.quicksum(model.selected.values()) <= budget.max_features)
    model.selection = pyo.ConstraintList()
    for selected, coefficient in zip(model.selected.values(), point, strict=False):
        model.selection.add(coefficient <= coefficient.ub * selected)
        model.selection.add(coefficient >= coefficient.lb * selected)


def _add_group_bounds(
    model: pyo.ConcreteModel, form: Formulation, point: list[Any], losses: list[Any]
) -> None:
    """Add a binary for each sign in `point` that the groups of `form` depend on, and their bounds
    on the rows' `losses`. A cell's row falls to the group's minimum if one sign differs."""
    coordinates = {j for each in form.group_bounds if each.cells for j in each.coordinates.tolist()}
    model.is_positive = signs = pyo.Var(sorted(coordinates), domain=pyo.Binary)
    model.group = pyo.ConstraintList()
    for j, sign in signs.items():
        model.group.add(point[j] <= max(0.0, point[j].ub) * sign)
        model.group.add(point[j] >= min(0.0, point[j].lb) * (1.0 - sign))
    for rows, costs, minimum, group_coordinates, cells in form.group_bounds:
        unit = float(costs.max())
        excess = build_inner_product(costs / unit, [losses[k] for k in rows]) - minimum / unit
        if not isinstance(excess, float):
            model.group.add(excess >= 0.0)
        for is_positive, bound in cells:
            pairs = zip(group_coordinates.tolist(), is_positive, strict=True)
            mismatches = pyo.quicksum(1.0 - signs[j] if flag else signs[j] for j, flag in pairs)
            model.group.add(excess >= (bound - minimum) / unit * (1.0 - mismatches))


def assemble_model(form: Formulation, poll: Poll = lambda: None) -> pyo.ConcreteModel:
    """The model of `form`, in which row i has the loss xi[i] + cap z[i].

    A fixed row has no z, and a row whose loss is either 0 or the cap has no xi. Variables are
    indexed by the problem's row indices. `poll` is called for every row.
    """
    model, point = create_predictor_model(form)
    cap, lower, upper = form.problem.cap, form.margin_lower, form.margin_upper
    model.xi = pyo.Var(pyo.Any, dense=False, domain=pyo.NonNegativeReals, doc="the hinge loss")
    model.z = pyo.Var(pyo.Any, dense=False, domain=pyo.Binary, doc="1 if the row is capped")
    model.margin = pyo.Constraint(pyo.Any)
    model.chord = pyo.Constraint(pyo.Any)
    model.conflict = pyo.ConstraintList()

    def iterate_rows(mask: Flags) -> Iterator[tuple[int, int]]:
        for k in np.flatnonzero(mask).tolist():
            poll()
            yield k, int(form.source_rows[k])

    is_capped, is_unfixed = form.is_capped, form.is_unfixed
    has_slope = ~is_capped & (lower < 1.0) & (not form.problem.loss_function.is_step)
    xi: list[Any] = [0.0] * len(form.rows)
    z: list[Any] = is_capped.astype(float).tolist()
    loss = cap * float(form.costs[is_capped].sum())
    for k, i in iterate_rows(has_slope):
        xi[k] = model.xi[i]
        xi[k].setub(min(cap, 1.0 - float(lower[k])))
        loss += float(form.costs[k]) * xi[k]
    for k, i in iterate_rows(is_unfixed):
        z[k] = model.z[i]
        loss += cap * float(form.costs[k]) * z[k]

    # With z = 1 the row reads t >= margin_lower, which holds over the entire range.
    big_m = form.big_m
    is_redundant = (lower >= 1.0) & (form.compute_ranges(form.rows)[0] >= 1.0)
    has_constraint = ~is_capped & ~is_redundant
    for k, i in iterate_rows(has_constraint):
        t = build_inner_product(form.rows[k], point)
        model.margin[i] = t + xi[k] + float(big_m[k]) * z[k] >= 1.0
    # An uncapped row that cannot reach the margin has a loss of at least 1 - margin_upper.
    for k, i in iterate_rows(has_slope & is_unfixed & (upper < 1.0)):
        model.chord[i] = xi[k] >= (1.0 - float(upper[k])) * (1.0 - z[k])
    # This is the weighted sum of the rows' margin constraints, except that one capped row is
    # enough to satisfy it.
    for members, weights in form.conflicts:
        poll()
        if is_unfixed[members].any():
            z_weights = np.minimum(1.0, weights * big_m[members])
            hinges = build_inner_product(weights, [xi[k] for k in members])
            binaries = build_inner_product(z_weights, [z[k] for k in members])
            model.conflict.add(hinges + binaries >= 1.0)
    if form.group_bounds:
        _add_group_bounds(model, form, point, [a + cap * b for a, b in zip(xi, z, strict=True)])
    # Pyomo omits a variable that is in no linear row from a solution and from an MPS file.
    model.unused = pyo.ConstraintList()
    for j in np.flatnonzero(~form.rows[has_constraint].any(axis=0)).tolist():
        model.unused.add(point[j] <= point[j].ub)

    _add_feature_budget(model, form, point)
    model.objective = pyo.Objective(expr=model.penalty + loss)
    return model
