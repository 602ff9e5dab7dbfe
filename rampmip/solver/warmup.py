"""Compiling or loading the kernels before a run's clock starts."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba.core import event

from rampmip.convex.hinges import HingeSolver
from rampmip.heuristics.local_search import LocalSearch
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.problem import Problem
from rampmip.model.result import Progress
from rampmip.tree.conflicts.conflict_bound import MIN_COORDINATES
from rampmip.tree.conflicts.separation import Trials, create_active_set, search_conflicts
from rampmip.tree.nodes.open_nodes import create_root_node
from rampmip.tree.reductions.probing import Prober
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker
lazy from rampmip.convex.separation import estimate_separation
lazy from rampmip.model.signed_rows import create_signed_rows
lazy from rampmip.supports.screener import run_loading_kernels
lazy from rampmip.tree.zero_one.open_cones import create_root_cone
lazy from rampmip.tree.zero_one.worker import ZeroOneWorker


class _CompilationListener(event.Listener):
    """Calls `progress` once if numba compiles, which loading from the cache does not."""

    def __init__(self, options: Options) -> None:
        self._progress = options.progress

    def on_start(self, _: Any) -> None:
        if self._progress:
            self._progress(Progress(0.0, 0, 0.0, math.inf, "compiling"))
            self._progress = None

    def on_end(self, _: Any) -> None:
        pass


@cache
def _run_each_kernel() -> None:
    """A kernel's types do not depend on the problem, so two rows are enough to compile it."""
    presolved = presolve(Problem(np.array([[0.0], [1.0]]), [0, 1]), 1.0)
    HingeSolver(presolved).minimise_hinges(presolved.costs)
    LocalSearch(presolved).run_descents(1.0)
    root, parameters = create_root_node(presolved), SearchParameters(1.0, 1.0, 0.0, 0.0, False)
    Worker(presolved).run_task(Task(root, parameters, 1.0, 1.0))
    Prober(presolved, root, parameters, write_proof=False).solve_root()


@cache
def _run_zero_one_kernels() -> None:
    """Also imports the library that the conflict search needs."""
    rows = create_signed_rows(Problem(np.array([[0.0], [1.0]]), [0, 1], loss="zero-one"))
    parameters = SearchParameters(1.0, 1.0, 0.0, 0.0, False)
    ZeroOneWorker(rows).run_task(
        Task(create_root_cone(rows, np.ones(2), math.inf), parameters, 1.0, 1.0)
    )
    estimate_separation(np.eye(2))


@cache
def _run_conflict_kernel() -> None:
    prices, weights = np.zeros((0, 2)), np.zeros(0)
    trials = Trials(prices, weights, weights, prices.astype(np.int64), prices)
    search_conflicts(create_active_set(np.eye(2), np.ones(2), 2), trials, 0.0)


def compile_kernels(problem: Problem, options: Options) -> None:
    """Compile the kernels that `problem` needs and that are not cached, and report that to
    `options.progress`."""
    is_zero_one, is_mip = problem.loss_function.is_scale_free, options.engine == "mip"
    with event.install_listener("numba:compile", _CompilationListener(options)):
        _run_each_kernel()
        if is_zero_one:
            _run_zero_one_kernels()
        elif problem.feature_budget is not None and not is_mip:
            run_loading_kernels()
        # The mip engine models the zero-one loss as the hard-margin loss, which has conflicts.
        if len(problem.features) + 1 >= MIN_COORDINATES and (is_mip or not is_zero_one):
            _run_conflict_kernel()
