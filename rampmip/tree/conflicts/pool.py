"""Column generation for the best weighted sum of conflicts' inequalities, within one ball."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
lazy from scipy import sparse

from rampmip.arrays import Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.conflicts.inequalities import ConflictRows, Conflicts
from rampmip.tree.conflicts.packing import improve_packing, repair_packing
from rampmip.tree.conflicts.refinement import refine_multipliers
from rampmip.tree.conflicts.separation import (
    NO_ROW,
    ActiveSet,
    Trials,
    create_active_set,
    search_conflicts,
)
from rampmip.tree.proof.encoder import GROUP_LEAF_TAG, encode_conflict, encode_subset

MAX_CONFLICT_SIZE = 128
CONFLICTS_PER_ROW, MAX_CONFLICTS = 3, 4_000  # in the pool
ROUND_WORK = 4e7  # per thread
MIN_TRIAL_COUNT, MAX_TRIAL_COUNT = 8, 256  # per thread and round
COLD_START_FRACTION = 0.05  # of the trials, once there is a conflict in use per row
SEARCH_WEIGHT_RANGE, SEARCH_WEIGHT_SPREAD = (1.0, 1e9), 1.0
# Relative to the mean price of a row.
PRICE_NOISE, INITIAL_WEIGHT_RANGE = 0.4, (4.0, 60.0)
MAX_REMOVED_MEMBERS = 2
PACKING_STEPS = 60
MIN_AMOUNT = 1e-4  # a conflict that contributes less is left out of the proof


def compute_max_conflict_size(presolved: PresolvedProblem) -> int:
    """Return the number of members to which the conflicts of `presolved` are padded."""
    return min(len(presolved.columns) + 2, len(presolved.costs), MAX_CONFLICT_SIZE)


class ConflictPool:
    """Conflicts of `presolved`, found on `thread_count` threads, at first in its whole ball.

    Attributes:
        radius: Of the ball in which the conflicts hold.
        lower_bound: The highest bound so far on the rows' total cost in that ball.
        best_conflicts: The conflicts that prove it.
    """

    def __init__(self, presolved: PresolvedProblem, thread_count: int) -> None:
        self._rows = rows = ConflictRows(presolved)
        self._presolved, self.radius = presolved, presolved.radius
        self._row_count = len(presolved.costs)
        self._width = width = compute_max_conflict_size(presolved)
        self._fits = [
            create_active_set(rows.rows, rows.intercept_signs, width) for _ in range(thread_count)
        ]
        self._rng, self._trial_count = np.random.default_rng(0), MIN_TRIAL_COUNT
        # An amount of 1 contributes the cost of a typical capped row.
        mean_cost = float(presolved.costs.mean())
        self._unit, self._capacities = (
            presolved.problem.cap * mean_cost,
            presolved.costs / mean_cost,
        )
        self._prices, self._amounts = np.zeros(self._row_count), np.zeros(0)
        empty = np.zeros((0, width))
        self._conflicts = Conflicts(empty.astype(np.int64), empty, empty, np.zeros(0), np.zeros(0))
        self.lower_bound, self.best_conflicts = 0.0, self._conflicts
        self._contributions = np.zeros(0)  # of `best_conflicts` to the bound, in descending order

    def restrict_to_ball(self, radius: float) -> ConflictPool:
        """Return a copy for a smaller `radius`. No pool modifies the arrays that they share."""
        pool = copy.copy(self)
        pool.radius = radius
        return pool

    def _create_usage(self, conflicts: Conflicts) -> sparse.csr_array:
        """Return what an amount of 1 of each conflict uses of each row's capacity."""
        values = self._presolved.problem.cap * conflicts.loss_weights / conflicts.bounds[:, None]
        is_used = conflicts.members != NO_ROW
        starts = np.append(0, np.cumsum(is_used.sum(axis=1)))
        shape = len(conflicts.bounds), self._row_count
        return sparse.csr_array((values[is_used], conflicts.members[is_used], starts), shape)

    def _draw_log_uniform(self, low: float, high: float, count: int) -> Floats:
        return low * (high / low) ** self._rng.random(count)

    def _create_trials(self, count: int) -> Trials:
        """Most trials start from a conflict in use, of which a few members are removed."""
        rng, typical_price = self._rng, self._prices.mean() or 1.0 / self._width
        prices = self._prices + PRICE_NOISE * typical_price * rng.random((count, self._row_count))
        members = np.full((count, self._width), NO_ROW)
        members[:, 0] = rng.integers(self._row_count, size=count)
        weights = self._draw_log_uniform(*SEARCH_WEIGHT_RANGE, count)
        if len(used := np.flatnonzero(self._amounts)):
            warm = np.flatnonzero(
                rng.random(count) * len(used) > COLD_START_FRACTION * self._row_count
            )
            parents = self._conflicts.take_conflicts(rng.choice(used, len(warm)))
            members[warm] = parents.members
            weights[warm] = parents.search_weights * rng.lognormal(
                0, SEARCH_WEIGHT_SPREAD, len(warm)
            )
            for _ in range(rng.integers(MAX_REMOVED_MEMBERS) + 1):
                slots = (rng.random(parents.members.shape) + (members[warm] != NO_ROW)).argmax(1)
                prices[warm, members[warm, slots]] += typical_price  # or it would return at once
                members[warm, slots] = NO_ROW
        initial_weights = typical_price * self._draw_log_uniform(*INITIAL_WEIGHT_RANGE, count)
        weights = np.clip(weights, *SEARCH_WEIGHT_RANGE)
        return Trials(prices, initial_weights, weights, members, np.zeros(members.shape))

    def add_conflicts(self, members: Ints, multipliers: Floats, search_weights: Floats) -> None:
        """Add the conflicts with these `members`, `multipliers` and `search_weights`, and keep the
        distinct ones that are in use or cheapest at the current prices."""
        new = self._rows.create_conflicts(members, multipliers, search_weights, self.radius)
        conflicts = Conflicts._make(map(np.concatenate, zip(self._conflicts, new, strict=True)))
        amounts = np.append(self._amounts, np.zeros(len(new.bounds)))
        usage = self._create_usage(conflicts)
        keys = np.c_[
            np.sort(conflicts.members, axis=1), (20.0 * usage.sum(axis=1)).astype(np.int64)
        ]
        distinct = np.unique(keys.view(f"V{8 * keys.shape[1]}"), return_index=True)[1]
        order = np.argsort((usage @ self._prices - (amounts > 0.0))[distinct], kind="stable")
        kept = distinct[order[: min(CONFLICTS_PER_ROW * self._row_count, MAX_CONFLICTS)]]
        self._conflicts, self._amounts = conflicts.take_conflicts(kept), amounts[kept]

    def _solve_packing(self) -> float:
        """Update the prices and the bound, and return the work."""
        if not len(self._amounts):
            return 0.0
        usage = self._create_usage(self._conflicts)
        self._amounts, self._prices = improve_packing(
            usage, self._capacities, self._amounts, self._prices, PACKING_STEPS
        )
        if len(used := np.flatnonzero(self._amounts > MIN_AMOUNT)):
            amounts = repair_packing(usage[used], self._capacities, self._amounts[used])
            amounts *= (1.0 - 1e-9) * self._unit  # no sum may round above its capacity
            if amounts.sum() > self.lower_bound:
                order = np.argsort(-amounts, kind="stable")
                self.best_conflicts = self._conflicts.take_conflicts(used[order])
                self.lower_bound, self._contributions = float(amounts.sum()), amounts[order]
        return (PACKING_STEPS + 40) * (2e4 + 2.0 * usage.nnz)

    def _run_trials(
        self, fit: ActiveSet, trials: Trials, work_limit: float
    ) -> tuple[Trials, float]:
        """Return those of `trials` that `fit` completes within about `work_limit`, and the work."""
        count, problem = search_conflicts(fit, trials, work_limit), self._presolved.problem
        trials = Trials._make(array[:count] for array in trials)
        work = float(fit.state.work) + 3e4 * count
        if problem.norm != "l2":
            work += refine_multipliers(
                self._rows, problem, self.radius, trials.members, trials.multipliers
            )
        return trials, work

    def run_round(self, work_limit: float) -> float:
        """Search for conflicts within about `work_limit`, update the bound, and return the work."""
        batches = [self._create_trials(self._trial_count) for _ in self._fits]
        search = partial(self._run_trials, work_limit=min(ROUND_WORK, work_limit / len(batches)))
        with ThreadPoolExecutor(len(batches)) as executor:
            completed, works = zip(*executor.map(search, self._fits, batches), strict=True)
        max_count = max(len(each.members) for each in completed)
        self._trial_count = min(MIN_TRIAL_COUNT + 2 * max_count, MAX_TRIAL_COUNT)
        results = [(each.members, each.multipliers, each.final_weights) for each in completed]
        self.add_conflicts(*map(np.concatenate, zip(*results, strict=True)))
        return float(sum(works)) + self._solve_packing()

    def encode_proof(self, goal: float) -> bytes:
        """Return a tree that proves the lesser of `goal` and `lower_bound`: a subset for each of
        as few conflicts as it takes, and their sum."""
        sums = np.append(0.0, (1.0 - 1e-11) * np.cumsum(self._contributions))
        best, parts = self.best_conflicts.take_conflicts(sums[:-1] < goal), []
        gammas = self._rows.compute_gammas(best.members, best.multipliers)
        for k, is_member in enumerate(best.members != NO_ROW):
            rows, weight = best.members[k, is_member], self._contributions[k] / best.bounds[k]
            factors = best.loss_weights[k, is_member] / self._presolved.costs[rows]
            parts.append(encode_subset(weight, best.bounds[k], rows, factors))
            parts.append(encode_conflict(best.multipliers[k, is_member], gammas[k]))
        return b"".join([*parts, bytes([GROUP_LEAF_TAG])])
