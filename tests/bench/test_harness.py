import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
import pytest
from distributed import Client
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier

import rampmip
from rampmip import InputError, Problem, benchmark
from rampmip.bench import BoundViolation, Instance, load_benchmark

if TYPE_CHECKING:
    from collections.abc import Sequence

# One row is on the wrong side, and w = 1 gives the others their margin: the optimum is 1/5.
LINE = Problem([[-2.0], [-1.0], [1.0], [2.0], [3.0]], [-1, -1, 1, 1, -1], radius=1)
KNOWN = Instance("line", LINE, 0.2, 0.2)
MINIMAL = {"baselines": (), "seeds": 1, "report": False}


def has_ended(pid):
    try:
        psutil.Process(pid).wait(timeout=20)
    except psutil.NoSuchProcess:
        pass
    except psutil.TimeoutExpired:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def faulty_runs(tmp_path_factory):
    """Methods are local here so that they are pickled whole: test modules cannot be imported."""
    pid_file = tmp_path_factory.mktemp("hang") / "pid"

    def hang_forever(problem):
        sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        pid_file.write_text(str(sleeper.pid))
        while True:
            pass

    def modify_data(problem):
        problem.y[:] = 1
        problem.radius = 100.0
        return [0.0], 1.0

    def compile_first(problem):
        if not hasattr(sys, "is_compiled"):
            sys.is_compiled = time.sleep(0.7)
        return [1.0], 0.0

    def use_time_limit(problem, time_limit):
        time.sleep(time_limit + 0.02)
        return [time_limit], 0.0

    def yield_incumbents(problem):
        coef = np.zeros(1)  # modified in place, as anytime methods often do
        for coef[0] in (0.1, 9.0, 0.5, 0.2):
            yield coef, 0.0

    def yield_once(problem, seed, then):
        yield [0.5], 0.0
        then()

    def yield_late(problem, time_limit):
        yield [0.1], 0.0
        time.sleep(time_limit)
        yield [1.0], 0.0

    def annotated_method(problem: Sequence) -> Sequence:
        return [1.0], 0.0

    methods = {
        "hangs": hang_forever,
        "dies": lambda problem: os._exit(7),
        "raises": lambda problem: 1 / 0,
        "exits": lambda problem: sys.exit(1),
        "cheats": lambda problem: ([5.0], 0.0),
        "edits": modify_data,
        "nothing": lambda problem: None,
        "prints": lambda problem: (print("chatter"), ([1.0], 0.0))[1],
        "compiles": compile_first,
        "seeded": lambda problem, number: ([number / 10], 0.0),
        "exact": partial(rampmip.solve, threads=1),
        "uses the budget": use_time_limit,
        "prebound": partial(lambda problem, time_limit: ([time_limit], 0.0), time_limit=0.25),
        "yields": yield_incumbents,
        "yields, then hangs": partial(yield_once, then=lambda: time.sleep(600)),
        "yields, then raises": partial(yield_once, then=lambda: 1 / 0),
        "yields too late": yield_late,
        "yields nothing": lambda problem: iter([]),
        "yields infeasible": lambda problem: iter([([5.0], 0.0)]),
        "estimator": RidgeClassifier(),
        "fitted": lambda problem: RidgeClassifier().fit(problem.X, problem.y),
        "no coef_": DummyClassifier(),
        "annotated": annotated_method,
    }
    limits = {"time_limit": 0.6, "warm_up_limit": 2.0}
    results = benchmark(methods, {"line": LINE}, **limits, **MINIMAL | {"seeds": [5]})
    return results.runs.set_index("method"), int(pid_file.read_text())


@pytest.mark.parametrize(
    ("method", "outcome", "message"),
    [
        ("hangs", "timeout", "no result within 0.6 s"),
        ("dies", "crashed", "exit code 7"),
        ("raises", "crashed", "ZeroDivisionError"),
        ("exits", "crashed", "SystemExit"),
        ("cheats", "infeasible", "above the radius 1"),
        ("nothing", "invalid", "expected (coef, intercept)"),
        ("no coef_", "invalid", "coef_"),
        ("yields nothing", "invalid", "nothing was yielded"),
        ("yields infeasible", "infeasible", "above the radius 1"),
    ],
)
def test_each_failure_is_a_row_that_says_what_happened(faulty_runs, method, outcome, message):
    run = faulty_runs[0].loc[method]
    assert (run["outcome"], run["gap_low"], run["hit"]) == (outcome, 1.0, False)
    assert message in run["message"]


