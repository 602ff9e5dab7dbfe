"""Bounding one projective box: scans of its vertices, and steps of the multipliers."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.convex.program import SolverState
from rampmip.tree.nodes.task_state import TaskState
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled
from rampmip.tree.proof.vertex_nodes import (
    encode_alphas,
    encode_drop,
    encode_leaf_head,
    encode_placeholder,
    encode_restore,
    encode_secant,
)
from rampmip.tree.vertex.candidate import try_centre
from rampmip.tree.vertex.cell import has_valid_scale, update_cell_geometry
from rampmip.tree.vertex.multipliers import initialise_multipliers, update_multipliers
from rampmip.tree.vertex.normaliser import choose_normaliser
from rampmip.tree.vertex.regulariser_term import update_tangent_plane
from rampmip.tree.vertex.rows import (
    SPECULATION_LEVELS,
    drop_rows,
    is_drop_profitable,
    mark_uncapped_rows_if_redundant,
    restore_rows,
    restore_rows_with_multipliers,
    update_shortfalls,
)
from rampmip.tree.vertex.scan import compute_proved_bound, scan_vertices
from rampmip.tree.vertex.workspace import (
    ALPHA,
    BETA,
    DROP_CODE,
    GAMMA,
    ROUNDED_ALPHA,
    VALUES,
    VertexWorkspace,
)

# Two bits of mantissa cost a percent more nodes than all of them, and keep the proof small. Only
# the few cells with a relative deviation below FINE_THRESHOLD / rows need more.
COARSE_ALPHA_UNIT, FINE_THRESHOLD = 1 << 21, 10.0
MAX_ALPHA_FACTOR = 64.0  # times a multiplier's natural size

MAX_STEPS, COLD_START_STEPS, OPEN_CELL_STEPS = 6, 5, 10
# Step k is taken only if the violation is below INITIAL_TOLERANCE * TOLERANCE_DECAY ** k of the
# values' spread.
INITIAL_TOLERANCE, TOLERANCE_DECAY = 0.23, 0.7
# For a cell that stays open, step k aims this fraction of the spread above the lowest vertex.
INITIAL_HEADROOM, HEADROOM_DECAY = 0.5, 0.83


@inline
def _choose_max_alpha(workspace: VertexWorkspace) -> None:
    """Set the power of two that bounds the multipliers. The ramp's minorant needs alpha <= 1."""
    cell, loss = workspace.cell.state, workspace.loss
    natural_size = loss.cap * cell.scale_absolute_sum / (cell.deviation + cell.scale_range)
    limit = min(max(MAX_ALPHA_FACTOR * natural_size, 2.0**-40), 2.0**24 if loss.is_step else 1.0)
    exponent_bits = np.float64(limit).view(np.int64) >> 52 << 52
    workspace.state.max_alpha = np.int64(exponent_bits).view(np.float64)


@kernel
def prepare_cell(
    workspace: VertexWorkspace,
    task: TaskState,
    counter: SolverState,
    incumbent: Floats,
    proof: ProofBuffer,
    is_cold: bool,
) -> None:
    """Derive what the bound needs from the cell's corners, drop rows, and try the centre as a
    solution. `is_cold` says that no multipliers were inherited; `counter` counts the work."""
    cell, state = workspace.cell, workspace.state
    update_cell_geometry(cell)
    is_small = cell.state.relative_deviation * max(len(workspace.costs), 100) < FINE_THRESHOLD
    state.mantissa_unit = 1 if is_small else COARSE_ALPHA_UNIT
    update_tangent_plane(workspace)
    _choose_max_alpha(workspace)
    if is_cold:
        restore_rows(workspace)
        state.row_stack_top, state.parent_normaliser = state.padded_row_count, 0.0
        encode_restore(proof)
    elif state.speculation_depth > (0 if is_small else SPECULATION_LEVELS):
        restore_rows_with_multipliers(workspace)
        encode_restore(proof)
    may_speculate = not (is_cold or is_small)
    update_shortfalls(workspace, may_speculate)
    counter.work += 900.0 + (1.0 + 0.35 * cell.state.coordinate_count) * state.padded_row_count
    mark_uncapped_rows_if_redundant(workspace, task.cutoff)
    if is_drop_profitable(workspace):
        gamma = workspace.vectors[GAMMA, : len(workspace.axes) * cell.state.is_on_sphere]
        encode_drop(proof, gamma, workspace.row_data[DROP_CODE, : state.row_count])
        counter.work += (4.0 + 0.7 * cell.state.coordinate_count) * state.padded_row_count
        drop_rows(workspace)
        update_shortfalls(workspace, False)
        state.speculation_depth = max(state.speculation_depth, int(may_speculate))
    try_centre(workspace, task, incumbent)
    choose_normaliser(workspace, task.cutoff)
    if is_cold:
        initialise_multipliers(workspace)


