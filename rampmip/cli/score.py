"""`rampmip score`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from rampmip.cli import problem_options, report
from rampmip.cli.formatting import format_interval, format_section, print_lines
from rampmip.cli.options import add_option, list_given_parameters
from rampmip.cli.progress import show_progress
from rampmip.data import Standardization, read_again
from rampmip.data.results import SavedResult, load_result, result_to_json, to_text
from rampmip.errors import InputError
from rampmip.model.problem import Predictor, Problem
from rampmip.solver.scoring import Score, score, to_coefficient_vector


@click.command("score")
@click.argument("file")
@add_option(
    "--coef",
    multiple=True,
    metavar="V,...|COL=V",
    help="The coefficients, in the file's units: all in order, or one by name at a time.",
)
@add_option("--intercept", type=float, metavar="B", help="Goes with --coef.  [default: 0]")
@add_option("--result", "result_file", metavar="PATH", help="Score this saved result instead.")
@problem_options.problem_flags
@problem_options.solve_flags
@problem_options.printing_flags
def command(
    file: str,
    coef: Sequence[str],
    intercept: float | None,
    result_file: str | None,
    as_json: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    """Say how far from optimal a given predictor is on FILE.

    With --result and no flag that states a problem, the problem is the result's own.
    """
    options = problem_options.get_solve_options(flags)
    if result_file is not None and not coef and intercept is None:
        saved = load_result(result_file)
        problem = _load_problem_for_result(file, saved, flags)
        predictor = _convert_saved_predictor(problem, saved)
    elif coef and result_file is None:
        problem = problem_options.load_problem(file, flags)
        predictor = _convert_to_problem_units(problem, _parse_coef(coef), intercept or 0.0)
    else:
        raise InputError("give either --coef, with any --intercept, or --result")
    with show_progress(quiet) as progress:
        scored = score(problem, *predictor, progress=progress, **options)
    if as_json:
        summary = {"feasible": scored.feasible, "excess": scored.excess}
        click.echo(to_text(summary | vars(scored) | {"best": result_to_json(scored.best)}))
    else:
        print_lines(report.describe_problem(problem))
        print_lines(report.describe_outcome(problem, scored.best))
        print_lines(format_section("Yours", _describe_score(scored)))
    sys.exit(report.get_exit_code(scored.best))


def _load_problem_for_result(file: str, saved: SavedResult, flags: dict[str, Any]) -> Problem:
    """Return the problem of `saved` on `file`, unless `flags` state more than the file's layout."""
    given = problem_options.select_flags(flags, list_given_parameters())
    layout = problem_options.select_flags(given, problem_options.LAYOUT_FLAGS)
    if problem_options.select_flags(given, problem_options.PROBLEM_FLAGS) != layout:
        return problem_options.load_problem(file, flags)
    return read_again(file, (saved.source or {}) | layout, **saved.settings)


def _parse_coef(texts: Sequence[str]) -> list[float] | dict[str, float]:
    try:
        if all("=" in text for text in texts):
            return problem_options.parse_assignments(texts)
        return [float(value) for text in texts for value in text.split(",")]
    except (ValueError, click.BadParameter) as error:
        raise InputError(f"--coef takes numbers with commas, or COL=NUMBER; {error}") from error


def _convert_to_problem_units(problem: Problem, coef: Any, intercept: float) -> Predictor:
    predictor = Predictor(to_coefficient_vector(problem, coef), intercept)
    scaling = Standardization.from_source(problem.source)
    return scaling.from_original_units(*predictor) if scaling else predictor


def _convert_saved_predictor(problem: Problem, saved: SavedResult) -> Predictor:
    if saved.classes not in (problem.classes, problem.classes[::-1]):
        raise InputError(f"the result has the labels {saved.classes}, the data {problem.classes}")
    sign = 1.0 if saved.classes == problem.classes else -1.0
    saved_scaling, scaling = (
        (source or {}).get("standardization") for source in (saved.source, problem.source)
    )
    if saved_scaling == scaling and saved.features == problem.features:
        # Converting units twice could round the coefficients out of the ball.
        return Predictor(sign * saved.coef, sign * saved.intercept)
    coef, intercept = saved.original_units
    named = dict(zip(saved.features, sign * coef, strict=True))
    return _convert_to_problem_units(problem, named, sign * intercept)


def _describe_score(scored: Score) -> list[str]:
    objective = f"objective {scored.objective:.9g}"
    if scored.excess is None:
        return [
            f"infeasible, so its {objective} cannot be compared with the optimum:",
            *scored.violations,
            f"projected onto the constraints, it has objective {scored.feasible_objective:.9g}",
        ]
    return [f"feasible, {objective}", f"above the optimum by {format_interval(*scored.excess)}"]
