"""A node's Lagrangian lower bound, computed from the multipliers alone.

For any alpha_i, the row's cost is at least phi_i - alpha_i t_i, where phi_i is the minimum of
cost + alpha_i t over the row's range. For any gamma, the regulariser is at least
<gamma, w> - conjugate(gamma). The sum is linear in z, and minimal at a corner of the box.
So a failed or unfinished solve weakens the bound, but never invalidates it.
"""

import sys

import numpy as np

from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    lane_indices,
    load,
    maximum,
    minimum,
    reduce_sum,
    store,
    where,
)
from rampmip.convex.dense import copy_array
from rampmip.convex.loss import compute_minorant_offsets, evaluate_envelope, evaluate_loss
from rampmip.convex.program import (
    ACTIVITY,
    COST,
    FIXING,
    LINEAR_TERM,
    POINT,
    SLOPE_1,
    SUBGRADIENT,
    Program,
)
from rampmip.convex.regulariser import compute_conjugate
from rampmip.convex.regulariser_terms import evaluate_penalty, write_regulariser_multipliers
from rampmip.tree.bounds.relaxation import add_weighted_rows
from rampmip.tree.nodes.workspace import (
    CAPPED,
    ENVELOPE_ERROR,
    GAMMA,
    LINEAR_TERM_ABSOLUTE_SUM,
    MARGIN_UPPER,
    REDUCED_COST,
    REDUCED_COST_ABSOLUTE_SUM,
    UNCAPPED,
    UNFIXED,
    Workspace,
    load_capped_upper,
)

NO_BOUND = -sys.float_info.max


@inline
def _sum_minorant_offsets(program: Program, workspace: Workspace) -> tuple[float, float]:
    """Return the sum of the phi_i, and the absolute sum of its terms. Each alpha_i must lie within
    the slopes of the row's relaxation, which `solve_program` guarantees."""
    state, rows, loss = program.state, program.rows, workspace.loss
    offset_sum, absolute_sum = broadcast(0.0), broadcast(0.0)
    for i in range(state.first_data_row, state.active_row_count, LANES):
        alpha, cost = 0.0 - load(rows, (SUBGRADIENT, i)), load(rows, (COST, i))
        fixing, upper = load(rows, (FIXING, i)), load(workspace.row_data, (MARGIN_UPPER, i))
        is_active = lane_indices(i) < state.active_row_count
        capped_upper = load_capped_upper(program, workspace, i)
        unfixed, uncapped, capped = compute_minorant_offsets(loss, cost, alpha, upper, capped_upper)
        offset = where(fixing == UNCAPPED, uncapped, where(fixing == CAPPED, capped, unfixed))
        offset_sum += where(is_active, offset, 0.0)
        max_fixed_margin = maximum(abs(capped_upper), abs(loss.cap_threshold))
        max_margin = 2.0 + where(fixing == UNFIXED, abs(minimum(upper, 1.0)), max_fixed_margin)
        absolute_sum += where(is_active, abs(offset) + abs(alpha) * max_margin, 0.0)
    return reduce_sum(offset_sum), 2.0 * reduce_sum(absolute_sum)


@inline
def compute_dual_bound(program: Program, workspace: Workspace) -> float:
    """Return the bound minus its rounding error, and write GAMMA and the reduced costs."""
    box, vectors, node = workspace.box, workspace.vectors, workspace.node
    constants, feature_count = workspace.constants, program.regulariser.feature_count
    reduced_costs, absolute_sums = vectors[REDUCED_COST], vectors[REDUCED_COST_ABSOLUTE_SUM]
    gamma = vectors[GAMMA]
    offset_sum, absolute_sum = _sum_minorant_offsets(program, workspace)
    copy_array(program.vectors[LINEAR_TERM], reduced_costs)
    copy_array(vectors[LINEAR_TERM_ABSOLUTE_SUM], absolute_sums)
    add_weighted_rows(program, program.rows[SUBGRADIENT], reduced_costs, absolute_sums)
    write_regulariser_multipliers(program, gamma)
    conjugate = compute_conjugate(program.regulariser, gamma)
    bound = node.constant_term + offset_sum - conjugate
    absolute_sum = absolute_sum + node.constant_term + conjugate
    for j in range(program.state.coordinate_count):
        if j < feature_count:
            for k in range(feature_count) if constants.is_rotated else range(j, j + 1):
                reduced_costs[j] += program.axes[j, k] * gamma[k]
                absolute_sums[j] += abs(program.axes[j, k] * gamma[k])
        bound += min(reduced_costs[j] * box.lower[j], reduced_costs[j] * box.upper[j])
        absolute_sum += absolute_sums[j] * max(abs(box.lower[j]), abs(box.upper[j]))
    node.bound_absolute_sum = absolute_sum
    bound -= constants.relative_rounding_error * absolute_sum
    return bound if abs(bound) < np.inf else NO_BOUND  # also for a NaN from a failed solve


@inline
def evaluate_minimiser(program: Program, workspace: Workspace) -> float:
    """Return the objective at z, if z is in the box. Write each row's ENVELOPE_ERROR, and the
    relaxation's value."""
    state, rows, row_data, loss = program.state, program.rows, workspace.row_data, workspace.loss
    z, loss_sum, relaxation_error = program.vectors[POINT], broadcast(0.0), broadcast(0.0)
    for i in range(state.first_data_row, state.active_row_count, LANES):
        t, cost = load(rows, (ACTIVITY, i)), load(rows, (COST, i))
        slope, upper = load(rows, (SLOPE_1, i)), load(row_data, (MARGIN_UPPER, i))
        is_active = lane_indices(i) < state.active_row_count
        row_loss = cost * evaluate_loss(loss, t)
        error = maximum(row_loss - evaluate_envelope(loss, cost, slope, upper, t), 0.0)
        error = where(is_active & (load(rows, (FIXING, i)) == UNFIXED), error, 0.0)
        store(row_data, (ENVELOPE_ERROR, i), error)
        loss_sum += where(is_active, row_loss, 0.0)
        relaxation_error += error
    objective = workspace.node.constant_term + reduce_sum(loss_sum) + evaluate_penalty(program, z)
    for j in range(state.coordinate_count):
        objective += program.vectors[LINEAR_TERM, j] * z[j]
    workspace.node.relaxation_value = objective - reduce_sum(relaxation_error)
    return objective
