"""Bounds on each row's margin over a node, widened to cover rounding error.

The checker derives the same ranges, so changing them changes the certificate's format.
"""

from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    LANES,
    find_first_lane,
    lane_indices,
    load,
    maximum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.program import DUAL_NORM, FIXING, ORIGINAL_INDEX, PROBED_LOWER_BOUND, Program
from rampmip.convex.regulariser import bound_norm
from rampmip.tree.nodes.box import compute_margin_ranges, compute_residual_radius, update_geometry
from rampmip.tree.nodes.workspace import (
    CAPPED,
    MARGIN_LOWER,
    MARGIN_UPPER,
    ROW_SCRATCH_0,
    UNCAPPED,
    UNFIXED,
    Workspace,
)

NO_INFEASIBLE_ROW = -1


@inline
def prepare_box(program: Program, workspace: Workspace) -> tuple[float, float]:
    """Update the box's geometry. Return the node's bound on norm(w), and its residual radius."""
    box, constants, regulariser = workspace.box, workspace.constants, program.regulariser
    relative_error = (len(program.normals) + 8) * 2.0**-52
    update_geometry(box, relative_error)
    # The penalty is at most the objective limit minus the cost of the capped rows.
    limit = workspace.task.objective_limit * (1.0 + 2.0 * constants.relative_rounding_error)
    radius = bound_norm(regulariser, max(0.0, limit - workspace.node.capped_cost))
    radius *= 1.0 + 2.0 * relative_error
    residual = compute_residual_radius(box, regulariser, program.axes, constants.is_rotated, radius)
    return radius, residual + 2.0 * relative_error * radius


@inline
def _apply_neighbour_bounds(program: Program, workspace: Workspace, radius: float) -> None:
    rows, row_data, state = program.rows, workspace.row_data, program.state
    distances, scaled_radius = row_data[ROW_SCRATCH_0], radius / workspace.constants.margin
    for i in range(state.first_data_row, state.active_row_count):
        distances[i] = workspace.neighbour_distances[int(rows[ORIGINAL_INDEX, i])]
    for i in range(state.first_data_row, state.active_row_count, LANES):
        lower = load(row_data, (MARGIN_LOWER, i))
        implied = maximum(workspace.loss.cap_threshold - scaled_radius * load(distances, i), lower)
        store(
            row_data, (MARGIN_LOWER, i), where(load(rows, (FIXING, i)) == UNFIXED, implied, lower)
        )


@inline
def write_margin_ranges(program: Program, workspace: Workspace) -> None:
    """Bound each active row's margin by the box, the ball, probing and its nearest uncapped row."""
    state, rows, row_data = program.state, program.rows, workspace.row_data
    geometry, regulariser = workspace.box.geometry, program.regulariser
    radius, residual_radius = prepare_box(program, workspace)
    for i in range(state.first_data_row, state.active_row_count, LANES):
        ball_range = residual_radius * load(rows, (DUAL_NORM, i))
        lower, upper = compute_margin_ranges(
            geometry, regulariser, state.coordinate_count, program.normals, i, ball_range
        )
        store(row_data, (MARGIN_LOWER, i), maximum(lower, load(rows, (PROBED_LOWER_BOUND, i))))
        store(row_data, (MARGIN_UPPER, i), upper)
    if workspace.node.fixed_row_count > 0 and len(workspace.neighbour_distances) > 0:
        _apply_neighbour_bounds(program, workspace, radius)


@inline
def find_infeasible_row(program: Program, workspace: Workspace) -> int:
    """Return a row whose range is empty or contradicts its fixing, or NO_INFEASIBLE_ROW."""
    state, row_data, threshold = program.state, workspace.row_data, workspace.loss.cap_threshold
    for i in range(state.first_data_row, state.active_row_count, LANES):
        lower, upper = load(row_data, (MARGIN_LOWER, i)), load(row_data, (MARGIN_UPPER, i))
        fixing = load(program.rows, (FIXING, i))
        is_contradicted = (fixing == UNCAPPED) & (upper < threshold) | (fixing == CAPPED) & (
            lower > threshold
        )
        is_active = lane_indices(i) < state.active_row_count
        infeasible_lanes = to_bitmask(((lower > upper) | is_contradicted) & is_active)
        if infeasible_lanes:
            return i + find_first_lane(infeasible_lanes)
    return NO_INFEASIBLE_ROW
