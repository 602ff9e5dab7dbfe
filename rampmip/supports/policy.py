"""Which search a family gets, learnt from the work of earlier searches. No bound depends on it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from rampmip.supports.screening import PRESOLVING_OVERHEAD
from rampmip.tree.tasks.strategy import Strategy


class Method(Enum):
    """How a support is screened."""

    BOXES = Strategy.BOXES  # these three use a loaded workspace
    VERTICES = Strategy.VERTICES
    ROWS = Strategy.ROWS
    PRESOLVED = None  # with its own presolve, which allows any size, scales and rotation


# Per support. Beyond these, a full solve's overhead no longer matters.
WORK_LIMITS = {Method.BOXES: 8e6, Method.ROWS: 8e6, Method.VERTICES: 3e7, Method.PRESOLVED: 6e7}
FULL_SOLVE_OVERHEAD = 1e7
BOX_WORK_FACTOR = 2.0  # the nodes near the root take longer than their work indicates
DECAY = 0.98  # per search; early supports have the best features, and are the hardest
EXPLORATION_FRACTION = 0.02  # of the work, for each method that seems slower

# Trials that have yet to save any work get this fraction of it, or, if less, the geometric mean of
# the work and this scale.
TRIAL_FRACTION, TRIAL_WORK_SCALE = 0.05, 1e7
TRIAL_COST_RATIO = 0.3  # a family's work limit, relative to the work of screening its supports
MAX_TRIAL_WORK = 2e8  # a search cannot be interrupted


@dataclass
class _Costs:
    total: float = 0.0
    decayed_sum: float = 0.0
    decayed_count: float = 0.0

    @property
    def mean(self) -> float:
        return self.decayed_sum / self.decayed_count if self.total else math.inf

    @property
    def pessimistic_mean(self) -> float:
        """The costs have a heavy tail, which a few samples miss."""
        return self.mean * (1.0 + 2.0 / self.decayed_count) if self.total else math.inf


class MethodPolicy:
    """Selects the cheapest of `methods`, and occasionally another. The first is the default."""

    def __init__(self, methods: Sequence[Method]) -> None:
        self._costs = {method: _Costs() for method in methods}

    @property
    def _best_method(self) -> Method:
        return min(self._costs, key=lambda method: self._costs[method].pessimistic_mean)

    @property
    def support_cost(self) -> float:
        """The expected work per support."""
        costs = self._costs[self._best_method]
        return costs.mean if costs.total else PRESOLVING_OVERHEAD

    def list_methods(self, count: int) -> list[Method]:
        """Return a method for each of the next `count` supports."""
        best = self._best_method
        allowance = EXPLORATION_FRACTION * sum(costs.total for costs in self._costs.values())
        others = [
            method
            for method, costs in self._costs.items()
            if method is not best and costs.total + PRESOLVING_OVERHEAD < allowance
        ]
        return (others + [best] * count)[:count]

    def record_search(self, method: Method, work: float, has_finished: bool) -> None:
        """Record the `work` of `method` on one support, which needs a full solve unless the search
        `has_finished`."""
        cost = work * (BOX_WORK_FACTOR if method in (Method.BOXES, Method.ROWS) else 1.0)
        costs = self._costs[method]
        costs.total += cost
        penalty = 0.0 if has_finished else FULL_SOLVE_OVERHEAD + cost
        costs.decayed_sum = DECAY * costs.decayed_sum + cost + penalty
        costs.decayed_count = DECAY * costs.decayed_count + 1.0


class TrialPolicy:
    """Decides which families are searched as a whole before they are split.

    Such a *trial* prunes every support at once where the extra features help little, and is wasted
    elsewhere. Each number of features has a balance: half of the work that its trials have saved,
    less their cost. Trials continue where that is positive, and get a small allowance elsewhere.
    """

    def __init__(self) -> None:
        self._balances = defaultdict[int, float](float)
        self._deficit = 0.0  # the sum of the negative balances, negated

    def choose_work_limit(self, feature_count: int, split_work: float, total_work: float) -> float:
        """Return the work limit of a trial, which `record_trial` must follow; or 0 for no trial.

        Args:
            feature_count: The number of features in the family.
            split_work: The expected work of screening all its supports.
            total_work: The run's work so far.
        """
        balance = self._balances[feature_count]
        allowance = min(TRIAL_FRACTION * total_work, math.sqrt(TRIAL_WORK_SCALE * total_work))
        credit = max(balance, min(allowance - self._deficit, allowance / 4 + balance))
        limit = min(TRIAL_COST_RATIO * split_work, credit, MAX_TRIAL_WORK) - PRESOLVING_OVERHEAD
        if limit < min(0.1 * split_work, allowance / 8, MAX_TRIAL_WORK / 2) or limit <= 0.0:
            return 0.0
        self._add_to_balance(feature_count, -limit - PRESOLVING_OVERHEAD)
        return limit

    def record_trial(self, feature_count: int, limit: float, work: float, saving: float) -> None:
        """Record that a trial on `feature_count` features with this `limit` took `work`, and
        avoided the work `saving`."""
        self._add_to_balance(feature_count, limit + PRESOLVING_OVERHEAD - work + 0.5 * saving)

    def _add_to_balance(self, feature_count: int, change: float) -> None:
        balance = self._balances[feature_count]
        self._balances[feature_count] += change
        self._deficit += min(balance, 0.0) - min(balance + change, 0.0)
