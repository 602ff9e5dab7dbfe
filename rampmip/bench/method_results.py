"""What a method returns, before the harness scores it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from rampmip.model import validation


class Outcome(StrEnum):
    OK = "ok"
    INFEASIBLE = "infeasible"  # outside the ball, the bounds or the feature budget
    INVALID = "invalid"  # not a predictor for this problem
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    MISSING = "missing"  # a table of coefficients has no row for the run


@dataclass(frozen=True)
class MethodResult:
    """JSON-serialisable. `status`, `nodes`, `lower_bound` and `reported_seconds` are unchecked
    attributes of the returned object."""

    outcome: str
    seconds: float | None = None
    message: str = ""
    coef: list[float] | None = None
    intercept: float | None = None
    status: str | None = None
    nodes: int | None = None
    lower_bound: float | None = None
    reported_seconds: float | None = None
    trace: list[list[float]] | None = None  # [seconds, objective] of each incumbent


class TracedValue(NamedTuple):
    """A built-in method's return value, with [seconds, objective] of its incumbents."""

    value: Any
    trace: list[list[float]]


def parse_return_value(value: Any, seconds: float) -> MethodResult:
    """Convert a method's return value.

    Args:
        value: `(coef, intercept)`, an object with those attributes, or a fitted scikit-learn
            estimator with `coef_` and `intercept_`.
        seconds: The time at which the method produced `value`.
    """

    def get_attribute(name: str, convert: type) -> Any:
        attribute = getattr(value, name, None)
        return None if attribute is None else convert(attribute)

    if isinstance(value, TracedValue):
        return replace(parse_return_value(value.value, seconds), trace=value.trace)
    try:
        pair = value
        if hasattr(value, "coef"):
            pair = value.coef, value.intercept
        elif hasattr(value, "fit"):
            pair = value.coef_, value.intercept_
        coef, intercept = (validation.to_float_array("the return value", part) for part in pair)
        return MethodResult(
            Outcome.OK,
            seconds,
            coef=coef.ravel().tolist(),
            intercept=intercept.item(),
            status=get_attribute("status", str),
            nodes=get_attribute("nodes", int),
            lower_bound=get_attribute("lower_bound", float),
            reported_seconds=get_attribute("seconds", float),
        )
    except (AttributeError, TypeError, ValueError) as error:
        message = f"expected (coef, intercept), got {type(value).__name__}: {error}"
        return MethodResult(Outcome.INVALID, seconds, message)
