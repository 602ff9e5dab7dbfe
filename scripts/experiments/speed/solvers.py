"""The solvers that the speed benchmark can time, behind one signature."""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from experiments.speed.big_m import solve_plain_big_m
from experiments.speed.peers import solve_tightened_with_gurobi, solve_with_gurobi, solve_with_scip
from experiments.speed.timing import Limits, SolverResult
from rampmip.errors import InputError
from rampmip.model.problem import Problem
from rampmip.solver.pipeline import solve

type Solver = Callable[..., SolverResult]  # of `problem` and `limits`


def _solve_with_rampmip(problem: Problem, limits: Limits, **options: Any) -> SolverResult:
    start_time = time.perf_counter()
    result = solve(problem, **limits._asdict(), **options)
    seconds = time.perf_counter() - start_time
    return SolverResult(
        result.coef, result.intercept, result.status, seconds, result.lower_bound, result.nodes
    )


ENGINES: dict[str, Solver] = {
    "auto": partial(_solve_with_rampmip, engine="auto"),
    "tree": partial(_solve_with_rampmip, engine="tree"),
    "mip": partial(_solve_with_rampmip, engine="mip"),
    "mip-no-tree": partial(_solve_with_rampmip, engine="mip", tree_bounds=False),
}
PEERS: dict[str, Solver] = {
    "highs": solve_plain_big_m,
    "scip": solve_with_scip,
    "gurobi": solve_with_gurobi,
    "gurobi-tightened": solve_tightened_with_gurobi,
}
SOLVERS = ENGINES | PEERS
PACKAGES = {"scip": "pyscipopt", "gurobi": "gurobipy", "gurobi-tightened": "gurobipy"}


def list_installed_solvers() -> list[str]:
    return [name for name in SOLVERS if name not in PACKAGES or find_spec(PACKAGES[name])]


def select_solvers(names: list[str]) -> dict[str, Solver]:
    if missing := sorted(set(names) - set(list_installed_solvers())):
        raise InputError(f"not installed: {', '.join(missing)}")
    return {name: SOLVERS[name] for name in names}
