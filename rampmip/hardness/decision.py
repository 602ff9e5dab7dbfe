"""The round trip: Max-2-SAT answered by the ramp-loss solver, which sees only the data set."""

import math
from dataclasses import dataclass, replace
from typing import Any

from rampmip.arrays import Flags
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.hardness.formula import Formula
from rampmip.hardness.reduction import (
    LOSS_PER_CLAUSE,
    compute_excess_loss,
    decode_assignment,
    reduce_formula,
)
from rampmip.model.problem import Problem
from rampmip.model.result import Result, Status
lazy from rampmip.solver.pipeline import solve
lazy from rampmip.verification.verifier import verify

# A bound must exceed an integer number of clauses by this much to count as above it. The gap
# leaves twice as much, so that rounding error decides nothing.
ROUNDING_MARGIN = 0.005
INITIAL_WORK_LIMIT = 0.25  # work units


@dataclass(frozen=True, eq=False)
class RoundTrip:
    """What is proved: `lower` <= the minimum number of unsatisfied clauses <= `unsatisfied`."""

    assignment: Flags
    unsatisfied: int  # by `assignment`, counted on the formula
    lower: int
    at_most: int | None  # the question, or None for "what is the minimum number?"
    solves: tuple[Result, ...]
    verified: bool = False  # whether `lower` comes from a certificate checked in exact arithmetic
    rejection: str | None = None  # the checker's reason, if it rejected the certificate

    @property
    def is_decided(self) -> bool:
        if self.at_most is None:
            return self.lower == self.unsatisfied
        return not self.lower <= self.at_most < self.unsatisfied

    @property
    def answer(self) -> str | None:
        """To the question `at_most`: yes, no or unknown."""
        if self.at_most is None:
            return None
        if not self.is_decided:
            return "unknown"
        return "yes" if self.unsatisfied <= self.at_most else "no"

    @property
    def status(self) -> str:
        """`settled`, or why the search ended before that."""
        if self.is_decided:
            return "settled"
        last = self.solves[-1].status
        return Status.NUMERICAL_TROUBLE if last is Status.OPTIMAL else last

    @property
    def write_errors(self) -> tuple[str, ...]:
        return self.solves[-1].write_errors

    @property
    def nodes(self) -> int:
        return sum(result.nodes for result in self.solves)

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.solves)


def _compute_integer_bound(formula: Formula, lower_bound: float) -> int:
    return max(0, math.ceil(compute_excess_loss(formula, lower_bound) - ROUNDING_MARGIN))


def _summarize_solves(formula: Formula, at_most: int | None, *solves: Result) -> RoundTrip:
    """What the solves so far have established."""
    assignment = min(
        (decode_assignment(result.coef) for result in solves), key=formula.count_unsatisfied
    )
    lower = _compute_integer_bound(formula, max(result.lower_bound for result in solves))
    return RoundTrip(assignment, formula.count_unsatisfied(assignment), lower, at_most, solves)


def _compute_required_gap(formula: Formula) -> float:
    """A relative gap that, once closed, is less than one clause wide.

    Some assignment satisfies half the clauses, so the optimal total loss is at most 2.5 m.
    """
    max_loss = (LOSS_PER_CLAUSE + 0.5) * len(formula) + 1.0
    return (1.0 - 2.0 * ROUNDING_MARGIN) / max_loss


def _create_continuation_options(initial: Result, options: dict[str, Any]) -> dict[str, Any]:
    """The options of the main search: it starts from `initial`, with the remaining limits."""
    changes: dict[str, Any] = {"start": (initial.coef, 0.0)}
    if options.get("time_limit"):
        changes["time_limit"] = max(options["time_limit"] - initial.seconds, 1e-9)
    if options.get("node_limit"):
        changes["node_limit"] = max(options["node_limit"] - initial.nodes, 1)
    return options | changes


def _run_solves(
    formula: Formula, problem: Problem, at_most: int | None, options: dict[str, Any]
) -> RoundTrip:
    if at_most is None or (options.get("work_limit") or math.inf) <= INITIAL_WORK_LIMIT:
        return _summarize_solves(formula, at_most, solve(problem, **options))
    # A yes needs only an assignment, which is often found long before any bound is useful.
    overrides: dict[str, Any] = {"work_limit": INITIAL_WORK_LIMIT, "checkpoint": None}
    initial = solve(problem, **options | overrides)
    outcome = _summarize_solves(formula, at_most, initial)
    if outcome.is_decided or initial.status is not Status.NODE_LIMIT:
        return outcome
    return _summarize_solves(
        formula,
        at_most,
        initial,
        solve(problem, **_create_continuation_options(initial, options)),
    )


def round_trip(
    formula: Formula, at_most: int | None = None, *, norm: str = "l2", **options: Any
) -> RoundTrip:
    """Reduce, solve until the number of clauses is decided, decode and count.

    Args:
        formula: The Max-2-SAT instance.
        at_most: Decide only whether some assignment leaves at most this many clauses false. None
            finds the minimum number.
        norm: That of the reduced problem's ball.
        **options: For `rampmip.solve`, except `gap`. With a `certificate`, the lower bound is the
            one that the exact checker confirms.
    """
    if "gap" in options:
        raise InputError("the round trip chooses its own gap")
    problem = reduce_formula(formula, norm)
    outcome = _run_solves(
        formula, problem, at_most, options | {"gap": _compute_required_gap(formula)}
    )
    if options.get("certificate") is None or outcome.write_errors:
        return outcome
    return _verify_certificate(formula, outcome, problem, options["certificate"])


def _verify_certificate(
    formula: Formula, outcome: RoundTrip, problem: Problem, path: PathLike
) -> RoundTrip:
    """`outcome` with the solver's bound replaced by the certificate's."""
    verification = verify(path, problem)
    if verification.lower_bound is None:
        return replace(outcome, lower=0, rejection=verification.reason)
    return replace(
        outcome, lower=_compute_integer_bound(formula, verification.lower_bound), verified=True
    )
