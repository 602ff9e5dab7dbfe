"""`max_features` in the interfaces around `solve`."""

import json
import shlex

import highspy
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.feature_selection import SelectFromModel

import rampmip
from rampmip import InputError, Problem, RampLossClassifier
from rampmip.bench.method_results import MethodResult, Outcome
from rampmip.bench.scoring import find_violation
from rampmip.cli import group
from rampmip.heuristics import BASELINES, baseline
from rampmip.plots.figures import create_path_figure
from tests.supports.enumeration import create_budget_problem, solve_each_subset

# Only a + c separates the labels. With one feature, two of the six rows pay the cap.
ROWS = """a,b,c,label
3,1,-2,1
-2,1,3,1
0.5,-1,0.5,1
2,1,-3,0
-3,1,2,0
-0.5,-1,-0.5,0
"""
TABLE = np.loadtxt(ROWS.splitlines(), delimiter=",", skiprows=1)
X, Y = TABLE[:, :-1], TABLE[:, -1]


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(ROWS)
    return lambda line: CliRunner().invoke(group, shlex.split(line))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_features": 0}, "max_features must be an integer of at least 1, not 0"),
        ({"max_features": 1.5}, "max_features must be an integer"),
        ({"max_features": 2, "lower": 0.1}, "the bounds of 3 coefficients exclude 0"),
    ],
)
def test_invalid_budget_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Problem(X, Y, **options)


def test_rounding_inward_keeps_the_required_and_then_the_strongest_features():
    problem = Problem(X * [1, 1, 100], Y, radius=9, max_features=2, lower=[None, 0.5, None])
    assert not problem.is_feasible(np.array([2.0, 0.5, 0.1]))
    assert problem.round_inward(np.array([2.0, 0.0, 0.1])).tolist() == [0.0, 0.5, 0.1]


def test_budget_that_excludes_nothing_is_an_ordinary_solve(tmp_path):
    problem = Problem(X, Y, max_features=3)
    result = rampmip.solve(problem, threads=1, certificate=tmp_path / "proof")
    assert result.objective == rampmip.solve(Problem(X, Y), threads=1).objective
    assert rampmip.verify(tmp_path / "proof", problem).valid


def test_commands_solve_verify_and_score(run_command):
    solved = run_command("solve data.csv --radius 4 --max-features 2 --certificate p -o r.json")
    lines = [" ".join(line.split()) for line in solved.stdout.splitlines()]
    assert {"at most 2 non-zero coefficients", "Chosen a, c"} <= set(lines)
    assert not any(line.startswith("b ") for line in lines)
    assert run_command("verify p data.csv").exit_code == 0
    assert json.loads(run_command("score data.csv --result r.json --json").stdout)["feasible"]
    scored = rampmip.score(Problem(X, Y, radius=4, max_features=1), [1.0, 0.0, 1.0])
    assert scored.violations == ("2 coefficients are non-zero, but max_features is 1",)


def test_path_varies_the_budget(run_command):
    problem = Problem(X, Y, radius=4)
    results = rampmip.solve_path(problem, max_features=[3, 1, 2])
    optima = [solve_each_subset(problem.replace(max_features=count)) for count in (3, 1, 2)]
    assert [result.objective for result in results] == pytest.approx(optima, abs=1e-7)
    (ax,) = create_path_figure(results).axes
    assert (ax.get_xlabel(), list(ax.lines[0].get_xdata())) == ("max_features", [1, 2, 3])

    output = run_command("path data.csv --radius 4 --feature-counts 1:2 --folds 2").stdout
    assert output.splitlines()[2].endswith("  a, c")
    assert "Best max_features by 2-fold" in output
    for flags in ("1.5", "0:2", "3:1", "1 --max-features 2", "1 --radii 1"):
        refused = run_command(f"path data.csv --feature-counts {flags}")
        assert isinstance(refused.exception, InputError)


@pytest.mark.parametrize(("seed", "tighten"), [(1, "none"), (2, "none"), (3, "lp"), (4, "tree")])
def test_exported_model_has_the_optimum(seed, tighten, tmp_path):
    problem = create_budget_problem(seed, 6, 3, norm="l1")
    rampmip.export_model(problem, tmp_path / "model.mps", tighten=tighten)
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "model.mps"))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(solve_each_subset(problem), 2e-4, 1e-6)


@pytest.mark.parametrize("name", BASELINES)
def test_baseline_is_feasible(name):
    problem = Problem(X, Y, radius=4, max_features=2)
    coef, intercept = baseline(name)(problem, 0)
    assert problem.is_feasible(coef)
    if name in ("local-search", "hinge"):
        assert problem.objective(coef, intercept) < 1e-6


def test_benchmark_rejects_a_dense_predictor():
    result = MethodResult(Outcome.OK, coef=[0.1, 0.0, 0.1], intercept=0.0)
    assert find_violation(Problem(X, Y, max_features=2), result) is None
    assert find_violation(Problem(X, Y, max_features=1), result)[0] == Outcome.INFEASIBLE


def test_estimator_selects_features():
    selector = SelectFromModel(RampLossClassifier(radius=4, max_features=2)).fit(X, Y)
    assert selector.get_support().tolist() == [True, False, True]
    # Of the separators with these two features, that of the widest margin.
    assert selector.estimator_.coef_[0] == pytest.approx([1, 0, 1], abs=1e-6)