@inline
def _scan_and_count(
    workspace: VertexWorkspace, counter: SolverState, target: float, uses_levels: bool
) -> None:
    """The work includes the step that usually follows."""
    scan_vertices(workspace, target, uses_levels)
    dimension = workspace.cell.state.dimension
    per_row = 2.0 + 0.45 * dimension + 0.008 * (1 << dimension)
    counter.work += 300.0 + 0.4 * (1 << dimension) + per_row * workspace.state.padded_row_count


@inline
def _take_step(workspace: VertexWorkspace, level: float) -> None:
    targets, min_value = (
        (workspace.row_data[ALPHA], workspace.constraints),
        workspace.state.min_value,
    )
    update_multipliers(workspace, VALUES, min_value, level, *targets)


@kernel
def encode_last_scan(workspace: VertexWorkspace, proof: ProofBuffer) -> None:
    """Append a leaf with the multipliers of the last scan."""
    if is_enabled(proof):
        state, vectors, d = workspace.state, workspace.vectors, len(workspace.axes)
        cell, max_coded_alpha = workspace.cell.state, state.max_alpha * (state.mantissa_unit > 1)
        encode_leaf_head(
            proof,
            vectors[GAMMA, :d],
            -1.0 if cell.is_on_sphere else cell.inner_radius if cell.is_radial else cell.flatness,
            vectors[BETA, : d * state.has_bound_multipliers],
            cell.is_radial,
            max_coded_alpha > 0.0,
        )
        if cell.is_radial:
            encode_secant(proof, state.lower_radius, state.upper_radius, state.secant_cutoff)
        encode_alphas(proof, workspace.row_data[ROUNDED_ALPHA, : state.row_count], max_coded_alpha)


@inline
def try_to_prune(
    workspace: VertexWorkspace, counter: SolverState, cutoff: float, is_cold: bool
) -> bool:
    """Scan and step while that is promising. Return whether the last scan proves `cutoff`."""
    state = workspace.state
    if not has_valid_scale(workspace.cell):
        state.min_value = -np.inf
        return False
    tolerance, step = INITIAL_TOLERANCE, -COLD_START_STEPS * is_cold
    while True:
        _scan_and_count(workspace, counter, cutoff, True)
        if state.min_value >= 0.0:
            return True
        if step >= 0:
            if step == MAX_STEPS or -state.min_value > tolerance * state.value_spread:
                return False
            tolerance *= TOLERANCE_DECAY
        _take_step(workspace, 0.0)
        step += 1


@inline
def bound_open_cell(
    workspace: VertexWorkspace, counter: SolverState, proof: ProofBuffer, cutoff: float
) -> float:
    """After `try_to_prune` has failed, aim for the highest bound instead of `cutoff`. Append the
    leaf that proves it, and return it."""
    state, leaf_start = workspace.state, proof.state.length
    encode_placeholder(proof)
    best_bound, target, headroom = 0.0, cutoff, INITIAL_HEADROOM
    for step in range(OPEN_CELL_STEPS + 1 if state.min_value > -np.inf else 0):
        if step:
            level = min(0.0, state.min_value + headroom * state.value_spread)
            _take_step(workspace, level)
            headroom *= HEADROOM_DECAY
        if step or state.secant_cutoff:
            _scan_and_count(workspace, counter, target, False)
        bound = compute_proved_bound(workspace, target)
        if bound > best_bound:
            best_bound, proof.state.length = bound, leaf_start
            encode_last_scan(workspace, proof)
        if bound >= cutoff:
            break
        spread = state.value_spread / (state.cost_scale * workspace.cell.state.normaliser)
        target = min(cutoff, best_bound + headroom * spread)
    return best_bound
