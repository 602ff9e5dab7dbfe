"""The centre of a projective box as a solution."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import NARROW_LANES, broadcast, load, maximum, reduce_sum, where
from rampmip.convex.dense import add_scaled, dot_product, fill_zeros
from rampmip.convex.regulariser import compute_norm, compute_penalty, is_penalised
from rampmip.model.tolerances import MARGIN_TOLERANCE
from rampmip.tree.nodes.task_state import TaskState, update_incumbent
from rampmip.tree.vertex.cell import CENTRE, PADDED_SIZE
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    CANDIDATE,
    COEF,
    COST,
    SHORTFALL,
    TEMPORARY,
    VertexWorkspace,
)

MIN_IMPROVEMENT = 1e-5  # of the estimate, which is in float32


@inline
def _estimate_losses(workspace: VertexWorkspace, scale: float) -> tuple[float, float]:
    """Return the costs of the capped and of the sloped rows, at the centre with q = `scale`."""
    cell, state, loss, affine = (
        workspace.cell,
        workspace.state,
        workspace.loss,
        workspace.vectors[AFFINE_TERM],
    )
    threshold = np.float32((1.0 - loss.cap_threshold) * scale)
    offset = np.float32(scale - cell.state.scale)
    capped = sloped = broadcast(np.float32(0.0))
    for i in range(0, state.padded_row_count, NARROW_LANES):
        shortfall = maximum(load(workspace.row_data, (SHORTFALL, i)) + offset, 0.0)
        cost = load(workspace.rows, (COST, state.row_start + i))
        capped += where(shortfall > threshold, cost, 0.0)
        sloped += where(shortfall > threshold, 0.0, cost * shortfall)
    ramp_cost = (reduce_sum(sloped) + dot_product(affine, cell.vectors[CENTRE])) / scale
    ramp_cost += affine[cell.state.coordinate_count] * cell.state.is_on_sphere
    return affine[cell.state.coordinate_count + 1] + loss.cap * reduce_sum(capped), ramp_cost


@inline
def _compute_losses(workspace: VertexWorkspace, z: Floats) -> float:
    """Return the cost of all rows at `z`. A row on the margin of a step counts as capped."""
    loss, total = workspace.loss, 0.0
    for i in range(len(workspace.costs)):
        shortfall = MARGIN_TOLERANCE + 1.0 if loss.is_step else 1.0
        for j in range(len(workspace.columns)):
            shortfall -= workspace.columns[j, i] * z[j]
        is_capped = shortfall > 1.0 - loss.cap_threshold
        total += workspace.costs[i] * (loss.cap if is_capped else max(shortfall, 0.0))
    return total / workspace.state.cost_scale


@inline
def try_centre(workspace: VertexWorkspace, task: TaskState, incumbent: Floats) -> None:
    """Submit the cell's centre if it is feasible and an estimate says that it is an improvement.
    Set `penalty` and `ramp_cost` from that estimate."""
    cell, vectors, regulariser = workspace.cell, workspace.vectors, workspace.regulariser
    norm, state = compute_norm(regulariser, vectors[COEF], False), workspace.state
    scale = norm / regulariser.radius if cell.state.is_on_sphere else cell.state.scale
    capped_cost, ramp_cost = _estimate_losses(workspace, scale)
    penalty = 0.0
    if is_penalised(regulariser):
        fill_zeros(vectors[TEMPORARY])
        add_scaled(vectors[TEMPORARY], 1.0 / scale, vectors[COEF], PADDED_SIZE)
        penalty = compute_penalty(regulariser, vectors[TEMPORARY])
    min_penalty = penalty * (scale / cell.state.scale_absolute_sum) ** 2
    state.penalty, state.ramp_cost = state.cost_scale * min_penalty, max(ramp_cost, 0.0)

    estimate = penalty + (capped_cost + ramp_cost) / state.cost_scale
    is_feasible = norm <= regulariser.radius * scale * (1.0 + 1e-12)
    if not (is_feasible and estimate < (1.0 - MIN_IMPROVEMENT) * task.incumbent_objective):
        return
    for k in range(1, len(workspace.constraints)):
        if dot_product(workspace.constraints[k], cell.vectors[CENTRE]) > 0.0:
            return
    z = vectors[CANDIDATE]
    for j in range(cell.state.coordinate_count):
        z[j] = cell.vectors[CENTRE, j] / scale
    update_incumbent(task, incumbent, z, penalty + _compute_losses(workspace, z))
