from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import minimize

from rampmip.model.regulariser import NORMS, Regulariser, compute_norm, is_in_ball

ORDERS = {"l2": 2, "l1": 1, "linf": np.inf}


def create_regulariser(norm, radius, feature_count, lower=-np.inf, upper=np.inf):
    bounds = (np.broadcast_to(bound, feature_count).astype(float) for bound in (lower, upper))
    return Regulariser(norm, radius, *bounds)


def is_exactly_in_ball(coef, norm, radius):
    magnitudes = [abs(Fraction(value)) for value in coef]
    if norm == "l2":
        return sum(magnitude**2 for magnitude in magnitudes) <= Fraction(radius) ** 2
    return (sum if norm == "l1" else max)(magnitudes) <= Fraction(radius)


@pytest.mark.parametrize(("norm", "expected"), [("l2", [5, 0]), ("l1", [7, 0]), ("linf", [4, 0])])
def test_compute_norm_of_matrix_rows(norm, expected):
    assert compute_norm(np.array([[3.0, -4.0], [0.0, 0.0]]), norm).tolist() == expected


@pytest.mark.parametrize("norm", ["l2", "l1"])
def test_is_in_ball_detects_excess_below_rounding_error(norm):
    assert is_in_ball(np.array([1.0, 0.0]), norm, 1.0)
    assert not is_in_ball(np.array([1.0, 1e-20]), norm, 1.0)


@pytest.mark.parametrize("norm", NORMS)
def test_round_inward_makes_point_on_sphere_exactly_feasible(norm):
    for coef in np.random.default_rng(0).normal(size=(100, 7)):
        coef *= 0.3 / compute_norm(coef, norm)
        rounded = create_regulariser(norm, 0.3, 7).round_inward(coef)
        assert is_exactly_in_ball(rounded, norm, 0.3)
        assert rounded == pytest.approx(coef, rel=1e-13)


def test_round_inward_returns_only_feasible_point():
    regulariser = create_regulariser("l2", 1.0, 2, lower=[1.0, -np.inf])
    assert regulariser.round_inward(np.array([1.0, 0.5])).tolist() == [1, 0]


@pytest.mark.parametrize("norm", NORMS)
def test_project_coef_matches_scipy(norm):
    regulariser = create_regulariser(norm, 2.0, 3, lower=[0.5, 0, 0], upper=1.2)
    coef = np.array([0.1, 3.0, 2.5])
    expected = minimize(
        lambda point: (point - coef) @ (point - coef),
        [0.6] * 3,
        bounds=zip(regulariser.lower, regulariser.upper, strict=True),
        constraints={"type": "ineq", "fun": lambda point: 2 - np.linalg.norm(point, ORDERS[norm])},
    )
    assert regulariser.project_coef(coef) == pytest.approx(expected.x, abs=1e-3)


@pytest.mark.parametrize("norm", NORMS)
def test_subgradient_supports_penalty_and_max_norm_inverts_it(norm):
    regulariser = create_regulariser(norm, None, 3)
    for coef, other in np.random.default_rng(0).normal(size=(50, 2, 3)):
        penalty = regulariser.compute_penalty(coef)
        tangent = penalty + regulariser.compute_subgradient(coef) @ (other - coef)
        assert tangent <= regulariser.compute_penalty(other) + 1e-12
        assert (
            1 <= regulariser.compute_max_norm(penalty) / np.linalg.norm(coef, ORDERS[norm]) < 1.01
        )
