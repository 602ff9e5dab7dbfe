"""The leaf of a box: the multipliers of its dual bound.

Most multipliers are zero or the slope of a row's secant, which the checker derives itself. These
take one bit each, and the others are written explicitly.
"""

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    lane_indices,
    load,
    minimum,
    reduce_min,
    store_scalar,
    where,
)
from rampmip.convex.loss import MIN_ENVELOPE_WIDTH, compute_secant_width
from rampmip.convex.program import FIXING, ORIGINAL_INDEX, PIECE, SUBGRADIENT, Program
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.nodes.box import CENTRE, HALF_WIDTH
from rampmip.tree.nodes.workspace import (
    CAPPED,
    DOMINATED,
    GAMMA,
    INFEASIBLE,
    MARGIN_LOWER,
    MARGIN_UPPER,
    Workspace,
)
from rampmip.tree.proof.buffer import ProofBuffer, set_loss_flag, write_scalar
from rampmip.tree.proof.encoder import DOMINATED_TAG, LEAF_TAG

MULTIPLIER_SIZE = 12  # bytes: a row and its alpha


def compute_max_leaf_size(row_count: int, coordinate_count: int) -> int:
    """Return the maximum bytes per node, for `row_count` rows and `coordinate_count` columns."""
    return 48 + row_count // 8 + MULTIPLIER_SIZE * row_count + 32 * coordinate_count


@inline
def bound_secant_error(
    program: Program, workspace: Workspace, absolute_sum: float, min_secant_width: float
) -> float:
    """Return a bound on the change in a dual bound, whose terms have this `absolute_sum`, when the
    checker derives the secants from margin ranges that are not widened for rounding error.

    It is significant in a very large box, and where the ball leaves a narrow range: a secant of
    `min_secant_width` has an ill-conditioned slope, and is extrapolated over the whole box.
    """
    constants, loss, geometry = workspace.constants, workspace.loss, workspace.box.geometry
    max_l1_norm, width_sum = 0.0, 0.0
    for j in range(program.state.coordinate_count):
        max_l1_norm += abs(geometry[CENTRE, j]) + geometry[HALF_WIDTH, j]
        width_sum += 2.0 * geometry[HALF_WIDTH, j]
    range_error = (len(program.normals) + 8) * 1e-15 * (1.0 + constants.max_row_norm * max_l1_norm)
    relative_error = range_error / (
        MIN_ENVELOPE_WIDTH if loss.is_step else 1.0 - loss.cap_threshold
    )
    if is_penalised(program.regulariser):  # the ranges then depend on a difference of costs
        limit = workspace.task.objective_limit
        max_penalty = limit - workspace.node.capped_cost
        cancellation_error = 4.0 * constants.relative_rounding_error * limit / max_penalty
        range_error += cancellation_error * constants.max_row_norm * max_l1_norm
        relative_error += cancellation_error
    if loss.is_step:
        return relative_error * absolute_sum if min_secant_width > range_error else np.inf
    slope_error = range_error / min_secant_width * constants.exact_penalty_weight
    return relative_error * absolute_sum + slope_error * width_sum


@inline
def _can_use_implicit_secants(program: Program, workspace: Workspace, bound: float) -> bool:
    """Return whether the checker's secants are close enough to the solver's to prove `bound`."""
    task, row_data, row_count = workspace.task, workspace.row_data, program.state.active_row_count
    min_widths = broadcast(np.inf)
    for i in range(program.state.first_data_row, row_count, LANES):
        lower, upper = load(row_data, (MARGIN_LOWER, i)), load(row_data, (MARGIN_UPPER, i))
        width = compute_secant_width(workspace.loss, lower, upper)
        min_widths = minimum(where(lane_indices(i) < row_count, width, np.inf), min_widths)
    slack = max(0.0, bound - task.cutoff) + 0.1 * min(task.gap, 5e-7) * min(bound, task.cutoff)
    absolute_sum = workspace.node.bound_absolute_sum
    return bound_secant_error(program, workspace, absolute_sum, reduce_min(min_widths)) < slack


@inline
def _write_multiplier(proof: ProofBuffer, data_row: int, alpha: float) -> None:
    write_scalar(proof, np.uint32(data_row))
    write_scalar(proof, alpha)


@kernel
def encode_leaf(proof: ProofBuffer, program: Program, workspace: Workspace, bound: float) -> None:
    """Append the leaf that proves `bound` for the node just solved. `proof` must be enabled."""
    rows, first = program.rows, program.state.first_data_row
    write_scalar(proof, np.uint8(DOMINATED_TAG if bound == DOMINATED else LEAF_TAG))
    if bound == DOMINATED:
        return
    flags_offset = proof.state.length
    proof.state.length += len(proof.loss_flags)
    for j in range(program.regulariser.feature_count):
        write_scalar(proof, 0.0 if bound == INFEASIBLE else workspace.vectors[GAMMA, j])
    count_offset = proof.state.length
    proof.state.length += 4
    if bound == INFEASIBLE:
        _write_multiplier(
            proof, int(rows[ORIGINAL_INDEX, workspace.node.infeasible_row]) - first, 0.0
        )
    else:
        uses_secants = _can_use_implicit_secants(program, workspace, bound)
        for i in range(first, program.state.active_row_count):
            data_row, piece = int(rows[ORIGINAL_INDEX, i]) - first, rows[PIECE, i]
            set_loss_flag(proof, data_row, piece == 1.0)
            is_implicit = (
                uses_secants if piece == 1.0 else piece == 2.0 and rows[FIXING, i] != CAPPED
            )
            if not is_implicit:
                _write_multiplier(proof, data_row, -rows[SUBGRADIENT, i])
    multiplier_count = (proof.state.length - count_offset - 4) // MULTIPLIER_SIZE
    store_scalar(proof.data, count_offset, np.uint32(multiplier_count))
    for byte in range(len(proof.loss_flags)):
        proof.data[flags_offset + byte] = proof.loss_flags[byte]
