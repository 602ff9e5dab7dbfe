"""Solve each row of REFERENCE, a table of published bounds for the hard-margin loss with the l2
penalty, and compare the intervals. Its columns are file, C, lower, upper and proved_optimal; the
files are in DATA_DIRECTORY, with a header line and the label last."""

from pathlib import Path

import click
import pandas as pd
from experiments.published_bounds import format_run, format_summary, read_reference, solve_reference

POSITIVE_SECONDS = click.FloatRange(0, min_open=True)


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--names", multiple=True, default=["*"], help="A pattern, such as '*-1,C=10'.")
@click.option("--time-limit", type=POSITIVE_SECONDS, default=60.0, help="Seconds for each run.")
@click.option("--threads", type=click.IntRange(1), default=2, help="Threads for each run.")
@click.option("--output", type=click.Path(path_type=Path), help="Record and reuse the runs here.")
@click.option("--resume", is_flag=True, help="Also reuse the runs of other revisions of rampmip.")
def main(
    reference: Path,
    data_directory: Path,
    names: tuple[str, ...],
    time_limit: float,
    threads: int,
    output: Path | None,
    resume: bool,
) -> None:
    rows = read_reference(reference, names)
    if rows.empty:
        raise click.UsageError(f"no row of {reference} matches --names")
    runs = []
    for run in solve_reference(rows, data_directory, output, time_limit, threads, resume):
        runs.append(run)
        print(format_run(run), flush=True)
    print(f"\n{format_summary(pd.DataFrame(runs))}")


if __name__ == "__main__":
    main()
