"""`rampmip plot`."""

import math
from collections.abc import Sequence

import click

from rampmip.cli.options import add_option
from rampmip.data import read_again
from rampmip.data.results import SavedResult, load_result
from rampmip.errors import InputError
from rampmip.model.output_paths import check_outputs
from rampmip.model.problem import Problem
lazy from rampmip.plots import figures, style


@click.command("plot")
@click.argument("result_file", metavar="[RESULT]", required=False)
@click.argument("file", required=False)
@add_option("--output", "-o", metavar="PATH", required=True, help="The figure: .png or .pdf.")
@add_option(
    "--view",
    "views",
    multiple=True,
    metavar="NAME",
    help="boundary, margins or progress. May be repeated.  [default: all that apply]",
)
@add_option("--losses", is_flag=True, help="Draw the loss functions instead of a result.")
@add_option(
    "--compare-losses",
    is_flag=True,
    help="Draw the losses beside the boundary that each fits, on FILE or on an example.",
)
def command(
    result_file: str | None,
    file: str | None,
    output: str,
    views: Sequence[str],
    losses: bool,
    compare_losses: bool,
) -> None:
    """Draw a saved RESULT on its training FILE.

    RESULT comes from `rampmip solve --output`. Without FILE only the progress is drawn.
    """
    if compare_losses:
        if losses or views or (result_file is None) != (file is None):
            raise InputError("--compare-losses takes RESULT and FILE or neither, and no other view")
    elif losses == (result_file is not None) or (losses and views):
        raise InputError("give either a saved result, with any --view, or --losses")
    style.require_figure_path(output)
    check_outputs([output], filter(None, [result_file, file]))
    if result_file is None:
        figure = (
            figures.create_losses_figure() if losses else figures.create_loss_comparison_figure()
        )
    else:
        saved = load_result(result_file)
        problem = None if file is None else _read_training_problem(file, saved)
        if compare_losses:
            figure = figures.create_loss_comparison_figure(problem, saved, file)
        else:
            figure = figures.create_result_figure(saved, problem, views)
    style.save_figure(figure, output)


def _read_training_problem(file: str, saved: SavedResult) -> Problem:
    """On any other rows, the status and objective in the titles would be false."""
    problem = read_again(file, saved.source, **saved.settings)
    if problem.features != saved.features or not math.isclose(
        problem.objective(saved.coef, saved.intercept), saved.objective, abs_tol=1e-12
    ):
        raise InputError(f"{file} does not hold the data that the result was fitted on")
    return problem
