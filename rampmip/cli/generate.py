"""`rampmip generate`: write a seeded synthetic data set."""

import sys

import click

from rampmip.cli.options import add_option
from rampmip.files import atomic_path
from rampmip.generators import GENERATORS, generate, to_dataframe


@click.command("generate")
@click.argument("kind", type=click.Choice(list(GENERATORS)))
@add_option("--rows", type=int, default=100, show_default=True, metavar="N")
@add_option("--features", type=int, default=2, show_default=True, metavar="D")
@add_option("--share", default=0.1, show_default=True, help="The fraction of outliers.")
@add_option("--seed", type=int, default=0, show_default=True)
@add_option("--output", metavar="PATH", help="The CSV file.  [default: standard output]")
def command(
    kind: str, rows: int, features: int, share: float, seed: int, output: str | None
) -> None:
    """Write a seeded synthetic data set as CSV.

    \b
    brooks-a   two Gaussians, and a tight cluster far on the wrong side
    brooks-b   two Gaussians, and widely scattered rows of both classes
    flips      separable rows, some with the wrong label
    leverage   separable rows, and a far cluster that misleads convex losses
    separable  no outliers
    """
    table = to_dataframe(*generate(kind, rows, features, seed, share))
    if output is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with atomic_path(output) as temporary_path:
        table.to_csv(temporary_path, index=False)
