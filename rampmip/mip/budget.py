"""Keeping the mip engine within a run's limits. Work is counted from sizes, never from a clock."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyomo.environ as pyo

from rampmip.mip.builder import assemble_model
from rampmip.mip.formulation import Formulation
from rampmip.mip.highs import StoppedError
from rampmip.mip.matrix import Matrix, scale_matrix, to_matrix
from rampmip.model.state import SolveState

ROW_WORK, CELL_WORK = 6e4, 2e3  # to build a model in Pyomo and convert it to a matrix
SCALED_OBJECTIVE = 1e3  # the incumbent's objective in HiGHS: far above its absolute tolerances


def check_limits(run: SolveState) -> None:
    """Raise StoppedError if a limit or a signal has ended `run`."""
    if run.get_stop_status():
        raise StoppedError


def call_within_limits[T](run: SolveState, function: Callable[[], T]) -> T:
    """Return `function()`, which must not modify `run`. Raise StoppedError as soon as a limit or
    a signal ends `run`, even during a long array operation."""
    check_limits(run)
    if (value := run.call_interruptibly(function)) is None:
        raise StoppedError
    return value


def try_lower_bound(run: SolveState, bound: float) -> None:
    """Accept a bound over the tightened ranges, unless the incumbent contradicts it."""
    if bound <= run.objective + run.compute_gap_tolerance(run.objective):
        run.update_lower_bound(bound)


def add_build_work(run: SolveState, form: Formulation, row_count: int) -> None:
    """Charge `run` for building a model with `row_count` rows of `form`."""
    run.work += row_count * (ROW_WORK + CELL_WORK * len(form.box_lower))


def estimate_pivot_work(matrix: Matrix) -> float:
    return 3e3 + 5.0 * matrix.entries.nnz


class PreparedModel(NamedTuple):
    model: pyo.ConcreteModel
    matrix: Matrix  # scaled
    objective_unit: float  # the run's objective per unit of the matrix's
    row_scale: float  # the factor by which every row was multiplied


def prepare_model(run: SolveState, form: Formulation, max_effect: float) -> PreparedModel:
    """Build the model of `form` for HiGHS; see `scale_matrix` for `max_effect`."""
    add_build_work(run, form, int((~form.is_capped & (form.margin_lower < 1.0)).sum()))
    run.report_progress("mip")
    return call_within_limits(run, lambda: _build_scaled_model(run, form, max_effect))


def _build_scaled_model(run: SolveState, form: Formulation, max_effect: float) -> PreparedModel:
    poll = partial(check_limits, run)
    model = assemble_model(form, poll)
    matrix = to_matrix(model, poll)
    # HiGHS's tolerances are absolute, so measure rows in widths of the ramp where that fits.
    headroom = max_effect / max(1.0, matrix.compute_max_effect())
    exponent = min(math.ceil(-math.log2(form.problem.cap)), math.floor(math.log2(headroom)))
    row_scale = 2.0 ** max(0, exponent)
    objective_unit = run.objective / SCALED_OBJECTIVE
    matrix = scale_matrix(matrix.scale_rows(row_scale), max_effect)
    return PreparedModel(
        model, matrix.scale_objective(1 / objective_unit), objective_unit, row_scale
    )
