"""Finding small sets of rows that no predictor in range can all put beyond the margin."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyomo.environ as pyo

from rampmip.arrays import Floats, Ints
from rampmip.mip.budget import (
    add_build_work,
    call_within_limits,
    check_limits,
    prepare_model,
    try_lower_bound,
)
from rampmip.mip.builder import build_inner_product, create_predictor_model
from rampmip.mip.formulation import Conflict, Formulation
from rampmip.mip.matrix import MAX_CHECKED_EFFECT, Matrix, scale_matrix, to_matrix
from rampmip.mip.relaxation import Relaxation
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.conflicts.conflict_bound import can_use_conflicts
from rampmip.tree.conflicts.pool import ConflictPool
from rampmip.tree.conflicts.separation import NO_ROW

MIN_SHORTFALL = 1e-3  # in margins; a cut from less would have badly scaled coefficients
MIN_VIOLATION = 0.05
MAX_CONSECUTIVE_FAILURES = 8
MIN_GAIN = 0.01  # the fraction of the relaxation's gap that a round must close for another to run
MAX_ROUNDS = 40
MIN_PACKED_BINARIES = 30  # HiGHS solves fewer before the packing would repay its work
PACKING_ROUNDS, PACKING_TRIAL_ROUNDS, PACKING_WORK_PER_ENTRY = 12, 3, 5e3


def add_packed_conflicts(
    run: SolveState, presolved: PresolvedProblem, form: Formulation
) -> Formulation:
    """Add to `form` the conflicts of the tree's conflict bound on `presolved`, at most one per
    binary, unless that bound stays below the one that `run` has. They are far smaller than the
    conflicts of a linear program, and need no branching."""
    binary_count = int(form.is_unfixed.sum())
    if run.is_gap_closed or binary_count < MIN_PACKED_BINARIES or not can_use_conflicts(presolved):
        return form
    pool, initial_bound = ConflictPool(presolved, 1), run.lower_bound
    for round_count in range(1, PACKING_ROUNDS + 1):
        check_limits(run)
        run.work += pool.run_round(PACKING_WORK_PER_ENTRY * presolved.columns.size)
        try_lower_bound(run, pool.lower_bound)
        run.report_progress("mip")
        if round_count == PACKING_TRIAL_ROUNDS and pool.lower_bound <= initial_bound:
            return form
    best = pool.best_conflicts
    conflicts = (
        Conflict(best.members[k, is_member], best.multipliers[k, is_member] / best.bounds[k])
        for k, is_member in enumerate(best.members[:binary_count] != NO_ROW)
    )
    return replace(form, conflicts=(*form.conflicts, *conflicts))


def add_conflicts(run: SolveState, form: Formulation) -> Formulation:
    """Solve the relaxation of `form` and cut off its solution, while that raises its bound."""
    gap = np.inf
    for _ in range(MAX_ROUNDS):
        if run.is_gap_closed:
            break
        model, matrix, objective_unit, _ = prepare_model(run, form, MAX_CHECKED_EFFECT)
        with Relaxation(run, matrix) as relaxation:
            bound, values = relaxation.update_lower_bound(objective_unit)
        if run.is_gap_closed or run.objective - bound > (1.0 - MIN_GAIN) * gap:
            break
        gap = run.objective - bound
        xi, z = (_get_row_values(form, matrix, values, each) for each in (model.xi, model.z))
        if not (conflicts := _find_conflicts(run, form, xi, z)):
            break
        form = replace(form, conflicts=(*form.conflicts, *conflicts))
    return form


def _get_row_values(form: Formulation, matrix: Matrix, values: Floats, variable: pyo.Var) -> Floats:
    """The value of xi or z for each row, with 0 for a row that has none."""
    by_index = dict(zip(variable, values[matrix.get_columns(variable.values())], strict=True))
    return np.array([by_index.get(i, 0.0) for i in form.source_rows.tolist()])


def _build_separation_matrix(run: SolveState, form: Formulation, rows: Ints) -> Matrix:
    """Maximise the minimum margin of `rows`, whose constraints come last."""
    poll = partial(check_limits, run)
    model, point = create_predictor_model(form)
    model.min_margin = pyo.Var(bounds=(-1.0, 1.0))
    model.margin = pyo.ConstraintList()
    for k in rows:
        poll()
        model.margin.add(build_inner_product(form.rows[k], point) - model.min_margin >= 0.0)
    model.objective = pyo.Objective(expr=-model.min_margin)
    return scale_matrix(to_matrix(model, poll), MAX_CHECKED_EFFECT)


def _find_conflicts(run: SolveState, form: Formulation, xi: Floats, z: Floats) -> list[Conflict]:
    """Conflicts whose cuts the fractional solution (xi, z) violates.

    Maximise the minimum of t_i + slack_i, with slack for the rows that already have a loss. The
    optimal multipliers select at most one row more than there are unknowns.
    """
    candidates = np.flatnonzero(~form.is_capped)
    add_build_work(run, form, len(candidates))
    matrix = call_within_limits(run, lambda: _build_separation_matrix(run, form, candidates))
    row_count, point_size = len(matrix.row_lower), len(form.box_lower)
    indices = np.arange(row_count - len(candidates), row_count, dtype=np.int32)

    slacks = (xi + 2.0 * z)[candidates]
    big_m, max_count = form.big_m, 2 + int(form.is_unfixed.sum()) // 2
    conflicts: dict[bytes, Conflict] = {}
    failure_count = 0
    with Relaxation(run, matrix) as relaxation:
        while len(conflicts) < max_count and failure_count < MAX_CONSECUTIVE_FAILURES:
            sides = matrix.row_lower[indices] - slacks, matrix.row_upper[indices]
            relaxation.highs.changeRowsBounds(len(indices), indices, *sides)
            _, multipliers = relaxation.solve()
            is_member = multipliers[indices] > 1e-6
            if not is_member.any():
                break
            members, weights = candidates[is_member], multipliers[indices][is_member]
            slacks[is_member] += 0.1  # steers the next solution to other rows
            # The multipliers of the norm's rows alone bound the weighted sum of the margins.
            costs = np.zeros(len(matrix.costs))
            costs[:point_size] = -(weights @ form.rows[members]) * matrix.units[:point_size]
            multipliers[indices] = 0.0
            shortfall = weights.sum() + relaxation.compute_dual_bound(costs, multipliers)
            failure_count += 1
            if shortfall > MIN_SHORTFALL * weights.sum() and members.tobytes() not in conflicts:
                weights = weights / shortfall * (1.0 + 1e-9)
                z_weights = np.minimum(1.0, weights * big_m[members])
                if weights @ xi[members] + z_weights @ z[members] < 1.0 - MIN_VIOLATION:
                    conflicts[members.tobytes()], failure_count = Conflict(members, weights), 0
    return list(conflicts.values())
