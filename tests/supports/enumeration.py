"""Seeded problems with a feature budget, and their optima by a loop over the subsets."""

import itertools

import numpy as np

import rampmip
from rampmip import Problem
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem


def create_budget_problem(seed, row_count=6, feature_count=4, max_features=None, **fixed):
    """A problem of any form, with ties, and with bounds that require or exclude features."""
    rng = np.random.default_rng([seed, 3])
    y = np.append([1, -1], rng.choice([-1, 1], row_count - 2))
    X = rng.normal(size=(row_count, feature_count)) + rng.random(feature_count) * y[:, None] / 2
    X = np.round(X * 2.0 ** rng.integers(-1, 2, feature_count), rng.choice([0, 12]))
    options = create_tiny_problem(seed, **fixed).settings | {"lower": None, "upper": None}
    if rng.random() < 0.4:
        options["lower"] = rng.choice([0.0, -np.inf, -0.5], feature_count)
        options["upper"] = rng.choice([np.inf, np.inf, 0.7, 0.0], feature_count)
        if rng.random() < 0.5:
            options["lower"][1], options["upper"][1] = 0.1, np.inf
    weights = rng.choice([0, 1, 1, 2, 0.3], row_count) if rng.random() < 0.3 else np.ones(row_count)
    weights[0] = 1
    max_features = max_features or int(rng.integers(1, feature_count))
    return Problem(X, y, sample_weight=weights, max_features=max_features, **options)


def solve_each_subset(problem, solve_subset=solve_by_enumeration):
    """Return the minimum of `solve_subset` over every feasible subset of the columns."""
    feature_count, optima = len(problem.features), []
    allows_zero = (problem.lower <= 0) & (problem.upper >= 0)
    for subset in map(list, itertools.combinations(range(feature_count), problem.max_features)):
        if np.delete(allows_zero, subset).all():
            bounds = {"lower": problem.lower[subset], "upper": problem.upper[subset]}
            options = problem.settings | bounds | {"max_features": None}
            X = problem.X[:, subset]
            optima.append(
                solve_subset(Problem(X, problem.y, sample_weight=problem.weights, **options))
            )
    return min(optima)


def solve_without_budget(problem):
    """Return the optimum by the ordinary tree, for subsets that are too large for brute force."""
    result = rampmip.solve(problem, threads=1, gap=1e-8)
    assert result.status == "optimal"
    return result.objective
