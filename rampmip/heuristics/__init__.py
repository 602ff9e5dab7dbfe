"""Heuristics: methods that find good predictors and prove nothing.

Each is called as `heuristic(problem, seed)` and returns `(coef, intercept)`.
"""

from collections.abc import Callable
from functools import wraps
from pkgutil import resolve_name
from typing import Any

from rampmip.heuristics.budgeted import add_feature_selection
from rampmip.model import validation
from rampmip.model.minimum_margin import impose_minimum_margin
from rampmip.model.problem import Predictor, Problem

type Heuristic = Callable[[Problem, int], Predictor]

# Import paths, because every solve imports this package and needs none of these modules.
BASELINES = {
    "local-search": "standalone:fit_local_search",
    "cccp": "cccp:fit_cccp",
    "cccp-multistart": "cccp:fit_multistart",
    "continuation": "cccp:fit_continuation",
    "subgradient": "subgradient:fit_subgradient",
    "hinge": "surrogates:fit_hinge",
    "logistic": "surrogates:fit_logistic",
    "exponential": "surrogates:fit_exponential",
    "squared": "surrogates:fit_squared",
    "perceptron": "surrogates:fit_perceptron",
}


def baseline(name: str) -> Heuristic:
    """Return the built-in heuristic `name`, a key of `BASELINES`. It fits a zero-one problem as
    the hard-margin problem of `impose_minimum_margin`."""
    validation.require_choice("heuristic", name, list(BASELINES))
    heuristic = resolve_name(f"{__name__}.{BASELINES[name]}")
    fit = heuristic if name == "local-search" else add_feature_selection(heuristic)

    @wraps(fit)
    def fit_with_margin(problem: Problem, *args: Any, **keywords: Any) -> Predictor:
        return fit(impose_minimum_margin(problem), *args, **keywords)

    return fit_with_margin
