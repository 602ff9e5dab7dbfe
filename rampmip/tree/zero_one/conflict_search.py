"""Branching on rows, with a bound from exact conflicts.

It searches data that are too wide for frames, and cells whose rows meet to within rounding error.
One row of each conflict is an error, so packing conflicts into the rows' costs gives a lower bound.
"""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes, Flags, Floats, Ints
from rampmip.convex.separation import (
    Conflict,
    Integers,
    estimate_separation,
    separate_exactly,
    to_floats,
    to_integers,
    whiten_rows,
)
from rampmip.model.signed_rows import SignedRows
from rampmip.tree.zero_one.frame import ERROR, FREE, REQUIRED
from rampmip.tree.zero_one.open_cones import split_cell_data

MAX_POOL_SIZE = 10_000
SAMPLE_ROWS_PER_COLUMN = 30  # in which a conflict is looked for first
SCANNED_ROWS_PER_SAMPLE = 5_000  # amortises the scan for the rows with a residual cost
MAX_CELL_WORK = 2e9  # beyond it, a cell's ties are left unresolved


class Packing(NamedTuple):
    bound: float
    conflicts: list[Conflict]
    residual_costs: Floats  # what the conflicts leave of each row's cost; infinite if required


def _create_cone_normals(lower: Floats, upper: Floats) -> Floats:
    """Return the normals of the cone over the box with these corners, of which one side is flat."""
    facet, identity = int(np.argmax(lower == upper)), np.eye(len(lower))
    axis, scale = np.sign(lower[facet]) * identity[facet], abs(lower[facet])
    normals = np.r_[
        scale * identity - np.outer(lower, axis), np.outer(upper, axis) - scale * identity
    ]
    return np.vstack([normals[normals.any(axis=1)], axis])


class ConflictPool:
    """The conflicts that are known in one cell.

    Args:
        rows: The problem.
        cell_data: The cell and its frame, as in an open node. With no frame, it is all of space.
    """

    def __init__(self, rows: SignedRows, cell_data: Floats) -> None:
        self._rows, self._conflicts, self.work = rows, deque[Conflict](maxlen=MAX_POOL_SIZE), 0.0
        lower, upper, self._axes = split_cell_data(cell_data, len(rows.columns))
        self._cone_normals = _create_cone_normals(lower, upper) if len(lower) else None
        self._occurrences = Counter[int]()
        self._rng = np.random.default_rng(0)

    @property
    def is_exhausted(self) -> bool:
        return self._cone_normals is not None and self.work > MAX_CELL_WORK

    @property
    def is_full(self) -> bool:
        return len(self._conflicts) == MAX_POOL_SIZE

    def _find_conflict(self, members: Ints) -> Conflict | bool:
        """Return a conflict among the rows `members`, or else whether they surely have none."""
        rows = self._rows.columns[:, members].T
        exact: Integers | None = None
        if self._cone_normals is not None:
            exact = np.vstack(
                [to_integers(rows) @ to_integers(self._axes.T), to_integers(self._cone_normals)]
            )
            rows = np.array([to_floats(row) for row in exact])
        self.work += 4e5 + 10.0 * rows.size * rows.shape[1]
        direction, support = estimate_separation(whiten_rows(rows)[0])
        if direction is not None:
            return True
        solution = None
        if exact is None:  # converting the support alone is much cheaper, and nearly always enough
            members, others = np.r_[members[support], np.delete(members, support)], len(support)
            support, rows = np.arange(others), self._rows.columns[:, members].T
            solution = separate_exactly(to_integers(rows[support]), support)
        if not isinstance(solution, Conflict):
            solution = separate_exactly(to_integers(rows) if exact is None else exact, support)
        if not isinstance(solution, Conflict):
            self.work += 1e3 * len(support) ** 3
            return solution is not None
        word_count = 1 + max(solution.multipliers).bit_length() / 256
        self.work += 300.0 * len(solution.rows) ** 2 * rows.shape[1] * word_count**1.6
        is_row = solution.rows < len(members)
        return Conflict(members[solution.rows[is_row]], solution.multipliers[is_row])

    def pack_known_conflicts(self, statuses: Bytes) -> Packing:
        """Return a packing of the pool for a node with `statuses`; few free rows come first."""
        costs, is_free = self._rows.costs, statuses == FREE
        residual_costs = np.where(statuses == REQUIRED, np.inf, costs * is_free)
        packing = Packing(self._rows.constant + costs @ (statuses == ERROR), [], residual_costs)
        self.work += 1e5 + 5e3 * len(self._conflicts) + 10.0 * len(costs)
        for conflict in sorted(self._conflicts, key=lambda each: is_free[each.rows].sum()):
            packing = _add_conflict(packing, conflict)
        return packing

    def extend_packing(
        self, packing: Packing, cutoff: float, work_limit: float
    ) -> tuple[Packing, Flags | None]:
        """Add new conflicts to `packing` until it reaches `cutoff`, or `work_limit` is spent. Also
        return the rows with a residual cost, if one predictor has them all correct."""
        stop_work = self.work + work_limit
        sample_size = SAMPLE_ROWS_PER_COLUMN * len(self._rows.columns)
        samples_until_scan = 0
        while packing.bound < cutoff and (self.work < stop_work or not packing.conflicts):
            if not samples_until_scan:
                members = np.flatnonzero(packing.residual_costs)
                samples_until_scan = 1 + len(members) // SCANNED_ROWS_PER_SAMPLE
                self.work += 10.0 * len(packing.residual_costs)
            samples_until_scan -= 1
            sample = self._rng.choice(members, min(sample_size, len(members)), replace=False)
            sample = sample[packing.residual_costs[sample] != 0.0]  # `members` may be stale
            outcome = self._find_conflict(sample) if len(sample) else True
            if isinstance(outcome, Conflict):
                packing = _add_conflict(packing, outcome)
                self._conflicts.append(outcome)
                self._occurrences.update(outcome.rows.tolist())
            elif outcome and sample_size < len(members):
                sample_size *= 4
            else:
                return packing, packing.residual_costs > 0.0 if outcome else None
        return packing, None

    def select_row(self, packing: Packing, statuses: Bytes) -> int:
        """Return the most frequent free row of the conflict in `packing` that has the fewest."""
        free_rows = (each.rows[statuses[each.rows] == FREE].tolist() for each in packing.conflicts)
        return int(max(min(free_rows, key=len), key=self._occurrences.__getitem__))


def _add_conflict(packing: Packing, conflict: Conflict) -> Packing:
    """Move the least residual cost of the rows of `conflict` to the bound. Modifies `packing`."""
    cost = packing.residual_costs[conflict.rows].min()
    if cost == 0.0 or packing.bound == np.inf:
        return packing
    packing.conflicts.append(conflict)
    if cost < np.inf:
        packing.residual_costs[conflict.rows] -= cost
    return packing._replace(bound=packing.bound + cost)
