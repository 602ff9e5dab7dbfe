import json

import highspy
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

from rampmip import Problem, RampLossClassifier, export_model, read_problem
from rampmip.bench.folds import Fold
from rampmip.bench.problem_options import describe_options, get_options
from rampmip.cli import group
from rampmip.heuristics import BASELINES, baseline
from rampmip.plots.figures import create_loss_comparison_figure
from tests.zero_one_enumeration import enumerate_optimum

# Separable but for the last row, which lies between two rows of the other class.
X = np.array([[0, 0], [2, 0], [0, 1], [3, 3], [4, 3], [3, 5], [1, 0]], float)
Y = np.array([0, 0, 0, 1, 1, 1, 1])
# Rounding moves a row of these off a line, which allows one error fewer.
GRID_X = np.array([[3, 6, 0, 6, 1, 6, 2, 2, 5, 0], [4, 7, 1, 7, 2, 3, 6, 3, 4, 0]], float).T
GRID_Y = np.array([0, 1, 1, 1, 1, 1, 1, 0, 0, 1])
DECIMAL_X = np.array([[6, 0, 3, 3, 2, 6, 7, 7, 4, 1], [2, 2, 6, 0, 4, 5, 1, 0, 2, 5]]).T / 10
DECIMAL_Y = np.array([0, 1, 0, 1, 0, 0, 1, 0, 1, 1])


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": Y}).to_csv("data.csv", index=False)

    def invoke_main(command_line, exit_code=0):
        outcome = CliRunner().invoke(group, command_line.split())
        assert outcome.exit_code == exit_code, outcome.output
        return outcome.stdout

    return invoke_main


def test_result_is_reported_verified_applied_and_drawn(run_command, tmp_path):
    report = run_command("solve data.csv --loss zero-one --certificate proof -o result.json")
    assert "1 error of 7; no linear classifier makes fewer\n" in report
    verdict = json.loads(run_command("verify proof data.csv --json"))
    assert verdict["lower_bound"] == pytest.approx(1 / 7)
    run_command("predict result.json data.csv -o predictions.csv")
    assert (pd.read_csv("predictions.csv")["prediction"] != Y).sum() == 1
    run_command("plot result.json data.csv -o figure.png")
    assert (tmp_path / "figure.png").stat().st_size > 0


@pytest.mark.parametrize("flag", ["--standardize", "--robust-scale"])
def test_scaling_does_not_change_the_fewest_errors(flag, run_command):
    pd.DataFrame(GRID_X, columns=["a", "b"]).assign(label=GRID_Y).to_csv("grid.csv", index=False)
    count = 10 * enumerate_optimum(Problem(GRID_X, GRID_Y, loss="zero-one"))
    report = run_command(f"solve grid.csv --loss zero-one {flag} --certificate proof")
    assert f"{count} errors of 10; no linear classifier makes fewer\n" in report
    assert "scaled by powers of two" in report
    assert "rounding error" not in report
    assert "scaled by powers of two" in run_command("verify proof grid.csv")


@pytest.mark.parametrize("flag", ["--standardize", "--robust-scale"])
def test_loss_comparison_proves_the_fewest_errors_of_the_unscaled_file(
    flag, run_command, monkeypatch
):
    pd.DataFrame(GRID_X, columns=["a", "b"]).assign(label=GRID_Y).to_csv("grid.csv", index=False)
    count = 10 * enumerate_optimum(Problem(GRID_X, GRID_Y, loss="zero-one"))
    figures = []
    monkeypatch.setattr("rampmip.plots.style.save_figure", lambda each, _: figures.append(each))
    run_command(f"solve grid.csv {flag} -o result.json")
    run_command("plot result.json grid.csv --compare-losses -o figure.png")
    assert f"0-1: {count} (proved fewest)" in figures[0].axes[1].lines[-1].get_label()