def test_timeout_kills_child_processes(faulty_runs):
    assert has_ended(faulty_runs[1])


def test_the_harness_scores_on_its_own_copy_of_the_data(faulty_runs):
    assert faulty_runs[0].loc["edits", "objective"] == pytest.approx(0.6)


def test_printing_and_a_slow_first_call_do_no_harm(faulty_runs):
    assert faulty_runs[0].loc[["prints", "compiles"], "hit"].all()


def test_the_seed_reaches_the_method(faulty_runs):
    assert faulty_runs[0].loc["seeded", "objective"] == LINE.objective([0.5])


@pytest.mark.parametrize(
    ("method", "coef", "message"),
    [
        ("uses the budget", 0.6, ""),
        ("prebound", 0.25, ""),
        ("yields", 0.5, "a yielded value was rejected"),
        ("yields, then hangs", 0.5, ""),
        ("yields, then raises", 0.5, "ZeroDivisionError"),
        ("yields too late", 0.1, ""),
        ("annotated", 1.0, ""),
    ],
)
def test_best_predictor_within_time_limit_is_scored(faulty_runs, method, coef, message):
    run = faulty_runs[0].loc[method]
    assert (run["outcome"], run["objective"]) == ("ok", LINE.objective([coef]))
    assert message in run["message"]


@pytest.mark.parametrize("method", ["estimator", "fitted"])
def test_estimator_is_scored_by_its_coefficients(faulty_runs, method):
    fitted = RidgeClassifier().fit(LINE.X, LINE.y)
    expected = LINE.objective(fitted.coef_.ravel(), fitted.intercept_.item())
    assert faulty_runs[0].loc[method, "objective"] == pytest.approx(expected)


def test_a_result_is_recorded_and_an_unknown_optimum_proved(faulty_runs):
    run = faulty_runs[0].loc["exact"]
    assert (run["status"], run["proved"], run["error_rate"]) == ("optimal", True, 0.2)
    assert [run["lower_bound"], run["optimum_low"]] == pytest.approx([0.2, 0.2], rel=1e-5)


def test_beating_a_proved_bound_is_an_error_every_time(tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text("instance,w\nline,1\n")
    for _ in range(2):
        with pytest.raises(BoundViolation, match=r"'mine'.*below the proved lower bound 0\.3"):
            benchmark(table, Instance("line", LINE, 0.3, 0.3), output=tmp_path, **MINIMAL)


SESSION_SCRIPT = """
import os, signal, rampmip
from pathlib import Path

def method(problem, seed):
    if len(problem.y) > 12:
        with open("calls", "a") as calls:
            print(seed, file=calls)
    if seed == 2 and not Path("killed").exists():
        while Path("out/records.jsonl").read_text().count('"run"') < 2:
            pass
        Path("killed").touch()
        os.kill(os.getppid(), signal.SIGKILL)
    return [0.0, 0.0], 1.0

options = {"baselines": (), "seeds": 4, "proof_limit": 0, "report": False}
rampmip.benchmark(method, "flips-n60d2-*", output="out", resume=True, **options)
"""


def test_a_killed_session_resumes_without_repeating_finished_runs(tmp_path):
    (tmp_path / "session.py").write_text(SESSION_SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(rampmip.__file__).parents[1])}
    run_session = partial(
        subprocess.run, [sys.executable, "session.py"], cwd=tmp_path, env=environment
    )
    assert run_session().returncode == -9
    with pytest.raises(InputError, match="2 runs are unfinished"):
        load_benchmark(tmp_path / "out")
    with (tmp_path / "out" / "records.jsonl").open("a") as records:
        records.write('{"kind": "run", "meth')
    assert run_session().returncode == 0
    assert (tmp_path / "calls").read_text().split() == ["0", "1", "2", "2", "3"]
    assert list(load_benchmark(tmp_path / "out").runs["outcome"]) == ["ok"] * 4


