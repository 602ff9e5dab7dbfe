"""The report on a problem and its result."""

import math
from itertools import compress

import numpy as np

from rampmip.cli.exit_codes import STOPPED_EARLY
from rampmip.cli.formatting import (
    SECONDS_PER_UNIT,
    format_count,
    format_forecast,
    format_gap,
    format_interval,
    format_section,
    format_table,
)
from rampmip.cli.outliers import describe_outliers
from rampmip.cli.source_report import describe_omissions, describe_reading, describe_scaling
from rampmip.data import Standardization
from rampmip.data.reading import FileRows
from rampmip.model.compensated_arithmetic import find_uncertain_rows
from rampmip.model.minimum_margin import format_minimum_margin
from rampmip.model.problem import Problem
from rampmip.model.result import Result, Status
from rampmip.model.tolerances import STEP_ROUNDING_FRACTION

OUT_OF_REACH_SECONDS = 7 * SECONDS_PER_UNIT["day"]
STATUS_DESCRIPTIONS = {
    Status.OPTIMAL: "optimal within floating-point tolerances",
    Status.TIME_LIMIT: "stopped at the time limit",
    Status.NODE_LIMIT: "stopped at the limit on nodes or work",
    Status.MEMORY_LIMIT: "stopped at the memory limit",
    Status.INTERRUPTED: "interrupted",
    Status.NUMERICAL_TROUBLE: "numerical trouble: the gap could not be closed in floating point",
}


def get_exit_code(result: Result) -> int:
    """Return the process's exit code for `result`."""
    return 0 if result.status is Status.OPTIMAL else STOPPED_EARLY


def describe_problem(problem: Problem) -> list[str]:
    """Return the sections on the data and the objective of `problem`."""
    return [
        *format_section("Data", _describe_data(problem)),
        *format_section("Left out", describe_omissions(problem.source) if problem.source else []),
        *format_section("Problem", _describe_objective(problem)),
    ]


def _describe_data(problem: Problem) -> list[str]:
    row_count, feature_count = problem.X.shape
    classes = [
        f"label {label!r} is y = {sign:+d} ({format_count(int((problem.y == sign).sum()), 'row')})"
        for sign, label in zip((-1, 1), problem.classes, strict=True)
    ]
    size = f"{format_count(row_count, 'row')}, {format_count(feature_count, 'feature')}"
    reading = describe_reading(problem.source) if problem.source else []
    return [size + describe_scaling(problem), *reading, ", ".join(classes)]


def _describe_objective(problem: Problem) -> list[str]:
    is_weighted = bool((problem.weights != 1.0).any())
    loss = f"{'weighted ' * is_weighted}{problem.loss} loss"
    total = "sum c_i loss(t_i)" if is_weighted else "sum loss(t_i)"
    term = problem.regulariser.format_term()
    divisor = "sum c_i" if is_weighted else len(problem.X)
    if problem.loss_function.is_scale_free:
        summary, formula = f"minimise the mean {loss}", f"min {total} / {divisor}"
    elif problem.C is None:
        summary = f"minimise the mean {loss} with the {problem.norm} norm bounded"
        formula = f"min {total} / {divisor}  subject to  {term}"
    else:
        summary = f"minimise an {problem.norm} penalty plus C times the total {loss}"
        formula = f"min {term} + {problem.C:.15g} {total}"
    score = "(<w, x_i> + b)" if problem.fit_intercept else "<w, x_i>"
    bounds = [
        f"{lower:.15g} <= w[{name}] <= {upper:.15g}".removeprefix("-inf <= ").removesuffix(
            " <= inf"
        )
        for name, lower, upper in zip(problem.features, problem.lower, problem.upper, strict=True)
        if np.isfinite([lower, upper]).any()
    ]
    definitions = f"t_i = y_i {score},  loss(t) = {problem.loss_function.format_formula()}"
    if problem.max_features is not None:
        bounds.append(f"at most {format_count(problem.max_features, 'non-zero coefficient')}")
    return [summary, formula, *bounds, definitions]


def describe_outcome(problem: Problem, result: Result) -> list[str]:
    """Return the sections on the status, interval and forecast of a `result` of `problem`."""
    bounds = format_interval(result.lower_bound, result.objective)
    return [
        *format_section("Status", _describe_status(problem, result)),
        *format_section("Optimum", [f"in {bounds}, gap {format_gap(result.gap)}"]),
        *format_section("Forecast", _describe_forecast(result)),
    ]


