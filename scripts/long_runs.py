"""Measure what certificates, threads, checkpoints and Dask workers cost or gain, and memory."""

import click
from experiments.speed.long_runs import MEASUREMENTS


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(MEASUREMENTS)))
def main(names: list[str]) -> None:
    for name in names:
        for line in MEASUREMENTS[name]():
            click.echo(line)


if __name__ == "__main__":
    main()
