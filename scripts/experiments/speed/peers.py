"""Gurobi and SCIP on big-M models with the true l2 norm. Both are optional."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy import gurobipy
lazy import pyscipopt
lazy from gurobipy import GRB

from experiments.speed.big_m import PeerModel
from experiments.speed.timing import Limits, SolverResult
from rampmip.mip.builder import get_predictor_variables
from rampmip.mip.export import format_label, write_model
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import compute_relative_gap


@contextmanager
def _write_temporary_model(model: PeerModel) -> Iterator[tuple[str, list[str]]]:
    """Yield a file of the model, and the names of w and b in it."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.mps")  # SCIP does not read the squares in Pyomo's LP files
        write_model(model.pyomo, path)
        yield str(path), [format_label(each) for each in get_predictor_variables(model.pyomo)]


def _extract_predictor(
    model: PeerModel, names: list[str], values: dict[str, float], claimed_objective: float
) -> Predictor:
    # A coefficient that is in no row is not in the file, and its bounds determine it.
    point = np.array([values.get(name, 0.0) for name in names])
    return model.repair_predictor(point, claimed_objective)


def solve_with_scip(problem: Problem, limits: Limits) -> SolverResult:
    model, scip = PeerModel(problem), pyscipopt.Model()
    scip.hideOutput()
    with _write_temporary_model(model) as (path, names):
        scip.readProblem(path)
    scip.setParams(
        {"limits/time": limits.time_limit, "limits/gap": limits.gap, "lp/threads": limits.threads}
    )
    start_time = time.perf_counter()
    scip.optimize()
    seconds = time.perf_counter() - start_time
    statuses = {"optimal": "optimal", "gaplimit": "optimal", "timelimit": "time_limit"}
    if scip.getStatus() not in statuses:
        return model.create_failure(seconds=seconds)
    predictor = model.repair_predictor(None)
    if scip.getNSols():
        values = {each.name: scip.getVal(each) for each in scip.getVars()}
        predictor = _extract_predictor(model, names, values, scip.getObjVal())
    bound = max(0.0, scip.getDualbound())
    return SolverResult(
        *predictor, statuses[scip.getStatus()], seconds, bound, scip.getNTotalNodes()
    )


def solve_with_gurobi(problem: Problem, limits: Limits) -> SolverResult:
    """Return the better of big-M rows and indicator constraints."""
    model = PeerModel(problem)
    with _write_temporary_model(model) as (path, names):
        big_m = _run_gurobi(model, path, names, limits, with_indicators=False)
        if big_m.status == "optimal":
            limits = limits._replace(time_limit=big_m.seconds)
        indicators = _run_gurobi(model, path, names, limits, with_indicators=True)

    def get_rank(result: SolverResult) -> tuple[int, float]:
        if result.status == "optimal":
            return 0, result.seconds
        objective = problem.objective(result.coef, result.intercept)
        return 1, compute_relative_gap(result.lower_bound, objective)

    return min(big_m, indicators, key=get_rank)


def solve_tightened_with_gurobi(problem: Problem, limits: Limits) -> SolverResult:
    """Run Gurobi on the model of `export --tighten lp`. The tightening is not timed."""
    model = PeerModel(problem, tighten=True)
    with _write_temporary_model(model) as (path, names):
        return _run_gurobi(model, path, names, limits, with_indicators=False)


def _use_indicators(gurobi: Any) -> None:
    """Each binary is in one row, which is to hold without its M whenever the binary is 0."""
    for binary in [each for each in gurobi.getVars() if each.VType != "C"]:
        row = gurobi.getCol(binary).getConstr(0)
        body = gurobi.getRow(row)
        body.remove(binary)
        gurobi.addGenConstrIndicator(binary, False, body, row.Sense, row.RHS)
        gurobi.remove(row)


def _run_gurobi(
    model: PeerModel, path: str, names: list[str], limits: Limits, with_indicators: bool
) -> SolverResult:
    settings: dict[str, Any] = {
        "OutputFlag": 0,
        "TimeLimit": limits.time_limit,
        "Threads": limits.threads,
        "MIPGap": limits.gap,
    }
    with gurobipy.Env(params=settings) as environment, gurobipy.read(path, environment) as gurobi:
        if with_indicators:
            _use_indicators(gurobi)
        try:
            gurobi.optimize()
        except gurobipy.GurobiError as error:
            is_too_large = error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED
            return model.create_failure("over_licence" if is_too_large else "failed")
        statuses = {GRB.OPTIMAL: "optimal", GRB.TIME_LIMIT: "time_limit"}
        if gurobi.Status not in statuses:
            return model.create_failure(seconds=gurobi.Runtime)
        predictor = model.repair_predictor(None)
        if gurobi.SolCount:
            values = {each.VarName: each.X for each in gurobi.getVars()}
            predictor = _extract_predictor(model, names, values, gurobi.ObjVal)
        bound, nodes = max(0.0, gurobi.ObjBound), int(gurobi.NodeCount)
        return SolverResult(*predictor, statuses[gurobi.Status], gurobi.Runtime, bound, nodes)
