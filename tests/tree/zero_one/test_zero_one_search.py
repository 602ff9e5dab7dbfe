import shutil
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import rampmip
from rampmip import InputError, Problem
from rampmip.tree.zero_one import conflict_search, open_cones
from tests.brute_force import compute_exact_objective
from tests.switches import switch_off_heuristic
from tests.zero_one_enumeration import create_grid_problem, enumerate_optimum

FIXTURES = Path(__file__).parents[2] / "fixtures"


def solve_and_verify(problem, tmp_path, **options):
    result = rampmip.solve(problem, certificate=tmp_path / "proof", **{"threads": 1} | options)
    verdict = rampmip.verify(tmp_path / "proof", problem)
    assert verdict.valid, verdict.reason
    assert verdict.lower_bound == pytest.approx(result.lower_bound, rel=1e-6, abs=1e-9)
    exact = compute_exact_objective(problem, result.coef, result.intercept)
    assert result.objective == pytest.approx(float(exact), rel=1e-12)
    return result


def create_noisy_problem(row_count, feature_count, grid_size=1000, **options):
    rng = np.random.default_rng(0)
    X = rng.integers(0, grid_size, (row_count, feature_count))
    y = X[:, 0] + grid_size * rng.normal(-0.5, 0.3, row_count) > 0
    return Problem(X, y, loss="zero-one", **options)


