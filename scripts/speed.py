"""Time our engines beside plain big-M on HiGHS, SCIP and Gurobi.

Each SOURCE is a suite (narrow, wide, max-2-sat, many-rows, frontier), a data file or a directory of
CSV files; the problem's flags apply to files. Exits with 1 if two solvers contradict each other.
"""

import sys
from pathlib import Path
from typing import Any

import click
from experiments.speed.solvers import SOLVERS, list_installed_solvers, select_solvers
from experiments.speed.suites import load_source
from experiments.speed.summary import find_contradictions, format_summary
from experiments.speed.sweep import describe_run, run_sweep
from experiments.speed.timing import Limits

from rampmip.cli.problem_options import problem_flags
from rampmip.errors import InputError


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--output", type=Path, default="speed.csv", help="Resumed if it exists.")
@click.option(
    "--solver",
    "solvers",
    type=click.Choice(list(SOLVERS)),
    multiple=True,
    default=list_installed_solvers(),
    help="May be repeated.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the suites.")
@click.option("--time-limit", default=Limits().time_limit)
@click.option("--threads", default=Limits().threads)
@click.option("--gap", default=Limits().gap)
@problem_flags
def main(sources: list[str], output: Path, solvers: list[str], seed: int, **flags: Any) -> None:
    limits = Limits(*(flags[name] for name in Limits._fields))
    try:
        instances = [each for source in sources for each in load_source(source, seed, flags)]
        table = run_sweep(
            instances,
            select_solvers(solvers),
            limits,
            output,
            lambda run: click.echo(describe_run(run), err=True),
        )
    except InputError as error:
        raise click.UsageError(str(error)) from error
    click.echo(format_summary(table))
    sys.exit(1 if find_contradictions(table) else 0)


if __name__ == "__main__":
    main()
