"""The fits of an experiment, as Markdown."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from experiments.growth.fits import CONFIDENCE, Estimate, Growth, fit_growth
from experiments.growth.sweep import Ending, Sweep
from rampmip.bench.table_writer import format_markdown

HIT_TOLERANCE = 1e-5  # a smaller gap counts as reaching the optimum
HEADINGS = [
    *("Method", "Cost", "Finished / stopped / failed / not run", "Range finished", "Fitted from"),
    *("Exponential: doubles every", "Polynomial: degree", "Log-likelihood ratio", "Better fit"),
]


def get_costs(runs: pd.DataFrame, measure: str) -> pd.Series:
    """Return the column `measure`. A solve without nodes counts as one, to have a logarithm."""
    costs = runs[measure].astype(float)
    return costs.clip(lower=1.0) if measure == "nodes" else costs


def fit_runs(runs: pd.DataFrame, measure: str) -> Growth | None:
    """Fit the growth of `measure` to the finished and censored `runs` of one series."""
    runs = runs[runs["ending"].isin([Ending.FINISHED, Ending.CENSORED]) & runs[measure].notna()]
    sizes, censored = runs["value"].to_numpy(float), (runs["ending"] == Ending.CENSORED).to_numpy()
    return fit_growth(sizes, get_costs(runs, measure).to_numpy(), censored)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _format_estimate(estimate: Estimate) -> str:
    return "{} ({} to {})".format(*map(_format_number, estimate))


def _format_doubling_size(rate: Estimate) -> str:
    sizes = (math.log(2.0) / r if r > 0 else math.inf for r in (rate.value, rate.high, rate.low))
    return _format_estimate(Estimate(*sizes)) if rate.value > 0 else "never"


def _format_fit(runs: pd.DataFrame, measure: str) -> list[str]:
    order = (Ending.FINISHED, Ending.CENSORED, Ending.FAILED, Ending.SKIPPED)
    counts = " / ".join(str((runs["ending"] == ending).sum()) for ending in order)
    costs = get_costs(runs[runs["ending"] == Ending.FINISHED], measure)
    span = f"{_format_number(costs.min())} to {_format_number(costs.max())}" if len(costs) else ""
    if (growth := fit_runs(runs, measure)) is None:
        return [counts, span, "", "", "", "", "no fit"]
    estimates = map(_format_estimate, (growth.degree, growth.advantage))
    first_size, doubling_size = (
        _format_number(growth.first_size),
        _format_doubling_size(growth.rate),
    )
    return [counts, span, first_size, doubling_size, *estimates, growth.verdict]


def _describe_gaps(sweep: Sweep, runs: pd.DataFrame) -> Iterator[str]:
    """Yield a line for each heuristic, if the optimum of every instance is known."""
    for series in sweep.series:
        own_runs = runs[runs["series"] == series.name]
        gaps = own_runs["gap_low"]
        if not series.is_exact and len(gaps) and (gaps == own_runs["gap_high"]).all():
            yield (
                f"- {series.label}: optimal in {(gaps <= HIT_TOLERANCE).sum()} of {len(gaps)} "
                f"runs, with a median gap of {gaps.median():.1%} and a worst of {gaps.max():.1%}.\n"
            )


def format_fit_page(title: str, sweeps: Sequence[Sweep], runs: pd.DataFrame) -> str:
    machines = "; ".join(runs["machine"].dropna().unique())
    blocks = [
        f"# {title}\n",
        f"{runs['seed'].nunique()} seeds, one thread and at most {runs['time_limit'].max():g} s a "
        f"run. Measured with {machines}.\n",
        f"Parentheses hold {CONFIDENCE:.0%} intervals. A positive log-likelihood ratio favours the "
        "exponential law.\n",
    ]
    for sweep in sweeps:
        own_runs = runs[runs["sweep"] == sweep.name]
        rows = [
            [
                series.label,
                measure,
                *_format_fit(own_runs[own_runs["series"] == series.name], measure),
            ]
            for series in sweep.series
            for measure in (("seconds", "nodes") if series.is_exact else ("seconds",))
        ]
        blocks += [
            f"## Against {sweep.label}\n",
            format_markdown(pd.DataFrame(rows, columns=HEADINGS)),
        ]
        blocks.append("".join(_describe_gaps(sweep, own_runs)))
    return "\n".join(filter(None, blocks))
