"""Bounds from groups of sparse rows, and their certificates."""

import numpy as np
import pytest

from rampmip import Problem, solve, verify
from rampmip.certificate import checker
from rampmip.hardness.generators import random_formula
from rampmip.hardness.reduction import compute_excess_loss, reduce_formula
from rampmip.tree.reductions import groups
from rampmip.tree.search import restarts
from rampmip.tree.search.engine import TreeEngine
from rampmip.tree.search.rounds import SearchState
from rampmip.tree.tasks.root_reductions import RootReductions
from rampmip.tree.tasks.strategy import Strategy
from tests.forging import (
    Certificate,
)

NORMS = ["l2", "l1", "linf"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof"


def has_groups(path):
    return Certificate.from_file(path).tree[0] == checker.GROUP


@pytest.mark.parametrize("variable_count", [10, 13])
@pytest.mark.parametrize("norm", NORMS)
def test_formulas_are_solved_and_certified_by_groups(norm, variable_count, path):
    formula = random_formula(variable_count, 4 * variable_count, variable_count)
    problem = reduce_formula(formula, norm)
    result = solve(problem, certificate=path, node_limit=100_000)
    assert result.status == "optimal"
    assert has_groups(path)
    for value in (result.objective, verify(path, problem).lower_bound):
        assert compute_excess_loss(formula, value) == pytest.approx(
            formula.compute_min_unsatisfied(), abs=1e-3
        )


def test_a_box_that_only_touches_the_ball_is_certified(path):
    """Its ranges are as narrow as rounding, so the checker's secants are not the solver's."""
    problem = reduce_formula(random_formula(6, 24, 11), "l1")
    result = solve(problem, certificate=path, threads=1)
    assert verify(path, problem).lower_bound == pytest.approx(result.objective, rel=2e-6)


def create_sparse_problem(seed):
    rng = np.random.default_rng(seed)
    row_count, feature_count = 24, 6
    X = np.zeros((row_count, feature_count))
    for row in X:
        row[rng.choice(feature_count, 2)] = rng.integers(1, 4, 2) * rng.choice([-1, 1], 2)
    options = {
        "norm": NORMS[seed % 3],
        "radius": float(rng.choice([0.7, 2.0, 6.0])),
        "fit_intercept": seed % 2 == 0,
        "sample_weight": rng.integers(1, 4, row_count),
        "lower": rng.choice([0.0, -np.inf, -np.inf, -0.3], feature_count),
    }
    options |= {"loss": "hard-margin"} if seed % 5 == 0 else {"cap": float(rng.choice([1, 2]))}
    return Problem(X * rng.uniform(0.9, 1.1, X.shape), np.resize([1, -1], row_count), **options)


@pytest.mark.parametrize("seed", range(20))
def test_groups_agree_with_the_default_search_on_sparse_data(seed, path, monkeypatch):
    problem = create_sparse_problem(seed)
    expected = solve(problem).objective

    start_tree = TreeEngine._start_tree

    def start_with_groups(self, _):
        solved_groups, proof = groups.solve_groups(
            self._run, self._presolved, self._root, write_proof=True
        )
        state = SearchState(Strategy.ROWS if seed % 7 < 4 else Strategy.BOXES)
        start_tree(self, restarts.TreeStart(state, RootReductions(solved_groups), proof))

    monkeypatch.setattr(groups, "CELL_SETUP_WORK", 1e-9)
    monkeypatch.setattr(groups, "CELL_WORK_LIMIT", 5e6 if seed % 4 else 1e3)  # leaves cells open
    monkeypatch.setattr(TreeEngine, "_start_tree", start_with_groups)
    result = solve(problem, certificate=path)
    assert has_groups(path)
    for value in (result.objective, result.lower_bound, verify(path, problem).lower_bound):
        assert value == pytest.approx(expected, rel=3e-6)


def test_a_checkpoint_keeps_its_groups(tmp_path, path, monkeypatch):
    monkeypatch.setattr(restarts, "INTRACTABLE_WORK", 0.0)  # so the last nodes are the new tree's
    problem = reduce_formula(random_formula(22, 88, 1), "l1")
    uninterrupted, state = solve(problem, threads=1), tmp_path / "state"
    options = {"threads": 1, "checkpoint": state, "certificate": path}
    first = solve(problem, node_limit=uninterrupted.nodes - 100, **options)
    assert first.status == "node_limit"
    assert has_groups(path)
    assert 2 / 7 - 1e-6 < verify(path, problem).lower_bound <= uninterrupted.objective

    assert solve(problem, **options).nodes < 5_000
    assert verify(path, problem).lower_bound == pytest.approx(uninterrupted.objective, rel=2e-6)
