from fractions import Fraction

import numpy as np
import pytest

from rampmip.convex.exact import minimise_norm_exactly, to_fractions
from rampmip.model.regulariser import NORMS, Regulariser


@pytest.mark.parametrize("norm", NORMS)
def test_solution_satisfies_optimality_conditions_exactly(norm):
    feasible_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        signs = rng.choice([-1.0, 1.0], 4) * (seed % 4 > 0)
        normals = to_fractions(rng.integers(-3, 4, (4, 2)) * rng.choice([1.0, 0.1]))
        lower, upper = rng.choice([-np.inf, -np.inf, 0.1], 2), rng.choice([np.inf, 3.0], 2)
        solution = minimise_norm_exactly(Regulariser(norm, 1.0, lower, upper), normals, signs)
        coef, gamma, multipliers = solution.coef, solution.gamma, solution.multipliers

        margins = normals @ coef + to_fractions(signs) * solution.intercept
        assert (margins >= 1 - solution.violation).all()
        assert ((lower <= coef) & (coef <= upper)).all()
        assert (multipliers >= 0).all() and multipliers @ to_fractions(signs) == 0
        bound_terms = [
            (entry * Fraction(low if entry > 0 else high) if entry else 0)
            for entry, low, high in zip(gamma - multipliers @ normals, lower, upper, strict=True)
        ]
        assert solution.dual_value == multipliers.sum() + sum(bound_terms)
        # Strong duality: gamma is a subgradient of the norm at coef.
        if norm == "l2":
            assert (gamma == coef).all()
        else:
            primal_norm, dual_norm = (sum, max) if norm == "l1" else (max, sum)
            assert dual_norm(abs(gamma)) <= 1 and gamma @ coef == primal_norm(abs(coef))
        assert solution.dual_value - multipliers.sum() * solution.violation == gamma @ coef
        feasible_count += solution.violation == 0
    assert 0 < feasible_count < 20
