"""Fitting a user's model to the absolute tolerances of the solver that will read it."""

from dataclasses import replace

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.mip.formulation import Formulation
from rampmip.model.regulariser import compute_norm

MIN_UNSCALED, MAX_UNSCALED = 2.0**-3, 2.0**10  # a variable of such magnitude keeps the unit 1
MAX_NORM_RANGE = 2.0**15  # the radius in units of the reference norm
# The fraction of the margin that a binary within the integrality tolerance of 0 may hide.
MAX_LEAK = 0.01
MAX_ROW_ACTIVITY = 1e9  # beyond it, rounding error exceeds a feasibility tolerance of 1e-7
# Of the objective with every row capped. HiGHS stops at an absolute gap of 1e-6.
MIN_OBJECTIVE, MAX_OBJECTIVE = 1e-4, 1e12
_ALTERNATIVE = "`rampmip solve` has no such limit"


def compute_leak(form: Formulation, integrality_tolerance: float) -> float:
    """The fraction of the margin by which a row can violate its constraint at no cost."""
    max_big_m = float(form.big_m[form.is_unfixed].max(initial=0.0))
    return max_big_m * integrality_tolerance


def _choose_units(magnitudes: Floats) -> Floats:
    """1 for an ordinary magnitude, else the nearest power of two, by which scaling is exact."""
    is_ordinary = (magnitudes >= MIN_UNSCALED) & (magnitudes <= MAX_UNSCALED) | (magnitudes == 0)
    return np.exp2(np.round(np.log2(np.where(is_ordinary, 1.0, magnitudes))))


def _compute_reference_norm(form: Formulation) -> float:
    """The norm relative to which the model must be accurate. A penalised optimum can lie far
    inside the ball; but below this norm w moves no margin by over 1/2, so the loss dominates."""
    if form.problem.C is None:
        return form.radius
    max_slope = compute_norm(
        form.rows[:, : len(form.scales)], form.problem.regulariser.dual_norm
    ).max()
    return form.radius / float(np.clip(2.0 * max_slope * form.radius, 1.0, MAX_NORM_RANGE))


def scale_formulation(form: Formulation, accuracy: float | None) -> Formulation:
    """Change the units of `form`, which are the data's, so that no variable is tiny or huge.

    `accuracy` is the polyhedron's error as a fraction of the squared reference norm, or None.
    """
    bounds = form.max_abs_bounds
    rows = form.rows * (bounds > 0.0)
    unit_steps = 1.0 / np.maximum(np.abs(rows).max(axis=0), 1e-300)  # each moves a margin by 1
    units = _choose_units(np.minimum(bounds, np.maximum(1.0, unit_steps)))
    reference_norm = _compute_reference_norm(form)
    norm_unit = float(_choose_units(np.array(reference_norm)))
    return replace(
        form,
        rows=rows * units,
        scales=units[: len(form.scales)] / norm_unit,
        radius=form.radius / norm_unit,
        penalty_weight=norm_unit**2 if form.problem.norm == "l2" else norm_unit,
        box_lower=form.box_lower / units,
        box_upper=form.box_upper / units,
        accuracy=accuracy and accuracy * (reference_norm / form.radius) ** 2,
        units=units,
        norm_unit=norm_unit,
    )


def require_solvable(form: Formulation, integrality_tolerance: float, remedy: str) -> None:
    """Raise InputError if tolerances could change the optimum of the scaled formulation `form`.

    `remedy` names the options that reduce M.
    """
    problem, leak = form.problem, compute_leak(form, integrality_tolerance)
    if leak > MAX_LEAK:
        raise InputError(
            f"the model needs M = {form.big_m[form.is_unfixed].max():.3g}, with which a solver "
            f"whose integrality tolerance is {integrality_tolerance:g} can hide a row's loss: "
            f"{remedy}; or set the solver's tolerance to "
            f"{integrality_tolerance * MAX_LEAK / leak / 2.0:.0e} and pass that as "
            f"integrality_tolerance (--integrality-tolerance); {_ALTERNATIVE}"
        )
    activity = float((np.abs(form.rows[~form.is_capped]) @ form.max_abs_bounds).max(initial=0.0))
    if activity > MAX_ROW_ACTIVITY:
        raise InputError(
            f"a row of the model ranges over {activity:.3g} margins, and a solver resolves only "
            f"{MAX_ROW_ACTIVITY:g}: lower the radius or C, or scale the columns; {_ALTERNATIVE}"
        )
    max_loss = problem.cap * float(form.costs.sum())
    if not MIN_OBJECTIVE <= max_loss <= MAX_OBJECTIVE:
        raise InputError(
            f"the objective is {max_loss:.3g} with every row capped, and solvers' absolute "
            f"tolerances need {MIN_OBJECTIVE:g} to {MAX_OBJECTIVE:g}: change C, cap or the "
            f"weights; {_ALTERNATIVE}"
        )
