"""Cross-validate the exact optimum, CCCP and the hinge on real data, with and without outliers."""

from pathlib import Path

import click
import pandas as pd
from experiments.cross_validation import DATA_SETS, Design, format_study_page, measure_test_errors

from rampmip.bench.table_writer import write_table
from rampmip.files import write_text


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data_sets", nargs=-1, type=click.Choice(DATA_SETS))
@click.option("--output", type=Path, default="docs/baselines", metavar="DIR")
@click.option("--features", type=click.IntRange(1), default=Design().max_features, help="At most.")
@click.option("--time-limit", default=Design().time_limit, help="Seconds for each solve.")
@click.option("--jobs", type=click.IntRange(1), default=1)
@click.option("--journal", type=Path, metavar="DIR", help="Record runs here, and resume.")
@click.option("--redraw", is_flag=True, help="Write the page from the existing CSV file.")
def main(
    data_sets: list[str],
    output: Path,
    features: int,
    time_limit: float,
    jobs: int,
    journal: Path | None,
    redraw: bool,
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    path = output / "cross_validation.csv"
    if not redraw:
        design = Design(max_features=features, time_limit=time_limit)
        runs = measure_test_errors(data_sets or DATA_SETS, design, jobs, journal)
        write_table(path, runs, float_format="%.10g")
    page = format_study_page(pd.read_csv(path))
    write_text(path.with_suffix(".md"), page)
    click.echo(page)


if __name__ == "__main__":
    main()
