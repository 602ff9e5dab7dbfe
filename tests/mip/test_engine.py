import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rampmip import Problem, solve
from rampmip.generators import generate
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.mip import budget, conflicts, engine, tightening
from rampmip.mip.formulation import create_presolved_formulation
from rampmip.mip.highs import MipResult
from rampmip.model.options import Options
from rampmip.model.presolve import presolve
from rampmip.model.state import SolveState
from rampmip.tree.reductions import probing
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem
from tests.soak import check_random_problem

PAIRS = [[1.0], [1.0], [3.0], [3.0]], [1, -1, 1, -1]
NO_INTERCEPT = {"norm": "linf", "fit_intercept": False}


def solve_by_mip(problem, tree_bounds=False, **options):
    return solve(problem, engine="mip", threads=1, tree_bounds=tree_bounds, **options)


def create_noisy_problem(row_count, feature_count=2, **options):
    return Problem(*generate("brooks-b", row_count, feature_count, 1, share=0.2), **options)


def assert_proves(result, optimum):
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=2e-6, abs=1e-9)
    assert result.lower_bound <= optimum * (1 + 1e-8) + 1e-10


@pytest.fixture
def untightened(monkeypatch):
    """Leaves all the work to HiGHS."""
    monkeypatch.setattr(tightening, "MAX_PROBING_PASSES", 0)
    monkeypatch.setattr(conflicts, "MAX_ROUNDS", 0)


@pytest.fixture
def no_start(monkeypatch):
    """A start that is optimal already would hide a model that has lost its optimum."""
    monkeypatch.setattr(IncumbentSearch, "run_initial_descents", lambda *_: None)


@pytest.mark.parametrize("seed", range(100, 150))
def test_mip_agrees_with_brute_force_however_it_starts_and_tightens(seed, monkeypatch):
    problem = create_tiny_problem(seed)
    optimum = solve_by_enumeration(problem)
    assert_proves(solve_by_mip(problem), optimum)
    monkeypatch.setattr(tightening, "MAX_EASY_BINARIES", 0)
    assert_proves(solve_by_mip(problem, tree_bounds=True), optimum)
    assert_proves(solve_by_mip(problem), optimum)
    monkeypatch.setattr(IncumbentSearch, "run_initial_descents", lambda *_: None)
    assert_proves(solve_by_mip(problem), optimum)
    monkeypatch.setattr(
        tightening, "MAX_PROBING_PASSES", 0
    )  # it leaves HiGHS little of so few rows
    assert_proves(solve_by_mip(problem), optimum)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize(
    "options", [{"radius": 3.0}, {"C": 1.0, "cap": 2.0}, {"C": 10.0, "loss": "hard-margin"}]
)
@pytest.mark.parametrize("tree_bounds", [False, True])
def test_mip_agrees_with_the_tree_from_a_poor_start(norm, options, tree_bounds, no_start):
    problem = create_noisy_problem(24, norm=norm, **options)
    assert_proves(
        solve_by_mip(problem, tree_bounds), solve(problem, engine="tree", threads=1).objective
    )


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize(
    "options", [{"radius": 2.0}, {"C": 1.0, "cap": 2.0}, {"C": 3.0, "loss": "hard-margin"}]
)
def test_probing_keeps_every_predictor_that_beats_the_incumbent(norm, options, monkeypatch):
    problem, rng = create_noisy_problem(20, norm=norm, **options), np.random.default_rng(0)
    best, run = solve(problem), SolveState(problem, Options(tree_bounds=False))
    monkeypatch.setattr(probing, "try_point", lambda *_: None)
    run.objective = 1.3 * best.objective
    presolved = presolve(problem, run.objective)
    form = tightening.tighten_formulation(run, presolved)
    assert form.big_m.sum() < 0.8 * create_presolved_formulation(presolved).big_m.sum()
    better_count = 0
    for step in rng.normal(size=(3_000, 3)) * rng.uniform(0, 1, (3_000, 1)):
        coef, intercept = problem.round_inward(best.coef + step[:2]), best.intercept + step[2]
        if problem.objective(coef, intercept) <= run.objective:
            z, better_count = presolved.to_point(coef, intercept), better_count + 1
            t = form.rows @ z
            assert ((form.box_lower <= z) & (z <= form.box_upper)).all()
            assert (
                (form.margin_lower <= t) & (t <= np.maximum(form.margin_upper, form.cap_threshold))
            ).all()
    assert better_count > 10


def test_without_tree_bounds_the_tree_is_never_called(monkeypatch):
    monkeypatch.delattr(tightening, "tighten_bounds_by_search")
    assert solve_by_mip(create_noisy_problem(24, radius=3.0)).status == "optimal"


@pytest.mark.parametrize("tree_bounds", [False, True])
@pytest.mark.parametrize("radius", [1e4, 1e6, 1e9, 1e15, 1e30])
def test_a_huge_m_gives_the_right_value_or_a_valid_interval(radius, tree_bounds):
    result = solve_by_mip(Problem(*PAIRS, radius=radius, **NO_INTERCEPT), tree_bounds)
    assert result.lower_bound <= 0.5 == pytest.approx(result.objective)
    assert result.status == "optimal" or (result.status == "numerical_trouble" and radius > 1e6)


