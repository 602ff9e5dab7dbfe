import inspect
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from rampmip import Problem, solve, verify
from rampmip.generators import generate
from rampmip.model.options import Options, SolveKeywords
from rampmip.model.state import SolveState
from rampmip.solver import warmup

PROBLEM = Problem(*generate("brooks-b", 100, 4, 0), radius=3)


def test_every_keyword_is_typed_and_documented():
    assert SolveKeywords.__annotations__ == inspect.get_annotations(Options)
    assert all(
        f"        {name}: " in inspect.getsource(solve) for name in SolveKeywords.__annotations__
    )


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_run_with_a_result_and_a_checkpoint(name, tmp_path):
    def raise_signal(progress):
        if progress.nodes:
            signal.raise_signal(signal.Signals[name])

    previous_handler = signal.signal(signal.Signals[name], pytest.fail)
    try:
        result = solve(PROBLEM, checkpoint=tmp_path / "state", progress=raise_signal)
        assert signal.getsignal(signal.Signals[name]) is pytest.fail
    finally:
        signal.signal(signal.Signals[name], previous_handler)
    resumed = solve(PROBLEM, checkpoint=tmp_path / "state", work_limit=1e-9)
    assert result.status == "interrupted"
    assert resumed.lower_bound == result.lower_bound > 0


def test_sighup_is_not_caught_under_nohup():
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        result = solve(PROBLEM, progress=lambda _: signal.raise_signal(signal.SIGHUP))
    finally:
        signal.signal(signal.SIGHUP, previous_handler)
    assert result.status == "optimal"


def test_compilation_is_reported_and_precedes_the_clock(monkeypatch):
    events, initialise = [], SolveState.__init__

    def simulate_compilation():
        warmup.event.start_event("numba:compile")
        warmup.event.end_event("numba:compile")

    monkeypatch.setattr(warmup, "_run_each_kernel", simulate_compilation)
    monkeypatch.setattr(SolveState, "__init__", lambda *a: events.append("clock") or initialise(*a))
    solve(PROBLEM, node_limit=1, progress=lambda progress: events.append(progress.phase))
    assert events[:2] == ["compiling", "clock"]


@pytest.mark.parametrize(("engine", "expected"), [("mip", ["conflicts"]), ("tree", [])])
def test_zero_one_loss_compiles_the_conflict_kernel_for_mip_only(engine, expected, monkeypatch):
    kernels = []
    monkeypatch.setattr(warmup, "_run_conflict_kernel", lambda: kernels.append("conflicts"))
    problem = Problem(*generate("brooks-b", 40, 6, 0), loss="zero-one")
    warmup.compile_kernels(problem, Options(engine=engine))
    assert kernels == expected


@pytest.mark.parametrize(
    ("step", "has_outputs"),
    [
        ("rampmip.solver.pipeline.presolve", False),
        ("rampmip.solver.pipeline.TreeEngine", False),
        ("rampmip.heuristics.incumbent.LocalSearch.run_descents", True),
        ("rampmip.tree.search.executor.ThreadExecutor._run_task", True),
    ],
)
def test_a_step_that_overruns_the_time_limit_is_abandoned(step, has_outputs, tmp_path, monkeypatch):
    has_started, may_finish, finished = threading.Event(), threading.Event(), []

    def block_step(*_):
        has_started.set()
        finished.append(may_finish.wait(60))

    warmup.compile_kernels(PROBLEM, Options())
    monkeypatch.setattr("rampmip.model.state.LARGE_CELL_COUNT", 0)
    seconds = property(lambda _: 10.0 if has_started.is_set() else 0.0)
    monkeypatch.setattr(SolveState, "seconds", seconds)
    monkeypatch.setattr(step, block_step)
    paths = {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}
    result = solve(PROBLEM, time_limit=1, **(paths if has_outputs else {}))
    assert (result.status, finished) == ("time_limit", [])
    may_finish.set()
    monkeypatch.undo()
    if has_outputs:
        assert verify(paths["certificate"], PROBLEM).valid
        assert solve(PROBLEM, **paths).objective == pytest.approx(solve(PROBLEM).objective, 2e-6)


def test_an_abandoned_step_does_not_delay_the_exit():
    program = """
import threading
from rampmip import Problem
from rampmip.model.options import Options
from rampmip.model.state import SolveState

state = SolveState(Problem([[0], [1]], [0, 1]), Options(time_limit=0.01))
state.is_large = True
assert state.call_interruptibly(threading.Event().wait) is None
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_an_error_in_an_interruptible_step_reaches_the_caller():
    state = SolveState(PROBLEM, Options())
    state.is_large = True
    with pytest.raises(ZeroDivisionError):
        state.call_interruptibly(lambda: 1 / 0)


@pytest.mark.parametrize("shape", [(30, 3), (60, 200), (5_000, 50)], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"norm": "l1", "radius": 5}, {"loss": "hard-margin"}, {"fit_intercept": False}, {"C": 1}],
    ids=str,
)
def test_the_shortest_run_is_no_worse_than_the_class_means(shape, options):
    X, y = generate("flips", *shape, 0)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    problem = Problem(X + 2.0, y, sample_weight=weights, **options)
    negative, positive = (
        np.average(problem.X, axis=0, weights=weights * (problem.y == sign)) for sign in (-1, 1)
    )
    coef = positive - negative
    if problem.C is None:
        coef *= problem.radius / np.linalg.norm(coef, 1 if problem.norm == "l1" else 2)
    else:
        coef *= 2.0 / (coef @ coef)
    intercept = -coef @ (positive + negative) / 2.0 * problem.fit_intercept
    result = solve(problem, time_limit=1e-9)
    assert result.objective <= problem.objective(coef, intercept) * (1 + 1e-9)
    assert problem.is_feasible(result.coef)
