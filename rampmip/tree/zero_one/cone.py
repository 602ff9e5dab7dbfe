"""One cell of a frame: the vertex bound with q = 0 and the constant normaliser r = 1."""

import math

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import NARROW_LANES, broadcast, load, maximum, reduce_sum, store, where
from rampmip.convex.dense import fill_zeros
from rampmip.convex.loss import KernelLoss
from rampmip.convex.regulariser import KernelRegulariser
from rampmip.model.signed_rows import SignedRows
from rampmip.tree.nodes.task_state import TaskState, update_incumbent
from rampmip.tree.proof.buffer import ProofBuffer
from rampmip.tree.proof.vertex_nodes import encode_drop
from rampmip.tree.vertex.branching import HINGE_WEIGHT, NO_SIDE
from rampmip.tree.vertex.cell import CENTRE, COLUMN_SCALE, HALF_WIDTH, update_cell_geometry
from rampmip.tree.vertex.node import COARSE_ALPHA_UNIT, MAX_ALPHA_FACTOR
from rampmip.tree.vertex.rows import drop_rows, set_active_rows, update_shortfalls
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    ALPHA,
    COST,
    DROP_CODE,
    EXCESS,
    EXCESS_RANGE,
    GAMMA,
    INVERSE_DEVIATION,
    NORMALS,
    ROUNDED_ALPHA,
    ROW_INDEX,
    ROW_SCRATCH_0,
    SHORTFALL,
    VertexWorkspace,
    allocate_vertex_workspace,
)
from rampmip.tree.zero_one.frame import CORRECT, ERROR, FREE, Frames, write_normals

MIN_MARGIN = 2.0**-20  # from which a row counts as correct; several roundings of float32
MIN_HALF_WIDTH = 2.0**-17  # a narrower side would decide no more rows in float32
SUM_ROUNDING = 2.0**-32  # relative; covers a sum of 100,000 costs, and the checker's grid


def create_cone_workspace(rows: SignedRows) -> VertexWorkspace:
    """Return a workspace in which S_i = -<a_i, u>, and a row's magnitude is 1."""
    step_loss, no_regulariser = KernelLoss(1.0, 1.0, 0.0, True), KernelRegulariser(0, 0, 1.0, 1.0)
    workspace = allocate_vertex_workspace(
        rows.columns, rows.costs, 0, step_loss, no_regulariser, is_on_sphere=True
    )
    cell = workspace.cell.state
    cell.flatness = cell.normaliser = cell.scale_absolute_sum = cell.normaliser_absolute_sum = 1.0
    workspace.state.mantissa_unit = COARSE_ALPHA_UNIT
    return workspace


@inline
def get_error_bound(workspace: VertexWorkspace) -> float:
    """Return the lower bound that the rows dropped as errors prove."""
    cost = workspace.vectors[AFFINE_TERM, workspace.cell.state.coordinate_count + 1]
    return (1.0 - SUM_ROUNDING) * cost / workspace.state.cost_scale


@kernel
def load_frame(
    workspace: VertexWorkspace, frames: Frames, level: int, constant: float, start: int
) -> None:
    """List the free rows of the frame at `level`, from `start` of the workspace's row stack.
    `constant` is that of `SignedRows`."""
    frame, statuses, count = frames.records[level], frames.statuses[level], 0
    frame.error_cost = workspace.state.cost_scale * constant
    for i in range(len(statuses)):
        frame.error_cost += workspace.costs[i] * (statuses[i] == ERROR)
        if statuses[i] == FREE and workspace.costs[i] > 0.0:
            frames.members[count], count = i, count + 1
    write_normals(frames, frames.axes[level, : frame.rank], count)
    frame.row_start, frame.row_count = start, count
    frame.row_stack_top = start + (count + NARROW_LANES - 1 & -NARROW_LANES)
    rows = workspace.rows
    for field in range(len(rows)):
        for k in range(start, frame.row_stack_top):
            rows[field, k] = 0.0
    for k, i in enumerate(frames.members[:count]):
        rows[COST, start + k], rows[ROW_INDEX, start + k] = workspace.costs[i], i
        for j in range(frame.rank):
            rows[NORMALS + j, start + k] = frames.normals[j, k]


@kernel
def restore_frame_rows(workspace: VertexWorkspace, frames: Frames, level: int) -> None:
    """Make every row of the frame at `level` active. Those that were keep their multipliers."""
    frame, state, data = frames.records[level], workspace.state, workspace.row_data
    indices, position = workspace.rows[ROW_INDEX], state.row_count - 1
    for k in range((frame.row_count + NARROW_LANES - 1 & -NARROW_LANES) - 1, -1, -1):
        is_active = position >= 0 and k < frame.row_count
        if is_active and indices[state.row_start + position] == indices[frame.row_start + k]:
            data[ALPHA, k], position = data[ALPHA, position], position - 1
        else:
            data[ALPHA, k] = 0.0
    set_active_rows(workspace, frame.row_start, frame.row_count)
    state.speculation_depth = 0
    fill_zeros(workspace.vectors[AFFINE_TERM])
    workspace.vectors[AFFINE_TERM, workspace.cell.state.coordinate_count + 1] = frame.error_cost


