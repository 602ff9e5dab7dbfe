"""`rampmip path`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from rampmip.cli import problem_options, report
from rampmip.cli.exit_codes import STOPPED_EARLY
from rampmip.cli.formatting import format_rounded_down, format_rounded_up, print_lines
from rampmip.cli.options import add_option
from rampmip.cli.progress import show_progress
from rampmip.cli.value_lists import add_value_list_flags, parse_value_list
from rampmip.data.results import result_to_json, to_text
from rampmip.errors import InputError
from rampmip.files import create_directory, write_text
from rampmip.model.output_paths import check_outputs
from rampmip.model.result import Result, Status
lazy from rampmip.bench.cross_validation import CrossValidation, cross_validate_path
lazy from rampmip.bench.folds import split_into_folds
lazy from rampmip.plots import figures, style
lazy from rampmip.solver.paths import get_certificate_paths, solve_path


@click.command("path")
@click.argument("file")
@add_value_list_flags
@problem_options.problem_flags
@problem_options.solve_flags
@add_option("--folds", type=int, metavar="K", help="Cross-validate, and name the best value.")
@add_option("--certificates", metavar="DIR", help="Keep a certificate for each point here.")
@add_option("--output", "-o", metavar="PATH", help="Save the points as JSON.")
@add_option("--plot", metavar="PATH", help="Draw the path: .png or .pdf.")
@problem_options.printing_flags
def command(
    file: str,
    folds: int | None,
    certificates: str | None,
    output: str | None,
    plot: str | None,
    as_json: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    """Solve FILE for several values of the radius, of C, or of the number of features.

    Each point has its own proved interval and its own limits. The exit code is 0 if every solve
    is optimal, else 3.
    """
    if (value_list := parse_value_list(flags)) is None:
        raise InputError("a path needs either --radii or --Cs, or else --feature-counts")
    name, values = value_list
    options = problem_options.get_solve_options(flags) | {name: values}
    if plot is not None:
        style.require_figure_path(plot)
    problem = problem_options.load_problem(file, flags | {name: min(values)})
    if folds is not None:
        split_into_folds(problem, folds)  # refuses a bad count before the first solve
    if certificates is not None:
        create_directory(certificates)
    certificate_paths = get_certificate_paths(certificates, name, values).values()
    check_outputs([output, plot, *map(str, certificate_paths)], [file])

    validation = None
    with show_progress(quiet) as progress:
        results = solve_path(problem, progress=progress, certificates=certificates, **options)
        document: dict[str, Any] = {"parameter": name, "values": values}
        document["points"] = [result_to_json(result) for result in results]
        errors = _save_outputs(document, results, output, plot)
        if folds is not None and all(result.status != Status.INTERRUPTED for result in results):
            with suppress(KeyboardInterrupt):
                validation = cross_validate_path(problem, folds, progress=progress, **options)
                document["cross_validation"] = _serialize_validation(validation)
                errors += _save_outputs(document, results, output, None)

    if as_json:
        click.echo(to_text(document))
    else:
        print_lines(_format_table(name, results, validation))
    if errors := errors + [error for result in results for error in result.write_errors]:
        raise InputError(errors[0])
    is_validated = folds is None or (validation is not None and validation.is_optimal.all())
    sys.exit(max(map(report.get_exit_code, results)) if is_validated else STOPPED_EARLY)


def _save_outputs(
    document: dict[str, Any], results: Sequence[Result], output: str | None, plot: str | None
) -> list[str]:
    """Return the message of a failed write, which must not keep the results from being printed."""
    try:
        if output is not None:
            write_text(output, to_text(document) + "\n")
        if plot is not None:
            style.save_figure(figures.create_path_figure(results), plot)
    except InputError as error:
        return [str(error)]
    return []


def _serialize_validation(validation: CrossValidation) -> dict[str, Any]:
    return {
        "best_value": validation.best_value,
        "mean_errors": validation.mean_errors.tolist(),
        "error_deviations": validation.error_deviations.tolist(),
        "errors": validation.errors.tolist(),
        "is_optimal": validation.is_optimal.tolist(),
    }


def _format_table(
    name: str, results: Sequence[Result], validation: CrossValidation | None
) -> list[str]:
    rows = [[name, "status", "lower bound", "objective", "gap", "accuracy", "at cap", "seconds"]]
    rows += [
        [
            f"{result.settings[name]:.6g}",
            result.status,
            format_rounded_down(result.lower_bound),
            format_rounded_up(result.objective),
            f"{result.gap:.2%}",
            f"{result.accuracy:.2%}",
            f"{len(result.capped_rows):,}",
            f"{result.seconds:.2f}",
        ]
        for result in results
    ]
    footer = []
    if validation is not None:
        fold_count = len(validation.errors)
        rows[0] += ["CV error", "CV std", "folds proved"]
        for index, row in enumerate(rows[1:]):
            row += [
                f"{validation.mean_errors[index]:.2%}",
                f"{validation.error_deviations[index]:.2%}",
                f"{validation.is_optimal[:, index].sum()} of {fold_count}",
            ]
        footer = [f"Best {name} by {fold_count}-fold cross-validation: {validation.best_value:.6g}"]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths, strict=True)) for row in rows]
    if "max_features" in results[0].settings:
        chosen = ["chosen", *map(report.format_chosen_features, results)]
        lines = [f"{line}  {names}" for line, names in zip(lines, chosen, strict=True)]
    return [*lines, *footer]
