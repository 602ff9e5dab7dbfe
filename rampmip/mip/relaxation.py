"""Linear programs whose bounds hold however inaccurately HiGHS solves them."""

from dataclasses import replace

import numpy as np

from rampmip.arrays import Floats
from rampmip.mip.budget import estimate_pivot_work, try_lower_bound
from rampmip.mip.highs import Solver, StoppedError
from rampmip.mip.matrix import Matrix
from rampmip.model.compensated_arithmetic import EPSILON
from rampmip.model.state import SolveState

HIGHS_OPTIONS = {
    "threads": 1,
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


class Relaxation(Solver):
    """A scaled `matrix` without its integrality, solved within the limits of `run`."""

    def __init__(self, run: SolveState, matrix: Matrix) -> None:
        continuous = replace(matrix, is_integer=np.zeros_like(matrix.is_integer))
        super().__init__(continuous, HIGHS_OPTIONS)
        self.matrix = matrix
        self._run = run
        self._max_activities = abs(matrix.entries) @ matrix.max_abs_bounds

    def _should_stop(self) -> bool:
        self._run.report_progress("mip")
        return self._run.get_stop_status() is not None

    def solve(self) -> tuple[Floats, Floats]:
        """Return the values of the Pyomo variables and the multipliers of the rows."""
        run, matrix, pivot_work = self._run, self.matrix, estimate_pivot_work(self.matrix)
        if self._should_stop():
            raise StoppedError
        pivot_limit = min(run.work_left / pivot_work + 1, 50 * sum(matrix.entries.shape))
        self.highs.setOptionValue("simplex_iteration_limit", int(pivot_limit))
        if not self.run_until(self._should_stop):
            raise StoppedError
        _, pivot_count = self.highs.getInfoValue("simplex_iteration_count")
        run.work += pivot_work * (20 + max(0, pivot_count))
        solution = self.highs.getSolution()
        values = solution.col_value if solution.value_valid else matrix.lower
        multipliers = solution.row_dual if solution.dual_valid else np.zeros(len(matrix.row_lower))
        return matrix.units * values, np.nan_to_num(multipliers, posinf=0.0, neginf=0.0)

    def compute_dual_bound(self, costs: Floats, multipliers: Floats) -> float:
        """A lower bound on <costs, x> from any multipliers y: it is <y, A x> + <costs - y A, x>,
        and the sides of the rows bound the first term and the box bounds the second."""
        matrix = self.matrix
        sides = np.where(multipliers > 0.0, matrix.row_lower, matrix.row_upper)
        y, sides = np.where(np.isfinite(sides), (multipliers, sides), 0.0)
        reduced_costs = costs - y @ matrix.entries
        box_terms = np.minimum(reduced_costs * matrix.lower, reduced_costs * matrix.upper)
        absolute_sum = np.abs(y) @ (self._max_activities + np.abs(sides))
        absolute_sum += np.abs(costs) @ matrix.max_abs_bounds
        rounding_error_bound = (len(y) + len(costs) + 8) * EPSILON * absolute_sum
        return float(y @ sides + box_terms.sum() - rounding_error_bound)

    def update_lower_bound(self, objective_unit: float) -> tuple[float, Floats]:
        """Solve, and submit the proved bound times `objective_unit` to the run. Return that bound
        and the values of the Pyomo variables."""
        values, multipliers = self.solve()
        bound = self.compute_dual_bound(self.matrix.costs, multipliers) + self.matrix.offset
        try_lower_bound(self._run, objective_unit * bound)
        return objective_unit * bound, values
