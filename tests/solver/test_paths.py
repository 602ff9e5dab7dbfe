import signal

import numpy as np
import pytest

from rampmip import InputError, Problem, solve, solve_path
from rampmip.generators import generate
from rampmip.solver.paths import compute_implied_bound
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem

VALUES = [3.0, 0.5, 20.0, 1.0, 8.0]
LINE = Problem([[-2], [-1], [1], [2], [9]], [0, 0, 1, 1, 0])


@pytest.mark.parametrize("name", ["radius", "C"])
@pytest.mark.parametrize("seed", range(4))
def test_each_point_has_a_valid_interval_with_or_without_a_limit(name, seed):
    problem = create_tiny_problem(seed, norm=("l1", "linf")[seed % 2], loss="ramp")
    full = solve_path(problem, **{name: VALUES}, threads=1)
    stopped = solve_path(problem, **{name: VALUES}, threads=1, node_limit=1)
    for value, proved, partial in zip(VALUES, full, stopped, strict=True):
        point = problem.replace(**{name: value})
        optimum = solve_by_enumeration(point)
        assert (proved.status, proved.settings[name]) == ("optimal", value)
        assert proved.objective == pytest.approx(optimum, rel=1e-5, abs=1e-8)
        for result in (proved, partial):
            assert result.lower_bound <= optimum + 1e-8
            assert point.is_feasible(result.coef)
            assert point.objective(result.coef, result.intercept) == result.objective


@pytest.mark.parametrize(("name", "optima"), [("radius", [0.2, 0.2, 0.2]), ("C", [2.5, 4.5, 8.5])])
def test_a_linear_segment_is_proved_from_its_ends(name, optima):
    path = solve_path(LINE, **{name: [2.0, 4.0, 8.0]}, threads=1)
    assert [point.objective for point in path] == pytest.approx(optima)
    assert (path[1].status, path[1].engine, path[1].nodes) == ("optimal", "path", 0)


@pytest.mark.parametrize(
    ("name", "value", "bound"),
    [
        *[("radius", 0.5, 4.0), ("radius", 2.0, 4.0), ("radius", 4.0, 0.0)],
        *[("C", 0.5, 1.0), ("C", 2.0, 3.0), ("C", 3.0, 4.0), ("C", 9.0, 4.0)],
    ],
)
def test_implied_bounds(name, value, bound):
    implied = compute_implied_bound(name, value, [(1.0, 2.0), (3.0, 4.0)])
    assert bound * (1 - 1e-14) <= implied <= bound


def test_unfinished_points_share_what_they_know():
    problem = Problem(*generate("brooks-b", 60, 5))
    path = solve_path(problem, radius=np.geomspace(1, 30, 6), threads=1, work_limit=0.005)
    assert path[-1].status == "node_limit"
    assert (np.diff([point.objective for point in path]) <= 1e-6).all()
    assert (np.diff([point.lower_bound for point in path]) <= 1e-6).all()


def test_ctrl_c_ends_the_whole_path_with_valid_intervals():
    problem = Problem(*generate("brooks-a", 40, 2))

    def send_interrupt(progress):
        if progress.gap <= 1e-6:
            signal.raise_signal(signal.SIGINT)

    first, *rest = solve_path(problem, C=[0.1, 1.0, 10.0], threads=1, progress=send_interrupt)
    assert first.status == "optimal"
    for point in rest:
        assert (point.status, point.nodes) == ("interrupted", 0)
        optimum = solve(problem.replace(C=point.settings["C"]), threads=1).objective
        assert first.lower_bound <= point.lower_bound <= optimum <= point.objective


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "either radius or C"),
        ({"radius": [1], "C": [1]}, "either radius or C"),
        ({"radius": []}, "one or more"),
        ({"C": [1, -1]}, "C must be a positive"),
        ({"C": [1], "certificate": "proof"}, "one problem"),
    ],
)
def test_bad_paths_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        solve_path(LINE, **keywords)


def test_a_start_cannot_bring_an_intercept_into_a_problem_without_one():
    problem = Problem([[1], [2]], [0, 1], fit_intercept=False)
    (point,) = solve_path(problem, radius=[10.0], start=([2.0], -3.0))
    assert point.intercept == 0.0
    assert point.objective == pytest.approx(0.5)
