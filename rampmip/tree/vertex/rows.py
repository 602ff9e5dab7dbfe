"""The active rows of a projective box: their shortfalls, and dropping those with an affine loss."""

import math

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    NARROW_LANES,
    broadcast,
    count_bits,
    find_first_lane,
    load,
    reduce_sum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.dense import fill_zeros
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.proof.vertex_nodes import DROP_CAPPED, DROP_SLOPED, DROP_ZERO, KEEP
from rampmip.tree.vertex.cell import CENTRE, HALF_WIDTH, LOWER, ROOT_WIDTH, SCALE_GRADIENT, UPPER
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    ALPHA,
    COST,
    DROP_CODE,
    FEATURE_MAGNITUDE,
    INVERSE_DEVIATION,
    MAGNITUDE,
    MARGIN_RANGE,
    MULTIPLIER,
    NORMALS,
    ROW_INDEX,
    ROW_SCRATCH_0,
    SHORTFALL,
    SIDE_SCALE_SLOPE,
    SIDE_WIDTH,
    SINGLE_CENTRE,
    VertexWorkspace,
)

# Of a row's MAGNITUDE: 64 roundings of float32, where a range takes at most 2 * 15 + 6. The rest
# is the slack that the checker's fixed-point arithmetic needs.
DROP_TOLERANCE = 2.0**-18
MAX_KEPT_FRACTION = 0.8  # of the active rows, for a new list to be worth its copying
# Dropping a row as zero is always valid. So a row with no multiplier is dropped speculatively once
# its shortfall is this fraction of its range below 0, and restored after so many levels.
SPECULATION_THRESHOLD, SPECULATION_LEVELS = 0.35, 8


@inline
def set_active_rows(workspace: VertexWorkspace, start: int, count: int) -> None:
    """Make the list of `count` rows at `start` of the stack the active one."""
    state = workspace.state
    state.row_start, state.row_count = start, count
    state.padded_row_count = (count + NARROW_LANES - 1) & -NARROW_LANES


@inline
def restore_rows(workspace: VertexWorkspace) -> None:
    """Make every row active."""
    set_active_rows(workspace, 0, len(workspace.costs))
    fill_zeros(workspace.vectors[AFFINE_TERM])
    workspace.state.speculation_depth = 0


@inline
def restore_rows_with_multipliers(workspace: VertexWorkspace) -> None:
    """Make every row active. Those that were keep their multipliers."""
    data, state, zero = workspace.row_data, workspace.state, broadcast(np.float32(0.0))
    start, count = state.row_start, state.row_count
    restore_rows(workspace)
    for i in range(0, state.padded_row_count, NARROW_LANES):
        store(data, (ROW_SCRATCH_0, i), load(data, (ALPHA, i)))
        store(data, (ALPHA, i), zero)
    for i in range(count):
        data[ALPHA, np.uint32(workspace.rows[ROW_INDEX, start + i])] = data[ROW_SCRATCH_0, i]


@inline
def _write_cell_constants(workspace: VertexWorkspace) -> None:
    """Write the cell's geometry in float32, and the factors of the rows' magnitudes."""
    cell, sides, state, d = (
        workspace.cell,
        workspace.side_data,
        workspace.state,
        len(workspace.axes),
    )
    vectors, state.feature_extent = cell.vectors, 0.0
    for j in range(d):
        extent = max(-vectors[LOWER, j], vectors[UPPER, j]) / (vectors[ROOT_WIDTH, j] + 1e-300)
        state.feature_extent = max(state.feature_extent, extent)
    state.intercept_term = state.intercept_magnitude * max(-vectors[LOWER, d], vectors[UPPER, d])
    for j in range(cell.state.coordinate_count):
        sides[SINGLE_CENTRE, j] = vectors[CENTRE, j]
    for k in range(cell.state.dimension):
        sides[SIDE_WIDTH, k] = half_width = vectors[HALF_WIDTH, cell.sides[k]]
        sides[SIDE_SCALE_SLOPE, k] = half_width * vectors[SCALE_GRADIENT, cell.sides[k]]


