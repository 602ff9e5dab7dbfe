"""One pass over the shared rows, which aggregates them while it loads the program.

With many rows, a copy per thread would take twenty times the data's memory, and every pivot would
be memory-bound. A scan reads each row once, and copies only those that it cannot aggregate.
"""

import math

import numpy as np

from rampmip.arrays import Ints
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    Vector,
    broadcast,
    compress_store,
    lane_indices,
    load,
    minimum,
    prefetch_element,
    reduce_min,
    reduce_sum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.basis import reset_basis
from rampmip.convex.dense import fill_zeros
from rampmip.convex.loss import (
    classify_ranges,
    compute_secant_offset,
    compute_secant_slope,
    compute_secant_width,
    evaluate_loss,
)
from rampmip.convex.program import (
    COST,
    DUAL_NORM,
    FIXING,
    LINEAR_TERM,
    ORIGINAL_INDEX,
    PERTURBATION,
    PROBED_LOWER_BOUND,
    ROW_NORM,
    Program,
    compute_perturbation,
)
from rampmip.convex.regulariser_terms import write_regulariser_rows
from rampmip.tree.bounds.ranges import prepare_box
from rampmip.tree.nodes.box import compute_margin_ranges
from rampmip.tree.nodes.shared_rows import SharedRows
from rampmip.tree.nodes.workspace import (
    LINEAR_TERM_ABSOLUTE_SUM,
    SAMPLE_MINIMISER,
    UNFIXED,
    Workspace,
)
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled, set_loss_flags

PREFETCH_DISTANCE = 32 * LANES


@kernel
def reset_program(program: Program, workspace: Workspace, active_row_count: int) -> None:
    """Set `active_row_count`, and clear the aggregated terms and the basis."""
    fill_zeros(workspace.vectors[LINEAR_TERM_ABSOLUTE_SUM])
    fill_zeros(program.vectors[LINEAR_TERM])
    workspace.node.constant_term, program.state.active_row_count = 0.0, active_row_count
    write_regulariser_rows(program)
    reset_basis(program.basis)


@inline
def _copy_rows(program: Program, row_indices: Ints, shared: SharedRows, cost_factor: float) -> None:
    """Fill in the active data rows, given their ORIGINAL_INDEX."""
    rows, first = program.rows, program.state.first_data_row
    for i in range(first, program.state.active_row_count):
        original_index, squared_norm = int(rows[ORIGINAL_INDEX, i]), 0.0
        data_row = original_index - first
        for j in range(len(shared.columns)):
            program.normals[j, i] = shared.columns[j, data_row]
            squared_norm += program.normals[j, i] ** 2
        rows[COST, i] = cost_factor * shared.costs[data_row]
        rows[DUAL_NORM, i], rows[ROW_NORM, i] = shared.dual_norms[data_row], math.sqrt(squared_norm)
        rows[PERTURBATION, i] = compute_perturbation(float(original_index))
        rows[FIXING, i], rows[PROBED_LOWER_BOUND, i] = UNFIXED, -np.inf
        row_indices[original_index] = i


@inline
def _add_to_partial_sums(shared: SharedRows, i: int, alpha: Vector) -> None:
    sums = shared.partial_sums
    for j in range(len(sums)):
        term = load(shared.columns, (j, i)) * alpha
        store(sums, (j, 0), load(sums, (j, 0)) + term)
        store(sums, (j, LANES), load(sums, (j, LANES)) + abs(term))


