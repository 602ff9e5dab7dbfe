"""A node's bound from the signs that its box fixes: the sum of the groups' bounds for those signs.

`reductions/groups.py` finds the groups and computes their lower bounds.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline, kernel
from rampmip.convex.dense import fill_zeros
from rampmip.convex.program import SolverState
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.box import Box
from rampmip.tree.nodes.decisions import LOWER_HALF, NO_BRANCHING, UPPER_HALF, Branching
from rampmip.tree.nodes.workspace import (
    GAIN_IF_NEGATIVE,
    GAIN_IF_POSITIVE,
    MAX_RESIDENT_ROWS,
    Workspace,
)

NEGATIVE, POSITIVE, UNKNOWN_SIGN = range(3)
MAX_SUPPORT = 4  # coordinates in a group
MAX_COORDINATES = 128
NO_COORDINATE = -1
# This fraction of a group's bound is added to the gains of its coordinates, so that where no sign
# raises the bound yet, the coordinate in the groups with the highest bounds is selected.
TIE_BREAK_WEIGHT = 0.1


class Groups(NamedTuple):
    """The first axis of both arrays is the group."""

    coordinates: Ints  # padded with NO_COORDINATE
    lower_bounds: Floats  # indexed by the coordinates' signs, read as a number in base 3

    @property
    def exist(self) -> bool:
        return len(self.lower_bounds) > 0

    @property
    def bound(self) -> float:
        """The bound with no sign fixed."""
        return float(self.lower_bounds[:, -1].sum())


NO_GROUPS = Groups(np.zeros((0, MAX_SUPPORT), np.int64), np.zeros((0, 3**MAX_SUPPORT)))


def is_sparse(presolved: PresolvedProblem) -> bool:
    """Return whether `presolved` can have groups. They omit the penalty, so it must have none."""
    coordinate_count, row_count = presolved.columns.shape
    is_too_large = coordinate_count > MAX_COORDINATES or row_count > MAX_RESIDENT_ROWS
    if presolved.problem.regulariser.is_penalised or is_too_large:
        return False
    max_support = np.count_nonzero(presolved.columns, axis=0).max()
    return bool(max_support <= min(MAX_SUPPORT, coordinate_count // 2))


@inline
def _get_sign(box: Box, j: int) -> int:
    if j == NO_COORDINATE or box.lower[j] < 0.0 < box.upper[j]:
        return UNKNOWN_SIGN
    return NEGATIVE if box.lower[j] < 0.0 else POSITIVE


@kernel
def compute_group_bound(
    state: SolverState, workspace: Workspace, groups: Groups
) -> tuple[float, Branching]:
    """Return the bound from `groups`, and the branching at zero with the best product score, if
    any. The work is added to `state`."""
    box, bound = workspace.box, 0.0
    negative_gains = workspace.vectors[GAIN_IF_NEGATIVE]
    positive_gains = workspace.vectors[GAIN_IF_POSITIVE]
    fill_zeros(negative_gains)
    fill_zeros(positive_gains)
    for group in range(len(groups.lower_bounds)):
        index = 0
        for k in range(MAX_SUPPORT):
            index = 3 * index + _get_sign(box, groups.coordinates[group, k])
        bound += groups.lower_bounds[group, index]
        baseline = (1.0 - TIE_BREAK_WEIGHT) * groups.lower_bounds[group, index]
        stride = 3**MAX_SUPPORT
        for k in range(MAX_SUPPORT):
            j, stride = groups.coordinates[group, k], stride // 3
            if j != NO_COORDINATE and _get_sign(box, j) == UNKNOWN_SIGN:
                negative_gains[j] += groups.lower_bounds[group, index - 2 * stride] - baseline
                positive_gains[j] += groups.lower_bounds[group, index - stride] - baseline
    kind, best_coordinate, best_score = NO_BRANCHING, 0, 0.0
    for j in range(state.coordinate_count):
        negative, positive = negative_gains[j], positive_gains[j]
        score = negative * positive + 1e-6 * (negative + positive) ** 2
        if score > best_score:
            kind = UPPER_HALF if positive < negative else LOWER_HALF
            best_coordinate, best_score = j, score
    state.work += 60.0 + 10.0 * len(groups.lower_bounds)
    return bound * (1.0 - workspace.constants.relative_rounding_error), (kind, best_coordinate, 0.0)