@kernel
def update_shortfalls(workspace: VertexWorkspace, may_speculate: bool) -> None:
    """Write each active row's shortfall at the centre, its ranges and its drop code, and give the
    rows that could be dropped the multiplier that makes their term exact."""
    _write_cell_constants(workspace)
    cell, rows, data, state = workspace.cell, workspace.rows, workspace.row_data, workspace.state
    loss, start, size = workspace.loss, state.row_start, cell.state.coordinate_count
    scale, dimension = np.float32(cell.state.scale), cell.state.dimension
    ramp_width, sides = np.float32(1.0 - loss.cap_threshold), workspace.side_data
    scale_range = np.float32(cell.state.scale_range)
    threshold_range = np.float32(abs(loss.cap_threshold) * cell.state.scale_range)
    offset = np.float32(state.intercept_term + cell.state.scale_absolute_sum)
    extent = np.float32(state.feature_extent)
    can_drop_sloped = not loss.is_step and (not cell.state.is_on_sphere or loss.cap == 1.0)
    max_cap = np.float32(loss.cap * cell.state.scale_absolute_sum)
    capped_value = np.float32(max(1.2 * float(max_cap), 2.0 * loss.cap * state.parent_normaliser))
    range_per_deviation = np.float32(math.sqrt(dimension) / 1.25)  # for a normal distribution
    speculation_threshold = np.float32(SPECULATION_THRESHOLD if may_speculate else 1.0)
    kept_count, capped_cost = 0, broadcast(np.float32(0.0))
    for i in range(0, state.padded_row_count, NARROW_LANES):
        shortfall = broadcast(scale)
        for j in range(size):
            shortfall -= load(rows, (NORMALS + j, start + i)) * sides[SINGLE_CENTRE, j]
        margin_range = broadcast(np.float32(0.0))
        for k in range(np.uint64(dimension)):
            normal = load(rows, (NORMALS + cell.sides[k], start + i))
            margin_range += abs(normal) * sides[SIDE_WIDTH, k]
        zero_range, cap_range = margin_range + scale_range, margin_range + threshold_range
        magnitude = load(rows, (FEATURE_MAGNITUDE, start + i)) * extent + offset
        store(data, (SHORTFALL, i), shortfall)
        store(data, (MARGIN_RANGE, i), margin_range)
        store(data, (INVERSE_DEVIATION, i), range_per_deviation / (zero_range + 1e-9 * magnitude))
        store(data, (MAGNITUDE, i), magnitude)

        above_cap, tolerance = (
            shortfall - ramp_width * scale,
            DROP_TOLERANCE * (magnitude + max_cap),
        )
        is_zero = (shortfall + zero_range <= 0.0) | (load(rows, (COST, start + i)) == 0.0)
        is_capped = above_cap - cap_range > tolerance
        is_sloped = (shortfall >= zero_range) & (above_cap + cap_range + tolerance < 0.0)
        code = where(is_capped, np.float32(DROP_CAPPED), np.float32(KEEP))
        if can_drop_sloped:
            code = where(is_sloped, DROP_SLOPED, code)
        is_dormant = (load(data, (ALPHA, i)) == 0.0) & (
            shortfall + speculation_threshold * zero_range <= 0.0
        )
        code = where(is_zero | is_dormant, DROP_ZERO, code)
        store(data, (DROP_CODE, i), code)
        kept_count += count_bits(to_bitmask(code == KEEP))
        capped_cost += where(is_capped, load(rows, (COST, start + i)), 0.0)
        exact = broadcast(np.float32(1.0))
        if loss.is_step:
            exact = capped_value / (above_cap - cap_range)
        alpha = where(is_capped | is_sloped, exact, load(data, (ALPHA, i)))
        store(data, (ALPHA, i), where(is_zero, 0.0, alpha))
    state.kept_row_count, state.capped_cost = kept_count, reduce_sum(capped_cost)


@inline
def mark_uncapped_rows_if_redundant(workspace: VertexWorkspace, cutoff: float) -> None:
    """If the capped rows alone cost `cutoff`, mark the others to be dropped as zero. The objective
    of the bounded form has plateaus at the optimum, where only an exact sum can prune."""
    data, state, cap = workspace.row_data, workspace.state, workspace.loss.cap
    size, goal = workspace.cell.state.coordinate_count, (1.0 + 2.0**-32) * state.cost_scale * cutoff
    cost, has_sloped_rows = (
        workspace.vectors[AFFINE_TERM, size + 1],
        workspace.vectors[AFFINE_TERM, size] > 0.0,
    )
    if (
        is_penalised(workspace.regulariser)
        or has_sloped_rows
        or cost + 1.001 * cap * state.capped_cost < goal
    ):
        return
    for i in range(state.row_count):
        row = int(workspace.rows[ROW_INDEX, state.row_start + i])
        cost += cap * workspace.costs[row] * (data[DROP_CODE, i] == DROP_CAPPED)
    if cost >= goal:
        state.kept_row_count = 0
        for i in range(state.row_count):
            data[DROP_CODE, i] = DROP_CAPPED if data[DROP_CODE, i] == DROP_CAPPED else DROP_ZERO
        for k in range(len(workspace.constraints)):
            workspace.constraints[k, MULTIPLIER] = 0.0


@inline
def is_drop_profitable(workspace: VertexWorkspace) -> bool:
    """Return whether dropping rows would shorten the active list enough."""
    state = workspace.state
    padded_count = (state.kept_row_count + NARROW_LANES - 1) & -NARROW_LANES
    return padded_count < MAX_KEPT_FRACTION * state.padded_row_count


@kernel
def drop_rows(workspace: VertexWorkspace) -> None:
    """Add the rows with a drop code to the affine term, and push the others as the active list."""
    rows, data, state, kept = (
        workspace.rows,
        workspace.row_data,
        workspace.state,
        workspace.selected,
    )
    affine, size = workspace.vectors[AFFINE_TERM], workspace.cell.state.coordinate_count
    source, target = state.row_start, state.row_stack_top
    count, capped_cost = 0, 0.0
    for first in range(0, state.padded_row_count, NARROW_LANES):
        codes = load(data, (DROP_CODE, first))
        bitmask = to_bitmask(codes == KEEP)
        while bitmask:
            kept[np.uint64(count)] = first + find_first_lane(bitmask)
            count, bitmask = count + 1, bitmask & (bitmask - 1)
        bitmask = to_bitmask(codes >= DROP_CAPPED)
        while bitmask:
            i, bitmask = first + find_first_lane(bitmask), bitmask & (bitmask - 1)
            row = np.uint64(rows[ROW_INDEX, source + i])
            if data[DROP_CODE, i] == DROP_CAPPED:
                capped_cost += workspace.costs[row]
                continue
            affine[size] += workspace.costs[row]
            for j in range(size):
                affine[j] -= workspace.costs[row] * workspace.columns[j, row]
    affine[size + 1] += workspace.loss.cap * capped_cost
    set_active_rows(workspace, target, count)
    state.row_stack_top += state.padded_row_count
    for field in range(NORMALS + size):
        old, new = rows[field, source:], rows[field, target:]
        if count:
            store(new, state.padded_row_count - NARROW_LANES, broadcast(np.float32(0.0)))
        for k in range(count):
            new[k] = old[np.uint64(kept[k])]
    for k in range(count):
        data[ALPHA, k] = data[ALPHA, np.uint64(kept[k])]
