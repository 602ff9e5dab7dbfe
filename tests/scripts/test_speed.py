import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from experiments.speed.big_m import solve_plain_big_m
from experiments.speed.suites import SUITES, load_source
from experiments.speed.summary import (
    compute_speed_ratios,
    find_contradictions,
    format_summary,
    list_unsolved_runs,
)
from experiments.speed.sweep import run_sweep
from experiments.speed.timing import Limits
from speed import main

from rampmip import InputError, Problem
from rampmip.generators import generate, to_dataframe
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem

LIMITS = Limits(time_limit=60.0, threads=1)


def create_table(**runs_by_solver):
    """Each run is (status, seconds, objective, lower bound), on the instances i0, i1, ..."""
    rows = [
        (f"i{index}", f"i{index}", solver, *run, 1 - run[3] / run[2])
        for solver, runs in runs_by_solver.items()
        for index, run in enumerate(runs)
    ]
    columns = [
        "instance",
        "digest",
        "solver",
        "status",
        "seconds",
        "objective",
        "lower_bound",
        "gap",
    ]
    return pd.DataFrame(rows, columns=columns).assign(
        time_limit=60, target_gap=1e-6, environment=""
    )


def create_optimal_run(seconds, value=1.0):
    return "optimal", seconds, value, value


@pytest.mark.parametrize("seed", range(8))
def test_plain_big_m_finds_the_optimum_of_tiny_problems(seed):
    problem = create_tiny_problem(seed)
    result = solve_plain_big_m(problem, LIMITS)
    objective = problem.objective(result.coef, result.intercept)
    assert result.status == "optimal"
    assert objective == pytest.approx(solve_by_enumeration(problem), rel=1e-4, abs=1e-6)
    assert result.lower_bound <= objective + 1e-6


def test_plain_big_m_reports_failure_on_a_model_that_highs_refuses():
    problem = Problem([[1.0], [1.0]], [0, 1], radius=1e16)
    assert solve_plain_big_m(problem, LIMITS).status == "failed"


def test_ratios_skip_quick_and_failed_peers_and_count_a_timeout_as_the_limit():
    unsolved_runs = [("time_limit", 61.0, 1.1, 0.55), ("failed", 0.0, 2.0, 0.0)]
    table = create_table(
        auto=map(create_optimal_run, [1.0, 2.0, 1.0, 1.0]),
        highs=[create_optimal_run(0.5), create_optimal_run(30.0), *unsolved_runs],
    )
    (row,) = compute_speed_ratios(table).to_dict("records")
    assert (row["instances"], row["least, of all"], row["only ours solved"]) == (2, 0.5, 1)
    assert row["times faster"] == pytest.approx(30.0)
    assert list_unsolved_runs(table)["above best"].tolist() == pytest.approx([0.1, 1.0])


def test_ratio_to_the_best_gurobi_peer_takes_the_faster_one_on_each_instance():
    runs = {
        "auto": map(create_optimal_run, [1.0, 1.0, 1.0]),
        "gurobi": map(create_optimal_run, [2.0, 40.0, 4.0]),
        "gurobi-tightened": [*map(create_optimal_run, [50.0, 8.0]), ("failed", 0.0, 2.0, 0.0)],
    }
    ratios = compute_speed_ratios(create_table(**runs)).set_index("against")
    assert ratios.loc["gurobi-best", "times faster"] == pytest.approx((2 * 8 * 4) ** (1 / 3))


def test_ratio_with_the_export_adds_its_time_to_the_tightened_peer_only():
    runs = {
        "auto": map(create_optimal_run, [1.0, 1.0]),
        "gurobi": map(create_optimal_run, [9.0, 40.0]),
        "gurobi-tightened": map(create_optimal_run, [8.0, 1.0]),
    }
    table = create_table(**runs)
    table["total_seconds"] = table["seconds"] + 3.0
    ratios = compute_speed_ratios(table).set_index("against")
    assert ratios.loc["gurobi-best-with-export", "times faster"] == pytest.approx((9 * 4) ** 0.5)


def test_summary_reports_a_contradiction():
    table = create_table(auto=[create_optimal_run(1.0, 0.9)], highs=[create_optimal_run(1.0)])
    (line,) = find_contradictions(table)
    assert line.startswith("CONTRADICTION on i0: highs")
    assert line in format_summary(table)


def test_unrelated_file_is_not_overwritten(tmp_path):
    (tmp_path / "speed.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="holds no timings"):
        run_sweep([], {}, LIMITS, tmp_path / "speed.csv")
    assert (tmp_path / "speed.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_depends_on_its_seed_alone(suite):
    first, again, other = (next(load_source(suite, seed, {})).digest for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("suite", ["narrow", "wide"])
def test_the_main_suites_cover_every_norm_in_both_forms(suite):
    problems = [each.problem for each in load_source(suite, 3, {})]
    assert len({(each.norm, each.C) for each in problems}) == 6


def test_the_script_times_a_directory_and_resumes(tmp_path):
    (tmp_path / "data").mkdir()
    X, y = generate("flips", 8, 2, share=0.25)
    to_dataframe(X, y).to_csv(tmp_path / "data" / "flips.csv", index=False)
    flags = f"--norm l1 --C 2 --threads 1 --solver mip --solver highs --output {tmp_path}/out.csv"
    result = CliRunner().invoke(main, [str(tmp_path / "data"), *flags.split()])
    assert result.exit_code == 0
    content = (tmp_path / "out.csv").read_text()
    assert CliRunner().invoke(main, [str(tmp_path / "data"), *flags.split()]).stderr == ""
    assert (tmp_path / "out.csv").read_text() == content
    objectives = pd.read_csv(tmp_path / "out.csv")["objective"]
    np.testing.assert_allclose(
        objectives, [solve_by_enumeration(Problem(X, y, norm="l1", C=2))] * 2, 1e-5
    )


def test_the_script_names_an_unknown_source():
    result = CliRunner().invoke(main, ["narrwo"])
    assert result.exit_code == 2
    assert "narrwo is no file" in result.output
