import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rampmip import InputError, Problem, solve, verify
from rampmip.generators import generate
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.state import SolveState
from rampmip.tree.search.executor import ThreadExecutor
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem
from tests.soak import check_random_problem
from tests.switches import force_strategies, switch_off_heuristic

NORMS = ["l2", "l1", "linf"]


def solve_to_optimality(problem, **options):
    result = solve(problem, **options)
    assert result.status == "optimal"
    assert problem.is_feasible(result.coef)
    assert result.objective == problem.objective(result.coef, result.intercept)
    assert 0 <= result.gap <= 1e-6
    return pytest.approx(result.objective, rel=2e-6, abs=1e-9)


@pytest.fixture(params=["boxes", "rows", "vertices"])
def each_strategy(request):
    with force_strategies(request.param):
        yield


@pytest.fixture
def no_heuristic(monkeypatch):
    switch_off_heuristic(monkeypatch)


@pytest.mark.parametrize("seed", range(60))
def test_the_search_alone_finds_the_brute_force_optimum(seed, each_strategy, no_heuristic):
    problem = create_tiny_problem(seed)
    assert solve_by_enumeration(problem) == solve_to_optimality(problem)


# The later seeds are penalised problems whose relaxations leave the ball or are unbounded,
# and finally a loss of zero on the sphere, far from the origin.
@pytest.mark.parametrize("seed", [*range(30), 73, 304, 341, 391, 569, 690, 1300, 3603, 10899])
def test_ill_scaled_problems_are_solved(seed, tmp_path):
    _, _, (result,) = check_random_problem(seed, tmp_path / "proof")
    assert result.status == "optimal"


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "form", [{"radius": 2}, {"C": 1, "cap": 2}, {"C": 30, "loss": "hard-margin"}]
)
def test_both_branching_rules_and_highs_agree_on_correlated_columns(
    norm, form, each_strategy, no_heuristic
):
    X, y = generate("flips", 26, 3, 4)
    X[:, 2] = X[:, 0] + 0.02 * X[:, 2]
    problem = Problem(X, y, norm=norm, **form)
    assert (
        presolve(problem, 1.0)
        .change_axes(presolve(problem, 1.0).compute_principal_axes())
        .is_rotated
    )
    assert solve(problem, engine="mip", tree_bounds=False).objective == solve_to_optimality(problem)


@pytest.mark.parametrize("engine", ["tree", "mip"])
@pytest.mark.parametrize("norm", NORMS)
def test_the_optimum_has_the_symmetries_of_the_problem(norm, engine):
    rng = np.random.default_rng(2)
    X, y = generate("brooks-b", 30, 2, 2)
    weights, order = rng.integers(0, 4, 30), rng.permutation(30)

    def solve_variant(X, y, weights, radius=2.0):
        problem = Problem(X, y, norm=norm, radius=radius, sample_weight=weights)
        return solve_to_optimality(problem, engine=engine)

    expected = solve_variant(X, y, weights).expected
    assert expected == solve_variant(X[order], y[order], weights[order])
    assert expected == solve_variant(X, -y, weights)
    assert expected == solve_variant(X * 1e3, y, weights, radius=2e-3)
    assert expected == solve_variant(X + 1e6, y, weights)
    assert expected == solve_variant(np.repeat(X, weights, axis=0), np.repeat(y, weights), None)


@pytest.mark.parametrize("radius", [1e6, 1e15, 1e40])
def test_optimum_is_exact_with_a_huge_radius(radius):
    problem = Problem([[1], [1], [3], [3]], [0, 1, 0, 1], radius=radius, fit_intercept=False)
    assert solve_to_optimality(problem) == 0.5


def test_tiny_feature_values_are_not_treated_as_zero():
    problem = Problem([[1e-12], [-1e-12]], [1, 0], radius=2e12, fit_intercept=False)
    assert solve(problem).objective == 0


def test_an_optimum_that_no_doubles_attain_is_not_called_optimal():
    options = {"loss": "hard-margin", "margin": 13, "fit_intercept": False}
    result = solve(Problem([[5, 12], [-5, -12]], [1, 0], **options))
    assert (result.status, result.lower_bound, result.objective) == ("numerical_trouble", 0, 1)


def test_an_exact_tie_on_the_margin_is_attained():
    problem = Problem([[1, 0], [0, 1], [-1, 0]], [1, 1, 0], norm="linf", loss="hard-margin")
    assert solve(problem).objective == 0


def test_many_rows_agree_with_their_certificate(tmp_path):
    problem = Problem(*generate("brooks-a", 6_000, 1, 3), radius=3)
    value = solve_to_optimality(problem, certificate=tmp_path / "proof")
    assert verify(tmp_path / "proof", problem).lower_bound == value


