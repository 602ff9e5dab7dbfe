"""Margin bounds that an uncapped row implies for the rows near it.

If row k is uncapped and row i has the same label, the intercept cancels in t_i - t_k, so
t_i >= cap_threshold - norm(w) * distance(i, k), in the dual norm. With many features, boxes stay
large, and this is by far the tightest bound on t_i.
"""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import kernel
from rampmip.compiled.simd import LANES, aligned_zeros, load, minimum, store, where
from rampmip.convex.program import SolverState
from rampmip.convex.regulariser import KernelRegulariser, compute_dual_distances
from rampmip.model.presolve import PresolvedProblem

# With more rows, row branching is too rare for these bounds to help. The checker has this limit.
MAX_ROWS = 4_096


def create_neighbour_points(presolved: PresolvedProblem, first_row: int, capacity: int) -> Floats:
    """Return y x, indexed by feature and ORIGINAL_INDEX, followed by the labels that must match.

    The data start at `first_row` of `capacity` entries. Above `MAX_ROWS`, there are no entries.
    """
    problem, row_count = presolved.problem, len(presolved.costs)
    signed_rows = aligned_zeros(len(presolved.axes) + 1, capacity if row_count <= MAX_ROWS else 0)
    if signed_rows.size:
        signs, data = problem.y[presolved.source_rows], signed_rows[:, first_row:][:, :row_count]
        data[:-1] = signs * problem.X[presolved.source_rows].T
        data[-1] = signs * problem.fit_intercept
    return signed_rows


@kernel
def update_neighbour_distances(
    regulariser: KernelRegulariser,
    state: SolverState,
    signed_rows: Floats,
    distances: Floats,
    row: int,
) -> None:
    """Update each row's entry in `distances`, to its nearest uncapped row, for the new `row`."""
    d = regulariser.feature_count
    for i in range(state.first_data_row, len(distances), LANES):
        distance = compute_dual_distances(regulariser, signed_rows, i, row)
        distance = where(load(signed_rows, (d, i)) == signed_rows[d, row], distance, np.inf)
        store(distances, i, minimum(distance, load(distances, i)))
    state.work += len(distances) * (0.2 + 0.05 * d)
