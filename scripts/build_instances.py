"""Rebuild the instance library and prove each interval with a checked certificate."""

from pathlib import Path

import click
from experiments.library.build import build_library
from experiments.library.recipes import RECIPES

from rampmip.bench.library import LIBRARY_DIRECTORY
from rampmip.model.options import count_available_cores


@click.command(help=__doc__)
@click.option("--output", type=Path, default=LIBRARY_DIRECTORY, help="[default: instances/]")
@click.option("--jobs", type=click.IntRange(1), default=count_available_cores())
@click.option("--only-missing", is_flag=True, help="Keep the entries that the manifest has.")
def main(output: Path, jobs: int, only_missing: bool) -> None:
    manifest = build_library(RECIPES, output, jobs, only_missing)
    print(
        manifest[["name", "status", "nodes", "lower_bound", "upper_bound"]].to_string(index=False)
    )


if __name__ == "__main__":
    main()
