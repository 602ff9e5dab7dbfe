"""The command line that the three growth scripts share."""

from pathlib import Path

import click
import pandas as pd

from experiments.growth.experiments import Experiment
from experiments.growth.sweep import COLUMNS, Ending, SweepRunner
from experiments.growth.tables import format_fit_page
from rampmip.bench.table_writer import write_table
from rampmip.errors import InputError
from rampmip.files import create_directory, require_writable, write_text
from rampmip.plots.style import save_figure


def _print_progress(runs: pd.DataFrame) -> None:
    finished = runs[runs["ending"] == Ending.FINISHED]
    slowest = f", the slowest in {finished['seconds'].max():.3g} s" if len(finished) else ""
    label = f"{runs['sweep'].iloc[0]} {runs['value'].iloc[0]:g}"
    click.echo(f"{label}: {len(finished)} of {len(runs)} runs finished{slowest}", err=True)


def _run_experiment(experiment: Experiment, runner: SweepRunner, full: bool, path: Path) -> None:
    create_directory(path.parent)
    require_writable(path)
    runs = [
        runner.run_sweep(sweep, sweep.full_values if full else sweep.quick_values)
        for sweep in experiment.sweeps
    ]
    write_table(path, pd.concat(runs), float_format="%.9g")


def write_figure_and_fits(experiment: Experiment, path: Path) -> str:
    """Write the figure and the fits beside the CSV file `path`, from it alone; return the fits."""
    try:
        runs = pd.read_csv(path, usecols=COLUMNS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the runs in {path}: {error}") from error
    if set(runs["sweep"]) != {sweep.name for sweep in experiment.sweeps}:
        raise InputError(f"{path} does not hold the runs of this experiment")
    figure = experiment.create_figure(experiment.title, experiment.sweeps, runs)
    save_figure(figure, path.with_suffix(".png"))
    fits = format_fit_page(experiment.title, experiment.sweeps, runs)
    write_text(path.with_suffix(".md"), fits)
    return fits


def create_growth_command(experiment: Experiment, help_text: str | None) -> click.Command:
    @click.command(help=help_text)
    @click.option("--full", is_flag=True, help="More sizes and time than the quick mode.")
    @click.option("--redraw", is_flag=True, help="Use the existing CSV file.")
    @click.option("--output", type=Path, default="docs/hardness", show_default=True, metavar="DIR")
    @click.option("--seeds", "seed_count", type=click.IntRange(1), help="Data sets for each size.")
    @click.option("--time-limit", type=click.FloatRange(0, min_open=True), help="Seconds a run.")
    @click.option("--jobs", type=click.IntRange(1), default=2, help="Runs at a time; default 2.")
    @click.option("--journal", type=Path, metavar="DIR", help="Record runs here, and resume.")
    def command(
        full: bool,
        redraw: bool,
        output: Path,
        seed_count: int | None,
        time_limit: float | None,
        jobs: int,
        journal: Path | None,
    ) -> None:
        budget = experiment.full_budget if full else experiment.quick_budget
        budget = budget._replace(
            seed_count=seed_count or budget.seed_count, time_limit=time_limit or budget.time_limit
        )
        path = output / f"{experiment.name}.csv"
        try:
            if not redraw:
                runner = SweepRunner(budget, jobs, journal, _print_progress)
                _run_experiment(experiment, runner, full, path)
            click.echo(write_figure_and_fits(experiment, path))
        except InputError as error:
            raise click.UsageError(str(error)) from error

    return command
