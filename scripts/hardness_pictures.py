"""Draw the clause gadget and the loss landscape of docs/hardness.md."""

from pathlib import Path

import click

from rampmip.hardness.pictures import (
    create_clustered_problem,
    create_gadget_figure,
    create_landscape_figure,
)
from rampmip.plots.style import save_figure


@click.command(help=__doc__)
@click.option("--output", type=Path, default="docs/hardness", show_default=True, metavar="DIR")
@click.option("--seed", type=click.IntRange(0), default=4, help="Of the landscape's data.")
def main(output: Path, seed: int) -> None:
    output.mkdir(parents=True, exist_ok=True)
    save_figure(create_gadget_figure(), output / "gadget.png")
    save_figure(create_landscape_figure(create_clustered_problem(seed)), output / "landscape.png")


if __name__ == "__main__":
    main()
