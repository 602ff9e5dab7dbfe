"""Chart which sizes can be solved in a second, a minute and ten minutes."""

from pathlib import Path

import click
from experiments.speed.sizes import measure_sizes, plot_sizes

from rampmip.bench.table_writer import write_table
from rampmip.plots.style import create_figure, require_figure_path, save_figure


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--output", type=Path, default="docs/speed/sizes.png", help="A CSV goes beside it.")
@click.option("--seed", type=click.IntRange(0), default=1)
@click.option("--work-limit", default=5.0, help="Runs that need more are estimated.")
def main(output: Path, seed: int, work_limit: float) -> None:
    require_figure_path(output)
    table = measure_sizes(seed, work_limit)
    write_table(output.with_suffix(".csv"), table, float_format="%.3g")
    figure, (ax,) = create_figure(size=(8.0, 3.8))
    plot_sizes(table, ax)
    save_figure(figure, output)


if __name__ == "__main__":
    main()