@inline
def _scan_rows(
    program: Program,
    workspace: Workspace,
    shared: SharedRows,
    proof: ProofBuffer,
    stride: int,
    linearise: bool,
) -> tuple[float, float]:
    """Scan one vector of rows in every `stride`, with `stride` times its cost. A row whose loss is
    not affine on the box is loaded; or, if `linearise`, the piece of its envelope at
    SAMPLE_MINIMISER is aggregated. The result is that of `linearise_rows`."""
    state, loss, geometry = program.state, workspace.loss, workspace.box.geometry
    size, row_count = shared.columns.shape
    first = active_row_count = state.first_data_row
    for j in range(size):
        fill_zeros(shared.partial_sums[j])
    residual_radius = prepare_box(program, workspace)[1]
    constant_term, loss_sum, min_widths = broadcast(0.0), broadcast(0.0), broadcast(np.inf)
    for start in range(stride // 2 * LANES, row_count, stride * LANES):
        i = min(start, row_count - LANES)  # the rows are not padded, so the last vector overlaps
        prefetch_index = i + PREFETCH_DISTANCE * stride
        prefetch_element(shared.costs, prefetch_index)
        prefetch_element(shared.dual_norms, prefetch_index)
        for j in range(size):
            prefetch_element(shared.columns, (j, prefetch_index))
        is_new = lane_indices(i) >= start
        cost = where(is_new, float(stride) * load(shared.costs, i), 0.0)
        ball_range = residual_radius * load(shared.dual_norms, i)
        lower, upper = compute_margin_ranges(
            geometry, program.regulariser, size, shared.columns, i, ball_range
        )
        is_capped, is_zero, is_on_ramp = classify_ranges(loss, lower, upper)
        if linearise:
            t = broadcast(0.0)
            for j in range(size):
                t += load(shared.columns, (j, i)) * workspace.vectors[SAMPLE_MINIMISER, j]
            loss_sum += cost * evaluate_loss(loss, t)
            has_loss = is_capped | (lower < 1.0) & ((t < 1.0) | (upper < 1.0))
            slope = compute_secant_slope(loss, lower, upper)
            min_widths = minimum(compute_secant_width(loss, lower, upper), min_widths)
        else:
            can_aggregate = broadcast(shared.is_pinned[start // LANES]) == 0.0
            has_loss, slope = (is_capped | is_on_ramp) & can_aggregate, broadcast(loss.ramp_slope)
            is_active = is_new & (where(has_loss | is_zero & can_aggregate, 1.0, 0.0) == 0.0)
            target, original_indices = (ORIGINAL_INDEX, active_row_count), lane_indices(first + i)
            active_row_count += compress_store(program.rows, target, original_indices, is_active)
        alpha = where(has_loss, where(is_capped, 0.0, cost * slope), 0.0)
        offset = compute_secant_offset(loss, cost, alpha, upper, is_capped)
        constant_term += where(has_loss, offset, 0.0)
        _add_to_partial_sums(shared, i, alpha)
        if is_enabled(proof):
            set_loss_flags(proof, start, to_bitmask(has_loss) >> start - i)
    reset_program(program, workspace, active_row_count)
    _copy_rows(program, workspace.row_indices, shared, stride)
    workspace.node.constant_term = reduce_sum(constant_term)
    absolute_sums = workspace.vectors[LINEAR_TERM_ABSOLUTE_SUM]
    for j in range(size):
        program.vectors[LINEAR_TERM, j] = -reduce_sum(load(shared.partial_sums, (j, 0)))
        absolute_sums[j] = reduce_sum(load(shared.partial_sums, (j, LANES)))
    state.work += row_count / stride * (0.7 + 0.2 * size) + active_row_count * (20.0 + size)
    return reduce_sum(loss_sum), reduce_min(min_widths)


@kernel
def load_sample(
    program: Program, workspace: Workspace, shared: SharedRows, proof: ProofBuffer, stride: int
) -> None:
    """Load one vector of rows in every `stride`. They are sorted, so the sample is stratified."""
    _scan_rows(program, workspace, shared, proof, stride, False)


@inline
def load_rows(
    program: Program, workspace: Workspace, shared: SharedRows, proof: ProofBuffer
) -> None:
    """Load every row that cannot be aggregated, for this node and its subtree."""
    load_sample(program, workspace, shared, proof, 1)
    for k in range(len(shared.is_pinned)):
        shared.is_pinned[k] = False
    workspace.node.is_loaded = True


@kernel
def linearise_rows(
    program: Program, workspace: Workspace, shared: SharedRows, proof: ProofBuffer
) -> tuple[float, float]:
    """Aggregate all rows into an affine minorant of their cost on the box. Return their exact cost
    at SAMPLE_MINIMISER, and the minimum secant width."""
    return _scan_rows(program, workspace, shared, proof, 1, True)
