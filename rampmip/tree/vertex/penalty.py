"""The penalty's minorant on a projective box. It touches the penalty at the *tangent radius*.

With r = q it is <gamma, W(u)> - q conjugate(gamma). With a flat r that loses half of the penalty,
so the normaliser is then radial: r = x(u) / inner radius, for a tangent plane x of the norm. The
penalty is convex in s = 1 / norm(w) <= q / x, and r times a falling line in s is affine.

If every total loss is a multiple of one cost, a better predictor exists only if one exists just
inside a *level*: a radius whose penalty is the cutoff less such a multiple. The line must then lie
below the penalty only at the levels, so it can be a secant between two of them.
"""

import math

import numpy as np

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import inline
from rampmip.convex.regulariser import compute_norm, is_l2
from rampmip.tree.vertex.vertex_values import compute_face_minima, shift_faces
from rampmip.tree.vertex.workspace import COEF, MULTIPLIER, VertexWorkspace

# Where the tangent is, from the centre towards max q: before its first update, and with none.
INITIAL_TANGENT_OFFSET, FIXED_TANGENT_OFFSET = 0.3, 0.9
LEVEL_MARGIN = 1e-4  # of the cost step; exceeds MAX_STEP_DEVIATION and the checker's rounding
COARSE_RADIUS_UNIT = 1 << 18  # leaves 5 bits of a float32's mantissa, in all but the small cells


@inline
def round_to_single(x: float, unit: int, offset: int) -> float:
    """Round `x` to a float32, add `offset` to its bits, and truncate them to a multiple of `unit`,
    which compresses well."""
    return float(np.int32((np.float32(x).view(np.int32) + offset) & -unit).view(np.float32))


@inline
def has_free_tangent(workspace: VertexWorkspace) -> bool:
    """Return whether the tangent radius is optimised. A flat r that is not radial means a wide
    cell, which needs a short gamma."""
    cell = workspace.cell.state
    is_curved = is_l2(workspace.regulariser) and cell.flatness == 0.0
    return cell.is_radial or (is_curved and cell.scale_range > 0.0)


@inline
def _clip_radius(workspace: VertexWorkspace, radius: float, norm: float) -> float:
    """Clip to the ball, and to the radii along q at the centre, where W(u) has this `norm`."""
    cell = workspace.cell.state
    radius = max(radius, norm / (cell.scale + cell.scale_range))
    return min(
        radius, norm / (cell.scale - cell.scale_range + 1e-100), workspace.regulariser.radius
    )


@inline
def get_tangent_radius(workspace: VertexWorkspace) -> float:
    """Return the inherited tangent radius, clipped to the cell, or else a guess."""
    cell, radius = workspace.cell.state, workspace.constraints[0, MULTIPLIER]
    norm = compute_norm(workspace.regulariser, workspace.vectors[COEF], False)
    if radius == 0.0 or not has_free_tangent(workspace):
        offset = INITIAL_TANGENT_OFFSET if has_free_tangent(workspace) else FIXED_TANGENT_OFFSET
        radius = norm / (cell.scale + offset * cell.scale_range)
    return _clip_radius(workspace, radius, norm)


@inline
def _find_secant(workspace: VertexWorkspace, radius: float, cutoff: float) -> tuple[float, float]:
    """Return the radii of the highest line below the levels of `cutoff` that has the slope of the
    tangent at `radius`. They are in the wrong order if `radius` is too near a level."""
    step, is_square = workspace.state.cost_step, is_l2(workspace.regulariser)
    penalty = 0.5 * radius * radius if is_square else radius
    level = cutoff - step * np.floor((cutoff - penalty) / step)
    margin = LEVEL_MARGIN * step + 1e-6 * cutoff
    lower, upper = max(level - step + margin, 0.0), level - margin
    if not lower < penalty < upper:
        return 1.0, 0.0
    if is_square:
        lower, upper = math.sqrt(2.0 * lower), math.sqrt(2.0 * upper)
        end = lower if lower * upper * (lower + upper) > 2.0 * radius**3 else upper
        other = math.sqrt(0.25 * end * end + 2.0 * radius**3 / end) - 0.5 * end
    else:
        end = lower if lower * upper > radius * radius else upper
        other = radius * radius / end
    return max(min(end, other), lower), min(max(end, other), upper)


@inline
def write_secant(workspace: VertexWorkspace, cutoff: float) -> float:
    """Under a radial normaliser, choose the line, using the levels of `cutoff` unless that is 0.
    Set `penalty_slope`, and return the coefficient of r."""
    state, ball_radius = workspace.state, workspace.regulariser.radius
    unit = 1 if state.mantissa_unit == 1 else COARSE_RADIUS_UNIT
    lower = upper = round_to_single(get_tangent_radius(workspace) / ball_radius, unit, 0)
    state.secant_cutoff = 0.0
    if cutoff > 0.0 and state.cost_step > 0.0:
        first, second = _find_secant(workspace, lower * ball_radius, cutoff)
        first = round_to_single(first / ball_radius, 1, 1)
        second = min(round_to_single(second / ball_radius + 1e-30, 1, -1), 1.0)
        if first < second:
            lower, upper, state.secant_cutoff = first, second, cutoff
    state.lower_radius, state.upper_radius = lower, upper
    state.penalty_slope = ball_radius * lower * upper / workspace.cell.state.inner_radius
    if not is_l2(workspace.regulariser):
        return ball_radius * (lower + upper)
    state.penalty_slope *= 0.5 * ball_radius * (lower + upper)
    return 0.5 * ball_radius**2 * (lower * lower + lower * upper + upper * upper)


@inline
def update_tangent_radius(
    workspace: VertexWorkspace, keys: Singles, min_key: float, constraints: Floats
) -> float:
    """Write to `constraints` the radius that about levels the lowest `keys` at the two ends of q.
    Apply the change to `keys`, and return their new minimum in place of `min_key`."""
    cell, state = workspace.cell, workspace.state
    dimension, scale, scale_range = cell.state.dimension, cell.state.scale, cell.state.scale_range
    if not (has_free_tangent(workspace) and scale_range > 0.0):
        return min_key
    side = dimension - 1
    while cell.sides[side] != cell.state.coordinate_count:
        side -= 1
    lower, upper = compute_face_minima(keys, dimension, side)
    slope = state.cost_scale * state.penalty_slope
    if not (max(lower, upper) < 1e25 and slope > 0.0):  # a half of q has only one of the ends
        return min_key
    power = (
        3 if cell.state.is_radial and is_l2(workspace.regulariser) else 2
    )  # of the radius, in the slope
    ratio = max(1.0 + (upper - lower) / (2.0 * scale_range * slope), 0.0)
    radius = get_tangent_radius(workspace)
    norm = compute_norm(workspace.regulariser, workspace.vectors[COEF], False)
    constraints[0, MULTIPLIER] = new_radius = _clip_radius(
        workspace, radius * ratio ** (1.0 / power), norm
    )
    change = slope * ((new_radius / radius) ** power - 1.0)
    pivot = norm / math.sqrt(radius * new_radius) - scale  # the q at which the two lines cross
    lower_shift, upper_shift = change * (pivot + scale_range), change * (pivot - scale_range)
    shift_faces(keys, keys, dimension, side, lower_shift, upper_shift)
    lower_key = np.float32(lower) + np.float32(lower_shift)  # rounded as in `keys`
    return min(float(lower_key), float(np.float32(upper) + np.float32(upper_shift)))
