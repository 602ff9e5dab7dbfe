"""Scoring a given predictor against the optimum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.model import validation
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm, is_in_ball
from rampmip.model.result import Result
lazy from rampmip.solver.pipeline import solve


@dataclass(frozen=True, eq=False)
class Score:
    """A predictor's objective, and the result of solving the same problem."""

    objective: float  # of the predictor as given, feasible or not
    violations: tuple[str, ...]  # a message for each violated constraint
    feasible_objective: float  # after `Problem.round_inward`
    best: Result

    @property
    def feasible(self) -> bool:
        return not self.violations

    @property
    def excess(self) -> tuple[float, float] | None:
        """Bounds on objective - optimum. None if the predictor is infeasible."""
        if not self.feasible:
            return None
        return self.objective - self.best.objective, self.objective - self.best.lower_bound


def score(problem: Problem, coef: Any, intercept: float = 0.0, **options: Any) -> Score:
    """Score a predictor, and solve the problem for comparison.

    Args:
        problem: The problem whose objective is evaluated.
        coef: A vector, or a mapping from each feature's name to its coefficient.
        intercept: The predictor's intercept.
        **options: Keywords of `solve`.
    """
    coef = to_coefficient_vector(problem, coef)
    intercept = float(_to_finite_vector("intercept", intercept, 1)[0])
    feasible_predictor = (problem.round_inward(coef), intercept if problem.fit_intercept else 0.0)
    return Score(
        objective=problem.objective(coef, intercept),
        violations=tuple(_list_violations(problem, coef, intercept)),
        feasible_objective=problem.objective(*feasible_predictor),
        best=solve(problem, **{"start": feasible_predictor, **options}),
    )


def to_coefficient_vector(problem: Problem, coef: Any) -> Floats:
    """Return `coef`, a vector or a mapping, as a finite vector in the problem's column order."""
    if isinstance(coef, Mapping):
        if unmatched := set(coef) ^ set(problem.features):
            name = min(unmatched, key=str)
            reason = "is not a feature" if name in coef else "has no coefficient"
            raise InputError(f"{name!r} {reason}")
        coef = [coef[name] for name in problem.features]
    return _to_finite_vector("coef", coef, len(problem.features))


def _to_finite_vector(name: str, values: Any, length: int) -> Floats:
    # scikit-learn's coef_ has the shape (1, d).
    vector = validation.to_float_array(name, values).ravel()
    if len(vector) != length:
        raise InputError(f"{name} has length {len(vector)}, not {length}")
    if not (np.abs(vector) <= validation.LARGEST).all():
        raise InputError(f"{name} must be finite and at most {validation.LARGEST:g} in magnitude")
    return vector


def _list_violations(problem: Problem, coef: Floats, intercept: float) -> list[str]:
    violations = []
    if problem.radius is not None and not is_in_ball(coef, problem.norm, problem.radius):
        norm_value = float(compute_norm(coef, problem.norm))
        violations.append(
            f"the {problem.norm} norm, {norm_value!r}, exceeds the radius {problem.radius!r}"
        )
    for j in np.flatnonzero((coef < problem.lower) | (coef > problem.upper)):
        bounds = f"[{problem.lower[j]}, {problem.upper[j]}]"
        violations.append(
            f"the coefficient of {problem.features[j]!r}, {coef[j]}, is outside {bounds}"
        )
    if (count := np.count_nonzero(coef)) > (problem.max_features or len(coef)):
        violations.append(
            f"{count} coefficients are non-zero, but max_features is {problem.max_features}"
        )
    if intercept and not problem.fit_intercept:
        violations.append(f"the intercept is {intercept!r}, but the problem has none")
    return violations
