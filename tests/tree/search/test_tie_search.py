"""The hard-margin loss on decimal data, where rows tie on the margin to within rounding error."""

import math
from fractions import Fraction

import numpy as np
import pytest

from rampmip import Problem, solve, verify

NORMS = ["l2", "l1", "linf"]


def create_decimal_problem(seed, feature_count, **options):
    rng = np.random.default_rng(seed)
    X = np.round(1.5 * rng.normal(size=(20, feature_count)), 1)
    y = np.append([1, -1], np.sign(X[2:].sum(axis=1) + rng.normal(size=18)))
    return Problem(X, y, loss="hard-margin", **options)


def count_min_errors(problem, to_intercepts):
    """For one feature and radius 1 some optimum has w = 1 or w = -1, and a positive row on the
    margin or none beyond it. `to_intercepts` maps that exact intercept to the ones to try."""
    rows = [(Fraction(x), int(y)) for x, y in zip(problem.X[:, 0], problem.y, strict=True)]
    return min(
        sum(y * (w * x + b) < 1 for x, y in rows)
        for w in (1, -1)
        for exact in [-100, *(1 - w * x for x, y in rows if y > 0)]
        for b in to_intercepts(exact)
    )


def list_adjacent_doubles(value):
    return Fraction(float(value)), Fraction(math.nextafter(float(value), math.inf))


def solve_and_verify(problem, directory, **options):
    result = solve(problem, threads=1, certificate=directory / "proof", **options)
    verdict = verify(directory / "proof", problem)
    assert verdict.valid, verdict.reason
    assert verdict.lower_bound == pytest.approx(result.lower_bound, rel=1e-6, abs=1e-10)
    return result


def test_one_feature_matches_exact_enumeration(tmp_path):
    for seed in range(60):
        problem = create_decimal_problem(seed, 1, norm=NORMS[seed % 3])
        result = solve_and_verify(problem, tmp_path)
        expected_bound = count_min_errors(problem, lambda exact: [exact]) / 20
        assert result.lower_bound == pytest.approx(expected_bound, rel=1e-6)
        assert result.objective <= count_min_errors(problem, list_adjacent_doubles) / 20


@pytest.mark.parametrize("options", [{"norm": "l1"}, {"norm": "linf"}, {"upper": 0.5}])
def test_two_features_are_optimal_and_no_worse_than_in_smaller_ball(options, tmp_path):
    open_count = 0
    for seed in range(50):
        problem = create_decimal_problem(seed, 2, **options)
        result = solve_and_verify(problem, tmp_path)
        assert result.objective <= solve(problem.replace(radius=0.999), threads=1).objective
        open_count += result.status != "optimal"
    assert open_count <= 1


@pytest.mark.parametrize("options", [{"norm": norm} for norm in NORMS] + [{"C": 9, "upper": 1}])
def test_rows_closer_than_twice_margin_by_rounding_error_conflict(options, tmp_path):
    assert 0 < 2 - (Fraction(2.3) - Fraction(0.3)) < 1e-15
    problem = Problem([[0.3], [2.3]], [0, 1], loss="hard-margin", **options)
    result = solve_and_verify(problem, tmp_path)
    assert (result.status, result.objective) == ("optimal", problem.costs[0])


def test_optimum_that_no_doubles_attain_keeps_valid_interval(tmp_path):
    X = [[5, 12], [-5, -12]]  # only w = (5/13, 12/13) has no loss
    problem = Problem(X, [1, 0], loss="hard-margin", margin=13, fit_intercept=False)
    result = solve_and_verify(problem, tmp_path)
    assert (result.status, result.lower_bound) == ("numerical_trouble", 0.0)


def test_every_node_limit_gives_valid_certificate_and_resumes(tmp_path):
    problem = Problem([[0.3], [2.3], [-1], [4], [3]], [0, 1, 0, 1, 0], loss="hard-margin")
    for node_limit in range(1, solve(problem, threads=1).nodes + 1):
        checkpoint = tmp_path / f"checkpoint{node_limit}"
        result = solve_and_verify(problem, tmp_path, node_limit=node_limit, checkpoint=checkpoint)
        assert result.status in ("node_limit", "optimal") and result.nodes <= node_limit
        resumed = solve_and_verify(problem, tmp_path, checkpoint=checkpoint)
        assert (resumed.status, resumed.objective) == ("optimal", 0.4)
