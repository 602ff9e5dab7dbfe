"""Arrays with one float32 per vertex of a cell. Side k is bit k of a vertex's index."""

import numpy as np

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    NARROW_LANES,
    Vector,
    broadcast,
    load,
    minimum,
    reduce_min,
    store,
    where,
)
from rampmip.tree.vertex.cell import HALF_WIDTH
from rampmip.tree.vertex.workspace import SIDE_SLOPES, VertexWorkspace

EXCLUDED = 1e30  # added to the value of a vertex that is not on a face
LANE_SIDES = 4  # the bits of an index that select a lane
SIGNS = np.float32(2 * (np.arange(NARROW_LANES) >> np.arange(LANE_SIDES)[:, None] & 1) - 1)


@inline
def expand_affine(out: Singles, constant: float, slopes: Floats, dimension: int) -> None:
    """Write constant + sum_k sign_k slopes[k] for every vertex; sign_k is +1 if bit k is set."""
    first = broadcast(np.float32(constant))
    for k in range(LANE_SIDES):
        first += load(SIGNS, (k, 0)) * slopes[k]
    store(out, 0, first)
    for k in range(LANE_SIDES, dimension):
        slope = np.float32(slopes[k])
        for v in range(0, 1 << k, NARROW_LANES):
            value = load(out, v)
            store(out, v, value - slope)
            store(out, v + (1 << k), value + slope)


@inline
def write_side_slopes(workspace: VertexWorkspace, gradient: Floats) -> None:
    """Write to SIDE_SLOPES the slopes of the linear form with this `gradient`."""
    cell = workspace.cell
    for k in range(cell.state.dimension):
        j = cell.sides[k]
        workspace.vectors[SIDE_SLOPES, k] = gradient[j] * cell.vectors[HALF_WIDTH, j]


@inline
def compute_lane_minima(values: Singles, dimension: int) -> Vector:
    """Return the minimum of `values` over the vertices of each lane."""
    lowest = load(values, 0)
    for v in range(NARROW_LANES, 1 << dimension, NARROW_LANES):
        lowest = minimum(load(values, v), lowest)
    return lowest


@inline
def compute_face_minima(values: Singles, dimension: int, side: int) -> tuple[float, float]:
    """Return the minima of `values` at the lower and at the upper end of `side`."""
    lower = upper = broadcast(np.float32(np.inf))
    if side < LANE_SIDES:
        lowest, is_upper = compute_lane_minima(values, dimension), load(SIGNS, (side, 0)) > 0.0
        lower, upper = where(is_upper, lower, lowest), where(is_upper, lowest, upper)
    else:
        for index in range(0, 1 << dimension - 1, NARROW_LANES):
            v = index + (index & -(1 << side))  # with a 0 inserted at bit `side`
            lower = minimum(load(values, v), lower)
            upper = minimum(load(values, v + (1 << side)), upper)
    return float(reduce_min(lower)), float(reduce_min(upper))


@inline
def shift_faces(
    values: Singles, out: Singles, dimension: int, side: int, lower_shift: float, upper_shift: float
) -> None:
    """Write to `out` the `values` plus one shift for each end of `side`."""
    lower, upper = broadcast(np.float32(lower_shift)), broadcast(np.float32(upper_shift))
    if side < LANE_SIDES:
        shift = where(load(SIGNS, (side, 0)) > 0.0, upper, lower)
        for v in range(0, 1 << dimension, NARROW_LANES):
            store(out, v, load(values, v) + shift)
    else:
        for index in range(0, 1 << dimension - 1, NARROW_LANES):
            v = index + (index & -(1 << side))
            store(out, v, load(values, v) + lower)
            store(out, v + (1 << side), load(values, v + (1 << side)) + upper)
