"""The value of the concave minorant at every vertex of a projective box.

Row i contributes c_i min(cap r, alpha_i S_i). That is the piece that is lower at the centre, minus
max(0, H_i), where H_i is the excess G_i, or -G_i if the row is capped at the centre. `tables.py`
sums the latter, rounded up. The values are lowered by a bound on all other rounding.
"""

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    NARROW_LANES,
    broadcast,
    load,
    maximum,
    minimum,
    reduce_min,
    reduce_sum,
    round_mantissa,
    round_to_int16,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.dense import add_scaled, copy_array, dot_product
from rampmip.tree.proof.vertex_nodes import MIN_CODED_ALPHA
from rampmip.tree.vertex.cell import (
    CENTRE,
    HALF_WIDTH,
    PADDED_SIZE,
    RADIAL_GRADIENT,
    SCALE_GRADIENT,
)
from rampmip.tree.vertex.regulariser_term import add_regulariser_term
from rampmip.tree.vertex.tables import (
    CHUNK_ROWS,
    CORNER,
    MAX_CHUNK_SUM,
    MAX_ROW_RANGE,
    MIN_SIDES,
    subtract_chunk,
    write_high_table,
)
from rampmip.tree.vertex.vertex_values import compute_lane_minima, expand_affine, write_side_slopes
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    ALPHA,
    COST,
    EXCESS,
    EXCESS_RANGE,
    KEYS,
    LINEAR_TERM,
    MAGNITUDE,
    MARGIN_RANGE,
    NORMALS,
    ROUNDED_ALPHA,
    ROW_SCRATCH_0,
    SHORTFALL,
    SIDE_RADIAL_SLOPE,
    SIDE_SCALE_SLOPE,
    SIDE_SLOPES,
    SIDE_WIDTH,
    VALUES,
    VertexWorkspace,
)

LINEAR_WEIGHT = ROW_SCRATCH_0  # c_i alpha_i, or 0 if the row is capped at the centre
SINGLE_ROUNDING = 2.0**-24
# Of the magnitudes summed in doubles: covers 100,000 terms, and the checker's fixed point.
DOUBLE_ROUNDING_BOUND = 2.0**-34
CHECKER_TABLE_ERROR = 2.0**-16  # of the ranges of the G_i
CHECKER_RADIAL_ERROR = 2.0**-24  # of a radial normaliser, which is a quotient of small integers


@inline
def compute_cap_rate(workspace: VertexWorkspace) -> np.float32:
    """Return the derivative of cap r with respect to q."""
    return np.float32(workspace.loss.cap * (1.0 - workspace.cell.state.flatness))


