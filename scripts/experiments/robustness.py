"""Does a lower ramp loss classify better? Train on rows with outliers, and test on clean ones."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import stats

from experiments.library.recipes import OUTLIER_KINDS
from rampmip import losses
from rampmip.bench.harness import benchmark
from rampmip.generators import generate
from rampmip.model.problem import Problem
from rampmip.plots.method_styles import BUILT_IN_STYLES
from rampmip.plots.style import create_figure

COMPARED_BASELINES = ("cccp", "hinge", "logistic", "exponential", "squared", "perceptron")
ROW_COUNT, FEATURE_COUNT, RADIUS = 100, 4, 3.0
TEST_ROW_COUNT = 20_000


def _compute_half_width(values: pd.Series) -> float:
    """Return the half-width of Student's 95% interval for the mean."""
    return float(stats.t.ppf(0.975, len(values) - 1) * values.std() / np.sqrt(len(values)))


def measure_robustness(fractions: Sequence[float], repeats: int, jobs: int = 1) -> pd.DataFrame:
    """Return for each kind, outlier fraction and method the mean objective and test accuracy
    and the accuracy's excess over the exact optimum's on the same sets."""
    cases = {str(case): case for case in product(OUTLIER_KINDS, fractions, range(1, repeats + 1))}
    problems = {
        name: Problem(*generate(kind, ROW_COUNT, FEATURE_COUNT, seed, fraction), radius=RADIUS)
        for name, (kind, fraction, seed) in cases.items()
    }
    results = benchmark(
        "exact",
        problems,
        baselines=COMPARED_BASELINES,
        seeds=1,
        time_limit=600,
        proof_limit=0,
        jobs=jobs,
        progress=True,
    )
    tests = {
        kind: generate(kind, TEST_ROW_COUNT, FEATURE_COUNT, 0, share=0.0) for kind in OUTLIER_KINDS
    }
    rows = []
    for run in results.records:
        if run.coef is None or run.intercept is None or run.status not in (None, "optimal"):
            raise RuntimeError(
                f"{run.method} failed on {run.instance}: {run.message or run.status}"
            )
        kind, fraction, seed = cases[run.instance]
        X, y = tests[kind]
        accuracy = 1.0 - losses.zero_one(y * (X @ run.coef + run.intercept)).mean()
        rows.append((kind, fraction, seed, run.method, run.objective, accuracy))
    runs = pd.DataFrame(rows, columns=["kind", "share", "seed", "method", "objective", "accuracy"])
    exact_accuracy = runs.groupby(["kind", "share", "seed"])["accuracy"].transform("first")
    groups = runs.assign(excess=runs["accuracy"] - exact_accuracy).groupby(
        ["kind", "share", "method"], sort=False
    )
    return groups.agg(
        objective=("objective", "mean"),
        accuracy=("accuracy", "mean"),
        accuracy_half_width=("accuracy", _compute_half_width),
        excess=("excess", "mean"),
        excess_half_width=("excess", _compute_half_width),
    ).reset_index()


def create_robustness_figure(table: pd.DataFrame) -> Figure:
    figure, axes = create_figure(2, 2, size=(4.6, 3.2))
    for ax, (kind, kind_rows) in zip(axes, table.groupby("kind", sort=False), strict=True):
        for index, (method, line) in enumerate(kind_rows.groupby("method", sort=False)):
            style = BUILT_IN_STYLES[str(method)]._asdict()
            x, accuracy, half = line["share"], line["accuracy"], line["accuracy_half_width"]
            ax.plot(x, accuracy, label=method, markersize=4, zorder=10 - index, **style)
            ax.fill_between(
                x,
                accuracy - half,
                accuracy + half,
                color=style["color"],
                alpha=0.12,
                linewidth=0,
            )
        ax.set(title=kind, xlabel="outliers among the training rows", ylabel="clean test accuracy")
        ax.locator_params(steps=[1, 2, 5, 10])
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False
    )
    return figure
