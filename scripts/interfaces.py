"""Time the function, the estimator, the command line, reading a file and start-up."""

import click
from experiments.interfaces import format_comparisons, measure_interfaces

from rampmip.bench.environment import describe_hardware


@click.command(help=__doc__)
@click.option(
    "--rows", type=click.IntRange(2), multiple=True, default=(100, 100_000), show_default=True
)
@click.option("--repeats", type=click.IntRange(1), default=7, help="The best time is kept.")
def main(rows: tuple[int, ...], repeats: int) -> None:
    click.echo(format_comparisons(measure_interfaces(rows, repeats)))
    click.echo(describe_hardware())


if __name__ == "__main__":
    main()