@pytest.mark.parametrize("other", ["boxes", "vertices"])
def test_a_restart_replaces_a_slow_strategy(other, tmp_path):
    problem = Problem(*generate("brooks-b", 150, 3, 1), radius=3, norm="l1")
    expected = solve(problem).objective
    with force_strategies("rows", other):
        assert expected == solve_to_optimality(
            problem, node_limit=60_000, certificate=tmp_path / "proof"
        )
    assert verify(tmp_path / "proof", problem).valid


MEDIUM = Problem(*generate("brooks-b", 120, 5, 0), radius=3)
INTRACTABLE = Problem(*generate("brooks-b", 400, 12, 0), radius=3)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_concurrent_solves_are_deterministic(threads):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: solve(MEDIUM, threads=threads), range(2))
    assert first.status == "optimal"
    assert (first.nodes, first.lower_bound) == (second.nodes, second.lower_bound)
    assert first.coef.tolist() == second.coef.tolist()


def test_a_round_has_one_task_per_thread(monkeypatch):
    sizes, run = set(), ThreadExecutor.run_tasks
    monkeypatch.setattr(
        ThreadExecutor,
        "run_tasks",
        lambda executor, tasks, *job: sizes.add(len(tasks)) or run(executor, tasks, *job),
    )
    solve(MEDIUM, threads=3)
    assert max(sizes) == 3


def test_node_limits_are_respected_and_the_bound_rises_towards_the_optimum():
    best, bounds = solve(MEDIUM).objective, []
    for limit in (1, 2, 50, 500, 3_000):
        result = solve(MEDIUM, node_limit=limit)
        assert (result.status, result.nodes) == ("node_limit", limit)
        assert result.lower_bound <= best <= result.objective * (1 + 1e-6)
        bounds.append(result.lower_bound)
    assert bounds[0] > 0
    assert bounds[-1] > 2 * bounds[0]


def test_a_time_limit_gives_a_predictor_and_a_bound():
    result = solve(INTRACTABLE, time_limit=0.5)
    assert result.status == "time_limit"
    assert 0 <= result.lower_bound < result.objective < 0.4


@pytest.mark.parametrize("phase", ["heuristic", "tree"])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_its_result(phase, signal_number):
    handler = signal.getsignal(signal_number)
    result = solve(
        INTRACTABLE,
        progress=lambda progress: progress.phase == phase and os.kill(os.getpid(), signal_number),
    )
    assert result.status == "interrupted"
    assert result.objective == INTRACTABLE.objective(result.coef, result.intercept)
    assert signal.getsignal(signal_number) == handler


def test_a_small_memory_limit_changes_the_order_but_not_the_optimum():
    assert solve(MEDIUM).objective == solve_to_optimality(MEDIUM, memory_limit=0.02)


def test_the_open_nodes_stay_within_the_memory_limit(tmp_path):
    result = solve(INTRACTABLE, work_limit=1.5, memory_limit=2, checkpoint=tmp_path / "state")
    assert result.status == "node_limit"
    assert (tmp_path / "state").stat().st_size < 2e6


@pytest.mark.parametrize("start", [([1.0], 0.0), np.zeros(5), ("a", "b")])
def test_a_malformed_start_is_rejected(start):
    with pytest.raises(InputError, match="start"):
        solve(MEDIUM, start=start)


def test_a_bound_that_a_predictor_disproves_is_discarded():
    run = SolveState(MEDIUM, Options())
    run.update_lower_bound(1.1 * run.objective)
    result = run.create_result("tree")
    assert (result.status, result.lower_bound) == ("numerical_trouble", 0)


@pytest.mark.parametrize("cap", [1e-6, 1e3, 1e12])
def test_extreme_caps(cap):
    """The optimum has a total hinge loss of 2, or caps one row if `cap` is less."""
    problem = Problem([[1], [1], [2]], [0, 1, 1], radius=1, cap=cap, fit_intercept=False)
    result = solve(problem)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(cap, 2) / 3, rel=1e-6)


@pytest.mark.parametrize("seed", [4, 6, 8, 27, 30])
def test_coefficient_bounds_that_meet_on_the_sphere(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (36, 11))
    y = np.sign((X - 0.5) @ rng.normal(size=11) + 0.3 * rng.normal(size=36))
    problem = Problem(X, y, radius=2.0, cap=0.5, fit_intercept=False, lower=-0.5, upper=1.0)
    value = solve_to_optimality(problem, certificate=tmp_path / "proof", work_limit=1.0)
    assert verify(tmp_path / "proof", problem).lower_bound == value
