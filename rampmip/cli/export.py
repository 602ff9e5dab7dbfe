"""`rampmip export`: the mixed-integer model as a file."""

from typing import Any

import click

from rampmip.cli.options import add_option
from rampmip.cli.problem_options import load_problem, problem_flags
from rampmip.mip.choices import (
    DEFAULT_ACCURACY,
    EXPORT_INTEGRALITY_TOLERANCE,
    L2_FORMS,
    TIGHTENINGS,
)
from rampmip.model.minimum_margin import format_minimum_margin
from rampmip.model.output_paths import check_outputs
lazy from rampmip.mip.builder import get_predictor_variables
lazy from rampmip.mip.export import export_model

MODEL_OPTIONS = ("tighten", "l2", "accuracy", "max_norm", "max_intercept", "integrality_tolerance")


@click.command("export", context_settings={"show_default": True})
@click.argument("file")
@add_option("--output", "-o", required=True, metavar="PATH", help="A file named *.mps or *.lp.")
@add_option(
    "--tighten",
    type=click.Choice(TIGHTENINGS),
    default="none",
    help="Reduce the big-M values by linear programs, or by a tree search as well.",
)
@add_option(
    "--l2",
    type=click.Choice(L2_FORMS),
    default="polyhedral",
    help="The l2 norm as linear rows, or exactly, for solvers that accept quadratic terms.",
)
@add_option(
    "--accuracy",
    default=DEFAULT_ACCURACY,
    help="The polyhedron's maximum error in the squared norm, as a fraction of the largest one.",
)
@add_option("--max-norm", type=float, metavar="R", help="With --C, cover norms up to R.")
@add_option("--max-intercept", type=float, metavar="B", help="Cover intercepts from -B to B.")
@add_option(
    "--integrality-tolerance",
    default=EXPORT_INTEGRALITY_TOLERANCE,
    help="That of the solver that will read the file. A model whose M is too large is refused.",
)
@problem_flags
def command(file: str, output: str, **flags: Any) -> None:
    """Write the big-M model as an MPS or LP file."""
    check_outputs([output], [file])
    problem = load_problem(file, flags)
    model = export_model(problem, output, **{name: flags[name] for name in MODEL_OPTIONS})
    binary_count = len(model.z) + len(model.selected)
    click.echo(
        f"Wrote {output}: {model.nvariables():,} variables ({binary_count:,} binary) "
        f"and {model.nconstraints():,} constraints."
    )
    if problem.loss_function.is_scale_free:
        condition = format_minimum_margin(problem, model.min_margin.value)
        click.echo(f"It counts a row as correct only if {condition}.")
    if flags["tighten"] == "none":
        click.echo(f"It covers every predictor with {_format_range(model)}.")
    else:
        click.echo("It covers only the predictors that are as good as a heuristic's.")
    for component in get_predictor_variables(model):
        if component.is_expression_type():
            click.echo(f"{component.name} is not in the file: it is {component.expr}.")
    if problem.norm == "l2" and flags["l2"] == "polyhedral" and problem.loss != "zero-one":
        error = flags["accuracy"] * model.max_norm.value**2
        click.echo(f"It underestimates the squared l2 norm by at most {error:.3g}.")


def _format_range(model: Any) -> str:
    norm_range = f"norm(w) <= {model.max_norm.value:.6g}"
    if not hasattr(model, "b"):
        return norm_range
    is_centered = any(model.center.values())
    intercept = "|b + <w, the columns' midranges>|" if is_centered else "|b|"
    return f"{norm_range} and {intercept} <= {model.max_intercept.value:.6g}"
