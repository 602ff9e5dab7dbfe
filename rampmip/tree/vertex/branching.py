"""Where to bisect a projective box, and when to leave it to the search over plain boxes."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import NARROW_LANES, broadcast, load, maximum, reduce_sum, store, where
from rampmip.convex.regulariser import compute_norm
from rampmip.tree.vertex.cell import (
    CENTRE,
    COLUMN_SCALE,
    HALF_WIDTH,
    LOWER,
    SCALE_GRADIENT,
    UPPER,
    Cell,
    can_bisect_cell,
    divide_range,
    has_valid_scale,
)
from rampmip.tree.vertex.penalty import get_tangent_radius
from rampmip.tree.vertex.regulariser_term import (
    bound_true_scale,
    compute_gamma_length,
    compute_norm_curvature,
)
from rampmip.tree.vertex.scan import compute_cap_rate
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    COEF,
    COST,
    EXCESS,
    EXCESS_RANGE,
    INVERSE_DEVIATION,
    NORMALS,
    ROUNDED_ALPHA,
    ROW_SCRATCH_0,
    ROW_SCRATCH_1,
    SHORTFALL,
    SIDE_SCALE_SLOPE,
    SIDE_WIDTH,
    VertexWorkspace,
)

MARGIN_WEIGHT, MIXED_WEIGHT = ROW_SCRATCH_0, ROW_SCRATCH_1
NO_SIDE = -1
HINGE_WEIGHT = (
    0.8  # of the error at the hinge, which the multipliers reduce, against that at the cap
)
# A plain box takes over once the cell's relative size is this many times 1 / rows, so that the
# enclosing box leaves few rows undecided.
BOX_THRESHOLD = 2.0
# A larger cell is tried as a box too, up to a size that grows while such trials are cheap. That
# ends the search on a flat set of optima, where first-order steps prune nothing.
MAX_TRIAL_SIZE, CHEAP_TRIAL_NODES, TRIAL_GROWTH, TRIAL_DECAY = 1.0, 12, 1.1, 0.7


@inline
def _get_box_threshold(workspace: VertexWorkspace) -> float:
    return BOX_THRESHOLD / max(len(workspace.costs), 100)


@inline
def _compute_relative_size(cell: Cell) -> float:
    scale_width = cell.vectors[HALF_WIDTH, cell.state.coordinate_count] / cell.state.scale
    return max(cell.state.relative_deviation, scale_width)


@inline
def deserves_box_trial(workspace: VertexWorkspace) -> bool:
    """Return whether to try the search over plain boxes on the cell before bisecting it."""
    return _compute_relative_size(workspace.cell) < workspace.state.trial_size


@inline
def record_box_search(workspace: VertexWorkspace, node_count: int) -> None:
    """Adapt the size of the cells that get a trial to a search of `node_count` boxes."""
    size = max(workspace.state.trial_size, _get_box_threshold(workspace))
    size *= TRIAL_GROWTH if node_count <= CHEAP_TRIAL_NODES else TRIAL_DECAY
    workspace.state.trial_size = min(size, MAX_TRIAL_SIZE)


@inline
def _write_row_weights(workspace: VertexWorkspace) -> tuple[float, float]:
    """A side costs row i about its squared slope of G_i times the density of G_i at 0, and likewise
    for S_i. Write that quadratic form in (slope of <a_i, u>, slope of q): its first coefficient to
    MARGIN_WEIGHT, and the mixed one to MIXED_WEIGHT. Return the sum of the last coefficients, and
    the rate at which q times the objective falls with the norm of W(u)."""
    cell, data, state = workspace.cell, workspace.row_data, workspace.state
    margin_sum = scale_sum = broadcast(np.float32(0.0))
    cap_rate, scale = compute_cap_rate(workspace), np.float32(cell.state.scale)
    for i in range(0, state.padded_row_count, NARROW_LANES):
        excess, inverse_range = (
            load(data, (EXCESS, i)),
            1.0 / (load(data, (EXCESS_RANGE, i)) + 1e-25),
        )
        proximity = maximum(1.0 - abs(excess) * inverse_range, 0.0)
        cap_density = proximity * proximity * inverse_range
        shortfall, inverse = load(data, (SHORTFALL, i)), load(data, (INVERSE_DEVIATION, i))
        cost, alpha = (
            load(workspace.rows, (COST, state.row_start + i)),
            load(data, (ROUNDED_ALPHA, i)),
        )
        proximity = maximum(1.0 - 0.4 * abs(shortfall) * inverse, 0.0)
        weight, scale_weight = cost * alpha, cost * (alpha - cap_rate)
        hinge_density = HINGE_WEIGHT * proximity * proximity * inverse
        hinge_density = hinge_density * (weight if workspace.loss.is_step else cost)
        store(data, (MARGIN_WEIGHT, i), cap_density * weight * weight + hinge_density)
        store(data, (MIXED_WEIGHT, i), cap_density * weight * scale_weight + hinge_density)
        scale_sum += cap_density * scale_weight * scale_weight + hinge_density
        margin_sum += where(excess < 0.0, weight * (scale - shortfall), 0.0)
    if cell.state.is_radial:
        rate = state.penalty_slope / get_tangent_radius(workspace)
        return float(reduce_sum(scale_sum)), state.cost_scale * rate
    if not cell.state.is_on_sphere:
        return float(reduce_sum(scale_sum)), state.cost_scale * compute_gamma_length(workspace)
    rate = float(reduce_sum(margin_sum))
    for j in range(cell.state.coordinate_count):
        rate -= workspace.vectors[AFFINE_TERM, j] * cell.vectors[CENTRE, j]
    return float(reduce_sum(scale_sum)), abs(rate) / compute_norm(
        workspace.regulariser, workspace.vectors[COEF], False
    )


@inline
def _estimate_side_error(
    workspace: VertexWorkspace, side: int, scale_sum: float, norm_rate: float
) -> float:
    """Return about twice what the width of `side` costs the bound."""
    data, cell, state = workspace.row_data, workspace.cell, workspace.state
    j, width = cell.sides[side], workspace.side_data[SIDE_WIDTH, side]
    scale_slope, row_error = workspace.side_data[SIDE_SCALE_SLOPE, side], broadcast(np.float32(0.0))
    for i in range(0, state.padded_row_count, NARROW_LANES):
        slope = load(workspace.rows, (NORMALS + j, state.row_start + i)) * width
        mixed_term = load(data, (MIXED_WEIGHT, i)) * (scale_slope + scale_slope)
        row_error += slope * (load(data, (MARGIN_WEIGHT, i)) * slope - mixed_term)
    error = max(0.0, reduce_sum(row_error) + scale_sum * scale_slope**2)
    error += 2.0 * norm_rate * compute_norm_curvature(workspace, j)
    extent = width * cell.vectors[COLUMN_SCALE, j]
    if j == cell.state.coordinate_count:  # what the penalty and the ramp lose where r > q
        cost = state.ramp_cost + state.penalty * (not cell.state.is_radial)
        error += 2.0 * cell.state.flatness * cell.state.scale_range * cost
        extent = width / cell.state.scale
    return error + 1e-3 * state.value_spread * extent  # the widest side, if no row says otherwise


@inline
def _select_side_of_steepest_scale(cell: Cell) -> int:
    """Return the side along which q varies most, for when only the range of q is too wide."""
    best_side, max_slope = NO_SIDE, 0.0
    for k in range(cell.state.dimension):
        j = cell.sides[k]
        slope = abs(cell.vectors[SCALE_GRADIENT, j]) * cell.vectors[HALF_WIDTH, j]
        if slope > max_slope and can_bisect_cell(cell, j):
            best_side, max_slope = k, slope
    return best_side


@kernel
def select_side(workspace: VertexWorkspace) -> int:
    """After a scan, return the side to bisect, or NO_SIDE if a plain box should take over: the
    convex solver converges where first-order steps do not, and it can branch on rows."""
    cell, threshold = workspace.cell, _get_box_threshold(workspace)
    if _compute_relative_size(cell) < threshold:
        return NO_SIDE
    if cell.state.relative_deviation < 0.1 * threshold or not has_valid_scale(cell):
        return _select_side_of_steepest_scale(cell)
    scale_sum, norm_rate = _write_row_weights(workspace)
    best_side, max_error = NO_SIDE, -1.0
    for k in range(cell.state.dimension):
        error = _estimate_side_error(workspace, k, scale_sum, norm_rate)
        if error > max_error and can_bisect_cell(cell, cell.sides[k]):
            best_side, max_error = k, error
    return best_side


@inline
def enclose_cell(workspace: VertexWorkspace, box_lower: Floats, box_upper: Floats) -> None:
    """Shrink the root box with these corners to one that still contains the cell's predictors."""
    vectors, (min_scale, max_scale) = workspace.cell.vectors, bound_true_scale(workspace)
    for j in range(len(box_lower)):
        lower, upper = divide_range(vectors[LOWER, j], vectors[UPPER, j], min_scale, max_scale)
        lower = min(max(lower * (1.0 - np.copysign(1e-9, lower)), box_lower[j]), box_upper[j])
        upper = max(min(upper * (1.0 + np.copysign(1e-9, upper)), box_upper[j]), box_lower[j])
        box_lower[j], box_upper[j] = lower, upper