def _describe_status(problem: Problem, result: Result) -> list[str]:
    effort = f"{result.engine} engine, {format_count(result.nodes, 'node')}, {result.seconds:.2f} s"
    description, details = STATUS_DESCRIPTIONS[result.status], []
    has_min_margin = result.engine == "mip" and problem.loss_function.is_scale_free
    if has_min_margin and result.status is not Status.OPTIMAL:
        if result.status is Status.NUMERICAL_TROUBLE:
            description = "not proved: the model has a minimum margin"
        details = [
            f"mip counts a row as correct only if {format_minimum_margin(problem)}",
            "so its bound is not used; --engine tree covers every margin",
        ]
    return [f"{description} ({effort})", *details]


def _describe_forecast(result: Result) -> list[str]:
    if not result.remaining_seconds:
        return []
    forecast = f"{format_forecast(result.remaining_seconds)} left with the same threads"
    if result.remaining_seconds < OUT_OF_REACH_SECONDS:
        return [forecast]
    has_budget = result.settings.get("max_features") is not None
    feature_option = "a smaller --max-features" if has_budget else "--max-features"
    return [
        f"a proof is out of reach: {forecast}",
        f"{feature_option} makes the problem smaller, and a wider --gap asks for less",
    ]


def describe_predictor(problem: Problem, result: Result, file_rows: FileRows) -> list[str]:
    """Return the sections on the predictor of `result`. `file_rows` identifies `problem`'s rows."""
    weighting = " (weighted)" * bool(np.ptp(problem.weights))
    chosen = [] if problem.max_features is None else [format_chosen_features(result)]
    lines = [
        *format_section("Errors", _describe_errors(problem, result)),
        *format_section("Chosen", chosen),
        *format_section("Predictor", _tabulate_coefficients(problem, result)),
        *format_section("Accuracy", [f"{result.accuracy:.2%} on the training rows{weighting}"]),
        *format_section("At the cap", describe_outliers(problem, result, file_rows)),
    ]
    if result.is_constant:
        row = problem.X[np.argmax(problem.weights)]
        label = result.classes[int(row @ result.coef + result.intercept > 0)]
        subject = "the optimum" if result.status is Status.OPTIMAL else "the best found"
        note = f"{subject} is a constant classifier: it predicts {label!r} for every training row"
        advice = "a larger --radius or --C, --robust-scale or --class-weight may change that"
        if problem.loss_function.is_scale_free:
            advice = "--class-weight may change that"
        lines += format_section("Note", [note, advice])
    return lines


def _describe_errors(problem: Problem, result: Result) -> list[str]:
    """Under the zero-one loss, the interval as a number of errors, if the weights are equal."""
    if not problem.loss_function.is_scale_free:
        return []
    lines, weights = [], problem.weights[problem.weights > 0]
    if not np.ptp(weights):
        count = len(result.capped_rows)
        min_count = math.ceil(result.lower_bound * len(weights) - STEP_ROUNDING_FRACTION)
        is_restricted = problem.regulariser.has_bounds or problem.feature_budget is not None
        subject = "no linear classifier" + " within the constraints" * is_restricted
        limit = f" than {min_count:,}" * (min_count < count)
        claim = f"; {subject} makes fewer{limit}" * (min_count > 0)
        lines.append(f"{format_count(count, 'error')} of {len(weights):,}{claim}")
    uncertain_rows = find_uncertain_rows(problem.X, result.coef, result.intercept)
    uncertain_rows = np.setdiff1d(uncertain_rows, result.capped_rows)
    if count := int(np.count_nonzero(problem.weights[uncertain_rows])):
        lines.append(
            f"within rounding error of the hyperplane: {format_count(count, 'correct row')}"
        )
        lines.append("the count holds for the data's doubles; integer columns are not rounded")
    return lines


def format_chosen_features(result: Result) -> str:
    """Return the names of the features that `result` uses."""
    return ", ".join(result.selected_features) or "no feature"


def _tabulate_coefficients(problem: Problem, result: Result) -> list[str]:
    predictors = {"coefficient": (result.coef, result.intercept)}
    if scaling := Standardization.from_source(problem.source):
        predictors["original units"] = scaling.to_original_units(result.coef, result.intercept)
    names = ["", *result.features, *["(intercept)"] * problem.fit_intercept]
    columns = [
        [title, *(f"{value:.9g}" for value in (*coef, intercept))]
        for title, (coef, intercept) in predictors.items()
    ]
    rows = list(zip(names, *columns, strict=False))  # omits a fixed intercept
    is_shown = [True, *((result.coef != 0.0) | (problem.max_features is None)), True]
    return format_table(list(compress(rows, is_shown)))
