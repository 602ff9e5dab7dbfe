import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from rampmip import verify
from rampmip.bench import cross_validate_path, load_benchmark, load_instances
from rampmip.bench.library import LIBRARY_DIRECTORY
from rampmip.cli import group
from rampmip.heuristics import BASELINES

MANUAL = Path(__file__).parents[2] / "docs" / "benchmarking.md"


@pytest.fixture
def rampmip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rampmip.bench.report.FORMATS", [".png"])  # PDF files only cost time here
    return lambda line: CliRunner().invoke(group, shlex.split(line))


def test_manual_takes_an_anytime_heuristic_to_the_instance_table(rampmip):
    manual = MANUAL.read_text(encoding="utf-8")
    heuristic = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert len([line for line in heuristic.splitlines() if line]) <= 10
    Path("mine.py").write_text(heuristic)
    Path("sets").mkdir()
    commands = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].replace("\\\n", "")
    for command in commands.splitlines()[1:]:
        files = " ".join(map(str, sorted(Path("sets").iterdir())))
        result = rampmip(command.removeprefix("rampmip ").replace("sets/*.csv", files))
        assert result.exit_code == 0, result.output

    table = pd.read_csv("benchmark/instances.csv", index_col="instance")
    assert list(table.index) == ["a-C0.1", "a-C1", "b-C0.1", "b-C1"]
    assert (list(table["C"]), set(table["cap"])) == ([0.1, 1, 0.1, 1], {2})
    for name, row in table.iterrows():
        verification = verify(f"proofs/{name}.proof", f"sets/{name[0]}.csv")
        assert row["C"] == verification.problem.C
        assert row["optimum_high"] == pytest.approx(verification.lower_bound, rel=1e-5)
    assert (table["optimum_seconds"] > 0).all()
    summary = pd.read_csv("benchmark/summary.csv", index_col="method")
    assert set(summary.index) == {"mine:random_search", *BASELINES}
    assert summary.loc["mine:random_search", "failures"] == 0
    # On a loaded machine a baseline may exceed the manual's short limit.
    assert set(pd.read_csv("benchmark/runs.csv")["outcome"]) <= {"ok", "timeout"}
    assert r"\multicolumn{2}{c}{mine:random\_search}" in Path("benchmark/instances.tex").read_text()
    problem = "Problem: loss ramp, norm l2, margin 1, cap 2; varying C."
    assert problem in result.stdout and problem in Path("benchmark/report.html").read_text("utf-8")


METHOD = """
from typing import TYPE_CHECKING
from helper import COEF
if TYPE_CHECKING:
    from rampmip import Problem
def fit(problem: Problem) -> Problem:
    return [COEF * {}], 0.0
"""


def test_each_method_runs_its_own_file_and_the_current_helper_module(rampmip, monkeypatch):
    """The files' name is that of a standard module which is already imported."""
    monkeypatch.setattr("rampmip.bench.harness.write_report", lambda *_: None)
    Path("own.csv").write_text("x,y\n-1,no\n1,yes\n")
    for directory, factor, coef in (("v1", 1, 0.1), ("v2", 2, 0.3)):
        Path(directory).mkdir()
        Path(directory, "random.py").write_text(METHOD.format(factor))
        Path(directory, "helper.py").write_text(f"COEF = {coef}")

    def get_coefficients(methods):
        rampmip(f"bench {methods} --data own.csv --no-baselines --seeds 1")
        return {run.method: run.coef for run in load_benchmark("benchmark").records}

    methods = ["v1/random.py:fit", "v2/random.py:fit"]
    assert get_coefficients(" ".join(methods)) == {methods[0]: [0.1], methods[1]: [0.6]}
    Path("v1/helper.py").write_text("COEF = 0.2")
    assert get_coefficients(" ".join(methods))[methods[0]] == [0.2]


def test_cross_validated_error_is_that_of_a_direct_fit_on_each_fold(rampmip):
    flags = "--no-baselines --seeds 1 --folds 3 --certificates ."
    rampmip(f"bench exact --instances flips-n60d2-* {flags}")
    (instance,) = load_instances("flips-n60d2-*")
    expected = cross_validate_path(instance.problem, 3, C=[instance.problem.C], threads=1)
    (run,) = pd.read_csv("benchmark/runs.csv").to_dict("records")
    assert verify(f"{instance.name}.proof", LIBRARY_DIRECTORY / "problems/flips-n60d2.csv").valid
    assert run["hit"] and 0 < run["seconds_to_best"] <= run["seconds"]
    assert run["cv_error"] == pytest.approx(expected.mean_errors[0])
    assert run["cv_error_std"] == pytest.approx(expected.error_deviations[0])


def test_a_table_of_coefficients_on_the_users_own_file(rampmip):
    Path("own.csv").write_text("x,y\n-1,no\n1,yes\n2,no\n")
    Path("r.csv").write_text("instance,intercept,w\nown,0,2\n")
    result = rampmip("bench --data own.csv r.csv --radius 2 --instances iris-*r2 --no-baselines")
    assert "r: 3 missing, first on iris" in result.stdout
    own = pd.read_csv("benchmark/runs.csv").query("instance == 'own'")
    assert own["hit"].all()
    assert list(own["optimum_low"]) == pytest.approx([1 / 3] * 3, rel=1e-5)


@pytest.mark.parametrize("flag", ["--radius", "--Cs"])
def test_problem_flags_are_not_silently_ignored(rampmip, flag):
    result = rampmip(f"bench {flag} 3")
    assert result.exit_code == 2
    assert f"{flag} needs --data" in result.stderr


def test_report_does_not_overwrite_a_data_file(rampmip):
    Path("instances.csv").write_text(content := "x,y\n-1,no\n1,yes\n")
    assert "would overwrite" in str(rampmip("bench --data instances.csv --output .").exception)
    assert Path("instances.csv").read_text() == content


def test_the_library_is_listed(rampmip):
    assert len(rampmip("bench --list").stdout.splitlines()) >= 60
