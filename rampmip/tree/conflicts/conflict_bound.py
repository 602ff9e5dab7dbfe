"""The conflict bound. A smaller ball has smaller conflicts, so the penalised form is split into
shells: between two radii, the objective is at least the inner one's penalty plus the conflicts'
bound within the outer one. The shell with the lowest bound gets the work."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.tolerances import round_up_bound
from rampmip.tree.conflicts.pool import ConflictPool
from rampmip.tree.proof.encoder import encode_shell

MIN_COORDINATES = 6  # with fewer, large subsets are easy to solve
MAX_ROWS, MAX_ENTRIES = 5_000, 1_000_000  # each step of the search reads all rows
MAX_SHELLS = 16
ROUNDS_PER_IMPORT = 2  # of the conflicts of the adjacent shells
# After this many rounds a shell is split if its range of penalties is so many times their gain,
# and at least this fraction of its bound.
ROUNDS_PER_SPLIT, MIN_WIDTH_OVER_GAIN, MIN_RELATIVE_WIDTH = 4, 5.0, 0.02


class SavedConflicts(NamedTuple):
    """The first axis of every array is the conflict. Resuming proves them again."""

    members: Ints
    multipliers: Floats
    search_weights: Floats
    radii: Floats  # of their pools


@dataclass
class Shell:
    min_penalty: float  # at the inner radius
    pool: ConflictPool  # for the outer radius
    round_count: int = 0
    previous_bound: float = 0.0  # of the pool, when a split was last considered


def can_use_conflicts(presolved: PresolvedProblem) -> bool:
    """Return whether `presolved` has a size at which the conflict bound can be of use."""
    coordinate_count, row_count = presolved.columns.shape
    is_small = row_count <= MAX_ROWS and presolved.columns.size <= MAX_ENTRIES
    return coordinate_count >= MIN_COORDINATES and is_small


class ConflictBound:
    """Shells that cover the ball, from the inside out. The bounded form has only one.

    Args:
        presolved: The problem.
        thread_count: The number of threads that search for conflicts.
        saved: The conflicts of an earlier run, if any.
    """

    def __init__(
        self,
        presolved: PresolvedProblem,
        thread_count: int,
        saved: SavedConflicts | None = None,
    ) -> None:
        problem = presolved.problem
        self._regulariser = problem.regulariser
        self._step_count: float | None = None  # per unit of the rows' cost in a shell
        if problem.C is not None and problem.loss_function.is_step:
            self._step_count = None if (problem.weights % 1.0).any() else 1.0 / problem.C
        self.shells = [Shell(0.0, ConflictPool(presolved, thread_count))]
        if saved is None:
            return
        for radius in np.unique(saved.radii)[::-1].tolist():
            if self._regulariser.is_penalised and 0.0 < radius < presolved.radius:
                self._split_shell(0, radius)
        for shell in self.shells:
            shell.pool.add_conflicts(
                *(each[saved.radii == shell.pool.radius] for each in saved[:3])
            )

    @property
    def lower_bound(self) -> float:
        """It is reduced by more than the rounding errors of the sums."""
        return (1.0 - 1e-9) * min(map(self._compute_bound, self.shells))

    def _compute_bound(self, shell: Shell) -> float:
        """With a step loss and integer weights, the rows' cost is a multiple of C."""
        return shell.min_penalty + round_up_bound(shell.pool.lower_bound, self._step_count)

    def _compute_penalty(self, radius: float) -> float:
        return self._regulariser.compute_penalty(np.array([radius]))

    def _split_shell(self, index: int, radius: float) -> None:
        outer = self.shells[index]
        inner = Shell(
            outer.min_penalty, outer.pool.restrict_to_ball(radius), 0, outer.pool.lower_bound
        )
        self.shells.insert(index, inner)
        outer.min_penalty = self._compute_penalty(radius)

    def run_round(self, work_limit: float) -> float:
        """Improve the lowest shell within about `work_limit`, and return the work."""
        index = int(np.argmin(list(map(self._compute_bound, self.shells))))
        shell, pool = self.shells[index], self.shells[index].pool
        for other in self.shells[max(0, index - 1) : index + 2]:
            if other is not shell and shell.round_count % ROUNDS_PER_IMPORT == 0:
                best = other.pool.best_conflicts
                pool.add_conflicts(best.members, best.multipliers, best.search_weights)
        work = pool.run_round(work_limit)
        shell.round_count += 1
        if shell.round_count % ROUNDS_PER_SPLIT == 0 and len(self.shells) < MAX_SHELLS:
            gain, shell.previous_bound = pool.lower_bound - shell.previous_bound, pool.lower_bound
            width = self._compute_penalty(pool.radius) - shell.min_penalty
            min_width = MIN_RELATIVE_WIDTH * self._compute_bound(shell)
            if width > max(MIN_WIDTH_OVER_GAIN * gain, min_width):
                penalty = shell.min_penalty + 0.5 * min(width, pool.lower_bound or width)
                self._split_shell(index, self._regulariser.compute_max_norm(penalty))
        return work

    def export_conflicts(self) -> SavedConflicts:
        """Return the conflicts that prove the bound."""
        parts = []
        for pool in (shell.pool for shell in self.shells):
            best = pool.best_conflicts
            radii = np.full(len(best.bounds), pool.radius)
            parts.append((best.members, best.multipliers, best.search_weights, radii))
        return SavedConflicts._make(map(np.concatenate, zip(*parts, strict=True)))

    def list_proof_parts(self) -> list[bytes]:
        """Return the proof of `lower_bound`."""
        if not self._regulariser.is_penalised:
            return [self.shells[0].pool.encode_proof(self.lower_bound)]
        parts: list[bytes] = []
        for shell in self.shells:
            goal = max(0.0, (1.0 + 1e-12) * self.lower_bound - shell.min_penalty)
            parts += encode_shell(shell.pool.radius, goal), shell.pool.encode_proof(goal)
        return parts
