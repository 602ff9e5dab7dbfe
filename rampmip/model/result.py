"""What a solve returns."""

import html
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from rampmip.arrays import Floats, Ints
from rampmip.model.tolerances import NEAR_ZERO


class Status(StrEnum):
    """Why a run ended. Only a closed gap makes it `optimal`."""

    OPTIMAL = "optimal"
    TIME_LIMIT = "time_limit"
    NODE_LIMIT = "node_limit"
    MEMORY_LIMIT = "memory_limit"
    INTERRUPTED = "interrupted"
    NUMERICAL_TROUBLE = "numerical_trouble"
    HEURISTIC = "heuristic"  # only from the estimator, when no exact search ran


MAX_DISPLAYED_COEFFICIENTS = 20


def compute_relative_gap(lower_bound: float, objective: float) -> float:
    """Return (objective - lower_bound) / objective, or 0 if the bound reaches `objective`."""
    return (objective - lower_bound) / objective if objective > lower_bound else 0.0


class Progress(NamedTuple):
    """A snapshot of a run. `phase` is compiling, heuristic, probing, tree, mip or certificate."""

    seconds: float
    nodes: int
    lower_bound: float
    objective: float
    phase: str
    remaining_seconds: float | None = None  # as in `Result`

    @property
    def gap(self) -> float:
        return compute_relative_gap(self.lower_bound, self.objective)


@dataclass(frozen=True, eq=False)
class Result:
    """Whatever the status, `coef` is feasible and lower_bound <= optimum <= objective."""

    status: Status
    objective: float
    lower_bound: float
    coef: Floats
    intercept: float
    features: tuple[str, ...]
    classes: tuple[Any, Any]  # (negative, positive)
    engine: str
    nodes: int
    seconds: float
    settings: dict[str, Any]  # the problem's options, as in Problem.settings
    accuracy: float  # weighted, on the training rows; a score of 0 predicts the negative class
    capped_rows: Ints  # rows of positive weight whose loss is the cap, counted from 0
    is_constant: bool  # whether every training row gets the same class
    trace: tuple[Progress, ...]
    write_errors: tuple[str, ...] = ()  # why a certificate or checkpoint could not be written
    source: dict[str, Any] | None = None  # how the data were read, if from a file
    remaining_seconds: float | None = None  # a forecast; 0 if optimal, None while unknown

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / objective, with the floor that `optimal` allows near zero."""
        if self.status is Status.OPTIMAL:
            return (self.objective - self.lower_bound) / max(self.objective, NEAR_ZERO)
        return compute_relative_gap(self.lower_bound, self.objective)

    @property
    def selected_features(self) -> tuple[str, ...]:
        """The features whose coefficient is not 0."""
        return tuple(name for name, value in zip(self.features, self.coef, strict=True) if value)

    def _repr_html_(self) -> str:
        """The table that a notebook displays."""
        names = ["status", "objective", "lower_bound", "gap", "nodes", "seconds"]
        names += ["remaining_seconds"] * bool(self.remaining_seconds) + ["intercept"]
        rows = [(name, getattr(self, name)) for name in names]
        count = MAX_DISPLAYED_COEFFICIENTS
        rows += zip(self.features[:count], self.coef[:count], strict=True)
        if len(self.features) > count:
            rows.append(("...", f"{len(self.features) - count:,} more coefficients"))
        cells = "".join(
            f"<tr><th>{html.escape(name)}</th><td>{html.escape(str(value))}</td></tr>"
            for name, value in rows
        )
        return f"<table>{cells}</table>"
