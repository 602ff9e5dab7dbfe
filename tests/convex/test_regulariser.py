"""The kernels' regulariser against the model's."""

import numpy as np
import pytest

from rampmip import Problem
from rampmip.compiled.jit import entry
from rampmip.convex.regulariser import (
    bound_norm,
    compute_conjugate,
    compute_norm,
    compute_penalty,
    create_kernel_regulariser,
)
from rampmip.model.presolve import presolve

ORDERS = {"l2": (2, 2), "l1": (1, np.inf), "linf": (np.inf, 1)}


@entry
def evaluate_kernels(regulariser, w, gamma):
    penalty = compute_penalty(regulariser, w)
    norms = compute_norm(regulariser, w, False), compute_norm(regulariser, gamma, True)
    return norms, penalty, bound_norm(regulariser, penalty), compute_conjugate(regulariser, gamma)


@pytest.mark.parametrize("form", [{"radius": 2.0}, {"C": 1.0}], ids=str)
@pytest.mark.parametrize("norm", ORDERS)
def test_norms_and_penalty_match_the_model(norm, form):
    rng, feature_count = np.random.default_rng(0), 11
    problem = Problem(rng.normal(size=(4, feature_count)), [0, 1, 0, 1], norm=norm, **form)
    model, presolved = problem.regulariser, presolve(problem, 1e4)
    regulariser = create_kernel_regulariser(presolved)
    for w, gamma in rng.normal(size=(20, 2, feature_count)) * 10 ** rng.uniform(-2, 1, (20, 2, 1)):
        padded = np.pad([w, gamma], [(0, 0), (0, 5)])
        norms, penalty, max_norm, _ = evaluate_kernels(regulariser, *padded)
        assert norms == pytest.approx(
            list(map(np.linalg.norm, (w, gamma), ORDERS[norm], strict=True))
        )
        assert max_norm == pytest.approx(norms[0] if model.is_penalised else model.radius)
        if model.is_penalised:
            assert penalty == pytest.approx(model.compute_penalty(w))


@pytest.mark.parametrize("form", [{"radius": 2.0}, {"C": 1.0}], ids=str)
@pytest.mark.parametrize("norm", ORDERS)
def test_conjugate_matches_maximum_over_grid(norm, form):
    problem = Problem(np.eye(2), [0, 1], norm=norm, **form)
    regulariser = create_kernel_regulariser(presolve(problem, 1.0))._replace(radius=2.0)
    grid = np.mgrid[-2:2:81j, -2:2:81j].reshape(2, -1).T
    grid = grid[np.linalg.norm(grid, ORDERS[norm][0], axis=1) <= 2 + 1e-12]
    penalties = np.array([problem.regulariser.compute_penalty(coef) for coef in grid])
    for gamma in np.random.default_rng(0).uniform(-1.4, 1.4, (20, 2)):
        expected, padded = (grid @ gamma - penalties).max(), np.pad(gamma, (0, 14))
        conjugate = evaluate_kernels(regulariser, padded, padded)[-1]
        assert expected - 1e-12 <= conjugate <= expected + 0.05
