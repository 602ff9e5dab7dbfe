"""Exports give the right optimum at a solver's default tolerances, or are refused."""

import highspy
import numpy as np
import pyomo.environ as pyo
import pytest
from click.testing import CliRunner

from rampmip import InputError, Problem, build_model, export_model
from rampmip.cli.export import command
from tests.brute_force import solve_by_enumeration

X = np.array([[0, 1], [1, 3], [2, 0], [3, 1], [4, 2], [1, 0], [3, 3]]) / 2.0
Y = [-1, -1, 1, 1, -1, 1, 1]


def solve_export(problem, path, **options):
    export_model(problem, path, **options)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(path))
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue()


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("tighten", ["none", "tree"])
def test_the_columns_scale_and_offset_do_not_change_the_optimum(norm, tighten, tmp_path):
    expected = solve_by_enumeration(Problem(X, Y, norm=norm, radius=2.0))
    for scale, offset in [(1e-20, 0), (1e-5, 0), (1e3, 0), (1e20, 0), (1, 1e5), (1, 2e12)]:
        problem = Problem(scale * X + offset, Y, norm=norm, radius=2.0 / scale)
        objective = solve_export(problem, tmp_path / "model.mps", tighten=tighten)
        assert objective == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-5, 0), (1e5, 0), (1e-12, 0), (1, 1e5), (1, 1e9)])
def test_w_b_and_size_stay_in_the_units_of_the_data(scale, offset):
    problem = Problem(scale * X + offset, Y, norm="l1", radius=3.0 / scale)
    model = build_model(problem)
    model.added = pyo.Constraint(expr=scale * sum(model.size.values()) <= 2.0)
    pyo.SolverFactory("highs").solve(model)
    objective = problem.objective(list(map(pyo.value, model.w.values())), pyo.value(model.b))
    assert objective == pytest.approx(
        solve_by_enumeration(Problem(X, Y, norm="l1", radius=2.0)), rel=1e-4
    )


def test_a_penalised_optimum_far_inside_the_ball_is_accurate(tmp_path):
    problem = Problem([[-1.3], [1.3]], [-1, 1], C=1e4)
    assert solve_export(problem, tmp_path / "model.lp") == pytest.approx(0.5 / 1.3**2, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 1e6}, "needs M = .*--tighten tree"),
        ({"radius": 1e4, "fit_intercept": False}, "can hide a row's loss"),
        ({"C": 1e-8}, "absolute tolerances"),
    ],
)
def test_a_model_that_tolerances_would_falsify_is_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_model(Problem(X, Y, **options), tmp_path / "model.mps")
    assert not list(tmp_path.iterdir())


def test_a_smaller_integrality_tolerance_admits_a_larger_m():
    assert len(build_model(Problem(X, Y, radius=1e5), integrality_tolerance=1e-9).z) == len(X)


def test_mps_declares_a_zero_column_and_has_no_objsense_section(tmp_path):
    export_model(Problem([[1, 0], [-1, 0]], [1, -1]), tmp_path / "model.mps", l2="quadratic")
    text = (tmp_path / "model.mps").read_text()
    assert "w_2_x2" in text.partition("COLUMNS")[2].partition("RHS")[0]
    assert "OBJSENSE" not in text


def test_the_command_states_how_to_recover_an_intercept_that_is_not_in_the_file(tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack([X + 1e9, Y]), delimiter=",")
    arguments = [str(tmp_path / "data.csv"), "--output", str(tmp_path / "model.lp")]
    output = CliRunner().invoke(command, arguments).output
    assert "b is not in the file: it is -1000000001.0*w[x1]" in output
    assert "midranges" in output
