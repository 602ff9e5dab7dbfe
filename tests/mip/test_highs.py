import numpy as np
import pyomo.environ as pyo
import pytest

from rampmip import Problem
from rampmip.mip.highs import ModelRejectedError, solve_mip
from rampmip.mip.matrix import MAX_TRUSTED_EFFECT, scale_matrix, to_matrix
from rampmip.mip.relaxation import Relaxation
from rampmip.model.options import Options
from rampmip.model.state import SolveState


def build_one_row_model(slope, bound, big_m=1.0):
    """Minimise z with slope x + M z >= 1 and |x| <= bound."""
    model = pyo.ConcreteModel()
    model.x, model.z = pyo.Var(bounds=(-bound, bound)), pyo.Var(domain=pyo.Binary)
    model.row = pyo.Constraint(expr=slope * model.x + big_m * model.z >= 1.0)
    model.objective = pyo.Objective(expr=model.z)
    return model


def solve_matrix(matrix, **options):
    return solve_mip(matrix, options, lambda _: False)


def test_small_entry_on_wide_variable_is_scaled_and_not_lost():
    result = solve_matrix(
        scale_matrix(to_matrix(build_one_row_model(1e-10, 2e10)), MAX_TRUSTED_EFFECT)
    )
    assert result.bound == 0.0
    assert result.values[0] >= 1e10 * (1 - 1e-9)


def test_an_entry_that_cannot_be_scaled_relaxes_its_row():
    model = build_one_row_model(1e-10, 1e5)
    model.other = pyo.Constraint(expr=model.x <= 1e5)
    matrix = scale_matrix(to_matrix(model), MAX_TRUSTED_EFFECT)
    assert matrix.entries[0, 0] == 0.0
    assert matrix.row_lower[0] == pytest.approx(1.0 - 1e-5, abs=1e-12)


def test_row_that_highs_refuses_raises_and_scaling_relaxes_it():
    matrix = to_matrix(build_one_row_model(1.0, 0.5, big_m=1e16))
    with pytest.raises(ModelRejectedError):
        solve_matrix(matrix)
    assert scale_matrix(matrix, MAX_TRUSTED_EFFECT).row_lower[0] == -np.inf


def test_infeasible_is_failure_with_no_bound():
    result = solve_matrix(to_matrix(build_one_row_model(1.0, 0.25, big_m=0.25)))
    assert (result.has_failed, result.bound, result.values) == (True, -np.inf, None)


def test_misspelt_option_raises():
    with pytest.raises(ValueError, match="mip_relgap"):
        solve_matrix(to_matrix(build_one_row_model(1.0, 0.5)), mip_relgap=0.0)


def test_the_number_of_threads_may_change_between_solves():
    matrix = to_matrix(build_one_row_model(1.0, 0.5))
    assert [solve_matrix(matrix, threads=threads).objective for threads in (1, 2, 1)] == [1.0] * 3


def test_proved_bound_holds_for_any_multipliers():
    matrix = scale_matrix(to_matrix(build_one_row_model(1.0, 0.5, big_m=2.0)), MAX_TRUSTED_EFFECT)
    with Relaxation(SolveState(Problem([[0], [1]], [0, 1]), Options()), matrix) as relaxation:
        assert 0.25 - 1e-12 < relaxation.update_lower_bound(1.0)[0] <= 0.25
        for multiplier in (-1.0, 0.0, 0.4, 0.6, 1e9):
            assert relaxation.compute_dual_bound(matrix.costs, np.array([multiplier])) <= 0.25
