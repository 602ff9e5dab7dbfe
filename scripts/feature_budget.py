"""Time `max_features` against a loop of `solve` over the subsets, both on one thread."""

import itertools
import time
from pathlib import Path

import click
import numpy as np

import rampmip

DATA_DIRECTORY = Path(__file__).parents[1] / "instances" / "real"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True)
@click.option("--max-features", default=3, show_default=True)
@click.option("--radius", default=3.0, show_default=True)
@click.option("--sample", type=int, help="Extrapolate the loop from this many random subsets.")
def main(names: list[str], max_features: int, radius: float, sample: int | None) -> None:
    rampmip.solve(rampmip.Problem(np.eye(2), [0, 1], max_features=1))  # loads the kernels
    for name in names:
        path = DATA_DIRECTORY / f"{name}.csv"
        options = {"radius": radius, "max_features": max_features}
        problem = rampmip.read_problem(path, standardize=True, **options)
        start_time = time.process_time()
        result = rampmip.solve(problem, threads=1)
        seconds = time.process_time() - start_time

        subsets = np.array(list(itertools.combinations(range(problem.X.shape[1]), max_features)))
        chosen = np.random.default_rng(0).permutation(subsets)[:sample]
        start_time = time.process_time()
        best = min(rampmip.solve(problem.select_features(s), threads=1).objective for s in chosen)
        loop_seconds = (time.process_time() - start_time) * len(subsets) / len(chosen)
        click.echo(
            f"{name}: {result.status} {result.objective:.7f} in {seconds:.2f} CPU seconds; "
            f"{len(chosen):,} of {len(subsets):,} subsets give {best:.7f}, "
            f"and the loop takes {loop_seconds:.1f}, or {loop_seconds / seconds:.1f} times as long"
        )


if __name__ == "__main__":
    main()
