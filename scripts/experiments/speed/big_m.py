"""The big-M models as the peers get them, and the plain one's run on HiGHS with its defaults."""

import math
import sys
import time
from dataclasses import replace

import numpy as np

from experiments.speed.timing import Limits, SolverResult
from rampmip.arrays import Floats
from rampmip.heuristics.repair import try_point
from rampmip.mip.builder import assemble_model
from rampmip.mip.choices import DEFAULT_ACCURACY
from rampmip.mip.formulation import compute_max_intercept, create_plain_formulation
from rampmip.mip.highs import ModelRejectedError, solve_mip
from rampmip.mip.matrix import to_matrix
from rampmip.mip.model import build_model
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.problem import Predictor, Problem
from rampmip.model.state import SolveState


class PeerModel:
    """A Pyomo model of `problem`, with the conversion of a peer's point to a predictor."""

    def __init__(self, problem: Problem, accuracy: float | None = None, tighten: bool = False):
        """Build the plain model, or with `tighten` the one that `export --tighten lp` writes.

        The plain model has the engines' presolve: equal rows are merged, and a penalised norm is
        bounded by the better constant classifier. Its l2 is quadratic unless `accuracy` is given.
        """
        self.problem = problem
        self._presolved = presolved = presolve(problem, SolveState(problem, Options()).objective)
        if tighten:
            # The limit on M is lifted: a wrong result shows as a contradiction.
            self.pyomo = build_model(
                problem, l2="quadratic", tighten="lp", integrality_tolerance=sys.float_info.epsilon
            )
            return
        intercept_bound = compute_max_intercept(problem, presolved.radius)
        form = create_plain_formulation(
            problem, presolved.source_rows, presolved.costs, presolved.radius, intercept_bound
        )
        self.pyomo = assemble_model(replace(form, accuracy=accuracy))

    def repair_predictor(self, values: Floats | None, claimed_objective: float = 0.0) -> Predictor:
        """Return a peer's `values` (w, b, ...) after the repair that the mip engine's points get,
        or the better constant classifier if `values` is None."""
        problem, state = self.problem, SolveState(self.problem, Options())
        if values is not None:
            d = len(problem.features)
            coef, intercept = values[:d], float(values[d]) if problem.fit_intercept else 0.0
            state.objective = math.inf  # so that the peer's point replaces the constant classifier
            state.try_solution(np.array(coef), intercept)
            if problem.loss_function.is_step:
                point = self._presolved.to_point(coef, intercept)
                try_point(state, self._presolved, point, claimed_objective)
        return state.incumbent

    def create_failure(self, status: str = "failed", seconds: float = 0.0) -> SolverResult:
        return SolverResult(*self.repair_predictor(None), status, seconds)


def solve_plain_big_m(problem: Problem, limits: Limits) -> SolverResult:
    """Run HiGHS on the untightened model, with no start and no checks of its result.
    l2 is polyhedral, since HiGHS takes no quadratic term beside integer variables."""
    model = PeerModel(problem, DEFAULT_ACCURACY)
    matrix = to_matrix(model.pyomo)
    options = {
        "time_limit": float(limits.time_limit),
        "threads": limits.threads,
        "mip_rel_gap": limits.gap,
        "mip_abs_gap": 0.0,
    }
    start_time = time.perf_counter()
    try:
        result = solve_mip(
            matrix, options, lambda _: time.perf_counter() - start_time > limits.time_limit
        )
    except ModelRejectedError:
        return model.create_failure()
    seconds = time.perf_counter() - start_time
    status = "optimal" if result.is_optimal else "failed" if result.has_failed else "time_limit"
    predictor = model.repair_predictor(result.values, result.objective)
    return SolverResult(*predictor, status, seconds, max(0.0, result.bound), result.nodes)
