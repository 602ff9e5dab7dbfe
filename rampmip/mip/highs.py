"""HiGHS on a thread of its own, so that it can be monitored and stopped.

Pyomo's own interface captures the process's output, hangs when two threads use it, and swallows
Ctrl-C. A fresh thread also gets a fresh HiGHS scheduler, whatever else the process has solved.
"""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Self

import highspy
import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.mip.matrix import Matrix

POLL_SECONDS = 0.1
SHUTDOWN_TIMEOUT = 0.5  # seconds; HiGHS does not check for an interruption in every phase
_STATUS = highspy.HighsModelStatus
_LIMIT_STATUSES = (_STATUS.kTimeLimit, _STATUS.kSolutionLimit, _STATUS.kInterrupt)


class StoppedError(Exception):
    """A limit or a signal has ended the run."""


class ModelRejectedError(Exception):
    """HiGHS rejected the model."""


class Solver:
    """`matrix` loaded into HiGHS with `options`. Use it in a `with` block."""

    def __init__(self, matrix: Matrix, options: Mapping[str, Any]) -> None:
        highs: Any = highspy.Highs()
        self.highs = highs
        for name, value in {"output_flag": False, **options}.items():
            if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
                raise ValueError(f"HiGHS has no option {name} that can be {value!r}")
        entries = matrix.entries
        status = highs.passModel(
            *(len(matrix.costs), len(matrix.row_lower), entries.nnz),
            *(highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMinimize, matrix.offset),
            *(matrix.costs, matrix.lower, matrix.upper, matrix.row_lower, matrix.row_upper),
            *(entries.indptr, entries.indices, entries.data, matrix.is_integer.astype(np.int32)),
        )
        if status == highspy.HighsStatus.kError:
            raise ModelRejectedError
        self._thread = ThreadPoolExecutor(1, "highs")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.highs.setOptionValue("time_limit", 0.0)  # ends a solve that was left running
        self._thread.shutdown(wait=False)

    def run_until(self, should_stop: Callable[[], object]) -> bool:
        """Solve, calling `should_stop` ten times a second. False if HiGHS was left running, after
        which nothing may be read from it."""
        future = self._thread.submit(self.highs.run)
        while not wait([future], POLL_SECONDS).done:
            if should_stop():
                self.highs.setOptionValue("time_limit", 0.0)
                return bool(wait([future], SHUTDOWN_TIMEOUT).done)
        future.result()
        return True


@dataclass
class MipResult:
    """What HiGHS reports for a mixed-integer model. None of it has been checked."""

    bound: float = -math.inf
    objective: float = math.inf
    values: Floats | None = None  # of the Pyomo variables
    nodes: int = 0
    is_optimal: bool = False
    has_failed: bool = False  # it ended neither optimal nor at a limit; "infeasible" is one way


def solve_mip(
    matrix: Matrix,
    options: Mapping[str, Any],
    should_stop: Callable[[MipResult], object],
    start: tuple[Ints, Floats] | None = None,
) -> MipResult:
    """Solve `matrix` with HiGHS's `options`. `should_stop` receives the progress, and `start`
    holds the indices and values of some integer columns."""
    result = MipResult()

    def record_progress(event: Any) -> None:
        result.bound, result.nodes = event.data_out.mip_dual_bound, event.data_out.mip_node_count

    def record_solution(event: Any) -> None:
        result.objective = event.data_out.objective_function_value
        result.values = matrix.units * event.data_out.mip_solution

    with Solver(matrix, options) as solver:
        highs = solver.highs
        highs.cbMipInterrupt += record_progress
        highs.cbMipImprovingSolution += record_solution
        if start is not None:
            highs.setSolution(len(start[0]), start[0].astype(np.int32), start[1])
        if not solver.run_until(lambda: should_stop(result)):
            return MipResult(result.bound, result.objective, result.values, result.nodes)
        status, info, solution = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
    result.is_optimal = status == _STATUS.kOptimal
    result.has_failed = not (result.is_optimal or status in _LIMIT_STATUSES)
    result.bound = -math.inf if result.has_failed else info.mip_dual_bound
    result.nodes = max(info.mip_node_count, 0)
    if solution.value_valid:
        result.objective = info.objective_function_value
        result.values = matrix.units * solution.col_value
    return result
