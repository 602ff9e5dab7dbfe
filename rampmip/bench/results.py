"""The runs of a session as data frames: by run, by instance and by method."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rampmip.arrays import Floats
from rampmip.bench import metrics
from rampmip.bench.method_results import Outcome
from rampmip.bench.problem_options import OPTION_COLUMNS, find_varying_options, get_options
from rampmip.bench.records import FILE_NAME, RecordLog, RunRecord, SessionRecord
from rampmip.bench.scoring import compute_gap, require_consistent
from rampmip.errors import InputError
from rampmip.files import PathLike

PROVED_GAP = 2e-6  # an interval this narrow is the optimum; the solver closes gaps to 1e-6
MIN_PROVED_FRACTION = 0.9  # of the instances, for summaries to use gaps to the optimum
RUN_COLUMNS = [
    *("method", "instance", "rows", "features", "seed", "outcome", "objective", "error_rate"),
    *("seconds", "optimum_low", "optimum_high", "proved", "gap_low", "gap_high", "hit"),
    *("best_known", "status", "nodes", "lower_bound", "message"),
    *OPTION_COLUMNS,
    *("optimum_seconds", "seconds_to_best", "primal_integral", "reported_seconds"),
    *("cv_error", "cv_error_std"),
]
_FLOAT_FIELDS = (
    *("objective", "error_rate", "test_error_rate", "seconds", "reported_seconds", "lower_bound"),
)


def _to_frame(records: list[RunRecord]) -> pd.DataFrame:
    types = dict.fromkeys(_FLOAT_FIELDS, "float") | {"nodes": "Int64", "outcome": "str"}
    return pd.DataFrame(map(vars, records)).astype(types)


def _summarize_runs(runs: pd.DataFrame) -> dict[str, Any]:
    proved = runs[runs["proved"]]
    hit_rate = proved["hit"].mean()
    # Seeds on one instance are not independent, so only instances count as trials.
    hit_low, hit_high = metrics.compute_wilson_interval(hit_rate, proved["instance"].nunique())
    return {
        "runs": len(runs),
        "failures": int((runs["outcome"] != Outcome.OK).sum()),
        "hit_rate": hit_rate,
        "hit_rate_low": hit_low,
        "hit_rate_high": hit_high,
        "best_known_rate": runs["best_known"].mean(),
        "mean_gap_low": runs["gap_low"].mean(),
        "mean_gap_high": runs["gap_high"].mean(),
        "worst_gap_low": runs["gap_low"].max(),
        "worst_gap_high": runs["gap_high"].max(),
        "mean_error_rate": runs["error_rate"].mean(),
        "median_seconds": runs["seconds"].quantile(0.5),
        "total_seconds": runs["seconds"].sum(min_count=1),
        "mean_primal_integral": runs["primal_integral"].mean(skipna=False),
        "cv_error": runs["cv_error"].mean(skipna=False),
        "cv_error_std": runs["cv_error_std"].mean(skipna=False),
    }


class Benchmark:
    """A finished session.

    Attributes:
        session: The methods, instances, seeds, limits and environment.
        records: Each run on all rows, with its coefficients.
        fold_records: Each run on the training rows of a fold.
    """

    def __init__(self, session: SessionRecord, records: list[RunRecord]) -> None:
        self.session = session
        by_key, keys = {record.key: record for record in records}, session.keys
        if count := sum(key not in by_key for key in keys):
            raise InputError(f"{count} runs are unfinished; run the benchmark again with --resume")
        self.records = [by_key[key] for key in keys if key.fold is None]
        self.fold_records = [by_key[key] for key in keys if key.fold is not None]
        for record in self.records:
            require_consistent(record, session.instances[record.instance]["lower_bound"])

    def _repr_html_(self) -> str:
        columns = ["hit_rate", "best_known_rate", "mean_gap_low", "median_seconds", "failures"]
        return self.summary[columns].to_html(float_format="{:.3g}".format)

    @property
    def reference(self) -> str:
        """The method that `comparison` compares the others with."""
        return self.session.reference or next(iter(self.session.methods))

    @property
    def has_few_optima(self) -> bool:
        """Whether gaps to the optima would be too wide as intervals to compare methods by."""
        return bool(self.runs["proved"].mean() < MIN_PROVED_FRACTION)

    @cached_property
    def fold_runs(self) -> pd.DataFrame:
        """One row per run on a fold; none without cross-validation."""
        columns = ["method", "instance", "seed", "fold", "outcome", "objective", "error_rate"]
        columns += ["test_error_rate", "seconds", "status", "message"]
        if not self.fold_records:
            return pd.DataFrame(columns=[*columns, *OPTION_COLUMNS])
        return _to_frame(self.fold_records)[columns].join(self._facts[OPTION_COLUMNS], "instance")

    @cached_property
    def _facts(self) -> pd.DataFrame:
        instances = self.session.instances
        rows = [{"optimum_seconds": None} | each | get_options(each) for each in instances.values()]
        floats = dict.fromkeys(["upper_bound", "optimum_seconds", "radius", "C"], "float")
        return pd.DataFrame(rows, index=list(instances)).astype(floats)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row per run. The gap lies in [gap_low, gap_high], and is 1 for a failed run."""
        runs = _to_frame(self.records)
        facts = self._facts.loc[runs["instance"]].reset_index(drop=True)
        copied = ["rows", "features", "optimum_seconds", *OPTION_COLUMNS]
        runs[copied] = facts[copied]
        best_found = runs.groupby("instance")["objective"].transform("min")
        low, high = facts["lower_bound"], np.fmin(facts["upper_bound"], best_found)
        compute_gaps = np.vectorize(compute_gap, otypes=[float])
        runs["optimum_low"], runs["optimum_high"] = low, high
        runs["proved"] = compute_gaps(low, high) <= PROVED_GAP
        runs["gap_low"] = compute_gaps(high, runs["objective"])
        runs["gap_high"] = runs["gap_low"].where(
            runs["proved"], compute_gaps(low, runs["objective"])
        )
        is_ok = runs["outcome"] == Outcome.OK
        runs["best_known"] = is_ok & (runs["gap_low"] <= self.session.tolerance)
        runs["hit"] = runs["best_known"] & runs["proved"]

        steps, time_limit = self.compute_gap_steps(high), self.session.time_limit
        integrals = [metrics.compute_primal_integral(*each, time_limit) for each in steps]
        runs["primal_integral"] = np.where(is_ok & runs["seconds"].isna(), np.nan, integrals)
        runs["seconds_to_best"] = [times[-1] if len(times) > 1 else np.nan for times, _ in steps]

        keys = ["method", "instance", "seed"]
        errors = self.fold_runs.astype({"test_error_rate": float, "seed": int}).groupby(keys)
        runs = runs.join(errors["test_error_rate"].mean(skipna=False).rename("cv_error"), keys)
        runs = runs.join(errors["test_error_rate"].std(skipna=False).rename("cv_error_std"), keys)
        return runs[RUN_COLUMNS]

    def compute_gap_steps(self, best_objectives: Any) -> list[tuple[Floats, Floats]]:
        """Return (times, gaps) of each run in `records`, to its entry of `best_objectives`."""
        pairs = zip(self.records, best_objectives, strict=True)
        return [metrics.compute_gap_steps(record.incumbents, best) for record, best in pairs]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per method, the least mean gap first. Options that vary are "various"."""
        groups = self.runs.groupby("method", sort=False)
        table = pd.DataFrame.from_dict({k: _summarize_runs(runs) for k, runs in groups}, "index")
        options = dict(self._facts[OPTION_COLUMNS].iloc[0])
        options |= dict.fromkeys(find_varying_options(self._facts), "various")
        table = table.rename_axis("method").assign(**options)
        return table.sort_values("mean_gap_low", kind="stable")

    @cached_property
    def summary_by_options(self) -> pd.DataFrame:
        """One row per combination of the problem's options and method."""
        keys = [*OPTION_COLUMNS, "method"]
        return pd.DataFrame(
            dict(runs[keys].iloc[0]) | _summarize_runs(runs)
            for _, problem_runs in self.runs.groupby(OPTION_COLUMNS, sort=False, dropna=False)
            for _, runs in problem_runs.groupby("method", sort=False)
        )

    @cached_property
    def by_instance(self) -> pd.DataFrame:
        """One row per instance: its optimum, then `METHOD gap` (to the best known value),
        `METHOD seconds` (to its best predictor) and so on, as means over the seeds."""
        columns = ["rows", "features", *OPTION_COLUMNS, "proved", "optimum_low", "optimum_high"]
        table = self.runs.drop_duplicates("instance").set_index("instance")
        measures = {"gap": "gap_low", "seconds": "seconds_to_best"}
        if self.fold_records:
            measures |= {"cv_error": "cv_error", "cv_error_std": "cv_error_std"}
        means = {
            f"{method} {name}": runs.groupby("instance")[column].mean(skipna=False)
            for method, runs in self.runs.groupby("method", sort=False)
            for name, column in measures.items()
        }
        return table[[*columns, "optimum_seconds"]].join(pd.DataFrame(means))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Wins, ties and losses of `reference` against each other method, by the mean gap on each
        instance, with the p-value of Wilcoxon's signed-rank test."""

        def get_gaps(method: str) -> Floats:
            return self.by_instance[f"{method} gap"].to_numpy()

        others = [method for method in self.summary.index if method != self.reference]
        rows = [
            metrics.compare_paired(get_gaps(self.reference), get_gaps(name), self.session.tolerance)
            for name in others
        ]
        table = pd.DataFrame(rows, others, list(metrics.PairedComparison._fields))
        table.insert(0, "reference", self.reference)
        return table.rename_axis("method").join(self.summary[OPTION_COLUMNS])


def load_benchmark(folder: PathLike) -> Benchmark:
    """Return the last session that was recorded in the output directory `folder`."""
    log = RecordLog(Path(folder))
    if not (sessions := log.get_records(SessionRecord)):
        raise InputError(f"there is no benchmark in {Path(folder, FILE_NAME)}")
    return Benchmark(sessions[-1], log.get_records(RunRecord))
