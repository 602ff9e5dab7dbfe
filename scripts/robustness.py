"""Test accuracy against the fraction of outliers: the exact optimum, CCCP and the convex losses."""

from pathlib import Path

import click
import pandas as pd
from experiments.robustness import create_robustness_figure, measure_robustness

from rampmip.bench.table_writer import write_table
from rampmip.plots.style import save_figure

OUTLIER_FRACTIONS = (0.0, 0.05, 0.1, 0.2, 0.3)


@click.command(help=__doc__)
@click.option("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "baselines")
@click.option("--repeats", type=click.IntRange(2), default=30, help="Training sets per point.")
@click.option("--jobs", type=click.IntRange(1), default=1)
@click.option("--redraw", is_flag=True, help="Use the existing CSV file.")
def main(output: Path, repeats: int, jobs: int, redraw: bool) -> None:
    output.mkdir(parents=True, exist_ok=True)
    path = output / "robustness.csv"
    if not redraw:
        write_table(path, measure_robustness(OUTLIER_FRACTIONS, repeats, jobs).round(4))
    save_figure(create_robustness_figure(pd.read_csv(path)), path.with_suffix(".png"))


if __name__ == "__main__":
    main()
