"""The cross-validated error of the optimum along a path."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rampmip.arrays import Flags, Floats
from rampmip.bench.folds import split_into_folds
from rampmip.model.problem import Problem
from rampmip.model.result import Status
from rampmip.solver.paths import solve_path, validate_path_values

TIE_TOLERANCE = 1e-12  # means of equal error rates may differ by rounding


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Test errors along a path.

    Attributes:
        values: The values of the parameter, in the order given.
        errors: The error rate on the held-out rows, by fold and value.
        is_optimal: Whether the predictor was proved optimal, by fold and value.
    """

    values: list[float]
    errors: Floats
    is_optimal: Flags

    @property
    def mean_errors(self) -> Floats:
        return self.errors.mean(axis=0)

    @property
    def error_deviations(self) -> Floats:
        """The sample standard deviation over the folds, for each value."""
        return self.errors.std(axis=0, ddof=1)

    @property
    def best_value(self) -> float:
        """The value of least mean error; of several, the smallest, which regularises most."""
        is_best = self.mean_errors <= self.mean_errors.min() + TIE_TOLERANCE
        return np.array(self.values)[is_best].min().item()


def cross_validate_path(
    problem: Problem,
    folds: int = 5,
    *,
    radius: ArrayLike | None = None,
    C: ArrayLike | None = None,
    max_features: ArrayLike | None = None,
    **options: Any,
) -> CrossValidation:
    """Solve a path on each fold's training rows, and score it on the held-out rows.

    Args:
        problem: The data and the other options.
        folds: The number of stratified folds.
        radius: The values of the radius. Give exactly one of this and the next two.
        C: The values of C.
        max_features: The values of the feature budget.
        **options: Those of `solve_path`. Limits apply to each value on each fold.
    """
    name, values = validate_path_values(radius, C, max_features)
    options[name] = values
    errors, is_optimal = [], []
    for fold in split_into_folds(problem, folds):
        results = solve_path(fold.training, **options)
        if any(result.status == Status.INTERRUPTED for result in results):
            raise KeyboardInterrupt
        errors.append([fold.compute_test_error(each.coef, each.intercept) for each in results])
        is_optimal.append([result.status == Status.OPTIMAL for result in results])
    return CrossValidation(values, np.array(errors), np.array(is_optimal))
