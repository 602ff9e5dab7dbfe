"""The solver's intervals against published ones, on problems in the penalised form."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rampmip.bench.environment import describe_environment
from rampmip.bench.fingerprints import compute_package_revision
from rampmip.bench.library import Instance
from rampmip.bench.optima import OptimumProver
from rampmip.bench.records import RecordLog
from rampmip.model.problem import Problem

TOLERANCE = 1e-4  # relative; the default gap of the commercial solvers behind published bounds


def read_reference(path: Path, patterns: Sequence[str]) -> pd.DataFrame:
    """Return the rows of the table at `path` whose name, such as `heart-1,C=10`, matches one of
    `patterns`. The table has the columns file, C, lower, upper and proved_optimal."""
    table = pd.read_csv(path)
    names = [
        f"{Path(file).stem},C={C:g}" for file, C in zip(table["file"], table["C"], strict=True)
    ]
    is_selected = [any(fnmatchcase(name, each) for each in patterns) for name in names]
    return table.assign(name=names).loc[is_selected]


def solve_reference(
    reference: pd.DataFrame,
    data_directory: Path,
    output_directory: Path | None,
    time_limit: float,
    thread_count: int,
    resume: bool,
) -> Iterator[dict[str, Any]]:
    """Yield each row of `reference` with the solver's interval for the hard-margin loss and l2.

    Runs are recorded in `output_directory`. Those of the same revision are reused, and with
    `resume` those of any revision.
    """
    log = RecordLog(output_directory)
    log.open_for_writing()
    revision = compute_package_revision(describe_environment(thread_count, None))
    prover = OptimumProver(log, time_limit, thread_count, revision, resume, None)
    for row in reference.to_dict("records"):
        data = np.loadtxt(data_directory / row["file"], delimiter=",", skiprows=1)
        problem = Problem(data[:, :-1], data[:, -1], loss="hard-margin", C=row["C"])
        instance = prover.tighten_interval(Instance(row["name"], problem))
        yield {
            **{key: row[key] for key in ("name", "lower", "upper", "proved_optimal")},
            "our_lower": instance.lower_bound,
            "our_upper": instance.upper_bound,
            "optimum_seconds": instance.optimum_seconds,
        }


def format_run(run: dict[str, Any]) -> str:
    """Return one line for a `run` that `solve_reference` yielded."""
    seconds = run["optimum_seconds"]
    return (
        f"{run['name']:24} [{run['our_lower']:.6g}, {run['our_upper']:.6g}]"
        f"  published [{run['lower']:.6g}, {run['upper']:.6g}]"
        + ("" if seconds is None else f"  proved in {seconds:.2f} s")
    )


def format_summary(runs: pd.DataFrame) -> str:
    """Return the counts, mean gaps and contradictions of the `runs` of `solve_reference`."""

    def format_names(is_listed: pd.Series) -> str:
        return " ".join([str(is_listed.sum()), *runs.loc[is_listed, "name"]])

    low, high = 1.0 - TOLERANCE, 1.0 + TOLERANCE
    has_worse_lower = runs["our_lower"] < low * runs["lower"]
    has_worse_upper = runs["our_upper"] > high * runs["upper"]
    contradicts = (runs["our_lower"] > high * runs["upper"]) | (
        runs["our_upper"] < low * runs["lower"]
    )
    left_open = runs[runs["proved_optimal"] == 0]
    our_gap = (1.0 - left_open["our_lower"] / left_open["our_upper"]).mean()
    published_gap = (1.0 - left_open["lower"] / left_open["upper"]).mean()
    return "\n".join(
        [
            f"Proved: {runs['optimum_seconds'].count()} of {len(runs)}"
            f" (published: {runs['proved_optimal'].sum()})",
            f"Either end worse than published: {(has_worse_lower | has_worse_upper).sum()}",
            f"  lower bound: {format_names(has_worse_lower)}",
            f"  predictor: {format_names(has_worse_upper)}",
            f"Mean gap on the {len(left_open)} runs that they leave open: {our_gap:.1%}"
            f" (published: {published_gap:.1%})",
            f"Contradictions: {format_names(contradicts)}",
        ]
    )
