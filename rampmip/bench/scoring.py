"""The harness's own scores of a method's result. No value that a method reports affects them."""

import math
from dataclasses import replace

import numpy as np

from rampmip import losses
from rampmip.bench.method_results import MethodResult, Outcome
from rampmip.bench.records import RunKey, RunRecord
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm
from rampmip.model.result import compute_relative_gap

# A predictor this close to feasible, as printed digits or a solver's tolerance leave it, is
# rounded inward and scored there, so that it gains nothing.
FEASIBILITY_TOLERANCE = 1e-4
ROUNDING_TOLERANCE = 1e-9  # objectives that differ by less are equal
LARGEST_COEFFICIENT = 1e100  # beyond this, margins and penalties overflow


class BoundViolation(RuntimeError):
    """A feasible predictor scored below a proved lower bound: the bound or the scoring is wrong."""


def find_violation(problem: Problem, result: MethodResult) -> tuple[str, str] | None:
    """Return the outcome and message of a `result` that is not feasible for `problem`."""
    if result.outcome != Outcome.OK:
        return result.outcome, result.message
    coef, intercept = np.array(result.coef), result.intercept
    if len(coef) != len(problem.features):
        return Outcome.INVALID, f"{len(coef)} coefficients for {len(problem.features)} features"
    if intercept is None or not (np.abs([*coef, intercept]) <= LARGEST_COEFFICIENT).all():
        return Outcome.INVALID, "a coefficient or the intercept is missing, infinite or too large"
    if intercept and not problem.fit_intercept:
        return Outcome.INFEASIBLE, f"the intercept is {intercept:g}, and the problem has none"
    norm = float(compute_norm(coef, problem.norm))
    if norm > (problem.radius or math.inf) * (1.0 + FEASIBILITY_TOLERANCE):
        return Outcome.INFEASIBLE, f"the norm is {norm:.6g}, above the radius {problem.radius:g}"
    excess = np.maximum(problem.lower - coef, coef - problem.upper)
    if excess.max() > FEASIBILITY_TOLERANCE * norm + ROUNDING_TOLERANCE:
        return Outcome.INFEASIBLE, f"{problem.features[excess.argmax()]!r} is out of its bounds"
    if (count := np.count_nonzero(coef)) > (problem.max_features or len(coef)):
        return Outcome.INFEASIBLE, f"{count} features are used, above max_features"
    return None


def score_run(key: RunKey, problem: Problem, result: MethodResult) -> RunRecord:
    """Return the record of the run `key`, with the objective of `result` on `problem`."""
    record = RunRecord(**vars(key), **vars(result))
    if violation := find_violation(problem, result):
        outcome, message = violation
        return replace(record, outcome=outcome, message=message, coef=None, intercept=None)
    coef, intercept = problem.round_inward(np.array(result.coef)), result.intercept or 0.0
    errors = losses.zero_one(problem.margins(coef, intercept))
    return replace(
        record,
        coef=coef.tolist(),
        objective=problem.objective(coef, intercept),
        error_rate=float(np.average(errors, weights=problem.weights)),
    )


def compute_gap(bound: float, objective: float) -> float:
    """Return the relative gap: 1 for an objective of NaN, and 0 for one within rounding of 0."""
    if math.isnan(objective):
        return 1.0
    return 0.0 if objective <= ROUNDING_TOLERANCE else compute_relative_gap(bound, objective)


def require_consistent(run: RunRecord, lower_bound: float) -> None:
    """Raise `BoundViolation` if `run` on all rows scored below its instance's `lower_bound`."""
    if run.fold is not None or run.objective is None:
        return
    if run.objective < lower_bound * (1.0 - ROUNDING_TOLERANCE):
        raise BoundViolation(
            f"{run.method!r} with seed {run.seed} scored {run.objective!r} on {run.instance!r}, "
            f"below the proved lower bound {lower_bound!r}: that bound or the scoring is wrong"
        )