def test_loss_comparison_draws_the_fewest_errors_in_scaled_units(tmp_path):
    path = tmp_path / "data.csv"
    pd.DataFrame(10 * X + 100, columns=["a", "b"]).assign(label=Y).to_csv(path, index=False)
    problem = read_problem(path, standardize=True)
    axis = create_loss_comparison_figure(problem, path=path).axes[1]
    start, *_, end = axis.collections[-1].get_paths()[0].vertices
    margins = problem.y * ((problem.X - start) @ [end[1] - start[1], start[0] - end[0]])
    assert sorted([(margins < 0).sum(), (margins > 0).sum()]) == [1, 6]  # in either orientation
    assert create_loss_comparison_figure(problem).axes[1].lines[-1].get_label() == "0-1: 1"


def test_predictions_attain_a_count_that_depends_on_rounding(run_command):
    table = pd.DataFrame(DECIMAL_X, columns=["a", "b"]).assign(label=DECIMAL_Y)
    table.to_csv("decimal.csv", index=False)
    assert 10 * enumerate_optimum(Problem(DECIMAL_X, DECIMAL_Y, loss="zero-one")) == 1
    report = run_command("solve decimal.csv --loss zero-one -o result.json")
    assert "1 error of 10" in report
    assert "within rounding error of the hyperplane" in report
    run_command("predict result.json decimal.csv -o predictions.csv")
    assert (pd.read_csv("predictions.csv")["prediction"] != DECIMAL_Y).sum() == 1
    classifier = RampLossClassifier(loss="zero-one").fit(DECIMAL_X, DECIMAL_Y)
    for rows in (DECIMAL_X, sparse.csr_array(DECIMAL_X)):
        assert (classifier.predict(rows) != DECIMAL_Y).sum() == 1
    problem = Problem(DECIMAL_X, DECIMAL_Y, loss="zero-one")
    fold = Fold(problem, problem.X, problem.y, problem.weights)
    assert fold.compute_test_error(classifier.coef_[0], classifier.intercept_[0]) == 0.1


def test_mip_and_export_state_their_minimum_margin(run_command):
    report = run_command("solve data.csv --loss zero-one --engine mip", 3)
    assert "t_i >= 0.001" in report and "1 error of 7\n" in report
    score_report = run_command("score data.csv --loss zero-one --engine mip --coef 1,1", 3)
    for text in report, score_report:
        assert "not proved: the model has a minimum margin" in text and "--engine tree" in text
        assert "floating point" not in text
    assert "t_i >= 0.003" in run_command("export data.csv --loss zero-one -o model.mps")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel("model.mps")
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(1 / 7)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_exported_optimum_ignores_the_scales_of_the_columns(fit_intercept, tmp_path):
    problem = Problem((X - 1.5) * [1e3, 0.1], Y, loss="zero-one", fit_intercept=fit_intercept)
    export_model(problem, tmp_path / "model.mps")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "model.mps"))
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(1 / 7)


def test_path_of_one_feature_count_is_drawn(run_command, tmp_path):
    run_command("path data.csv --loss zero-one --feature-counts 1 --plot path.png")
    assert (tmp_path / "path.png").stat().st_size > 0


def test_benchmark_options_name_the_feature_budget_and_no_scale():
    settings = [Problem(X, Y, loss="zero-one", max_features=count).settings for count in (1, 2)]
    table = pd.DataFrame([get_options({"settings": each, "source": {}}) for each in settings])
    assert describe_options(table) == "Problem: loss zero-one, norm l2; varying max features."


def test_estimator_has_no_radius_and_fewest_errors():
    classifier = RampLossClassifier(loss="zero-one").fit(X, Y)
    assert (classifier.radius_, classifier.status_) == (None, "optimal")
    assert classifier.score(X, Y) == pytest.approx(6 / 7)


@pytest.mark.parametrize("name", BASELINES)
def test_baseline_beats_constant_classifier(name):
    problem = Problem(X, Y, loss="zero-one", lower=0)
    coef, intercept = baseline(name)(problem, 0)
    assert problem.is_feasible(coef)
    assert problem.objective(coef, intercept) < 3 / 7 or name == "perceptron"  # whose optimum is 0


def test_loss_comparison_shows_proved_fewest_errors():
    figure = create_loss_comparison_figure(Problem(X, Y, radius=3.0))
    assert "0-1: 1 (proved fewest)" in figure.axes[1].get_legend_handles_labels()[1]
