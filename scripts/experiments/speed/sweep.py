"""Timing solvers on instances with the benchmark harness, into a CSV file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.speed.solvers import PACKAGES, Solver
from experiments.speed.timing import Limits
from rampmip.bench import Benchmark, Instance, benchmark
from rampmip.bench.records import RunRecord
from rampmip.bench.scoring import compute_gap
from rampmip.bench.table_writer import write_table
from rampmip.errors import InputError
from rampmip.model.options import Options

KEY = ["digest", "solver", "time_limit", "threads", "target_gap"]  # identifies a row of the file
MEASURES = ["status", "seconds", "objective", "lower_bound", "nodes", "gap"]
COLUMNS = ["instance", "rows", "features", *KEY, *MEASURES, "environment"]
TOTAL_SECONDS = "total_seconds"  # also of building a peer's model; not in older files
SETUP_SECONDS = 120.0  # the harness's allowance for imports and for building a peer's model


def _describe_environment(results: Benchmark, solver: str) -> str:
    facts = {k: v for k, v in results.session.environment.items() if k != "parallel runs"}
    facts |= {name: version(name) for name in ("pyomo", PACKAGES.get(solver, "pyomo"))}
    return "; ".join(f"{name} {value}" for name, value in facts.items())


def _create_table(results: Benchmark, limits: Limits) -> pd.DataFrame:
    runs = results.runs
    table = runs.assign(
        digest=[record.digest for record in results.records],
        solver=runs["method"],
        time_limit=limits.time_limit,
        threads=limits.threads,
        target_gap=limits.gap,
        status=runs["status"].where(runs["outcome"] == "ok", runs["outcome"]),
        seconds=runs["reported_seconds"].fillna(runs["seconds"]),
        objective=runs["objective"].fillna(np.inf),
        lower_bound=runs["lower_bound"].fillna(0.0),
        gap=list(map(compute_gap, runs["lower_bound"].fillna(0.0), runs["objective"], strict=True)),
        environment=[_describe_environment(results, solver) for solver in runs["method"]],
    )
    return table[COLUMNS].assign(**{TOTAL_SECONDS: runs["seconds"]})


def _read_table(path: Path) -> pd.DataFrame | None:
    try:
        types = {"digest": str, "instance": str}
        table = pd.read_csv(path, dtype=types)
        return table[COLUMNS].assign(**{TOTAL_SECONDS: table.get(TOTAL_SECONDS)})
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} exists, and holds no timings of this benchmark") from error


def describe_run(run: RunRecord) -> str:
    seconds = run.reported_seconds or run.seconds or 0.0
    return f"{run.instance}: {run.method} {run.status or run.message}, {seconds:.3g} s"


def run_sweep(
    instances: Sequence[Instance],
    solvers: Mapping[str, Solver],
    limits: Limits,
    path: Path,
    callback: Callable[[RunRecord], None] = lambda _: None,
) -> pd.DataFrame:
    """Return one row per instance and solver, and add the rows to the CSV file `path`.

    The harness keeps its records in PATH.records, and resumes from them while `path` exists.
    `callback` receives each new run.
    """
    Options(time_limit=limits.time_limit, threads=limits.threads, gap=limits.gap)  # validates
    previous = _read_table(path)
    if previous is None:
        write_table(path, pd.DataFrame(columns=COLUMNS))
    results = benchmark(
        {name: partial(solver, limits=limits) for name, solver in solvers.items()},
        list(instances),
        baselines=(),
        seeds=1,
        time_limit=2.0 * limits.time_limit + SETUP_SECONDS,  # Gurobi solves two models
        warm_up_limit=SETUP_SECONDS,
        proof_limit=0,
        output=f"{path}.records",
        resume=previous is not None,
        report=False,
        progress=callback,
    )
    table = _create_table(results, limits)
    write_table(path, pd.concat([previous, table]).drop_duplicates(KEY, keep="last"))
    return table
