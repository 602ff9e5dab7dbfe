"""Choosing the normaliser r of a projective box.

With r = q, the penalty and the ramp are bounded to second order. But where the margins are large
the objective hardly depends on q, and then neither should r: at q = 0 no row could count.
"""

import numpy as np

from rampmip.compiled.jit import inline
from rampmip.compiled.simd import NARROW_LANES, load, store, where
from rampmip.convex.dense import fill_zeros
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.vertex.cell import HALF_WIDTH, RADIAL_GRADIENT, ROOT_WIDTH, evaluate_linear_form
from rampmip.tree.vertex.penalty import round_to_single
from rampmip.tree.vertex.regulariser_term import write_norm_tangent
from rampmip.tree.vertex.workspace import ALPHA, SIDE_RADIAL_SLOPE, VertexWorkspace

MIN_RADIAL_FLATNESS = 0.3  # with less, the penalised form has r = q unless q reaches 0
MAX_RADIAL_DEVIATION = 0.9  # of the tangent plane, relative to its value at the centre
MAX_RAMP_NORMALISER = 3.5  # times the cap, in deviations of the margins
INNER_RADIUS_UNIT = 1 << 20  # leaves 3 bits of a float32's mantissa


@inline
def _try_radial_normaliser(workspace: VertexWorkspace) -> bool:
    """Make the normaliser radial and return True, if max q <= r <= the root's max q allows it."""
    cell, gradient = workspace.cell, workspace.cell.vectors[RADIAL_GRADIENT]
    state = cell.state
    write_norm_tangent(workspace, gradient)  # relative to the ball's radius
    value, deviation, absolute_sum = evaluate_linear_form(cell, gradient)
    fraction = round_to_single(
        0.999 * (value - deviation) / state.scale_absolute_sum, INNER_RADIUS_UNIT, 0
    )
    max_normaliser = 0.999 * cell.vectors[ROOT_WIDTH, state.coordinate_count]
    if not workspace.loss.is_step:  # a larger r would need multipliers above 1
        max_normaliser = min(
            max_normaliser, MAX_RAMP_NORMALISER * state.deviation / workspace.loss.cap
        )
    if not (
        deviation < MAX_RADIAL_DEVIATION * value
        and 2.0**-60 < fraction < 1.0
        and value + deviation < fraction * max_normaliser
    ):
        return False
    for j in range(len(workspace.axes)):
        gradient[j] /= fraction
    state.flatness, state.inner_radius = 1.0, fraction
    state.normaliser, state.radial_range = value / fraction, deviation / fraction
    state.normaliser_absolute_sum = absolute_sum / fraction
    return True


@inline
def _estimate_flatness(workspace: VertexWorkspace, cutoff: float) -> float:
    cell, state = workspace.cell.state, workspace.state
    flatness = 1.0 - cell.scale / (cell.deviation + 0.7 * cell.scale_range)
    fraction = (state.penalty + state.ramp_cost) / (state.cost_scale * cutoff)
    flatness -= 0.5 * fraction / cell.relative_deviation
    return np.rint(16.0 * flatness) / 16.0 if 0.0 < flatness <= 1.0 else 0.0


@inline
def _rescale_multipliers(workspace: VertexWorkspace) -> None:
    """Scale the inherited multipliers from the parent's normaliser to the cell's."""
    cell, state = workspace.cell.state, workspace.state
    ratio = np.float32(cell.normaliser / (state.parent_normaliser or cell.scale))
    state.parent_normaliser = cell.normaliser * (cell.flatness > 0.0)
    limit = np.float32(np.inf if workspace.loss.is_step else 1.0)  # 1 is exact on the ramp
    for i in range(0, state.padded_row_count * (ratio != 1.0), NARROW_LANES):
        alpha = load(workspace.row_data, (ALPHA, i))
        store(workspace.row_data, (ALPHA, i), where(alpha < limit, ratio * alpha, alpha))


@inline
def choose_normaliser(workspace: VertexWorkspace, cutoff: float) -> None:
    """Choose r, and scale the inherited multipliers to it."""
    cell, state = workspace.cell, workspace.cell.state
    state.flatness = 0.0 if state.is_on_sphere else _estimate_flatness(workspace, cutoff)
    if (
        is_penalised(workspace.regulariser)
        and state.flatness < MIN_RADIAL_FLATNESS
        and state.scale_range < 0.9 * state.scale
    ):
        state.flatness = 0.0
    state.normaliser = state.scale + state.flatness * state.scale_range
    state.radial_range, state.normaliser_absolute_sum = 0.0, state.scale_absolute_sum
    if state.is_on_sphere:
        return
    state.is_radial = (
        is_penalised(workspace.regulariser)
        and state.flatness >= MIN_RADIAL_FLATNESS
        and _try_radial_normaliser(workspace)
    )
    if not state.is_radial:
        fill_zeros(cell.vectors[RADIAL_GRADIENT])
    for k in range(state.dimension):
        j = cell.sides[k]
        slope = cell.vectors[RADIAL_GRADIENT, j] * cell.vectors[HALF_WIDTH, j]
        workspace.side_data[SIDE_RADIAL_SLOPE, k] = slope
    _rescale_multipliers(workspace)
