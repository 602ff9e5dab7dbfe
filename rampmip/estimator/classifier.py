"""The estimator class."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rampmip.arrays import Flags, Floats, Ints
from rampmip.data.named_bounds import resolve_bounds
from rampmip.errors import InputError
from rampmip.estimator.multiclass import SCHEMES, combine_scores, list_splits
from rampmip.estimator.radius import compute_default_radius
from rampmip.estimator.ties import maximise_margin
from rampmip.heuristics import Heuristic, baseline
from rampmip.model import validation
from rampmip.model.compensated_arithmetic import compute_scores_with_exact_signs
from rampmip.model.options import Options
from rampmip.model.problem import Problem
from rampmip.model.result import Result, Status
from rampmip.model.state import SolveState
from rampmip.solver.pipeline import solve
from rampmip.solver.signals import forward_signals

_PROBLEM_PARAMETERS = (
    "norm", "radius", "C", "margin", "cap", "loss", "fit_intercept", "max_features",
)  # fmt: skip
_SOLVER_PARAMETERS = (
    "engine", "gap", "threads", "work_limit", "time_limit", "node_limit", "memory_limit",
)  # fmt: skip
_REMEDIES = {
    Status.NODE_LIMIT: " Raise work_limit (or node_limit, if it is set), or accept a wider gap.",
    Status.TIME_LIMIT: " Raise time_limit, or accept a wider gap.",
    Status.MEMORY_LIMIT: " Raise memory_limit, or accept a wider gap.",
}


class RampLossClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier that minimises the ramp, hard-margin or 0-1 loss, with a proved bound.

    Parameters
    ----------
    norm, radius, C, margin, cap, loss, fit_intercept
        As in `rampmip.Problem`. With neither `radius` nor `C`, the radius follows the data's
        scale; see `radius_`.
    lower, upper
        As in `rampmip.Problem`, or a dict from feature name to bound.
    max_features : int or None
        The maximum number of non-zero entries in each row of `coef_`.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each row by that of its class.
    multiclass : "ovo" or "ovr"
        For more than two classes: one problem for each pair of classes, or for each class against
        the rest. Each problem has its own bound.
    engine, gap, threads, work_limit, time_limit, node_limit, memory_limit
        As in `rampmip.solve`. `work_limit` counts work (a unit is about a second of one core), so
        a fit that it stops is repeatable. A fit that stops early gives a ConvergenceWarning.
        With k > 2 classes, the problems share k times `work_limit` and `time_limit` equally.
    heuristic : str, callable or None
        Run only this heuristic, with no proof and no limits: "local-search" (our own), the name
        of another baseline, or a function `(problem, seed) -> (coef, intercept)`.
    random_state : int, RandomState or None
        Seeds `heuristic`. The exact solver does not use it.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As usual in scikit-learn.
    coef_, intercept_
        One row and one entry for each two-class problem.
    radius_
        The radius that was used, or None if there is none; for k > 2 classes, one for each problem.
    status_, objective_, lower_bound_, gap_, capped_rows_
        As in `rampmip.Result`; for k > 2 classes, one for each problem.
    results_ : list of Result
        One for each row of `coef_`.
    """

    def __init__(
        self,
        *,
        norm: str = "l2",
        radius: float | None = None,
        C: float | None = None,
        margin: float = 1.0,
        cap: float = 1.0,
        loss: str = "ramp",
        fit_intercept: bool = True,
        lower: Any = None,
        upper: Any = None,
        max_features: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        multiclass: str = "ovo",
        engine: str = Options.engine,
        gap: float = Options.gap,
        threads: int | None = 1,
        work_limit: float | None = 5.0,
        time_limit: float | None = None,
        node_limit: int | None = None,
        memory_limit: float = Options.memory_limit,
        heuristic: str | Heuristic | None = None,
        random_state: Any = 0,
    ) -> None:
        self.norm = norm
        self.radius = radius
        self.C = C
        self.margin = margin
        self.cap = cap
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.lower = lower
        self.upper = upper
        self.max_features = max_features
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.engine = engine
        self.gap = gap
        self.threads = threads
        self.work_limit = work_limit
        self.time_limit = time_limit
        self.node_limit = node_limit
        self.memory_limit = memory_limit
        self.heuristic = heuristic
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # Without a penalty optima tie. On the noise that scikit-learn uses to check class weights,
        # equally optimal predictors fall on both sides of the score that the check demands.
        tags.classifier_tags.poor_score = self.C is None
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows `X`, their labels `y` and their weights `sample_weight`.

        Ctrl-C raises KeyboardInterrupt, as it does in any other fit.
        """
        X, y = validate_data(self, X, y, accept_sparse="csr")
        classes = np.unique(y)
        # A few distinct labels determine the target's type; for many, the check needs all of y.
        check_classification_targets(classes if len(classes) <= 20 else y)
        labels = classes.tolist()
        if len(labels) < 2:
            raise InputError(f"the labels have only one class ({labels[0]!r}); two are needed")
        class_indices = np.searchsorted(classes, y)
        weights = self._compute_row_weights(classes, class_indices, sample_weight)
        scheme = validation.require_choice("multiclass", self.multiclass, SCHEMES)
        splits = list_splits(len(labels), scheme)
        options = self._create_solver_options(min(1.0, len(labels) / len(splits)))

        results = []
        for negative, positive in splits:
            is_positive = class_indices == positive
            rows = np.flatnonzero(is_positive | (negative is None) | (class_indices == negative))
            problem = self._create_problem(X[rows], is_positive[rows], weights[rows])
            problem.classes = ("rest" if negative is None else labels[negative], labels[positive])
            result = self._solve_problem(problem, options)
            results.append(replace(result, capped_rows=rows[result.capped_rows]))
        self.classes_, self._splits = classes, splits
        self._store_results(results)
        if self.heuristic is None:
            _warn_of_open_gaps(results)
        return self

    def decision_function(self, X: Any) -> Floats:
        """For two classes, <w, x> + b for each row of `X`; else a score for each row and class."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if self.loss == "zero-one":  # whose margins may be below rounding error
            pairs = zip(self.coef_, self.intercept_, strict=True)
            scores = np.column_stack([compute_scores_with_exact_signs(X, *each) for each in pairs])
        else:
            scores = X @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else combine_scores(scores, self._splits)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`; of two classes, a score of exactly 0 gets the first."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _create_solver_options(self, limit_factor: float) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in _SOLVER_PARAMETERS}
        Options(**options)  # reports an invalid limit with the user's value
        for name in ("work_limit", "time_limit"):
            if options[name] is not None:
                options[name] *= limit_factor
        return options

    def _create_problem(self, X: Any, is_positive: Flags, weights: Floats) -> Problem:
        X, features = validation.to_feature_matrix(X, getattr(self, "feature_names_in_", None))
        settings = {name: getattr(self, name) for name in _PROBLEM_PARAMETERS}
        for side in ("lower", "upper"):
            settings[side] = resolve_bounds(side, getattr(self, side), (), features)
        needs_radius = self.radius is None and self.C is None and self.loss != "zero-one"
        if needs_radius:
            settings["C"] = 1.0  # a placeholder that admits any coefficient bounds
        problem = Problem(
            X,
            np.where(is_positive, 1.0, -1.0),
            # Two classes of zero weight lose to every other class, whatever their own problem says.
            sample_weight=weights if weights.any() else None,
            features=features,
            **settings,
        )
        return problem.replace(radius=compute_default_radius(problem)) if needs_radius else problem

    def _compute_row_weights(
        self, classes: np.ndarray, class_indices: Ints, sample_weight: Any
    ) -> Floats:
        weights = validation.to_row_weights(sample_weight, len(class_indices))
        if self.class_weight is None:
            return weights
        if not isinstance(self.class_weight, dict):
            validation.require_choice(
                "class_weight, if not a dict,", self.class_weight, ["balanced"]
            )
            totals = np.bincount(class_indices, weights)
            if not totals.all():
                label = classes.tolist()[totals.argmin()]
                raise InputError(f"cannot balance the classes: class {label!r} has zero weight")
            return weights * (weights.sum() / (len(classes) * totals))[class_indices]
        return (
            weights
            * compute_class_weight(self.class_weight, classes=classes, y=classes)[class_indices]
        )

    def _solve_problem(self, problem: Problem, options: dict[str, Any]) -> Result:
        if self.heuristic is not None:
            return self._run_heuristic(SolveState(problem, Options(**options)))
        with forward_signals():
            result = solve(problem, **options)
        return maximise_margin(problem, result)

    def _run_heuristic(self, run: SolveState) -> Result:
        heuristic = self.heuristic if callable(self.heuristic) else baseline(str(self.heuristic))
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with forward_signals():
            coef, intercept = heuristic(run.problem, int(seed))
        run.objective = np.inf  # report the heuristic's predictor even if a constant one is better
        run.try_solution(*_validate_predictor(run.problem, coef, intercept))
        run.stop_status = Status.HEURISTIC
        return run.create_result("heuristic")

    def _store_results(self, results: list[Result]) -> None:
        def gather_values(values: list[Any], container: Callable[..., Any] = np.array) -> Any:
            return values[0] if len(values) == 1 else container(values)

        self.results_ = results
        self.coef_ = np.array([result.coef for result in results])
        self.intercept_ = np.array([result.intercept for result in results])
        radii = [result.settings["radius"] for result in results]
        self.radius_ = None if None in radii else gather_values(radii)
        self.status_ = gather_values([result.status for result in results])
        self.objective_ = gather_values([result.objective for result in results])
        self.lower_bound_ = gather_values([result.lower_bound for result in results])
        self.gap_ = gather_values([result.gap for result in results])
        self.capped_rows_ = gather_values([result.capped_rows for result in results], list)


def _validate_predictor(problem: Problem, coef: Any, intercept: float) -> tuple[Floats, float]:
    coef = validation.to_float_array("the heuristic's coef", coef)
    if coef.shape != (len(problem.features),) or not np.isfinite([*coef, intercept]).all():
        raise InputError(
            "the heuristic must give one finite number for each feature, and an intercept"
        )
    if intercept and not problem.fit_intercept:
        raise InputError("the heuristic gave an intercept, but fit_intercept is False")
    return coef, intercept


def _describe_forecast(result: Result) -> str:
    if not result.remaining_seconds:
        return ""
    return f" The proof needs about {float(f'{result.remaining_seconds:.1g}'):g} more seconds."


def _warn_of_open_gaps(results: list[Result]) -> None:
    for result in results:
        if result.status != Status.OPTIMAL:
            negative, positive = result.classes
            subject = "The fit" + f" of class {positive!r} against {negative!r}" * (
                len(results) > 1
            )
            warnings.warn(
                f"{subject} stopped ({result.status}) with a gap of {100 * result.gap:.3g}%: "
                f"the optimum lies between {result.lower_bound:.6g} and {result.objective:.6g}."
                + _describe_forecast(result)
                + _REMEDIES.get(result.status, ""),
                ConvergenceWarning,
                stacklevel=3,
            )