@pytest.mark.parametrize("seed", [10235, 10325, 10870, 11315, 12280, 12485])
def test_probing_and_conflicts_solve_a_huge_box(seed, tmp_path):
    assert check_random_problem(seed, tmp_path / "proof", with_mip=True)[2][1].status == "optimal"


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("cap", [1e-2, 1e-4])
def test_a_small_cap_is_proved(cap, norm, untightened):
    problem = create_noisy_problem(8, cap=cap, norm=norm)
    assert_proves(solve_by_mip(problem), solve_by_enumeration(problem))


def test_tiny_cells_are_not_dropped(no_start):
    problem = Problem([[2e-11], [-2e-11], [-1e-11]], [1, -1, 1], radius=1e11, **NO_INTERCEPT)
    assert_proves(solve_by_mip(problem), 1 / 3)


def test_a_large_offset_does_not_matter(no_start):
    X, y = generate("flips", 8, 2, 0, share=0.25)
    X = np.round(8 * X)
    optimum = solve_by_enumeration(Problem(X, y, norm="l1"))
    assert_proves(solve_by_mip(Problem(X + np.array([2e9, 0.0]), y, norm="l1")), optimum)


def test_an_optimum_that_no_doubles_attain_is_not_called_optimal():
    X = [[5.0, 12.0], [-5.0, -12.0]]
    result = solve_by_mip(Problem(X, [1, -1], loss="hard-margin", margin=13.0, fit_intercept=False))
    assert (result.status, result.lower_bound) == ("numerical_trouble", 0.0)


@pytest.mark.parametrize(
    "reported",
    [
        MipResult(has_failed=True),
        MipResult(bound=1.1 * budget.SCALED_OBJECTIVE, objective=1.1 * budget.SCALED_OBJECTIVE),
        MipResult(bound=np.inf, is_optimal=True),
    ],
)
def test_infeasibility_or_a_bound_above_the_incumbent_is_discarded(
    reported, monkeypatch, untightened
):
    def report_wrong_result(matrix, options, should_stop, start):
        should_stop(MipResult(bound=0.99 * budget.SCALED_OBJECTIVE))
        return reported

    monkeypatch.setattr(engine, "solve_mip", report_wrong_result)
    result = solve_by_mip(create_noisy_problem(20, radius=3.0))
    assert (result.status, result.lower_bound) == ("numerical_trouble", 0.0)


def test_an_objective_that_highs_understates_does_not_close_the_gap(monkeypatch, untightened):
    def understate_result(*arguments, original=engine.solve_mip):
        reported = original(*arguments)
        return replace(reported, bound=reported.bound / 2, objective=reported.objective / 2)

    monkeypatch.setattr(engine, "solve_mip", understate_result)
    result = solve_by_mip(create_noisy_problem(20, radius=3.0, norm="l1"))
    assert result.status == "numerical_trouble"
    assert result.gap == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("limit", [{"node_limit": 40}, {"work_limit": 0.2}, {"work_limit": 0.6}])
def test_a_counted_limit_stops_it_repeatably(limit):
    problem = create_noisy_problem(80, 10, radius=3.0, norm="l1")
    first, second = solve_by_mip(problem, **limit), solve_by_mip(problem, **limit)
    assert first.status == "node_limit"
    assert first.nodes <= limit.get("node_limit", np.inf)
    assert 0.0 < first.lower_bound == second.lower_bound < first.objective == second.objective
    assert first.nodes == second.nodes


def test_the_time_limit_stops_highs(untightened):
    assert (
        solve_by_mip(create_noisy_problem(150, 10, radius=3.0), time_limit=0.5).status
        == "time_limit"
    )


@pytest.mark.parametrize("step", ["_create_initial_formulation", "_restrict_to_bounds"])
def test_ctrl_c_abandons_a_long_array_operation(step, monkeypatch):
    released = threading.Event()

    def interrupt_and_block(*_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.append(step)

    finished = []
    monkeypatch.setattr("rampmip.model.state.LARGE_CELL_COUNT", 0)
    monkeypatch.setattr(tightening, step, interrupt_and_block)
    result = solve_by_mip(create_noisy_problem(30, radius=3.0), tree_bounds=True)
    assert (result.status, finished) == ("interrupted", [])
    released.set()


def test_highs_reports_progress_and_ctrl_c_keeps_its_bound(untightened):
    events = []

    def interrupt_the_search(progress):
        if progress.phase == "mip" and progress.nodes > 0:
            events.append(progress)
            signal.raise_signal(signal.SIGINT)

    result = solve_by_mip(
        create_noisy_problem(80, 10, radius=3.0, norm="l1"), progress=interrupt_the_search
    )
    assert result.status == "interrupted"
    assert 0.0 < events[0].lower_bound <= result.lower_bound < result.objective


def test_ctrl_c_stops_the_building_of_a_model(monkeypatch):
    def interrupt_the_engine(progress):
        if progress.phase == "mip":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.delattr(budget, "to_matrix")
    assert (
        solve_by_mip(create_noisy_problem(30, radius=3.0), progress=interrupt_the_engine).status
        == "interrupted"
    )


def test_solves_in_threads_agree_with_sequential_solves_and_print_nothing(capfd):
    problems = [create_noisy_problem(rows, radius=3.0) for rows in (18, 20, 22, 24)]
    with ThreadPoolExecutor(4) as pool:
        parallel = list(pool.map(solve_by_mip, problems))
    for problem, result in zip(problems, parallel, strict=True):
        sequential = solve_by_mip(problem)
        assert result.status == "optimal"
        assert (result.lower_bound, result.nodes) == (sequential.lower_bound, sequential.nodes)
    assert capfd.readouterr() == ("", "")
