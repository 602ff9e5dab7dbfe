"""Running methods over increasing values of a parameter, on the benchmark harness."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rampmip.bench import Instance, benchmark
from rampmip.bench.method_results import Outcome
from rampmip.model.result import Status

type Family = Callable[[Any, int], Instance]  # of the parameter's value and a seed

MEASURES = ["seconds", "nodes", "objective", "lower_bound", "optimum_low", "gap_low", "gap_high"]
COLUMNS = ["sweep", "value", "series", "seed", "ending", *MEASURES, "time_limit", "machine"]


class Ending(StrEnum):
    FINISHED = "finished"  # the only ending whose time is a measurement
    CENSORED = "censored"  # stopped by a limit: it needs more than the time and nodes recorded
    SKIPPED = "skipped"  # not run, because the series had timed out on a smaller value
    FAILED = "failed"


class Budget(NamedTuple):
    seed_count: int
    time_limit: float
    max_censored_fraction: float  # a series ends at the first value with this many censored runs


@dataclass(frozen=True)
class Series:
    """One method on one family. `name` selects its style, and `label` is shown."""

    name: str
    label: str
    method: Any
    family: Family
    is_exact: bool = True


@dataclass(frozen=True)
class Sweep:
    """One parameter, and the series that are run on each of its values."""

    name: str
    label: str
    series: Sequence[Series]
    quick_values: Sequence[float]
    full_values: Sequence[float]
    has_log_axis: bool = True
    is_monotone: bool = True  # whether a timeout implies timeouts at the larger values
    get_options: Callable[[float], dict[str, Any]] = lambda _: {}  # for the exact methods


def classify_ending(outcome: str, status: Any) -> Ending:
    """Combine the harness's `outcome` with the solver's `status`, which a heuristic lacks."""
    if outcome == Outcome.TIMEOUT or status in (Status.TIME_LIMIT, Status.MEMORY_LIMIT):
        return Ending.CENSORED
    is_done = pd.isna(status) or status == Status.OPTIMAL
    return Ending.FINISHED if outcome == Outcome.OK and is_done else Ending.FAILED


@dataclass(frozen=True)
class SweepRunner:
    budget: Budget
    jobs: int = 1
    record_directory: Path | None = None  # from which a killed sweep resumes
    callback: Callable[[pd.DataFrame], None] = lambda _: None  # receives each value's runs

    def run_sweep(self, sweep: Sweep, values: Sequence[float]) -> pd.DataFrame:
        """Return one row for every value, series and seed, skipped or not."""
        rows, active = [], list(sweep.series)
        for value in values:
            runs = pd.DataFrame([*self._run_value(sweep, value, active)]).reindex(columns=COLUMNS)
            runs = runs.assign(sweep=sweep.name, value=value, time_limit=self.budget.time_limit)
            censored = (runs["ending"] == Ending.CENSORED).groupby(runs["series"]).mean()
            if sweep.is_monotone:
                limit = self.budget.max_censored_fraction
                active = [series for series in active if censored[series.name] < limit]
            self.callback(runs)
            rows += runs.to_dict("records")
        return pd.DataFrame(rows)

    def _run_value(self, sweep: Sweep, value: float, active: list[Series]) -> Iterator[dict]:
        options, seeds = sweep.get_options(value), range(self.budget.seed_count)
        methods_by_family: defaultdict[Family, dict[str, Any]] = defaultdict(dict)
        for series in sweep.series:
            if series in active:
                method = partial(series.method, **options) if series.is_exact else series.method
                methods_by_family[series.family][series.name] = method
            else:
                for seed in seeds:
                    yield {"series": series.name, "seed": seed, "ending": Ending.SKIPPED}
        for family, methods in methods_by_family.items():
            yield from self._run_methods(methods, [family(value, seed) for seed in seeds])

    def _run_methods(self, methods: dict[str, Any], instances: list[Instance]) -> Iterator[dict]:
        results = benchmark(
            methods,
            instances,
            baselines=(),
            seeds=1,  # the sweep's seeds select the data
            time_limit=self.budget.time_limit,
            warm_up_limit=60.0,
            proof_limit=0,
            jobs=self.jobs,
            output=self.record_directory,
            resume=True,
            report=False,
        )
        machine = ", ".join(f"{name} {text}" for name, text in results.session.environment.items())
        seeds = {instance.name: seed for seed, instance in enumerate(instances)}
        for run in results.runs.to_dict("records"):
            yield run | {
                "series": run["method"],
                "seed": seeds[run["instance"]],
                "ending": classify_ending(run["outcome"], run["status"]),
                "machine": machine,
            }
