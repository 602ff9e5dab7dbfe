"""`rampmip solve`."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

import rampmip
from rampmip.cli import problem_options, report
from rampmip.cli.exit_codes import BAD_INPUT
from rampmip.cli.formatting import format_section, print_lines
from rampmip.cli.options import add_option
from rampmip.cli.outliers import write_outliers
from rampmip.cli.progress import show_progress
from rampmip.data.results import result_to_json, save_result, to_text
from rampmip.errors import InputError
from rampmip.model.output_paths import check_outputs
from rampmip.model.result import Result


def _try_write(result: Result, write_file: Callable[[], object]) -> Result:
    """Call `write_file`, and return `result` with any failure added to its `write_errors`."""
    try:
        write_file()
    except InputError as error:
        return replace(result, write_errors=(*result.write_errors, str(error)))
    return result


@click.command("solve")
@click.argument("file")
@problem_options.problem_flags
@problem_options.solve_flags
@problem_options.record_flags
@add_option("--output", "-o", metavar="PATH", help="Save the result as JSON.")
@add_option(
    "--outliers",
    metavar="PATH",
    help="Save the rows at the cap as CSV, by increasing margin.",
)
@problem_options.printing_flags
def command(
    file: str, output: str | None, outliers: str | None, as_json: bool, quiet: bool, **flags: Any
) -> None:
    """Find the best linear classifier for FILE, with a proved lower bound.

    FILE is CSV, TSV, Excel, LIBSVM or ARFF. The exit code is 0 for an optimum, 3 for a run
    that stopped early (Ctrl-C included) and 2 for bad input.
    """
    options = problem_options.get_solve_options(flags)
    check_outputs([output, outliers, flags["certificate"]], [file], flags["checkpoint"])
    problem, file_rows = problem_options.load_problem_and_rows(file, flags)
    with show_progress(quiet) as progress:
        result = rampmip.solve(problem, progress=progress, **options)
    has_certificate = flags["certificate"] is not None and not result.write_errors
    if outliers is not None:
        result = _try_write(result, lambda: write_outliers(outliers, problem, result, file_rows))
    if output is not None:
        result = _try_write(result, lambda: save_result(result, output))

    if as_json:
        click.echo(to_text(result_to_json(result)))
    else:
        print_lines(report.describe_problem(problem))
        print_lines(report.describe_outcome(problem, result))
        print_lines(report.describe_predictor(problem, result, file_rows))
        if has_certificate:
            verify_command = shlex.join(["rampmip", "verify", flags["certificate"], file])
            print_lines(format_section("Proof", [f"written; check it with: {verify_command}"]))
    for message in result.write_errors:
        click.echo(f"rampmip: {message}", err=True)
    sys.exit(BAD_INPUT if result.write_errors else report.get_exit_code(result))
