"""Vertex trees under the hard-margin loss, which use secants of the penalty or round to counts."""

import numpy as np
import pytest

from rampmip import Problem, solve, verify
from rampmip.certificate import checker
from rampmip.generators import generate
from tests.brute_force import solve_by_enumeration
from tests.forging import Certificate, check_compiled
from tests.random_problems import create_tiny_problem
from tests.switches import force_strategies, switch_off_heuristic

ROW_COUNT = 40
WEIGHTS = {
    "equal": None,
    "integer": np.resize([1.0, 2.0, 3.0], ROW_COUNT),
    "almost integer": np.resize([0.1, 0.2, 0.3], ROW_COUNT),
    "half-integer": np.resize([1.0, 1.5], ROW_COUNT),
    "real": np.random.default_rng(0).uniform(0.5, 2, ROW_COUNT),
}


def solve_by_vertices(problem, path, monkeypatch):
    """With no heuristic, so that an invalid bound loses the optimum."""
    switch_off_heuristic(monkeypatch)
    with force_strategies("vertices"):
        return solve(problem, threads=1, work_limit=5, certificate=path)


@pytest.mark.parametrize("form", [{"C": 3}, {"C": 1e5}, {"radius": 8}], ids=str)
@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_an_optimum_equals_that_of_boxes(form, norm, weights, tmp_path, monkeypatch):
    X, y = generate("brooks-b", ROW_COUNT, 3, len(weights))
    problem = Problem(X, y, loss="hard-margin", norm=norm, sample_weight=WEIGHTS[weights], **form)
    with force_strategies("boxes"):
        expected = solve(problem, threads=1).objective
    result = solve_by_vertices(problem, tmp_path / "proof", monkeypatch)
    assert result.status == "optimal"
    for value in (result.objective, check_compiled(tmp_path / "proof", 1).lower_bound):
        assert float(value) == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("form", [{"C": 1e3}, {"radius": 3.0}], ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_an_optimum_with_ties_equals_brute_force(form, seed, tmp_path, monkeypatch):
    problem = create_tiny_problem(seed, loss="hard-margin", **form)
    result = solve_by_vertices(problem, tmp_path / "proof", monkeypatch)
    assert result.status == "optimal"
    expected = pytest.approx(solve_by_enumeration(problem), rel=1e-5, abs=1e-7)
    assert result.objective == expected
    assert verify(tmp_path / "proof", problem).lower_bound == expected


@pytest.mark.parametrize("strength", [3, 1e3, 1e6])
@pytest.mark.parametrize("loss", ["hard-margin", "ramp"])
def test_radial_leaves_need_no_exact_arithmetic(strength, loss, tmp_path, monkeypatch):
    problem, path = Problem(*generate("brooks-b", 60, 3, 0), C=strength, loss=loss), tmp_path / "a"
    solve_by_vertices(problem, path, monkeypatch)
    exact_kinds, check_leaf = [], checker.check_vertex_leaf

    def record_kind(grid, state, work, cell, data, offset):
        exact_kinds.append(data[offset])
        return check_leaf(grid, state, work, cell, data, offset)

    monkeypatch.setattr(checker, "check_vertex_leaf", record_kind)
    check_compiled(path, 1)
    kinds = [node[0] for node in Certificate.from_file(path).list_nodes(path)]
    radial_count, exact_count = (
        np.isin(each, checker.RADIAL_LEAVES).sum() for each in (kinds, exact_kinds)
    )
    assert exact_count < 0.02 * radial_count


@pytest.mark.parametrize("weight", [1e12, 1e13])
def test_a_weight_that_only_rounds_to_a_multiple_is_certified(weight, tmp_path, monkeypatch):
    """In doubles, `weight` is a multiple of 0.1. Exactly, it is over 1e-4 of 0.1 from any."""
    X, y = generate("brooks-b", 60, 2, 0)
    X[0], weights = 5.0 * y[0], np.r_[weight, np.full(59, 0.1)]
    options = {"loss": "hard-margin", "fit_intercept": False, "lower": 0.0}
    problem = Problem(100 * X, y, C=0.0625, sample_weight=weights, **options)
    result = solve_by_vertices(problem, tmp_path / "proof", monkeypatch)
    assert result.status == "optimal"
    assert verify(tmp_path / "proof", problem).lower_bound == pytest.approx(result.objective, 2e-6)
