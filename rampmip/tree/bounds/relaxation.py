"""The convex relaxation of a node, from its margin ranges and fixed rows."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    lane_indices,
    load,
    reduce_sum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.loss import classify_ranges, compute_secant_slope
from rampmip.convex.program import (
    BREAKPOINT_0,
    BREAKPOINT_1,
    COST,
    FIXING,
    LINEAR_TERM,
    ORIGINAL_INDEX,
    PERSISTENT_FIELD_COUNT,
    PERTURBATION,
    SLOPE_0,
    SLOPE_1,
    SLOPE_2,
    Program,
)
from rampmip.convex.regulariser import L2_BALL
from rampmip.tree.nodes.workspace import (
    CAPPED,
    LINEAR_TERM_ABSOLUTE_SUM,
    MARGIN_LOWER,
    MARGIN_UPPER,
    ROW_SCRATCH_0,
    ROW_SCRATCH_1,
    UNCAPPED,
    UNFIXED,
    Workspace,
    load_capped_upper,
)
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled, set_loss_flag

ACTIVE, ZERO_LOSS, AFFINE = 0.0, 1.0, 2.0  # a row's class; the last two are aggregated


@inline
def add_weighted_rows(
    program: Program, weights: Floats, sums: Floats, absolute_sums: Floats
) -> None:
    """Add sum_i weights[i] a_i over the active data rows to `sums`, and the terms' absolute values
    to `absolute_sums`, which scale the rounding error."""
    for j in range(len(program.normals)):
        term_sum, absolute_sum = broadcast(0.0), broadcast(0.0)
        for i in range(program.state.first_data_row, program.state.active_row_count, LANES):
            term = load(program.normals, (j, i)) * load(weights, i)
            term_sum += term
            absolute_sum += abs(term)
        sums[j] += reduce_sum(term_sum)
        absolute_sums[j] += reduce_sum(absolute_sum)


@inline
def _swap_rows(program: Program, workspace: Workspace, i: int, k: int) -> None:
    """Swap rows `i` and `k`. Only row `k`, which stays active, keeps its margin range."""
    rows, normals, row_data = program.rows, program.normals, workspace.row_data
    for j in range(len(normals)):
        normals[j, i], normals[j, k] = normals[j, k], normals[j, i]
    for field in range(PERSISTENT_FIELD_COUNT):
        rows[field, i], rows[field, k] = rows[field, k], rows[field, i]
    row_data[MARGIN_LOWER, i] = row_data[MARGIN_LOWER, k]
    row_data[MARGIN_UPPER, i] = row_data[MARGIN_UPPER, k]
    workspace.row_indices[int(rows[ORIGINAL_INDEX, i])] = i
    workspace.row_indices[int(rows[ORIGINAL_INDEX, k])] = k


@inline
def aggregate_affine_rows(program: Program, workspace: Workspace, proof: ProofBuffer) -> None:
    """Add each row whose loss is affine on the node, and hence on its subtree, to the constant and
    linear terms, and move it after the active rows."""
    state, rows, row_data, loss = program.state, program.rows, workspace.row_data, workspace.loss
    slopes, classes = row_data[ROW_SCRATCH_0], row_data[ROW_SCRATCH_1]
    first, row_count = state.first_data_row, state.active_row_count
    constant_term, any_aggregated, any_on_ramp = broadcast(0.0), 0, 0
    for i in range(first, row_count, LANES):
        lower, upper = load(row_data, (MARGIN_LOWER, i)), load(row_data, (MARGIN_UPPER, i))
        cost, fixing = load(rows, (COST, i)), load(rows, (FIXING, i))
        is_active = lane_indices(i) < row_count
        is_capped, is_zero, is_on_ramp = classify_ranges(loss, lower, upper)
        # A fixed row is aggregated only if its range makes its hard constraint redundant.
        has_cost = is_active & (cost > 0.0)
        is_capped = is_capped & has_cost & (fixing <= UNFIXED)
        is_on_ramp = is_on_ramp & has_cost & (fixing >= UNFIXED)
        is_zero = is_active & (is_zero & (fixing >= UNFIXED) | (cost == 0.0))
        constant_term += where(is_capped, loss.cap, where(is_on_ramp, loss.ramp_slope, 0.0)) * cost
        store(slopes, i, where(is_capped, 0.0, where(is_on_ramp, -loss.ramp_slope, 0.0)) * cost)
        store(classes, i, where(is_capped | is_on_ramp, AFFINE, where(is_zero, ZERO_LOSS, ACTIVE)))
        any_aggregated |= to_bitmask(is_capped | is_zero | is_on_ramp)
        any_on_ramp |= to_bitmask(is_on_ramp)
    if any_on_ramp:
        absolute_sums = workspace.vectors[LINEAR_TERM_ABSOLUTE_SUM]
        add_weighted_rows(program, slopes, program.vectors[LINEAR_TERM], absolute_sums)
    if not any_aggregated:
        return
    workspace.node.constant_term += reduce_sum(constant_term)
    for row in range(first, row_count if is_enabled(proof) else first):
        if classes[row] != ACTIVE:
            set_loss_flag(proof, int(rows[ORIGINAL_INDEX, row]) - first, classes[row] == AFFINE)
    i = first
    while i < row_count:
        if classes[i] != ACTIVE:
            row_count -= 1
            while row_count > i and classes[row_count] != ACTIVE:
                row_count -= 1
            if row_count > i:
                _swap_rows(program, workspace, i, row_count)
        i += 1
    state.active_row_count = row_count


@inline
def write_relaxation(program: Program, workspace: Workspace) -> None:
    """Define h_i: an unfixed row's convex envelope, a fixed row's exact cost with a hard
    constraint, and the box's hard constraints."""
    state, rows, row_data, loss = program.state, program.rows, workspace.row_data, workspace.loss
    for i in range(state.first_data_row, state.active_row_count, LANES):
        lower, upper = load(row_data, (MARGIN_LOWER, i)), load(row_data, (MARGIN_UPPER, i))
        cost, shift = load(rows, (COST, i)), load(rows, (PERTURBATION, i))
        fixing = load(rows, (FIXING, i))
        is_uncapped, is_capped, is_unfixed = fixing == UNCAPPED, fixing == CAPPED, fixing == UNFIXED
        secant_slope = 0.0 - cost * compute_secant_slope(loss, lower, upper)
        fixed_slope = where(is_uncapped, -loss.ramp_slope * cost, 0.0)
        reaches_one = is_unfixed & (upper >= 1.0)
        is_hinge = reaches_one if loss.is_step else reaches_one | is_uncapped
        hinge_breakpoint = where(is_hinge, 1.0 + shift, np.inf)
        capped_upper = load_capped_upper(program, workspace, i) + shift
        store(rows, (BREAKPOINT_0, i), where(is_uncapped, loss.cap_threshold - shift, -np.inf))
        store(rows, (BREAKPOINT_1, i), where(is_capped, capped_upper, hinge_breakpoint))
        store(rows, (SLOPE_0, i), broadcast(-np.inf))
        store(rows, (SLOPE_1, i), where(is_unfixed, secant_slope, fixed_slope))
        store(rows, (SLOPE_2, i), where(is_capped, np.inf, 0.0))
    for j in range(state.coordinate_count):
        # Coefficient bounds can intersect exactly on the sphere, where no multipliers exist.
        slack = rows[PERTURBATION, j] if program.regulariser.form == L2_BALL else 0.0
        rows[BREAKPOINT_0, j] = workspace.box.lower[j] - slack
        rows[BREAKPOINT_1, j] = workspace.box.upper[j] + slack
