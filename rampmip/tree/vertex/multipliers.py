"""Choosing the multipliers of the vertex bound, by projected supergradient ascent.

Any multipliers give a valid bound, so nothing here affects correctness. A step averages the
supergradients of the lowest vertices, and has Polyak's length times an over-relaxation. The
few multipliers of constraints get a line search instead, which needs no further scan.
"""

import numpy as np

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    NARROW_LANES,
    broadcast,
    find_first_lane,
    load,
    maximum,
    minimum,
    reduce_min,
    reduce_sum,
    store,
    subtract_saturating,
    to_bitmask,
    unsigned_to_float32,
    where,
)
from rampmip.convex.dense import dot_product
from rampmip.convex.regulariser import is_penalised
from rampmip.tree.vertex.cell import CENTRE
from rampmip.tree.vertex.penalty import update_tangent_radius
from rampmip.tree.vertex.scan import compute_cap_rate
from rampmip.tree.vertex.tables import CHUNK_ROWS, LOW_SIDES, count_high_sides, write_low_table
from rampmip.tree.vertex.vertex_values import compute_lane_minima, expand_affine, write_side_slopes
from rampmip.tree.vertex.workspace import (
    ALPHA,
    COST,
    EXCESS,
    INVERSE_DEVIATION,
    MAX_SELECTED,
    MULTIPLIER,
    NORMALS,
    ROUNDED_ALPHA,
    ROW_SCRATCH_0,
    SHORTFALL,
    SIDE_OFFSET,
    SIDE_RADIAL_SLOPE,
    SIDE_SCALE_SLOPE,
    SIDE_SLOPES,
    SIDE_WIDTH,
    VIOLATIONS,
    VertexWorkspace,
)

DIRECTION = ROW_SCRATCH_0
EXCESS_SHIFT = 5  # so that MAX_SELECTED excesses sum in int16
OVER_RELAXATION = 2.2
SELECTION_HEADROOM = (
    0.02  # a step also raises the vertices this fraction of the spread above its level
)
# What a step aims to gain beyond the violation, and at most, as fractions of the values' spread.
EXTRA_GAIN, MAX_GAIN = 0.015, 2.0
# A multiplier's natural size is cap r over the deviation of its S_i. Its step is in proportion to
# that plus ALPHA_WEIGHT times the multiplier, which grows by at most MAX_GROWTH.
ALPHA_WEIGHT, MAX_GROWTH = 0.7, 4.0
SECANT_STEPS = 4
# Lane k of entry v is the sign of side k at the vertex v, or at the vertex 128 v.
_SIGNS = 2 * (np.arange(128)[:, None] >> np.arange(NARROW_LANES) & 1) - 1
LOW_SIGNS = np.float32(_SIGNS * (np.arange(NARROW_LANES) < 7))
HIGH_SIGNS = np.roll(LOW_SIGNS, 7, axis=1)


@inline
def initialise_multipliers(workspace: VertexWorkspace) -> None:
    """Give each row about the multiplier that is best if the vertices are weighted equally."""
    data, cap_scale = workspace.row_data, workspace.loss.cap * workspace.cell.state.normaliser
    for i in range(0, workspace.state.padded_row_count, NARROW_LANES):
        inverse_deviation = load(data, (INVERSE_DEVIATION, i))
        standard_score = load(data, (SHORTFALL, i)) * inverse_deviation
        alpha = cap_scale * inverse_deviation / maximum(1.7 - standard_score, 0.3)
        fraction = minimum(maximum(0.5 + standard_score, 0.0), 1.0)
        store(data, (ALPHA, i), fraction * minimum(alpha, workspace.state.max_alpha))
    for k in range(len(workspace.constraints)):
        workspace.constraints[k, MULTIPLIER] = 0.0


@inline
def _select_vertices(
    workspace: VertexWorkspace, keys: Singles, min_key: float, level: float
) -> tuple[int, float]:
    """List the lowest of the `keys` below `level`: those below the mean of the lanes' minima, which
    are about a dozen. Write their mean vertex to SIDE_OFFSET, and return their number and mean."""
    dimension, selected = workspace.cell.state.dimension, workspace.selected
    lane_minima = minimum(compute_lane_minima(keys, dimension), level)
    threshold = np.float32(max(min(reduce_sum(lane_minima) / NARROW_LANES, level), min_key))
    count, key_sum, sign_sum = 0, 0.0, broadcast(np.float32(0.0))
    for first in range(0, 1 << dimension, 64):
        bitmask = 0
        for v in range(0, 64, NARROW_LANES):
            bitmask |= to_bitmask(load(keys, first + v) <= threshold) << v
        bitmask &= -1 if dimension >= 6 else (1 << (1 << dimension)) - 1
        while bitmask and count < MAX_SELECTED:
            selected[np.uint64(count)] = vertex = first + find_first_lane(bitmask)
            sign_sum += load(LOW_SIGNS, (vertex & 127, 0)) + load(HIGH_SIGNS, (vertex >> 7, 0))
            count, key_sum = count + 1, key_sum + keys[np.uint64(vertex)]
            bitmask &= bitmask - 1
    store(workspace.side_data, (SIDE_OFFSET, 0), sign_sum / count)
    return count, key_sum / count


