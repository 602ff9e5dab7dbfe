"""Optima whose kernel point is not good enough once it is rounded to a predictor."""

import numpy as np
import pytest

from rampmip import Problem, solve
from rampmip.generators import generate
from tests.brute_force import compute_exact_objective, solve_by_enumeration

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("cap", [1e3, 1e9])
@pytest.mark.parametrize("C", [1e3, 1e6, 1e12])
def test_large_c_and_cap_on_offset_column(C, cap):
    # The classes are 14 apart, so w = 1/7 has no loss.
    problem = Problem(1.6e9 + np.array([[3], [11], [25], [31]]), [0, 0, 1, 1], C=C, cap=cap)
    result = solve(problem, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(1 / 98, rel=1e-6)
    expected = compute_exact_objective(problem, result.coef, result.intercept)
    assert result.objective == pytest.approx(float(expected), rel=1e-11)


@pytest.mark.parametrize("loss", ["ramp", "hard-margin"])
def test_offset_of_twelve_digits_does_not_change_optimum(loss):
    for seed in range(5):
        X, y = generate("flips", 12, 2, seed)
        X, options = np.round(16 * X), {"C": 1, "loss": loss}
        result = solve(Problem(X + 1.6e12, y, **options), threads=1)
        assert result.status == "optimal"
        assert result.objective == pytest.approx(
            solve(Problem(X, y, **options)).objective, rel=2e-6
        )


@pytest.mark.parametrize("cap", [1e-6, 1e-3])
def test_small_cap_with_zero_optimum_at_coefficient_bound(cap):
    problem = Problem([[1], [5], [9]], [0, 1, 1], norm="l1", radius=50, cap=cap, upper=0.5)
    result = solve(problem, threads=1)
    assert (result.status, result.objective) == ("optimal", 0.0)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_penalised_hard_margin_closes_smallest_gap(norm):
    problem = Problem(*generate("separable", 8, 2), norm=norm, C=100, loss="hard-margin")
    result = solve(problem, gap=1e-9, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(solve_by_enumeration(problem), rel=1e-6)


@pytest.mark.parametrize("form", [{"radius": 1}, {"C": 0.05}])
def test_l1_coefficients_are_exactly_zero_or_significant(form):
    zero_count = 0
    for seed in range(10):
        result = solve(Problem(*generate("flips", 30, 5, seed), norm="l1", **form), threads=1)
        assert np.abs(result.coef[result.coef != 0]).min(initial=1) > 1e-6
        zero_count += np.count_nonzero(result.coef == 0)
    assert zero_count > 10