@inline
def _write_excesses(workspace: VertexWorkspace) -> tuple[float, float, float]:
    """Write ROUNDED_ALPHA, each G_i's centre and range, and the chunks' units and masks. Add to
    SIDE_SLOPES those of the pieces that are lower at the centre.

    Returns:
        The sum of those pieces at the centre, a bound on the sum of max(0, H_i), and a bound on the
        rounding error.
    """
    cell, data, state = workspace.cell.state, workspace.row_data, workspace.state
    count, start, cap_rate = state.padded_row_count, state.row_start, compute_cap_rate(workspace)
    cap_scale = np.float32(workspace.loss.cap * cell.normaliser)
    max_cap = np.float32(workspace.loss.cap * cell.normaliser_absolute_sum)
    cap_range = np.float32(workspace.loss.cap * cell.radial_range)
    max_alpha, unit = np.float32(state.max_alpha), state.mantissa_unit
    min_alpha = max_alpha * np.float32(MIN_CODED_ALPHA if unit > 1 else 2.0**-60)
    scale_range, zero = np.float32(cell.scale_range), broadcast(np.float32(0.0))
    terms = errors = weight_sum = capped_cost = zero
    # The longest chain of float32 operations: a sum over a lane's rows and over the lanes; the dot
    # product with its inputs; and the products, for the centre, the slopes and the corner.
    rounding_count = count / 8 + 2 * cell.coordinate_count + 3 * cell.dimension + 40
    relative_error, max_sum = np.float32(rounding_count * SINGLE_ROUNDING), 0.0
    for first in range(0, count, CHUNK_ROWS):
        maxima, max_range, row_mask = zero, zero, 0
        for i in range(first, min(count, first + CHUNK_ROWS), NARROW_LANES):
            alpha = round_mantissa(minimum(load(data, (ALPHA, i)), max_alpha), unit)
            alpha = where(alpha >= min_alpha, alpha, 0.0)
            store(data, (ROUNDED_ALPHA, i), alpha)
            cost = load(workspace.rows, (COST, start + i))
            weight, scale_weight = cost * alpha, cost * (alpha - cap_rate)
            excess_range = weight * load(data, (MARGIN_RANGE, i)) + abs(scale_weight) * scale_range
            excess_range += cost * cap_range
            term = weight * load(data, (SHORTFALL, i))
            excess = term - cost * cap_scale
            store(data, (EXCESS, i), excess)
            store(data, (EXCESS_RANGE, i), excess_range)
            terms += minimum(term, cost * cap_scale)
            errors += relative_error * (weight * load(data, (MAGNITUDE, i)) + cost * max_cap)
            errors += CHECKER_TABLE_ERROR * excess_range

            store(data, (LINEAR_WEIGHT, i), where(excess < 0.0, weight, 0.0))
            weight_sum += where(excess < 0.0, weight, 0.0)
            capped_cost += where(excess < 0.0, 0.0, cost)
            is_tabulated = abs(excess) < excess_range
            maxima += where(is_tabulated, excess_range - abs(excess), 0.0)
            max_range = maximum(where(is_tabulated, excess_range, 0.0), max_range)
            row_mask |= to_bitmask(is_tabulated) << i - first
        chunk, chunk_sum = np.uint64(first // CHUNK_ROWS), reduce_sum(maxima)
        workspace.tables.units[chunk] = max(
            chunk_sum / MAX_CHUNK_SUM, -reduce_min(0.0 - max_range) / MAX_ROW_RANGE, 1e-30
        )
        workspace.tables.row_masks[chunk], max_sum = row_mask, max_sum + chunk_sum
    _add_linear_slopes(
        workspace, reduce_sum(weight_sum), workspace.loss.cap * reduce_sum(capped_cost)
    )
    return float(reduce_sum(terms)), 2.0 * max_sum, reduce_sum(errors) + 1e-25


@inline
def _add_linear_slopes(workspace: VertexWorkspace, weight_sum: float, capped_loss: float) -> None:
    """Add the slopes of `capped_loss` r + sum_i LINEAR_WEIGHT_i S_i, given that `weight_sum`."""
    cell, start = workspace.cell, workspace.state.row_start
    scale_rate = weight_sum + capped_loss * (1.0 - cell.state.flatness)
    for k in range(cell.state.dimension):
        j, total = cell.sides[k], broadcast(np.float32(0.0))
        for i in range(0, workspace.state.padded_row_count, NARROW_LANES):
            normal = load(workspace.rows, (NORMALS + j, start + i))
            total += load(workspace.row_data, (LINEAR_WEIGHT, i)) * normal
        slope = scale_rate * cell.vectors[SCALE_GRADIENT, j] - reduce_sum(total)
        slope += capped_loss * cell.vectors[RADIAL_GRADIENT, j]
        workspace.vectors[SIDE_SLOPES, k] += slope * cell.vectors[HALF_WIDTH, j]


@inline
def _write_steps(workspace: VertexWorkspace, i: int) -> None:
    """Write the corners and steps of the H_i in the block at `i`, rounded up to their chunk's unit.
    They are 0 where G_i keeps its sign."""
    data, sides, steps = workspace.row_data, workspace.side_data, workspace.tables.steps
    dimension, index = workspace.cell.state.dimension, workspace.state.row_start + i
    excess, alpha = load(data, (EXCESS, i)), load(data, (ROUNDED_ALPHA, i))
    inverse_unit = np.float32(1.0) / workspace.tables.units[np.uint64(i // CHUNK_ROWS)]
    factor = where(excess < 0.0, inverse_unit, -inverse_unit)
    factor = where(abs(excess) < load(data, (EXCESS_RANGE, i)), factor, 0.0)
    cost = 2.0 * factor * load(workspace.rows, (COST, index))
    weight, scale_weight = cost * alpha, cost * (alpha - compute_cap_rate(workspace))
    cap_cost, corner = cost * workspace.loss.cap, factor * excess
    for k in range(np.uint64(dimension)):
        normal = load(workspace.rows, (NORMALS + workspace.cell.sides[k], index))
        step = scale_weight * sides[SIDE_SCALE_SLOPE, k] - cap_cost * sides[SIDE_RADIAL_SLOPE, k]
        step -= weight * (sides[SIDE_WIDTH, k] * normal)
        corner -= 0.5 * step
        store(steps, (k, i), round_to_int16(step + 0.5))
    for k in range(dimension, MIN_SIDES):
        store(steps, (k, i), broadcast(np.int16(0)))
    store(steps, (CORNER, i), round_to_int16(corner + 0.5))


@inline
def _write_linear_term(
    workspace: VertexWorkspace, target: float, uses_levels: bool
) -> tuple[float, float]:
    """Write LINEAR_TERM. Return its value at the centre, with its constant, and a bound on its
    rounding error."""
    cell, state, affine = workspace.cell, workspace.state, workspace.vectors[AFFINE_TERM]
    size, linear = cell.state.coordinate_count, workspace.vectors[LINEAR_TERM]
    copy_array(affine, linear)
    max_scale, max_normaliser = cell.state.scale_absolute_sum, cell.state.normaliser_absolute_sum
    absolute_sum = (affine[size + 1] + state.cost_scale * abs(target)) * max_normaliser
    error = CHECKER_RADIAL_ERROR * absolute_sum * cell.state.is_radial
    if affine[size] > 0.0:  # the cost of the sloped rows
        absolute_sum += state.total_magnitude * state.feature_extent
        absolute_sum += state.total_cost * (state.intercept_term + max_scale)
    if not cell.state.is_on_sphere:
        absolute_sum += add_regulariser_term(workspace, target if uses_levels else 0.0)
    normaliser_factor = linear[size + 1] - state.cost_scale * target
    scale_factor = linear[size] + normaliser_factor * (1.0 - cell.state.flatness)
    linear[size] = linear[size + 1] = 0.0
    add_scaled(linear, scale_factor, cell.vectors[SCALE_GRADIENT], PADDED_SIZE)
    add_scaled(linear, normaliser_factor, cell.vectors[RADIAL_GRADIENT], PADDED_SIZE)
    constant = 0.0 if cell.state.is_radial else normaliser_factor * cell.state.flatness * max_scale
    centre_value = constant + dot_product(linear, cell.vectors[CENTRE])
    return centre_value, error + DOUBLE_ROUNDING_BOUND * absolute_sum


@kernel
def scan_vertices(workspace: VertexWorkspace, target: float, uses_levels: bool) -> None:
    """Write to VALUES a lower bound on r (minorant - `target`) at each vertex, and set `min_value`.
    If that is not negative, no predictor in the cell has an objective below `target`. If the scan
    `uses_levels`, as `penalty.py` describes, a negative one may prove nothing."""
    state, slopes = workspace.state, workspace.vectors[SIDE_SLOPES]
    dimension, count = workspace.cell.state.dimension, state.padded_row_count
    linear_value, error = _write_linear_term(workspace, target, uses_levels)
    write_side_slopes(workspace, workspace.vectors[LINEAR_TERM])
    row_value, absolute_sum, row_error = _write_excesses(workspace)
    centre_value, error = linear_value + row_value, error + row_error
    absolute_sum += abs(centre_value) + error
    for k in range(dimension):
        absolute_sum += abs(slopes[k])
    error += (dimension + 8 + count / CHUNK_ROWS) * SINGLE_ROUNDING * absolute_sum
    if not absolute_sum < 1e25:  # an overflow, or a multiplier that is not a number
        state.min_value, state.value_spread = -np.inf, 0.0
        return
    values = workspace.vertex_data[VALUES]
    expand_affine(values, centre_value - error, slopes, dimension)
    for first in range(0, count, CHUNK_ROWS):
        for i in range(first, min(count, first + CHUNK_ROWS), NARROW_LANES):
            _write_steps(workspace, i)
            write_high_table(workspace.tables, dimension, i)
        subtract_chunk(workspace.tables, dimension, first // CHUNK_ROWS, values)
    state.min_value = reduce_min(compute_lane_minima(values, dimension))
    state.value_spread = max(centre_value - state.min_value, 0.0) + error


@inline
def compute_proved_bound(workspace: VertexWorkspace, target: float) -> float:
    """After a scan with no levels that fell short of `target`, return the bound that it proves."""
    cell, data, state = workspace.cell, workspace.vertex_data, workspace.state
    write_side_slopes(workspace, cell.vectors[SCALE_GRADIENT])
    for k in range(cell.state.dimension):
        workspace.vectors[SIDE_SLOPES, k] *= 1.0 - cell.state.flatness
        workspace.vectors[SIDE_SLOPES, k] += workspace.side_data[SIDE_RADIAL_SLOPE, k]
    # A negative value divided by too small an r gives too low a bound, which is safe.
    scale = cell.state.normaliser - 32.0 * SINGLE_ROUNDING * cell.state.normaliser_absolute_sum
    expand_affine(data[KEYS], scale, workspace.vectors[SIDE_SLOPES], cell.state.dimension)
    lowest = broadcast(np.float32(0.0))
    for v in range(0, 1 << cell.state.dimension, NARROW_LANES):
        value = minimum(load(data, (VALUES, v)), 0.0)
        lowest = minimum(value / maximum(load(data, (KEYS, v)), 1e-30), lowest)
    deficit = -(1.0 + 1e-6) * reduce_min(lowest) / state.cost_scale
    return max(0.0, target - deficit) if state.min_value > -np.inf else 0.0
