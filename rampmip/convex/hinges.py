"""A Python interface for a sequence of warm-started weighted hinge problems."""

from collections.abc import Callable

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import entry
from rampmip.convex.program import (
    BREAKPOINT_0,
    BREAKPOINT_1,
    PERTURBATION,
    POINT,
    ROW_NORM,
    SLOPE_0,
    SLOPE_1,
    SLOPE_2,
    Program,
    create_program,
    get_data_rows,
)
from rampmip.convex.regulariser_terms import write_regulariser_rows
from rampmip.convex.solver import solve_program, violates_hard_constraint
from rampmip.model.presolve import PresolvedProblem

SLICE_WORK = 1e8  # per call of the kernel; the caller can stop between calls


@entry
def _solve_slice(program: Program) -> bool:
    """Solve for `SLICE_WORK`, raising the exact penalty weight while the minimum is infeasible.
    Return whether the solve has ended."""
    write_regulariser_rows(program)
    start_work = program.state.work
    for _ in range(4):
        is_optimal = solve_program(program, SLICE_WORK, False)
        if not (is_optimal and violates_hard_constraint(program)):
            break
        program.state.exact_penalty_weight *= 100.0
    return is_optimal or program.state.work - start_work < SLICE_WORK


class HingeSolver:
    """Minimises sum_i weights_below_i max(0, margin - t_i) + weights_above_i max(0, t_i - margin),
    where t = z @ presolved.columns, under the regulariser and coefficient bounds of `presolved`."""

    def __init__(self, presolved: PresolvedProblem, margin: Floats | float = 1.0) -> None:
        self._program = create_program(presolved)
        self._coordinate_count = len(presolved.columns)
        self._data_rows = rows = get_data_rows(self._program)
        rows[BREAKPOINT_0], rows[BREAKPOINT_1] = -np.inf, margin + rows[PERTURBATION]

    def minimise_hinges(
        self,
        weights_below: Floats,
        weights_above: Floats | float = 0.0,
        should_stop: Callable[[], object] = lambda: False,
    ) -> Floats:
        """Return the minimising z for `weights_below` and `weights_above`, or the current iterate
        once `should_stop`, which is polled about ten times a second, returns true."""
        program, rows = self._program, self._data_rows
        rows[SLOPE_0] = rows[SLOPE_1] = -weights_below
        rows[SLOPE_2] = weights_above
        max_slope = (weights_below + weights_above) @ rows[
            ROW_NORM
        ] + program.regulariser.coefficient_scale
        program.state.exact_penalty_weight = 2.0 * max_slope
        while not (_solve_slice(program) or should_stop()):
            pass
        return program.vectors[POINT, : self._coordinate_count].copy()
