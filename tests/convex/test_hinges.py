import numpy as np
import pytest

from rampmip import Problem, losses
from rampmip.convex.hinges import HingeSolver
from rampmip.model.presolve import presolve
from tests.brute_force import solve_convex_problem


def compute_hinge_objective(problem, presolved, z):
    coef, intercept = presolved.to_predictor(z)
    hinges = losses.hinge(problem.margins(coef, intercept))
    return problem.costs @ hinges + problem.regulariser.compute_penalty(coef)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("form", [{"radius": 0.8}, {"C": 0.3}])
@pytest.mark.parametrize("shape", ["discrete", "rotated", "many rows"])
def test_a_warm_started_solve_matches_scipy(norm, form, shape):
    rng = np.random.default_rng(1)
    row_count = 4_500 if shape == "many rows" else 80  # 4,500 exceeds BULK_ROW_THRESHOLD
    X = rng.normal(size=(row_count, 2 if shape == "many rows" else 3))
    X = np.round(X) if shape == "discrete" else X
    X[:, 1] += 20 * X[:, 0] * (shape == "rotated")
    problem = Problem(X, X[:, 0] + rng.normal(size=row_count) > 0, norm=norm, **form)
    presolved = presolve(problem, problem.costs.sum())
    if shape == "rotated":
        presolved = presolved.change_axes(presolved.axes @ np.linalg.qr(rng.normal(size=(3, 3)))[0])
    solver = HingeSolver(presolved)
    solver.minimise_hinges(presolved.costs * rng.random(len(presolved.costs)))
    objective = compute_hinge_objective(problem, presolved, solver.minimise_hinges(presolved.costs))
    if shape != "many rows":
        assert objective == pytest.approx(
            solve_convex_problem(problem, np.arange(row_count)), rel=1e-6
        )
        return
    # Too many rows for a dense LP; a convex function's minimum has no better point nearby.
    z = solver.minimise_hinges(presolved.costs)
    for step in rng.normal(size=(100, 3)) * 10 ** rng.uniform(-5, -1, (100, 1)):
        assert compute_hinge_objective(problem, presolved, z + step) >= objective * (1 - 1e-10)
