"""Splitting a problem into cross-validation folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.model_selection import StratifiedKFold

from rampmip.arrays import Floats, Ints
from rampmip.bench.library import compute_problem_digest
from rampmip.errors import InputError
from rampmip.model import validation
from rampmip.model.compensated_arithmetic import compute_scores_with_exact_signs
from rampmip.model.problem import Problem
lazy from rampmip.data.standardization import Standardization


@dataclass(frozen=True, eq=False)
class Fold:
    """A training problem, and the held-out rows in the same units."""

    training: Problem
    X_test: Floats
    y_test: Floats
    test_weights: Floats

    @property
    def digest(self) -> str:
        return compute_problem_digest(self.training, self.X_test, self.y_test, self.test_weights)

    def compute_test_error(self, coef: Any, intercept: float) -> float:
        """Return the weighted fraction of wrong predictions. A score of 0 predicts -1."""
        scores = compute_scores_with_exact_signs(self.X_test, np.asarray(coef, float), intercept)
        is_wrong = (scores > 0) != (self.y_test > 0)
        return float(np.average(is_wrong, weights=self.test_weights))


def _create_fold(problem: Problem, training_rows: Ints, test_rows: Ints) -> Fold:
    X, weights = problem.X, problem.sample_weight[training_rows]
    # Scaling is invariant under an earlier shift and scale of a column, so this is the scaling of
    # the file's training rows, and depends on no test row.
    scaling = Standardization.fit_as_requested(
        problem.source, X[training_rows], weights, problem.settings
    )
    X = X if scaling is None else scaling.scale_rows(X)
    training = Problem(
        X[training_rows],
        problem.y[training_rows],
        sample_weight=weights,
        class_weight=problem.class_weight,
        features=problem.features,
        **problem.settings,
    )
    return Fold(training, X[test_rows], problem.y[test_rows], problem.weights[test_rows])


def split_into_folds(problem: Problem, fold_count: int) -> list[Fold]:
    """Return stratified folds of the rows of positive weight, the same on every call.

    Args:
        problem: If it was scaled on reading, each fold is scaled by its own training rows.
        fold_count: From 2 to the number of rows in the smaller class.
    """
    rows = np.flatnonzero(problem.weights > 0)
    class_size = min(np.count_nonzero(problem.y[rows] == sign) for sign in (-1, 1))
    if not 2 <= validation.require_positive_integer("folds", fold_count) <= class_size:
        raise InputError(
            f"folds must be at least 2 and at most the smaller class's {class_size} rows, "
            f"not {fold_count}"
        )
    splits = StratifiedKFold(fold_count, shuffle=True, random_state=0).split(rows, problem.y[rows])
    return [_create_fold(problem, rows[training], rows[test]) for training, test in splits]
