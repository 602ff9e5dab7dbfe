import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from experiments.growth import experiments, methods
from experiments.growth.command import create_growth_command
from experiments.growth.experiments import Experiment, create_formula_instance
from experiments.growth.figures import ARROW, create_hardness_figure
from experiments.growth.sweep import Budget, Series, Sweep, classify_ending


def stall_from_three_variables(problem, time_limit):
    """The tree, as if it ran out of time from three variables on."""
    return methods.solve_with_tree(
        problem, time_limit=time_limit if len(problem.features) <= 3 else 1e-9
    )


SERIES = [
    Series("stalling", "stalling", stall_from_three_variables, create_formula_instance),
    Series("cccp", "CCCP", "cccp", create_formula_instance, is_exact=False),
]
SWEEP = Sweep("variables", "variables", SERIES, [2, 3, 4], [], has_log_axis=False)
TINY = Experiment("tiny", "A tiny experiment", [SWEEP], Budget(2, 60.0, 0.5))


def run_command(output_directory, *flags):
    return CliRunner().invoke(
        create_growth_command(TINY, ""), ["--output", str(output_directory), *flags]
    )


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("growth")
    assert run_command(output_directory, "--jobs", "1").exit_code == 0
    return output_directory


def test_a_series_that_timed_out_is_skipped_but_keeps_its_rows(output_directory):
    runs = pd.read_csv(output_directory / "tiny.csv")
    endings = runs.groupby("series")["ending"].agg(list)
    assert endings["stalling"] == ["finished"] * 2 + ["censored"] * 2 + ["skipped"] * 2
    assert endings["cccp"] == ["finished"] * 6
    assert runs.loc[runs["ending"] == "skipped", "seconds"].isna().all()


def test_gaps_are_to_the_known_optimum_even_where_no_solver_finished(output_directory):
    for run in pd.read_csv(output_directory / "tiny.csv").query("series == 'cccp'").itertuples():
        optimum = create_formula_instance(run.value, run.seed).lower_bound
        assert run.gap_low == pytest.approx(1 - optimum / run.objective, abs=1e-7)


def test_unfinished_runs_are_drawn_but_never_as_measurements(output_directory):
    ax = create_hardness_figure("", [SWEEP], pd.read_csv(output_directory / "tiny.csv")).axes[0]
    own = [line for line in ax.lines if line.get_color() == ax.lines[0].get_color()]
    drawn = {line.get_marker(): set(np.asarray(line.get_xdata())) for line in own}
    assert drawn == {"o": {2}, ".": {2}, ARROW: {3}, "x": set()}


def test_the_csv_alone_gives_the_figure_and_the_fits_again(output_directory, tmp_path):
    (tmp_path / "tiny.csv").write_bytes((output_directory / "tiny.csv").read_bytes())
    assert "| stalling | seconds | 2 / 2 / 0 / 2 |" in run_command(tmp_path, "--redraw").output
    for name in ("tiny.png", "tiny.md"):
        assert (tmp_path / name).read_bytes() == (output_directory / name).read_bytes()


def test_redrawing_without_a_csv_says_so(tmp_path):
    outcome = run_command(tmp_path, "--redraw")
    assert outcome.exit_code == 2 and "cannot read the runs" in outcome.output


@pytest.mark.parametrize(
    ("outcome", "status", "ending"),
    [
        ("timeout", None, "censored"),
        ("ok", "memory_limit", "censored"),
        ("ok", "numerical_trouble", "failed"),
        ("crashed", None, "failed"),
    ],
)
def test_only_a_proof_counts_as_finished(outcome, status, ending):
    assert classify_ending(outcome, status) == ending


@pytest.mark.parametrize(
    "method", [methods.solve_with_tree, methods.solve_with_mip, methods.solve_with_plain_highs]
)
def test_each_exact_method_reaches_the_known_optimum(method):
    instance = create_formula_instance(3, seed=0)
    result = method(instance.problem, time_limit=60)
    assert result.status == "optimal"
    objective = instance.problem.objective(result.coef, result.intercept)
    assert objective == pytest.approx(instance.lower_bound, rel=1e-5)


def test_started_cccp_is_no_constant_classifier_and_no_worse_than_its_first_assignment():
    problem = create_formula_instance(8, seed=0).problem
    cccp = problem.objective(*methods.run_cccp_from_assignments(problem, 0))
    assert cccp <= problem.objective(*methods.guess_assignment(problem, 0)) + 1e-9 < 3 / 7


def test_the_control_is_separable_and_the_rest_is_not():
    for sweep in experiments.SIZE.sweeps:
        noisy, control = (sweep.series[i].family(sweep.quick_values[0], 0).problem for i in (0, -1))
        assert (
            methods.solve_with_tree(control, 60).objective
            < 1e-9
            < methods.solve_with_tree(noisy, 60).lower_bound
        )
