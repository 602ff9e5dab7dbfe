"""Choosing features under a budget: forward selection, then exchanges judged by local search."""

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.heuristics.zero_one import create_incumbent_search
from rampmip.model.feature_budget import FeatureBudget
from rampmip.model.presolve import SAMPLE_ROW_COUNT
from rampmip.model.state import SolveState
from rampmip.model.subproblem import SubproblemState

DESCENTS_PER_SUPPORT = 4
SUPPORT_OVERHEAD = 1.5e6  # the work of setting up the local search for one support
THOROUGH_EXCHANGE_COUNT = 100  # where no enumeration of the supports follows
MAX_PROJECTIONS = 16  # per selection; the features after these are taken in one step
MAX_EXCHANGED = 3  # features per step
MAX_DEVIATIONS = 3.0  # at which cells are clipped, so that outliers do not choose the features


class SupportSearch:
    """Improves the incumbent of a run by local search on promising supports.

    Args:
        run: Receives the predictors, and supplies the limits.
        budget: That of the run's problem.
        seed: Of the random choices.

    Attributes:
        work: The work done so far, which is also charged to `run`.
    """

    def __init__(self, run: SolveState, budget: FeatureBudget, seed: int = 0) -> None:
        self._run, self._budget, self._rng = run, budget, np.random.default_rng(seed)
        problem, self.work = run.problem, 0.0
        rows = np.flatnonzero(problem.weights)
        if len(rows) > SAMPLE_ROW_COUNT:
            rows = self._rng.choice(rows, SAMPLE_ROW_COUNT, replace=False)
        self._X, self._y, self._weights = problem.X[rows], problem.y[rows], problem.weights[rows]
        centred = self._X - np.median(self._X, axis=0) * problem.fit_intercept
        limits = MAX_DEVIATIONS * np.abs(centred).mean(axis=0)
        self._columns = np.clip(centred / np.where(limits > 0.0, limits, 1.0), -1.0, 1.0)

    def _select_forward(self, kept: Ints, weights: Floats, noise: float) -> tuple[Ints, Floats]:
        """Extend `kept` to a support by least squares with these row `weights`, each time with the
        feature that reduces the residual most, up to a random factor of log-deviation `noise`.
        Also return each feature's reduction at the first step."""
        problem, root_weights = self._run.problem, np.sqrt(weights / weights.max())
        columns, labels = root_weights[:, None] * self._columns, root_weights * self._y
        min_square = 1e-9 * np.einsum("ij,ij->j", columns, columns) + 1e-100

        def project_out(vector: Floats) -> None:
            columns[:] -= np.outer(vector, vector @ columns / (vector @ vector + 1e-100))

        if problem.fit_intercept:
            project_out(root_weights)
        support, first_gains = kept.tolist(), np.zeros(0)
        for j in support[:MAX_PROJECTIONS]:
            project_out(columns[:, j].copy())
        while True:
            products = labels @ columns
            products[np.where(products > 0.0, problem.upper <= 0.0, problem.lower >= 0.0)] = 0.0
            gains = products**2 / (np.einsum("ij,ij->j", columns, columns) + min_square)
            first_gains = first_gains if len(first_gains) else gains
            if len(support) == self._budget.max_features:
                return np.array(support, np.int64), first_gains
            candidates = np.setdiff1d(self._budget.optional, support)
            factors = self._rng.lognormal(0.0, noise, len(candidates))
            ranking = candidates[np.argsort(-gains[candidates] * factors, kind="stable")]
            missing_count = self._budget.max_features - len(support)
            support += ranking[: 1 if len(support) < MAX_PROJECTIONS else missing_count].tolist()
            project_out(columns[:, support[-1]].copy())

    def rank_features(self) -> Ints:
        """Return the optional features: those of forward selection, then the others by their own
        correlation with the labels."""
        budget = self._budget
        support, gains = self._select_forward(budget.required, self._weights, 0.0)
        others = np.setdiff1d(budget.optional, support)
        others = others[np.argsort(-gains[others], kind="stable")]
        return np.append(support[len(budget.required) :], others)

    def try_support(self, support: Ints) -> None:
        """Run a short local search on the features `support`."""
        run, start_work = self._run, self._run.work
        with SubproblemState(run, support) as state:
            seed = int(self._rng.integers(2**31))
            if search := state.call_interruptibly(lambda: create_incumbent_search(state, seed)):
                search.run_initial_descents(DESCENTS_PER_SUPPORT)
        run.work += SUPPORT_OVERHEAD + 3.0 * self._columns.size * len(support)
        self.work += run.work - start_work

    def try_exchange(self) -> None:
        """Replace a few features of the incumbent by others that fit the rows near its boundary."""
        budget, (coef, intercept) = self._budget, self._run.incumbent
        support = self._rng.permutation(np.setdiff1d(budget.select_support(coef), budget.required))
        kept = np.append(budget.required, support[self._rng.integers(MAX_EXCHANGED) + 1 :])
        distances = np.abs(self._X @ coef + intercept)
        width = (np.median(distances) + 1e-100) * self._rng.uniform(0.3, 2.0)
        weights = self._weights / (1.0 + np.minimum(distances / width, 1e6) ** 2)
        self.try_support(np.sort(self._select_forward(kept, weights, 0.7)[0]))

    def run_search(self, exchange_count: int) -> None:
        """Try the support of forward selection, and then `exchange_count` exchanges, unless a limit
        or a closed gap ends the run first."""
        run, budget = self._run, self._budget
        self.try_support(np.append(budget.required, self.rank_features()[: budget.free_count]))
        for _ in range(exchange_count):
            if run.is_gap_closed or run.get_stop_status():
                return
            self.try_exchange()
