"""The methods that the growth experiments compare, in the form that the harness calls."""

from typing import Any

import numpy as np

from experiments.speed.timing import Limits, SolverResult
from rampmip.arrays import Floats
from rampmip.hardness import encode_assignment
from rampmip.heuristics.cccp import cccp_path
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Result
from rampmip.solver.pipeline import solve
lazy from experiments.speed.big_m import solve_plain_big_m

START_COUNT = 20
START_SCALE = 0.25


def solve_with_tree(problem: Problem, time_limit: float, **options: Any) -> Result:
    return solve(problem, engine="tree", threads=1, time_limit=time_limit, **options)


def solve_with_mip(problem: Problem, time_limit: float, **options: Any) -> Result:
    """Solve without the tree's bounds, or the figures would compare the tree with itself."""
    return solve(
        problem, engine="mip", tree_bounds=False, threads=1, time_limit=time_limit, **options
    )


def solve_with_plain_highs(problem: Problem, time_limit: float) -> SolverResult:
    return solve_plain_big_m(problem, Limits(time_limit, threads=1))


def _draw_assignment(problem: Problem, rng: np.random.Generator) -> Floats:
    return encode_assignment(rng.random(len(problem.features) - 1) < 0.5)


def guess_assignment(problem: Problem, seed: int) -> Predictor:
    """Return the classifier of a uniformly random assignment of a reduced formula."""
    return Predictor(_draw_assignment(problem, np.random.default_rng(seed)), 0.0)


def run_cccp_from_assignments(problem: Problem, seed: int) -> Predictor:
    """Return the best end of CCCP on a reduced formula, from `START_COUNT` random assignments.

    From the hinge fit CCCP ends at a constant classifier. Each start here is an assignment's
    classifier times `START_SCALE`, which puts rows on the ramp's slope.
    """
    rng = np.random.default_rng(seed)
    starts = [START_SCALE * _draw_assignment(problem, rng) for _ in range(START_COUNT)]
    ends = [cccp_path(problem, (start, 0.0))[-1] for start in starts]
    return min(ends, key=lambda end: problem.objective(*end))