@kernel
def classify_rows(workspace: VertexWorkspace, rank: int, may_speculate: bool) -> None:
    """Derive the geometry of a cell with `rank` coordinates, and the active rows' drop codes."""
    cell = workspace.cell
    for j in range(cell.state.coordinate_count):
        cell.vectors[COLUMN_SCALE, j] = 0.7 / rank
    update_cell_geometry(cell)
    max_alpha = min(MAX_ALPHA_FACTOR / cell.state.deviation, 2.0**20)
    workspace.state.max_alpha = math.ldexp(0.5, math.frexp(max_alpha)[1])
    cell.state.scale_range = MIN_MARGIN  # widens each row's range; the scan must not see it
    update_shortfalls(workspace, may_speculate)
    cell.state.scale_range = 0.0


@kernel
def apply_drop_codes(workspace: VertexWorkspace, proof: ProofBuffer) -> None:
    """Drop the active rows that have a drop code, and append that to `proof`."""
    codes = workspace.row_data[DROP_CODE, : workspace.state.row_count]
    encode_drop(proof, workspace.vectors[GAMMA, :0], codes)
    drop_rows(workspace)


@kernel
def write_centre_statuses(
    workspace: VertexWorkspace, frames: Frames, level: int, min_margin: float
) -> None:
    """Write at `level` + 1 the statuses at `level`, with its rows correct if their margin at the
    cell's centre exceeds `min_margin`, and errors otherwise."""
    frame, statuses = frames.records[level], frames.statuses[level + 1]
    for i in range(len(statuses)):
        statuses[i] = frames.statuses[level, i]
    for k in range(frame.row_start, frame.row_start + frame.row_count):
        margin = 0.0
        for j in range(frame.rank):
            margin += workspace.rows[NORMALS + j, k] * workspace.cell.vectors[CENTRE, j]
        statuses[int(workspace.rows[ROW_INDEX, k])] = CORRECT if margin > min_margin else ERROR


@kernel
def try_statuses(
    workspace: VertexWorkspace, frames: Frames, level: int, constant: float, task: TaskState
) -> None:
    """Submit the predictor whose only errors are the rows with that status at `level`."""
    flags, cost = frames.correct_flags[0], 0.0
    for i in range(len(workspace.costs)):
        flags[i] = frames.statuses[level, i] != ERROR
        cost += workspace.costs[i] * (1.0 - flags[i])
    objective = constant + cost / workspace.state.cost_scale
    update_incumbent(task, frames.correct_flags[1], flags, objective)


@inline
def estimate_centre_objective(workspace: VertexWorkspace) -> float:
    """Return the objective at the cell's centre, rounded down."""
    state, total = workspace.state, broadcast(np.float32(0.0))
    for i in range(0, state.padded_row_count, NARROW_LANES):
        cost = load(workspace.rows, (COST, state.row_start + i))
        total += where(load(workspace.row_data, (SHORTFALL, i)) >= 0.0, cost, 0.0)
    return get_error_bound(workspace) + 0.999 * reduce_sum(total) / state.cost_scale


@kernel
def select_cone_side(workspace: VertexWorkspace) -> int:
    """After a scan, return the side that costs the bound most, or NO_SIDE if all are too narrow. A
    side costs a row its squared slope times the row's density at the cap and at the hinge."""
    cell, data, state = workspace.cell, workspace.row_data, workspace.state
    for i in range(0, state.padded_row_count, NARROW_LANES):
        cost = load(workspace.rows, (COST, state.row_start + i))
        weight = cost * load(data, (ROUNDED_ALPHA, i))
        inverse_range = 1.0 / (load(data, (EXCESS_RANGE, i)) + 1e-25)
        near_cap = maximum(1.0 - abs(load(data, (EXCESS, i))) * inverse_range, 0.0)
        inverse = load(data, (INVERSE_DEVIATION, i))
        near_hinge = maximum(1.0 - 0.4 * abs(load(data, (SHORTFALL, i))) * inverse, 0.0)
        density = near_cap * near_cap * inverse_range * weight * weight
        hinge_weight = HINGE_WEIGHT * weight + 0.01 * cost * inverse
        store(data, (ROW_SCRATCH_0, i), density + near_hinge * near_hinge * inverse * hinge_weight)
    best_side, max_error = NO_SIDE, -1.0
    for k in range(cell.state.dimension):
        j, total = cell.sides[k], broadcast(np.float32(0.0))
        for i in range(0, state.padded_row_count, NARROW_LANES):
            normal = load(workspace.rows, (NORMALS + j, state.row_start + i))
            total += normal * normal * load(data, (ROW_SCRATCH_0, i))
        width = cell.vectors[HALF_WIDTH, j]
        error = reduce_sum(total) * width**2 + 1e-3 * state.value_spread * width
        if width > MIN_HALF_WIDTH and not error <= max_error:
            best_side, max_error = k, error
    return best_side
