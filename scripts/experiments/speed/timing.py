"""What every solver in the speed benchmark is given, and what it returns."""

from typing import NamedTuple

from rampmip.arrays import Floats


class Limits(NamedTuple):
    time_limit: float = 60.0
    threads: int = 2
    gap: float = 1e-6


class SolverResult(NamedTuple):
    """`status` is one of rampmip's, `failed`, or `over_licence`. A peer's `status` and
    `lower_bound` are unchecked, and its `seconds` leave out building the model."""

    coef: Floats
    intercept: float
    status: str
    seconds: float = 0.0
    lower_bound: float = 0.0
    nodes: int = 0
