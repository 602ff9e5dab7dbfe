"""Columns whose scale is extreme."""

import numpy as np
import pytest

from rampmip import Problem, solve, verify
from tests.brute_force import solve_by_enumeration

pytestmark = pytest.mark.filterwarnings("error")
NORMS = ["l2", "l1", "linf"]


def solve_and_verify(problem, directory):
    result = solve(problem, threads=1, work_limit=1, certificate=directory / "proof")
    assert result.status == "optimal"
    verdict = verify(directory / "proof", problem)
    assert verdict.valid
    assert verdict.lower_bound == pytest.approx(result.objective, rel=2e-6, abs=1e-10)
    return result


@pytest.mark.parametrize("scale", [1e-160, 1e-300, 5e-324])
@pytest.mark.parametrize("norm", NORMS)
def test_tiny_and_zero_columns_give_constant_classifier(norm, scale, tmp_path):
    problem = Problem([[0, scale], [0, -scale], [0, 3 * scale]], [1, 0, 1], norm=norm)
    assert solve_and_verify(problem, tmp_path).objective == pytest.approx(1 / 3)


@pytest.mark.parametrize("norm", NORMS)
def test_near_duplicate_rows_match_brute_force_on_exact_duplicates(norm, tmp_path):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2, 4))[[0, 1, 1, 1, 1]], [1, -1, -1, -1, 1]
        options = {"norm": norm, "radius": 0.5, "margin": 3, "cap": 0.1}
        perturbed = Problem(X + 1e-12 * rng.normal(size=X.shape), y, **options)
        expected = solve_by_enumeration(Problem(X, y, **options))
        assert solve_and_verify(perturbed, tmp_path).objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("unit", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("form", [{"radius": 1}, {"C": 1}])
@pytest.mark.parametrize("norm", NORMS)
def test_timestamp_column_matches_brute_force_on_rescaled_column(norm, form, unit, tmp_path):
    rng = np.random.default_rng(int(unit))
    times, others = rng.integers(-50, 50, (6, 1)), np.round(rng.normal(size=(6, 1)), 1)
    y = [1, -1, 1, -1, *rng.choice([-1, 1], 2)]
    # At either scale the first coefficient's contribution to the norm is below the tolerance.
    expected = solve_by_enumeration(Problem(np.hstack([1e5 * times, others]), y, norm=norm, **form))
    problem = Problem(np.hstack([unit * (1.7e9 + 1e6 * times), others]), y, norm=norm, **form)
    result = solve_and_verify(problem, tmp_path)
    assert result.objective == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"norm": "l1", "C": 1}, {"fit_intercept": False}])
def test_two_timestamp_columns_have_verified_optimum(options, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 4))
    y = np.sign(X.sum(axis=1) + rng.normal(size=12))
    X[:, :2] = np.round(1.7e9 + 3e7 * X[:, :2]) * [1e3, 1e6]
    solve_and_verify(Problem(X, y, **options), tmp_path)
