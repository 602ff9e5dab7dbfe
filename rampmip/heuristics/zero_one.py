"""Predictors for the zero-one loss: from a local search, and from a set of correct rows."""

import math
from collections.abc import Iterator

import numpy as np

from rampmip.arrays import Flags, Floats
from rampmip.convex.separation import (
    estimate_separation,
    separate_exactly,
    to_floats,
    to_integers,
    whiten_rows,
)
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.model.minimum_margin import impose_minimum_margin
from rampmip.model.presolve import presolve
from rampmip.model.signed_rows import SignedRows
from rampmip.model.state import SolveState
from rampmip.model.tolerances import OBJECTIVE_TOLERANCE

SEARCH_MIN_MARGIN = 1e-5  # the exact search finds the thinner predictors
# After SHORT_RUN_WORK the local search gets this fraction of the work, which later decays.
SHORT_RUN_WORK, LONG_RUN_FRACTION, DECAY_WORK = 3e8, 0.4, 2e9
PERTURBATIONS = (0.0, 1e-3, 1e-6, 1e-9, 1e-12, 1e-14)  # relative
ROUNDING_TRIALS = 40


class ZeroOneIncumbents(IncumbentSearch):
    """The hard-margin local search with a thin margin, whose predictors `run` scores."""

    def __init__(self, run: SolveState, seed: int = 0) -> None:
        problem = impose_minimum_margin(run.problem, SEARCH_MIN_MARGIN)
        super().__init__(run, presolve(problem, 1.0), seed)

    def continue_search(self) -> None:
        """A descent cannot start from a predictor outside the search's bounds."""
        if not self._presolved.problem.is_feasible(self._run.incumbent.coef):
            self._submitted_objective = min(self._submitted_objective, self._run.objective)
        super().continue_search()

    def _compute_work_budget(self) -> float:
        """The tree's cutoff is a whole row below the incumbent, so a better one saves more."""
        work = max(0.0, self._run.work - SHORT_RUN_WORK)
        budget = min(LONG_RUN_FRACTION * work, math.sqrt(DECAY_WORK * work))
        return max(super()._compute_work_budget(), budget)


def create_incumbent_search(run: SolveState, seed: int) -> IncumbentSearch:
    """Return the local search for the loss of `run`, with this `seed`."""
    if run.problem.loss_function.is_scale_free:
        return ZeroOneIncumbents(run, seed)
    return IncumbentSearch(run, presolve(run.problem, run.objective), seed)


def _perturb_point(z: Floats, rows: SignedRows) -> Iterator[Floats]:
    """Yield points near `z`, which leave no pair of opposite rows on the hyperplane."""
    magnitudes = np.abs(rows.columns[:, : rows.data_row_count]).max(axis=1, initial=0.0)
    units = np.abs(z @ rows.columns).max() / np.where(magnitudes > 1e-200, magnitudes, np.inf)
    for size in PERTURBATIONS:
        yield z + size * units * np.random.default_rng(0).uniform(-1.0, 1.0, len(z))


def _generate_points(rows: SignedRows, is_correct: Flags) -> Iterator[Floats]:
    """Yield points that may have every row in `is_correct` correct, the likeliest first."""
    normals = rows.columns[:, is_correct & (rows.costs > 0.0)].T
    if not len(normals):
        yield from _perturb_point(1.0 / np.maximum(np.abs(rows.columns).max(axis=1), 1e-200), rows)
        return
    unit_rows, axes = whiten_rows(normals)
    direction, support = estimate_separation(unit_rows)
    if direction is not None:
        yield from _perturb_point(axes @ direction, rows)
    if isinstance(solution := separate_exactly(to_integers(normals), support), np.ndarray):
        yield from _perturb_point(to_floats(solution), rows)
        # A cone as thin as rounding error may contain one multiple's nearest doubles.
        for multiple in range(ROUNDING_TRIALS + 1, 2 * ROUNDING_TRIALS):
            yield (solution * multiple / (ROUNDING_TRIALS * np.abs(solution).max())).astype(float)


def try_correct_rows(run: SolveState, rows: SignedRows, is_correct: Flags, expected: float) -> None:
    """Submit predictors to `run` until one attains `expected`, the objective of having the `rows`
    in `is_correct` correct. Doubles may not suffice."""
    goal, points = (1.0 + 10.0 * OBJECTIVE_TOLERANCE) * expected, _generate_points(rows, is_correct)
    while run.objective > goal and (z := next(points, None)) is not None:
        run.try_solution(*rows.to_predictor(z))
