"""A benchmark's tables for print, with every cell formatted as a string."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from rampmip.bench.method_results import Outcome
from rampmip.bench.problem_options import find_varying_options, format_option
from rampmip.bench.results import Benchmark

UNKNOWN = "n/a"


def format_percent(low: float, high: float | None = None, digits: int = 1) -> str:
    """Format a fraction, or an interval if its ends differ in print."""
    if math.isnan(low):
        return UNKNOWN
    ends = dict.fromkeys(f"{100 * end:.{digits}f}" for end in (low, low if high is None else high))
    return " to ".join(ends) + "%"


def format_mean_and_deviation(mean: float, deviation: float) -> str:
    if math.isnan(mean):
        return UNKNOWN
    return f"{100 * mean:.1f} \N{PLUS-MINUS SIGN} {100 * deviation:.1f}%"


def _format_number(value: float, specification: str) -> str:
    return UNKNOWN if math.isnan(value) else format(value, specification)


def _format_seconds(seconds: float) -> str:
    return _format_number(seconds, ".4f" if seconds < 0.1 else ".2f")


def _format_options(results: Benchmark, row: Mapping[Any, Any]) -> dict[str, str]:
    names = find_varying_options(results.by_instance)
    return {name.replace("_", " "): format_option(row[name]) for name in names}


def _format_summary_row(results: Benchmark, row: Mapping[Any, Any]) -> dict[str, str]:
    cells = {"Method": row["method"]}
    if results.has_few_optima:
        cells["Best known reached"] = format_percent(row["best_known_rate"], digits=0)
        cells["Mean gap to best"] = format_percent(row["mean_gap_low"])
        cells["Worst gap to best"] = format_percent(row["worst_gap_low"])
        if results.runs["proved"].any():
            cells["Hit rate"] = format_percent(row["hit_rate"], digits=0)
    else:
        cells["Hit rate"] = format_percent(row["hit_rate"], digits=0)
        cells["95% interval"] = format_percent(row["hit_rate_low"], row["hit_rate_high"], digits=0)
        cells["Mean gap"] = format_percent(row["mean_gap_low"], row["mean_gap_high"])
        cells["Worst gap"] = format_percent(row["worst_gap_low"], row["worst_gap_high"])
    cells["0-1 error"] = format_percent(row["mean_error_rate"])
    if results.fold_records:
        cells["CV error"] = format_mean_and_deviation(row["cv_error"], row["cv_error_std"])
    if any(record.trace for record in results.records):
        cells["Primal integral"] = _format_seconds(row["mean_primal_integral"])
    cells["Median ms"] = _format_number(1e3 * row["median_seconds"], ",.2f")
    return cells | {"Failed": f"{row['failures']:.0f} of {row['runs']:.0f}"}


def create_summary_table(results: Benchmark) -> pd.DataFrame:
    """Return one row per method."""
    rows = results.summary.reset_index().to_dict("records")
    return pd.DataFrame(_format_summary_row(results, row) for row in rows)


def create_options_table(results: Benchmark) -> pd.DataFrame:
    """Return one row per combination of the problem's options and method."""
    rows = results.summary_by_options.to_dict("records")
    return pd.DataFrame(
        _format_options(results, row) | _format_summary_row(results, row) for row in rows
    )


def create_comparison_table(results: Benchmark) -> pd.DataFrame:
    """Return the reference method's wins, ties and losses against each other method."""
    table = results.comparison.reset_index()[["method", "wins", "ties", "losses", "p_value"]]
    table["p_value"] = table["p_value"].map("{:.2g}".format)
    return table.set_axis([f"{results.reference} against", "Wins", "Ties", "Losses", "p"], axis=1)


def create_instance_table(results: Benchmark) -> pd.DataFrame:
    """Return one row per instance, with a group of columns for the optimum and for each method."""
    outcomes = results.runs.groupby(["instance", "method"])["outcome"].unique()
    all_proved, rows = results.by_instance["proved"].all(), []
    exact = "Optimum" if all_proved else "Best known"
    for row in results.by_instance.reset_index().to_dict("records"):
        cells = {("", "Instance"): row["instance"], ("", "n"): str(row["rows"])}
        cells["", "d"] = str(row["features"])
        cells |= {("", name): text for name, text in _format_options(results, row).items()}
        cells[exact, "value"] = _format_number(row["optimum_high"], "#.6g")
        if not all_proved:
            cells[exact, "bound"] = "proved" if row["proved"] else f"{row['optimum_low']:#.4g}"
        cells[exact, "proof (s)"] = _format_seconds(row["optimum_seconds"])
        for method in results.session.methods:
            own_outcomes = outcomes[row["instance"], method]
            gap = format_percent(row[f"{method} gap"], digits=2)
            cells[method, "gap"] = gap if Outcome.OK in own_outcomes else ", ".join(own_outcomes)
            cells[method, "time (s)"] = _format_seconds(row[f"{method} seconds"])
            if results.fold_records:
                cells[method, "CV error"] = format_mean_and_deviation(
                    row[f"{method} cv_error"], row[f"{method} cv_error_std"]
                )
        rows.append(cells)
    return pd.DataFrame([list(row.values()) for row in rows], columns=pd.Index(list(rows[0])))


def create_failure_table(results: Benchmark) -> pd.DataFrame:
    """Return, for each method and outcome with a message, the number of runs and the first."""
    runs = pd.concat([results.runs, results.fold_runs]) if results.fold_records else results.runs
    groups = runs[runs["message"] != ""].groupby(["method", "outcome"], sort=False)
    table = groups.agg(
        runs=("seed", "size"), first=("instance", "first"), message=("message", "first")
    )
    return table.reset_index().set_axis(["Method", "Outcome", "Runs", "First on", "Why"], axis=1)