@pytest.mark.parametrize("seed", [*range(22), 55, 374])
def test_optimum_on_integer_grid_equals_enumeration(seed, tmp_path, monkeypatch):
    switch_off_heuristic(monkeypatch)
    monkeypatch.setattr(open_cones, "MIN_ERROR_LIMIT", np.inf if seed % 4 == 3 else 0.0)
    problem = create_grid_problem(seed)
    result = solve_and_verify(problem, tmp_path)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(float(enumerate_optimum(problem)), rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_conflicts_from_a_stale_row_list_equal_enumeration(seed, tmp_path, monkeypatch):
    switch_off_heuristic(monkeypatch)
    monkeypatch.setattr(open_cones, "MIN_ERROR_LIMIT", np.inf)
    monkeypatch.setattr(conflict_search, "SCANNED_ROWS_PER_SAMPLE", 1)
    monkeypatch.setattr(conflict_search, "SAMPLE_ROWS_PER_COLUMN", 1)
    problem = create_grid_problem(seed)
    result = solve_and_verify(problem, tmp_path)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(float(enumerate_optimum(problem)), rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_interval_on_decimal_grid_contains_enumerated_optimum(seed, tmp_path):
    problem = create_grid_problem(seed, spacing=0.1)
    result, optimum = solve_and_verify(problem, tmp_path), float(enumerate_optimum(problem))
    assert result.lower_bound == pytest.approx(optimum, rel=1e-6)
    assert result.objective >= optimum * (1 - 1e-12)


@pytest.mark.parametrize(("offset", "error_count"), [(0.0, 1), (2.0**-30, 0), (-(2.0**-30), 1)])
def test_collinear_rows_are_decided_exactly(offset, error_count, tmp_path, monkeypatch):
    monkeypatch.setattr(open_cones, "MIN_ERROR_LIMIT", 0.0)
    X = [[0, 0], [1, 1 + offset], [2, 2], [0, 5], [1, 7], [5, 0], [7, 1]]
    result = solve_and_verify(Problem(X, [0, 1, 0, 1, 1, 0, 0], loss="zero-one"), tmp_path)
    assert (result.status, len(result.capped_rows)) == ("optimal", error_count)


def test_largest_int32_in_a_column_is_an_ordinary_value(tmp_path, monkeypatch):
    """It is prime, so a rank modulo it would treat it as 0."""
    switch_off_heuristic(monkeypatch)
    monkeypatch.setattr(open_cones, "MIN_ERROR_LIMIT", 0.0)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.choice([0, 1, 2**31 - 1], 14), rng.integers(-1, 2, 14)]
        problem = Problem(X, rng.random(14) < 0.5, loss="zero-one", fit_intercept=False)
        result = solve_and_verify(problem, tmp_path)
        assert result.lower_bound == result.objective == float(enumerate_optimum(problem))


def test_opposite_duplicates_cost_the_lighter_weight(tmp_path):
    problem = Problem(
        [[0], [0], [1], [1]], [0, 1, 0, 1], loss="zero-one", sample_weight=[3, 1, 2, 2]
    )
    result = solve_and_verify(problem, tmp_path)
    assert result.objective == result.lower_bound == 3 / 8


def test_bound_is_rounded_to_a_whole_row_and_threads_agree(tmp_path):
    problem = create_noisy_problem(150, 3, grid_size=6)
    results = [solve_and_verify(problem, tmp_path, threads=count) for count in (1, 2)]
    assert {each.lower_bound for each in results} == {len(results[0].capped_rows) / 150}


@pytest.mark.parametrize(
    ("norm", "scale", "coef"),
    [("l2", 1.0, [0.8, 0.4]), ("l1", 1.0, [1.0, 0.0]), ("l2", 2.0**30, [2.0**-30, 2.0**-61])],
)
def test_predictor_has_widest_margin_on_its_correct_rows(norm, scale, coef):
    X = np.array([[0, 0], [0, 0], [2, 1], [2, 1], [2, 1], [4, 2], [2, 1]]) * [scale, 1]
    result = rampmip.solve(Problem(X, [0, 0, 1, 1, 1, 1, 0], loss="zero-one", norm=norm))
    assert result.coef == pytest.approx(coef, rel=1e-6, abs=0)
    assert result.intercept == pytest.approx(-1.0)


@pytest.mark.parametrize("feature_count", [3, 15])
def test_resumed_search_raises_its_bound_and_verifies(feature_count, tmp_path):
    problem, node_limit = create_noisy_problem(90, feature_count), 60 // feature_count
    options = {"checkpoint": tmp_path / "state", "node_limit": node_limit}
    first = solve_and_verify(problem, tmp_path, **options)
    second = solve_and_verify(problem, tmp_path, **options | {"node_limit": node_limit**3 // 4})
    assert first.status == "node_limit"
    assert first.lower_bound <= second.lower_bound <= second.objective <= first.objective
    assert second.lower_bound > 0.0
    if feature_count == 3:
        assert (second.status, second.objective) == ("optimal", rampmip.solve(problem).objective)


def test_stored_certificate_and_checkpoint_prove_twelve_errors(tmp_path):
    """Enumeration gives 12. The certificate has nested frames and a reference."""
    shutil.copytree(FIXTURES / "checkpoint-v2-zero-one", tmp_path, dirs_exist_ok=True)
    table = np.loadtxt(tmp_path / "data.csv", delimiter=",", skiprows=1)
    problem = Problem(table[:, :-1], table[:, -1], loss="zero-one")
    verdict = rampmip.verify(FIXTURES / "certificate_v2_zero_one.proof", problem)
    assert verdict.lower_bound == pytest.approx(12 / 40)
    assert solve_and_verify(problem, tmp_path, checkpoint=tmp_path / "state").lower_bound == 12 / 40


def test_frames_and_conflicts_agree_on_large_flats(tmp_path, monkeypatch):
    switch_off_heuristic(monkeypatch)
    problem = create_noisy_problem(45, 5, grid_size=3, class_weight="balanced")
    objectives = []
    for limit in (0.0, np.inf):
        monkeypatch.setattr(open_cones, "MIN_ERROR_LIMIT", limit)
        result = solve_and_verify(problem, tmp_path)
        assert result.status == "optimal"
        objectives.append(result.objective)
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-6)


def test_feature_budget_equals_best_enumerated_subset(tmp_path):
    problem = create_noisy_problem(14, 4, grid_size=3, max_features=2, lower=[0, 0, None, None])
    subsets = (problem.select_features(np.array(each)) for each in combinations(range(4), 2))
    result = solve_and_verify(problem, tmp_path)
    assert result.status == "optimal"
    assert Fraction(len(result.capped_rows), 14) == min(map(enumerate_optimum, subsets))
    assert problem.is_feasible(result.coef)


def test_mip_finds_predictor_and_claims_only_opposite_duplicates():
    X, y = [[0], [1], [2], [3], [4], [4]], [0, 1, 0, 1, 1, 0]
    result = rampmip.solve(Problem(X, y, loss="zero-one"), engine="mip")
    assert (result.status, result.objective) == ("numerical_trouble", 2 / 6)
    assert result.lower_bound == pytest.approx(1 / 6)


@pytest.mark.parametrize("name", ["radius", "C", "margin", "cap", "upper"])
def test_option_with_a_scale_is_refused(name):
    with pytest.raises(InputError, match=r"zero-one loss.* no scale"):
        Problem([[0], [1]], [0, 1], loss="zero-one", **{name: 2.0})
