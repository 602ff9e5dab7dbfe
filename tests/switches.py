"""Switches that disable parts of the solver in tests."""

import math
from contextlib import ExitStack, contextmanager
from unittest import mock

from rampmip.tree.tasks.strategy import Strategy


def switch_off_heuristic(monkeypatch):
    """If the heuristic finds the optimum, an invalid lower bound does not change the result."""
    for method in ("run_initial_descents", "continue_search", "continue_population"):
        monkeypatch.setattr(f"rampmip.solver.pipeline.IncumbentSearch.{method}", lambda *_: None)


@contextmanager
def force_subset_bound(name):
    """Give all the work after the first round to the "partition" bound or to the "conflicts"."""
    module = "rampmip.tree.search.subset_bounds"
    replacements = {
        f"{module}.SubsetBounds._compute_budget": lambda *_: math.inf,
        f"{module}.MAX_SHARE": math.inf,
        f"{module}.MAX_TRAILING_SHARE": math.inf,
        f"{module}.can_use_conflicts": lambda _: name == "conflicts",
        "rampmip.tree.search.rounds.SERIAL_WORK": 1.0,
        "rampmip.tree.search.rounds.FIRST_ROUND_FRACTION": 0.0,
        "rampmip.tree.conflicts.pool.ROUND_WORK": 1e5,
        "rampmip.tree.conflicts.conflict_bound.ROUNDS_PER_SPLIT": 2,
    }
    if name == "conflicts":
        replacements["rampmip.tree.search.partition.PartitionBound.is_exhausted"] = True
    with ExitStack() as patches:
        for target, replacement in replacements.items():
            patches.enter_context(mock.patch(target, replacement))
        yield


@contextmanager
def force_strategies(*names):
    """Let the search start with the first of `names`, and restart with the others only."""
    with ExitStack() as patches:
        for module in (
            "tree.search.engine",
            "tree.search.restarts",
            "tree.search.partition",
            "mip.tightening",
        ):
            strategies = [Strategy(name) for name in names]
            patches.enter_context(
                mock.patch(f"rampmip.{module}.list_strategies", return_value=strategies)
            )
        if names[0] == "vertices":  # else the first round of boxes would solve a tiny problem
            patches.enter_context(mock.patch("rampmip.tree.zero_one.open_cones.MIN_ERROR_LIMIT", 0))
            patches.enter_context(mock.patch("rampmip.tree.search.rounds.SERIAL_WORK", 1.0))
            patches.enter_context(
                mock.patch("rampmip.tree.search.rounds.FIRST_ROUND_FRACTION", 0.0)
            )
        yield


@contextmanager
def force_probing(stage_count):
    """Branch on rows, and run up to `stage_count` stages of probing, one after each round."""
    module = "rampmip.tree.search.probing_schedule"
    stages = iter(range(stage_count))
    replacements = {
        f"{module}.ProbingSchedule._is_stage_profitable": lambda *_: next(stages, -1) >= 0,
        f"{module}.FIRST_CHECK_NODES": 0,
        f"{module}.STAGE_OVERHEAD": 0.0,
        f"{module}.MIN_TREE_RATIO": 0.0,
        f"{module}.SPECULATIVE_WORK": 0.0,
        f"{module}.INTERVAL_FRACTION": 0.0,
        "rampmip.tree.reductions.probing.MIN_PARALLEL_SIZE": 0,
        "rampmip.tree.reductions.probing.MAX_BATCH_WORK": 3e4,
        "rampmip.tree.search.rounds.SERIAL_WORK": 1.0,
        "rampmip.tree.search.executor.compute_min_task_work": lambda _: 1e3,
    }
    with force_strategies("rows"), ExitStack() as patches:
        for target, replacement in replacements.items():
            patches.enter_context(mock.patch(target, replacement))
        yield


@contextmanager
def force_screening(method):
    """Screen every support by `method` where it applies, with no heuristic to find incumbents."""

    with (
        mock.patch("rampmip.supports.rounds.ScreeningRounds._list_methods", return_value=[method]),
        mock.patch("rampmip.supports.engine.SupportSearch.run_search"),
        mock.patch("rampmip.supports.engine.HEURISTIC_FRACTION", 0.0),
    ):
        yield
