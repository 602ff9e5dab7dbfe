"""What each interface of the solver costs, against a reference time_job in the same run."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rampmip.bench.table_writer import format_markdown
from rampmip.data import read_problem
from rampmip.estimator import RampLossClassifier
from rampmip.generators import generate, to_dataframe
from rampmip.model.problem import Problem
from rampmip.solver.pipeline import solve

Job = Callable[[], object]

RADIUS = 3.0
RAMPMIP = ("-m", "rampmip")


class Comparison(NamedTuple):
    subject: str
    seconds: float
    reference: str
    reference_seconds: float


def measure_min_seconds(jobs: Sequence[Job], repeats: int) -> list[float]:
    """Return the least time of each job. They alternate, so that other load affects all alike."""

    def time_job(job: Job) -> float:
        start_time = time.perf_counter()
        job()
        return time.perf_counter() - start_time

    # The first round is dropped: it compiles, imports and fills caches.
    rounds = [[time_job(job) for job in jobs] for _ in range(repeats + 1)][1:]
    return [min(times) for times in zip(*rounds, strict=True)]


def _create_python_job(*arguments: str) -> Job:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _create_solve_job(file: Path) -> Job:
    return _create_python_job(
        *RAMPMIP, "solve", str(file), f"--radius={RADIUS}", "--threads=1", "--json"
    )


def _write_sample(directory: str, row_count: int) -> Path:
    file = Path(directory, f"{row_count}.csv")
    to_dataframe(*generate("brooks-b", row_count, 2)).to_csv(file, index=False)
    return file


def _compare_interfaces(file: Path, repeats: int) -> Iterator[Comparison]:
    problem = read_problem(file)
    X, y = problem.X, problem.y
    function, estimator, reader, pandas = measure_min_seconds(
        [
            lambda: solve(Problem(X, y, radius=RADIUS), threads=1),
            lambda: RampLossClassifier(radius=RADIUS, threads=1, work_limit=None).fit(X, y),
            lambda: read_problem(file),
            lambda: pd.read_csv(file),
        ],
        repeats,
    )
    (command,) = measure_min_seconds([_create_solve_job(file)], repeats)
    yield Comparison(f"estimator, {len(X):,} rows", estimator, "the function", function)
    yield Comparison(f"command line, {len(X):,} rows", command, "the function", function)
    yield Comparison(f"read_problem, {len(X):,} rows", reader, "pandas.read_csv", pandas)


def _compare_start_up(file: Path, repeats: int) -> Iterator[Comparison]:
    help_seconds, light_imports, solve_seconds, heavy_imports = measure_min_seconds(
        [
            _create_python_job(*RAMPMIP, "--help"),
            _create_python_job("-c", "import click, numpy"),
            _create_solve_job(file),
            _create_python_job("-c", "import click, numpy, pandas, numba"),
        ],
        repeats,
    )
    yield Comparison("rampmip --help", help_seconds, "importing click and NumPy", light_imports)
    yield Comparison(
        "a small rampmip solve", solve_seconds, "those, pandas and numba", heavy_imports
    )


def measure_interfaces(row_counts: Sequence[int], repeats: int) -> list[Comparison]:
    """Return times on two features with Brooks's type B outliers, on one thread."""
    with tempfile.TemporaryDirectory() as directory:
        files = [_write_sample(directory, count) for count in sorted(row_counts)]
        comparisons = [each for file in files for each in _compare_interfaces(file, repeats)]
        return [*comparisons, *_compare_start_up(files[0], repeats)]


def format_comparisons(comparisons: Sequence[Comparison]) -> str:
    rows = [
        (
            subject,
            f"{1e3 * seconds:,.1f}",
            reference,
            f"{1e3 * other:,.1f}",
            f"{seconds / other:.2f}",
            f"{1e3 * (seconds - other):,.1f}",
        )
        for subject, seconds, reference, other in comparisons
    ]
    columns = ["What", "ms", "Against", "ms", "Ratio", "Extra ms"]
    return format_markdown(pd.DataFrame(rows, columns=columns))
