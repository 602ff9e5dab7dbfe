"""The accuracy and the cost of `remaining_seconds`, on runs that finish."""

import math
import time
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from rampmip.bench.library import LIBRARY_DIRECTORY
from rampmip.data import read_problem
from rampmip.generators import GENERATORS, generate
from rampmip.model.problem import Problem
from rampmip.model.result import Progress, Result, Status
from rampmip.solver.pipeline import solve
from rampmip.tree.search.forecast import Forecaster

FRACTIONS = (0.03, 0.1, 0.3, 0.6)  # of a run's time, at which its forecast is read
TOLERATED_FACTOR = 4.0
MAX_ROW_COUNT = 2_000_000


class Series(NamedTuple):
    """Problems of increasing size. `source` is a generator, or a real data set of the library."""

    source: str
    feature_count: int | None  # None for a real data set
    first_row_count: int
    growth: float  # of the number of rows
    settings: dict[str, Any]


SERIES = (
    Series("brooks-b", 8, 300, 1.5, {"radius": 2.0}),
    Series("heart", None, 110, 1.12, {"radius": 2.0}),
    Series("brooks-a", 7, 500, 1.6, {"C": 0.5, "cap": 2.0}),
    Series("brooks-b", 9, 120, 1.25, {"norm": "l1", "radius": 4.0}),
    Series("ionosphere", None, 140, 1.12, {"norm": "l1", "C": 1.0, "cap": 2.0}),
    Series("brooks-a", 6, 600, 1.6, {"C": 10.0, "loss": "hard-margin"}),
    Series("brooks-b", 5, 8_000, 1.8, {"radius": 3.0}),
    Series("brooks-a", 12, 90, 1.15, {"C": 1.0, "cap": 2.0}),
    Series("flips", 9, 400, 1.5, {"radius": 3.0}),
    Series("brooks-a", 7, 700, 1.6, {"norm": "linf", "radius": 1.0}),
    Series("heart", None, 120, 1.12, {"C": 1.0, "loss": "hard-margin"}),
    Series("brooks-a", 9, 160, 1.3, {"radius": 3.0, "fit_intercept": False}),
    Series("brooks-b", 3, 200_000, 2.0, {"norm": "l1", "C": 0.01, "cap": 2.0}),
    Series("brooks-b", 15, 90, 1.15, {"norm": "linf", "C": 1.0, "cap": 2.0}),
    Series("leverage", 8, 600, 1.6, {"norm": "l1", "radius": 2.0}),
    Series("sonar", None, 70, 1.1, {"radius": 1.0}),
)


def create_problems(series: Series, seed: int) -> Iterator[Problem]:
    """Yield the problems of `series`, until its source has too few rows."""
    for step in count():
        row_count = round(series.first_row_count * series.growth**step)
        if row_count > MAX_ROW_COUNT:
            return
        if series.source in GENERATORS:
            X, y = generate(series.source, row_count, series.feature_count or 0, seed)
        else:
            path = LIBRARY_DIRECTORY / "real" / f"{series.source}.csv"
            whole = read_problem(path, standardize=True)
            if row_count > len(whole.y):
                return
            indices = np.random.default_rng(seed).choice(len(whole.y), row_count, replace=False)
            X, y = whole.X[indices], whole.y[indices]
        yield Problem(X, y, **series.settings)


def compute_forecast_ratio(records: list[Progress], seconds: float, fraction: float) -> float:
    """Return the forecast at `fraction` of a run of `seconds`, divided by the time that was left;
    NaN if the last of the `records` until then has no forecast."""
    earlier = [record for record in records if record.seconds <= fraction * seconds]
    if not earlier or earlier[-1].remaining_seconds is None:
        return math.nan
    return earlier[-1].remaining_seconds / (seconds - earlier[-1].seconds)


def measure_run(problem: Problem, **options: Any) -> tuple[Result, dict[str, float]]:
    """Solve `problem` with `options`. Return the result, and the fraction of its time that the
    forecasts cost with their ratio at each of `FRACTIONS`."""
    records: list[Progress] = []
    update_forecast, forecast_seconds = Forecaster.update_forecast, 0.0

    def time_update(forecaster: Forecaster, *arguments: Any) -> None:
        nonlocal forecast_seconds
        start = time.perf_counter()
        update_forecast(forecaster, *arguments)
        forecast_seconds += time.perf_counter() - start

    with mock.patch.object(Forecaster, "update_forecast", time_update):
        result = solve(problem, progress=records.append, **options)
    ratios = {f"{f:.0%}": compute_forecast_ratio(records, result.seconds, f) for f in FRACTIONS}
    return result, {"cost": forecast_seconds / result.seconds, **ratios}


def measure_series(
    series: Series, seed: int, min_seconds: float, **options: Any
) -> dict[str, Any] | None:
    """Measure the first problem of `series` that takes `min_seconds`, if there is one."""
    for problem in create_problems(series, seed):
        result, figures = measure_run(problem, **options)
        if result.status is Status.INTERRUPTED:
            raise KeyboardInterrupt
        if result.seconds >= min_seconds:
            name = "{}-{}x{}-s{}".format(series.source, *problem.X.shape, seed)
            return {"name": name, "status": result.status, "seconds": result.seconds, **figures}
    return None


def format_summary(runs: pd.DataFrame) -> str:
    """Summarise the `runs` of `measure_series`. A missing forecast counts as a wrong one."""
    finished = runs[runs["status"] == Status.OPTIMAL]
    lines = [f"{len(finished)} of {len(runs)} runs finished"]
    for fraction in FRACTIONS:
        ratios = finished[f"{fraction:.0%}"]
        hit_count = ratios.between(1.0 / TOLERATED_FACTOR, TOLERATED_FACTOR).sum()
        lines.append(
            f"after {fraction:.0%}: {hit_count} within a factor of {TOLERATED_FACTOR:g}, "
            f"{ratios.isna().sum()} with no forecast, median ratio {ratios.median():.2f}"
        )
    lines.append(f"cost: mean {runs['cost'].mean():.1%}, maximum {runs['cost'].max():.1%}")
    return "\n".join(lines)