@inline
def _write_direction(workspace: VertexWorkspace, count: int) -> float:
    """Write to DIRECTION the preconditioned mean supergradient of the `count` selected vertices.
    Return the derivative along it."""
    cell, data, state = workspace.cell, workspace.row_data, workspace.state
    tables, sides, selected = workspace.tables, workspace.side_data, workspace.selected
    dimension, start, max_alpha = cell.state.dimension, state.row_start, np.float32(state.max_alpha)
    scale_offset = radial_offset = np.float32(0.0)
    for k in range(np.uint64(dimension)):
        scale_offset += sides[SIDE_OFFSET, k] * sides[SIDE_SCALE_SLOPE, k]
        radial_offset += sides[SIDE_OFFSET, k] * sides[SIDE_RADIAL_SLOPE, k]
        sides[SIDE_OFFSET, k] *= sides[SIDE_WIDTH, k]
    cap_scale = np.float32(workspace.loss.cap * cell.state.normaliser)
    cap_offset = workspace.loss.cap * radial_offset + compute_cap_rate(workspace) * scale_offset
    cap_unit, derivative = np.float32((cap_scale + cap_offset) / count), broadcast(np.float32(0.0))
    for i in range(0, state.padded_row_count, NARROW_LANES):
        write_low_table(tables, i)
        high_table = tables.high_tables[i << count_high_sides(dimension) :]
        crossing_sum = crossing_count = broadcast(np.int16(0))
        for t in range(np.uint64(count)):
            low, high = selected[t] & (1 << LOW_SIDES) - 1, selected[t] >> LOW_SIDES
            crossing = subtract_saturating(
                load(tables.low_tables, low * NARROW_LANES), load(high_table, high * NARROW_LANES)
            )
            crossing_sum += crossing >> EXCESS_SHIFT
            crossing_count -= where(crossing > 0, np.int16(-1), 0)
        shortfall = load(data, (SHORTFALL, i)) + scale_offset
        for k in range(np.uint64(dimension)):
            normal = load(workspace.rows, (NORMALS + cell.sides[k], start + i))
            shortfall -= normal * sides[SIDE_OFFSET, k]
        # The supergradient is c_i S_i = (G_i + c_i cap r) / alpha below the cap, and 0 above it.
        # The sums are over the vertices on the other side of the cap than the centre.
        cost, alpha = load(workspace.rows, (COST, start + i)), load(data, (ALPHA, i))
        crossings = unsigned_to_float32(crossing_count)
        unit = tables.units[np.uint64(i // CHUNK_ROWS)] * np.float32((1 << EXCESS_SHIFT) / count)
        excess_part = unit * (unsigned_to_float32(crossing_sum) + 0.5 * crossings)
        is_uncapped, cap_part = load(data, (EXCESS, i)) < 0.0, cap_unit * cost * crossings
        gradient = where(is_uncapped, 0.0 - cap_part, cap_part) - excess_part
        gradient = gradient / (load(data, (ROUNDED_ALPHA, i)) + 1e-20)
        gradient += where(is_uncapped, cost * shortfall, 0.0)
        is_blocked = (alpha <= 0.0) & (gradient < 0.0) | (alpha >= max_alpha) & (gradient > 0.0)
        inverse_deviation = load(data, (INVERSE_DEVIATION, i))
        alpha_scale = ALPHA_WEIGHT * alpha + minimum(cap_scale * inverse_deviation, max_alpha)
        direction = gradient * alpha_scale * inverse_deviation / cost
        direction = where(is_blocked | (cost == 0.0), 0.0, direction)
        store(data, (DIRECTION, i), direction)
        derivative += direction * gradient
    return float(reduce_sum(derivative))


@inline
def _search_constraint_multiplier(workspace: VertexWorkspace, index: int, keys: Singles) -> float:
    """Return about the change of constraint `index`'s multiplier that maximises the minimum of
    `keys`, and apply it to them. There the lowest feasible and infeasible vertices are level."""
    cell, form, violations = (
        workspace.cell,
        workspace.constraints[index],
        workspace.vertex_data[VIOLATIONS],
    )
    write_side_slopes(workspace, form)
    centre, half_range = dot_product(form, cell.vectors[CENTRE]), 0.0
    for k in range(cell.state.dimension):
        half_range += abs(workspace.vectors[SIDE_SLOPES, k])
    if centre + half_range <= 0.0 and form[MULTIPLIER] == 0.0:
        return 0.0
    expand_affine(violations, centre, workspace.vectors[SIDE_SLOPES], cell.state.dimension)
    change, rate, step, previous_excess = 0.0, half_range + abs(centre), 0.0, 0.0
    for _ in range(SECANT_STEPS):
        feasible = broadcast(np.float32(2.0 * workspace.state.value_spread))  # high enough
        infeasible = broadcast(np.float32(1e20))
        for v in range(0, 1 << cell.state.dimension, NARROW_LANES):
            violation = load(violations, v)
            key = load(keys, v) + change * violation
            infeasible = minimum(where(violation > 0.0, key, 1e20), infeasible)
            feasible = minimum(where(violation > 0.0, 1e20, key), feasible)
        excess = float(reduce_min(feasible) - reduce_min(infeasible))
        if step != 0.0:
            rate = max((previous_excess - excess) / step, 0.2 * rate)
        step, previous_excess = max(excess / rate, -form[MULTIPLIER] - change), excess
        change += step
    if not abs(change) * half_range < 1e20:
        return 0.0
    for v in range(0, 1 << cell.state.dimension, NARROW_LANES):
        store(keys, v, load(keys, v) + change * load(violations, v))
    return change


@kernel
def _update_constraint_multipliers(
    workspace: VertexWorkspace, keys: Singles, constraints: Floats
) -> float:
    """Write the new multipliers to `constraints`, and return the new minimum of `keys`."""
    for k in range(int(is_penalised(workspace.regulariser)), len(constraints)):
        change = _search_constraint_multiplier(workspace, k, keys)
        constraints[k, MULTIPLIER] = max(0.0, workspace.constraints[k, MULTIPLIER] + change)
    return float(reduce_min(compute_lane_minima(keys, workspace.cell.state.dimension)))


@kernel
def update_multipliers(
    workspace: VertexWorkspace,
    field: int,
    min_key: float,
    level: float,
    alphas: Singles,
    constraints: Floats,
) -> None:
    """Take a step that raises the vertices that are below `level` after a scan.

    Args:
        workspace: Holds the scan.
        field: VALUES for a step on this cell; KEYS for a step on the half that they describe.
        min_key: The minimum of that field.
        level: The value to aim for.
        alphas: Receives the rows' multipliers; it may be their field of `workspace.row_data`.
        constraints: Receives the column MULTIPLIER; it may be `workspace.constraints`.
    """
    data, state = workspace.row_data, workspace.state
    keys, length = workspace.vertex_data[field], 0.0
    for k in range(len(constraints)):
        constraints[k, MULTIPLIER] = workspace.constraints[k, MULTIPLIER]
    is_unconstrained = is_penalised(workspace.regulariser) and not state.has_bound_multipliers
    if -np.inf < min_key < level and not (workspace.cell.state.is_on_sphere or is_unconstrained):
        min_key = _update_constraint_multipliers(workspace, keys, constraints)
    if -np.inf < min_key < level and is_penalised(workspace.regulariser):
        min_key = update_tangent_radius(workspace, keys, min_key, constraints)
    if -np.inf < min_key < level:
        max_key = level + SELECTION_HEADROOM * state.value_spread
        count, mean_key = _select_vertices(workspace, keys, min_key, max_key)
        derivative = _write_direction(workspace, count)
        gain = OVER_RELAXATION * (max(level - mean_key, 0.0) + EXTRA_GAIN * state.value_spread)
        if derivative > 1e-30:
            length = min(gain, MAX_GAIN * state.value_spread) / derivative
    cap_scale = np.float32(workspace.loss.cap * workspace.cell.state.normaliser)
    max_alpha = np.float32(state.max_alpha)
    for i in range(0, state.padded_row_count, NARROW_LANES):
        alpha = minimum(load(data, (ALPHA, i)), max_alpha)
        if length:
            upper = MAX_GROWTH * (alpha + cap_scale * load(data, (INVERSE_DEVIATION, i)))
            alpha = maximum(alpha + length * load(data, (DIRECTION, i)), 0.0)
            alpha = minimum(alpha, minimum(upper, max_alpha))
        store(alphas, i, alpha)
