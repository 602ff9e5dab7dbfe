"""Does the exact optimum predict better than CCCP and the hinge, on the library's real data?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rampmip.bench import benchmark
from rampmip.bench.folds import Fold, split_into_folds
from rampmip.bench.library import LIBRARY_DIRECTORY
from rampmip.bench.metrics import compare_paired
from rampmip.bench.table_writer import format_markdown
from rampmip.bench.tables import format_mean_and_deviation, format_percent
from rampmip.data import Standardization, read_problem
from rampmip.model.problem import Problem

DATA_SETS = sorted(path.stem for path in (LIBRARY_DIRECTORY / "real").glob("*.csv"))
METHODS = ("exact", "cccp", "hinge")
OUTLIER_FRACTIONS = (0.0, 0.1)
OUTLIER_SCALE = 5.0  # an outlier's distance from the mean, as a multiple of its source row's
TIE_TOLERANCE = 1e-9


class Design(NamedTuple):
    fold_count: int = 5
    max_features: int = 5  # few enough that the optimum is proved
    Cs: Sequence[float] = (0.1, 1.0, 10.0)
    cap: float = 2.0
    time_limit: float = 2.0


def prepare_fold(fold: Fold, max_features: int, outlier_fraction: float, seed: int) -> Fold:
    """Select features, standardise and add outliers, using only the training rows of `fold`.

    An outlier is a random training row of class -1, scaled by `OUTLIER_SCALE` and labelled +1.
    The features are those most correlated with the label. The held-out rows stay clean.
    """
    X, y = fold.training.X, fold.training.y
    scaling = Standardization.fit(X, np.ones(len(X)), True)
    X, X_test = scaling.scale_rows(X), scaling.scale_rows(fold.X_test)
    columns = np.sort(np.argsort(-np.abs(y @ X), kind="stable")[:max_features])
    outlier_count = round(outlier_fraction * len(X))
    sources = np.random.default_rng(seed).choice(np.flatnonzero(y < 0), outlier_count)
    X, y = np.vstack([X, OUTLIER_SCALE * X[sources]]), np.append(y, np.ones(outlier_count))
    return replace(fold, training=Problem(X[:, columns], y), X_test=X_test[:, columns])


def _create_folds(data_sets: Sequence[str], design: Design) -> Iterator[tuple[tuple, Fold]]:
    for name in data_sets:
        problem = read_problem(LIBRARY_DIRECTORY / "real" / f"{name}.csv")
        folds = enumerate(split_into_folds(problem, design.fold_count))
        for (index, fold), fraction, C in product(folds, OUTLIER_FRACTIONS, design.Cs):
            fold = prepare_fold(fold, design.max_features, fraction, index)
            training = fold.training.replace(C=C, cap=design.cap)
            yield (name, fraction, C, index), replace(fold, training=training)


def measure_test_errors(
    data_sets: Sequence[str], design: Design, jobs: int, record_directory: Path | None
) -> pd.DataFrame:
    """Return one row for each data set, outlier fraction, C, fold and method."""
    cases = {str(key): (key, fold) for key, fold in _create_folds(data_sets, design)}
    results = benchmark(
        METHODS,
        {name: fold.training for name, (_, fold) in cases.items()},
        baselines=(),
        seeds=1,
        time_limit=design.time_limit,
        proof_limit=0,
        jobs=jobs,
        output=record_directory,
        resume=True,
        report=False,
        progress=True,
    )
    rows = []
    for run in results.records:
        if run.coef is None or run.intercept is None:
            raise RuntimeError(f"{run.method} failed on {run.instance}: {run.message}")
        key, fold = cases[run.instance]
        error = fold.compute_test_error(run.coef, run.intercept)
        rows.append((*key, len(run.coef), run.method, run.status, run.objective, error))
    columns = ["data", "outliers", "C", "fold", "features", "method", "status", "objective"]
    return pd.DataFrame(rows, columns=[*columns, "error"])


def _format_section(runs: pd.DataFrame) -> str:
    """Return the table and the paired comparisons for one outlier fraction."""
    errors = runs.groupby(["data", "method", "C"])["error"].agg(["mean", "std"])
    best = errors.loc[errors.groupby(["data", "method"])["mean"].idxmin()].droplevel("C")
    means, deviations = best["mean"].unstack(), best["std"].unstack()
    exact = runs[runs["method"] == "exact"].groupby("data")["status"]
    table = means[list(METHODS)].combine(
        deviations, lambda a, b: a.combine(b, format_mean_and_deviation)
    )[list(METHODS)]
    table["Solves proved"] = exact.agg(lambda each: f"{(each == 'optimal').sum()} of {len(each)}")
    table.loc["Mean"] = [*(format_percent(means[method].mean()) for method in METHODS), ""]
    lines = []
    for method in METHODS[1:]:
        wins, ties, losses, p_value = compare_paired(
            means["exact"].to_numpy(), means[method].to_numpy(), TIE_TOLERANCE
        )
        lines.append(
            f"- Against `{method}`, `exact` has the lower error on {wins}, the same on {ties} and "
            f"the higher on {losses} of the sets (Wilcoxon p = {p_value:.2g}).\n"
        )
    return format_markdown(table.reset_index(names="Data")) + "\n" + "".join(lines)


def format_study_page(runs: pd.DataFrame) -> str:
    values = ", ".join(f"{C:g}" for C in runs["C"].unique())
    blocks = [
        "# Cross-validated error on real data\n",
        f"Mean and standard deviation over {runs['fold'].nunique()} folds, on at most "
        f"{runs['features'].max()} features. Each method has its best C of {values} on these same "
        "folds, so every error is slightly optimistic. Where a solve was not proved, `exact` is "
        "the best predictor found. [Baselines](../baselines.md#on-real-data) has the design.\n",
    ]
    for fraction in runs["outliers"].unique():
        title = f"With {fraction:.0%} added outliers" if fraction else "Without outliers"
        blocks += [f"## {title}\n", _format_section(runs[runs["outliers"] == fraction])]
    return "\n".join(blocks)
