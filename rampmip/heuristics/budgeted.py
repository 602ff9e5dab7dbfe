"""Running a heuristic that knows no feature budget on a problem that has one."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from rampmip.model.problem import Predictor, Problem


def add_feature_selection(
    heuristic: Callable[[Problem, int], Predictor],
) -> Callable[[Problem, int], Predictor]:
    """Return `heuristic`, extended so that under a budget it is fitted to all features, and then
    again to those on which that fit moves the margins most."""

    @wraps(heuristic)
    def fit_within_budget(problem: Problem, seed: int = 0) -> Predictor:
        if problem.feature_budget is None:
            return heuristic(problem, seed)
        dense_coef, _ = heuristic(problem.replace(max_features=None), seed)
        support, coef = problem.feature_budget.select_support(dense_coef), np.zeros(len(dense_coef))
        coef[support], intercept = heuristic(problem.select_features(support), seed)
        return Predictor(problem.round_inward(coef), intercept)

    return fit_within_budget
