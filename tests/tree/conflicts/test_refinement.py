import numpy as np
import pytest
from scipy.optimize import linprog

from rampmip import Problem
from rampmip.model.presolve import presolve
from rampmip.model.regulariser import compute_norm
from rampmip.tree.conflicts.inequalities import ConflictRows
from rampmip.tree.conflicts.refinement import refine_multipliers
from rampmip.tree.conflicts.separation import NO_ROW

RADIUS, MEMBER_COUNT, FEATURE_COUNT = 2.0, 10, 20


def solve_linear_program(vectors, signs, dual_norm, cap):
    """The variables are alpha, bounds on |gamma|, and max(alpha)."""
    bounds = np.eye(FEATURE_COUNT) if dual_norm == "l1" else np.ones((FEATURE_COUNT, 1))
    costs = np.r_[np.zeros(MEMBER_COUNT), np.full(bounds.shape[1], RADIUS), cap]
    alpha, gamma_bound, max_alpha = np.split(np.eye(len(costs)), [MEMBER_COUNT, -1])
    gamma, limits = vectors.T @ alpha, bounds @ gamma_bound
    rows = np.vstack([gamma - limits, -gamma - limits, alpha - max_alpha])
    equations = [alpha.sum(axis=0), signs @ alpha]
    return linprog(costs, rows, np.zeros(len(rows)), equations, [1.0, 0.0]).fun


@pytest.mark.parametrize(("loss", "cap"), [("ramp", 1.0), ("hard-margin", 0.0)])
@pytest.mark.parametrize("norm", ["l1", "linf"])
def test_refined_multipliers_approach_the_linear_programs_optimum(norm, loss, cap):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, FEATURE_COUNT)), np.arange(60) % 2
    problem = Problem(X, y, norm=norm, loss=loss, radius=RADIUS)
    rows, dual_norm = ConflictRows(presolve(problem, 1.0)), problem.regulariser.dual_norm
    by_class = np.argsort(rows.intercept_signs, kind="stable").reshape(2, -1, MEMBER_COUNT // 2)
    members = np.c_[*by_class, np.full(6, NO_ROW)]
    multipliers = (members != NO_ROW) / MEMBER_COUNT

    def compute_values():
        gammas = rows.compute_gammas(members, multipliers)
        return RADIUS * compute_norm(gammas, dual_norm) + cap * multipliers.max(axis=1)

    initial_values = compute_values()
    refine_multipliers(rows, problem, RADIUS, members, multipliers)
    optima = np.array(
        [
            solve_linear_program(rows.rows[each], rows.intercept_signs[each], dual_norm, cap)
            for each in members[:, :-1]
        ]
    )
    assert (multipliers[:, -1] == 0.0).all()
    assert (compute_values() >= optima - 1e-9).all()
    assert (compute_values() - optima).sum() < 0.25 * (initial_values - optima).sum()
