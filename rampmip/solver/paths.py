"""The optimum as a function of the radius, of C, or of the number of features."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rampmip.errors import InputError
from rampmip.files import PathLike, report_write_errors, require_writable
from rampmip.model import validation
from rampmip.model.compensated_arithmetic import EPSILON
from rampmip.model.options import Options
from rampmip.model.problem import Problem
from rampmip.model.result import Result, Status
from rampmip.model.state import SolveState
from rampmip.solver.pipeline import solve, validate_start
from rampmip.solver.signals import watch_signals


def solve_path(
    problem: Problem,
    *,
    radius: ArrayLike | None = None,
    C: ArrayLike | None = None,
    max_features: ArrayLike | None = None,
    certificates: PathLike | None = None,
    **options: Any,
) -> list[Result]:
    """Return one result for each value of `radius`, `C` or `max_features`, in the order given.

    A point that its neighbours already prove is not searched, and has the engine "path". After
    Ctrl-C the remaining points get the intervals that the finished ones imply.

    Args:
        problem: The data and the other options.
        radius: The values of the radius. Give exactly one of this and the next two.
        C: The values of C.
        max_features: The values of the feature budget.
        certificates: A directory for one certificate per point, such as `C=0.5.proof`. Every
            point is then searched, since a certificate cannot cite a neighbour's bound.
        **options: Those of `solve`, but for `certificate` and `checkpoint`. Limits apply to each
            point.
    """
    name, values = validate_path_values(radius, C, max_features)
    settings = Options(**options)
    for option in ("certificate", "checkpoint"):
        if getattr(settings, option) is not None:
            raise InputError(f"a {option} belongs to one problem, not to a path; use solve")
    certificate_paths = get_certificate_paths(certificates, name, values)
    if certificates is not None:
        replace(settings, certificate=certificates)  # refuses an engine without proofs
        with report_write_errors(certificates):
            Path(certificates).mkdir(parents=True, exist_ok=True)
        for path in certificate_paths.values():
            require_writable(path)

    results: dict[float, Result] = {}
    with SolveState(problem, settings).catch_signals(), watch_signals() as get_signals:
        for value, neighbours in _order_coarse_to_fine(sorted(set(values))):
            state = SolveState(problem.replace(**{name: value}), settings)
            _transfer_solutions(state, [results[neighbour] for neighbour in neighbours])
            if certificates is None:
                _transfer_bounds(state, name, [results[neighbour] for neighbour in neighbours])
            if get_signals() or (state.is_gap_closed and certificates is None):
                state.stop_status = Status.INTERRUPTED  # a closed gap takes precedence
                results[value] = state.create_result("path")
            else:
                own: dict[str, Any] = {
                    "start": state.incumbent,
                    "certificate": certificate_paths.get(value),
                }
                results[value] = solve(state.problem, **options | own)
        for value, result in results.items():
            if result.status != Status.OPTIMAL and certificates is None:
                state = SolveState(problem.replace(**{name: value}), settings)
                results[value] = _tighten_result(result, state, name, results.values())
    return [results[value] for value in values]


def validate_path_values(
    radius: ArrayLike | None, C: ArrayLike | None, max_features: ArrayLike | None = None
) -> tuple[str, list[float]]:
    """Return the name of the parameter that is given, and its values."""
    parameters = {"radius": radius, "C": C, "max_features": max_features}
    given = [(name, values) for name, values in parameters.items() if values is not None]
    if len(given) != 1:
        raise InputError("a path needs the values of either radius or C, or else of max_features")
    ((name, values),) = given
    array = validation.to_float_array(name, values)
    if array.ndim != 1 or not array.size:
        raise InputError(f"a path needs a list of one or more values of {name}")
    if name == "max_features":
        counts = np.asarray(values).tolist()
        return name, [validation.require_positive_integer(name, count) for count in counts]
    return name, [validation.require_positive_number(name, value) for value in array.tolist()]


def format_values(values: Sequence[float]) -> dict[float, str]:
    """Return a distinct label for each distinct value: six digits, or all if those collide."""
    labels = {value: f"{value:g}" for value in values}
    is_unique = len(set(labels.values())) == len(labels)
    return labels if is_unique else {value: repr(value) for value in values}


def get_certificate_paths(
    directory: PathLike | None, name: str, values: Sequence[float]
) -> dict[float, Path]:
    """Return the certificate's path for each value of the parameter `name`, if any is kept."""
    if directory is None:
        return {}
    labels = format_values(values)
    return {value: Path(directory, f"{name}={label}.proof") for value, label in labels.items()}


def compute_implied_bound(name: str, value: float, known: Sequence[tuple[float, float]]) -> float:
    """Return the best lower bound at `value` that follows from (value, lower bound) pairs."""
    known_values, bounds = np.array([(0.0, 0.0), *known]).T
    if name != "C":
        # A larger ball or budget holds every predictor of a smaller one.
        return float(bounds[known_values >= value].max(initial=0.0))
    # The optimum is the least of lines P(w) + C loss with P, loss >= 0. So it rises with C, and
    # it is concave: above the chord between any two bounds, the bound 0 at C = 0 among them.
    left, right = known_values <= value, known_values > value
    to_left, to_right = value - known_values[left, None], known_values[right] - value
    chords = (bounds[left, None] * to_right + bounds[right] * to_left) / (to_left + to_right)
    return float(max(bounds[left].max(), chords.max(initial=0.0) * (1.0 - 8.0 * EPSILON)))


def _order_coarse_to_fine(values: list[float]) -> Iterator[tuple[float, list[float]]]:
    """Yield the ends, then midpoints, each with its nearest earlier point on either side."""
    yield values[0], []
    if len(values) > 1:
        yield values[-1], [values[0]]
    spans = deque([(0, len(values) - 1)])
    while spans:
        first, last = spans.popleft()
        if last - first > 1:
            middle = (first + last) // 2
            yield values[middle], [values[first], values[last]]
            spans += [(first, middle), (middle, last)]


def _transfer_solutions(state: SolveState, others: Collection[Result]) -> None:
    """Try the start, and the predictors of the points `others`."""
    radius = state.problem.radius
    if state.options.start is not None:
        state.try_solution(*validate_start(state.problem, state.options.start))
    for other in others:
        state.try_solution(other.coef, other.intercept)
        if radius is not None:  # the same boundary, scaled to this ball
            scale = radius / other.settings["radius"]
            state.try_solution(scale * other.coef, scale * other.intercept)


def _transfer_bounds(state: SolveState, name: str, others: Collection[Result]) -> None:
    known = [(other.settings[name], other.lower_bound) for other in others]
    state.update_lower_bound(compute_implied_bound(name, getattr(state.problem, name), known))


def _tighten_result(
    result: Result, state: SolveState, name: str, points: Collection[Result]
) -> Result:
    """Return an unproved `result` with the best predictor and bound that all `points` imply."""
    _transfer_solutions(state, points)
    _transfer_bounds(state, name, points)
    state.stop_status, state.remaining_seconds = result.status, result.remaining_seconds
    tightened = state.create_result(result.engine)
    end = result.trace[-1]._replace(
        lower_bound=tightened.lower_bound, objective=tightened.objective
    )
    trace = (*result.trace, end)
    return replace(tightened, nodes=result.nodes, seconds=result.seconds, trace=trace)