def test_a_changed_method_is_run_again_and_a_proof_is_not(tmp_path):
    table = tmp_path / "mine.csv"
    for coef in (1.0, 0.5):
        table.write_text(f"instance,w\nline,{coef}\n")
        results = benchmark(table, {"line": LINE}, output=tmp_path, **MINIMAL)
        assert results.records[0].coef == [coef]
    lines = (tmp_path / "records.jsonl").read_text().splitlines()
    assert [json.loads(line).get("kind") for line in lines].count("proof") == 1


def test_user_code_is_reused_only_on_resuming_and_baselines_always(tmp_path):
    coef, new_runs = np.array([0.5]), []

    def run_session(**options):
        methods = {"mine": lambda problem: (coef, 0.0), "hinge": "hinge"}
        results = benchmark(
            methods, KNOWN, output=tmp_path, progress=new_runs.append, **MINIMAL, **options
        )
        return results.records[0].coef

    assert run_session() == [0.5]
    coef[0] = 1.0
    assert run_session() == run_session(resume=True) == [1.0]
    assert [run.method for run in new_runs] == ["mine", "hinge", "mine"]


def test_a_feature_budget_gets_its_own_warm_up_call():
    def count_calls(problem):
        sys.call_count = getattr(sys, "call_count", 0) + 1
        return [0.0, 0.0], sys.call_count

    plain = Problem(np.eye(2), [0, 1])
    problems = [plain, plain.replace(radius=2), plain.replace(max_features=1)]
    results = benchmark(count_calls, problems, proof_limit=0, **MINIMAL)
    assert [run.intercept for run in results.records] == [2, 3, 5]


def test_parallel_runs_give_the_same_predictors_as_direct_calls():
    results = benchmark("cccp-multistart", "iris-*", jobs=2, **MINIMAL | {"seeds": 3})
    problems = {each.name: each.problem for each in rampmip.bench.load_instances("iris-*")}
    for run in results.records:
        direct = rampmip.heuristics.baseline(run.method)(problems[run.instance], run.seed)
        assert np.array_equal(run.coef, direct.coef)


def test_a_dask_cluster_runs_the_session_and_enforces_timeouts(tmp_path):
    methods = {
        "hangs": lambda problem: time.sleep(600),
        "good": lambda problem: ([1.0], 0.0),
        "parent": lambda problem: ([0.0], os.getppid()),
    }
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, threads_per_worker=1, **local) as client:
        results = benchmark(
            methods, KNOWN, cluster=client, time_limit=0.6, warm_up_limit=0.6, **MINIMAL
        )
        (worker,) = client.run(os.getpid).values()
        assert not psutil.Process(worker).children()
        # A fresh process has no default client.
        address = client.scheduler.address
        arguments = f"bench hinge --no-baselines --instances iris*r2 --scheduler {address}"
        command = [sys.executable, "-m", "rampmip", *arguments.split(), "--output", tmp_path]
        assert "0 of 3" in subprocess.check_output(command, text=True)
    assert list(results.runs["outcome"]) == ["timeout", "ok", "ok"]
    assert results.records[2].intercept == worker
    assert results.session.environment["parallel runs"] == "1 on 1 Dask workers"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"methods": "no_such_module:f"}, "cannot load no_such_module:f"),
        ({"methods": "missing.py:f"}, "there is no file"),
        ({"methods": "math:pi"}, "not callable"),
        ({"methods": "svm"}, "not module:function"),
        ({"methods": [lambda problem: 1, lambda problem: 2]}, "two methods are called"),
        ({"methods": ()}, "no method"),
        ({"instances": [KNOWN, Instance("line", LINE.replace(radius=2))]}, "two instances"),
        ({"instances": [3]}, "an instance is"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [-1]}, "seeds"),
        ({"time_limit": -1}, "time_limit"),
        ({"jobs": 0}, "jobs"),
        ({"folds": 3}, "instance 'line': folds must be .* 2 rows"),
        ({"reference": "hinge"}, "reference must be one of"),
        ({"certificates": "proofs", "proof_limit": 0}, "proof_limit above 0"),
        ({"output": __file__}, "cannot write"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        benchmark(**{"methods": "cccp", "instances": KNOWN} | MINIMAL | arguments)
