import numpy as np
import pytest

from rampmip import InputError, Problem, score
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem

DATA = {"X": [[-2.0], [-0.5], [0.5], [2.0]], "y": [0, 0, 1, 1], "features": ["a"]}


@pytest.mark.parametrize("seed", range(3))
def test_excess_brackets_difference_from_brute_force_optimum(seed):
    problem = create_tiny_problem(seed, norm="l1", loss="ramp")
    coef = problem.round_inward(np.ones(len(problem.features)))
    scored = score(problem, coef, threads=1)
    low, high = scored.excess
    assert low - 1e-8 <= problem.objective(coef) - solve_by_enumeration(problem) <= high + 1e-8
    assert high - low < 1e-5 * max(1, scored.objective)


def test_infeasible_predictor_has_no_excess():
    problem = Problem(**DATA, upper=1.5, fit_intercept=False)
    scored = score(problem, {"a": 4.0}, 0.25, threads=1)
    assert (scored.feasible, scored.excess, scored.objective) == (False, None, 0.0)
    assert len(scored.violations) == 3
    assert scored.feasible_objective == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("coef", "message"),
    [([1, 2], "length 2, not 1"), ([np.nan], "finite"), ({}, "'a' has no coefficient")],
)
def test_invalid_coef_raises_input_error(coef, message):
    with pytest.raises(InputError, match=message):
        score(Problem(**DATA), coef)
