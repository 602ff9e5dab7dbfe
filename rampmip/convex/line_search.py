"""The long-step ratio test: an exact line search that crosses breakpoints while descending."""

import math

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import LANES, load, maximum, minimum, store, tag_lanes, where
from rampmip.convex import tournament
from rampmip.convex.dense import add_scaled, dot_product, fill_zeros, multiply_transposed
from rampmip.convex.program import (
    ACTIVITY,
    ACTIVITY_DIRECTION,
    BREAKPOINT_0,
    BREAKPOINT_1,
    BULK_ROW_THRESHOLD,
    DIRECTION,
    GRADIENT,
    HISTOGRAM_BIN_COUNT,
    PIECE,
    POINT,
    ROW_NORM,
    SLOPE_0,
    SLOPE_1,
    SLOPE_2,
    SUBGRADIENT,
    Program,
    add_work,
)
from rampmip.convex.regulariser import L1_BALL

# Distances are clamped to these, so that they stay normal doubles with a tag in their low bits.
MIN_DISTANCE, MAX_DISTANCE = 1e-290, 1e290
NOT_BLOCKED = -1


@inline
def set_subgradient(program: Program, row: int, slope: float) -> None:
    """Set the subgradient of `row` to `slope`, and update the gradient."""
    change = slope - program.rows[SUBGRADIENT, row]
    program.rows[SUBGRADIENT, row] = slope
    program.state.gradient_absolute_sum += abs(change) * program.rows[ROW_NORM, row]
    for j in range(len(program.normals)):
        program.vectors[GRADIENT, j] += change * program.normals[j, row]


@inline
def get_slope(program: Program, row: int, piece: int) -> float:
    """Return the slope of `row` on `piece`, with the exact penalty weight for an infinite one."""
    penalty_weight = program.state.exact_penalty_weight
    slope = program.rows[SLOPE_0 + piece, row]
    return math.copysign(penalty_weight, slope) if math.isinf(slope) else slope


@inline
def _write_distances(rows: Floats, keys: Floats, row_count: int, tag_mask: int) -> None:
    """Write each row's step length to its next breakpoint, tagged with the row's index."""
    for i in range(0, row_count, LANES):
        piece, rate = load(rows, (PIECE, i)), load(rows, (ACTIVITY_DIRECTION, i))
        next_index = where(rate > 0.0, piece, piece - 1.0)
        first, second = load(rows, (BREAKPOINT_0, i)), load(rows, (BREAKPOINT_1, i))
        distance = (where(next_index == 0.0, first, second) - load(rows, (ACTIVITY, i))) / rate
        has_next = ((next_index == 0.0) | (next_index == 1.0)) & (abs(rate) > 0.0)
        distance = minimum(maximum(distance, MIN_DISTANCE), MAX_DISTANCE)
        store(keys, i, tag_lanes(where(has_next, distance, MAX_DISTANCE), i, tag_mask))


@inline
def _to_bits(x: float) -> int:
    """Reinterpret `x` as an integer, which preserves the order of positive doubles."""
    return int(np.float64(x).view(np.int64))


@inline
def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@inline
def _tag_distance(distance: float, row: int, tag_mask: int) -> float:
    return _from_bits(_to_bits(min(max(distance, MIN_DISTANCE), MAX_DISTANCE)) & ~tag_mask | row)


@kernel
def _cross_in_bulk(
    program: Program, min_distance: float, slope: float, curvature: float, max_step: float
) -> float:
    """Cross, in memory order, most of the breakpoints that lie before the minimum, and return the
    slope's increase. A histogram of the distances, with 32 bins per power of two from
    `min_distance` on, gives a step length up to which the slope stays negative."""
    rows, keys, state = program.rows, program.keys, program.state
    row_count, histogram = state.active_row_count, keys[len(keys) - HISTOGRAM_BIN_COUNT :]
    first_bin = _to_bits(max(min_distance, 1e-15)) >> 47
    fill_zeros(histogram)
    for i in range(row_count):
        bin_index = max(0, (_to_bits(keys[i]) >> 47) - first_bin)
        if bin_index < HISTOGRAM_BIN_COUNT:
            is_hinge = i >= state.first_data_row and rows[BREAKPOINT_0, i] == -np.inf
            increase = (rows[SLOPE_2, i] - rows[SLOPE_1, i]) * abs(rows[ACTIVITY_DIRECTION, i])
            histogram[bin_index] += increase if is_hinge else np.inf
    safe_step, slope_increase = 0.0, 0.0
    for bin_index in range(HISTOGRAM_BIN_COUNT):
        bin_end = _from_bits(first_bin + bin_index + 1 << 47)
        end_slope = slope + slope_increase + histogram[bin_index] + curvature * bin_end
        if bin_end >= max_step or not end_slope < 0.0:
            break
        safe_step, slope_increase = bin_end, slope_increase + histogram[bin_index]
    for i in range(row_count):
        if keys[i] < safe_step:
            piece = 2 if rows[ACTIVITY_DIRECTION, i] > 0.0 else 1
            set_subgradient(program, i, rows[SLOPE_0 + piece, i])
            rows[PIECE, i], keys[i] = piece, MAX_DISTANCE
    add_work(state, 2_000.0, 2.0)
    return slope_increase


@inline
def search_line(
    program: Program, slope: float, curvature: float, max_step: float
) -> tuple[int, int]:
    """Move z by at most `max_step` to the minimum along DIRECTION, given the negative initial
    `slope` and the `curvature`. Return the blocking row or NOT_BLOCKED, and the number of
    breakpoints crossed."""
    rows, keys, state = program.rows, program.keys, program.state
    direction, size = program.vectors[DIRECTION], len(program.normals)
    padded_count = (state.active_row_count + LANES - 1) // LANES * LANES
    tag_mask = LANES - 1
    while tag_mask < padded_count:
        tag_mask = 2 * tag_mask + 1
    multiply_transposed(program.normals, direction, rows[ACTIVITY_DIRECTION], padded_count)
    _write_distances(rows, keys, padded_count, tag_mask)
    pivot_tolerance = 1e-11 * math.sqrt(dot_product(direction, direction))
    slope_tolerance, state.last_decrease = 1e-13 * slope, -slope

    key = tournament.build_tree(keys, padded_count)
    blocking_row, crossed_count, step = NOT_BLOCKED, 0, 0.0
    next_bulk_count = 64 + padded_count // 200
    while True:
        unblocked_step = min(max_step, -slope / curvature) if curvature > 0.0 else max_step
        if not (key < unblocked_step and key < 0.5 * MAX_DISTANCE):
            step = max(unblocked_step, step) if unblocked_step < MAX_DISTANCE else step
            break
        row = _to_bits(key) & tag_mask
        rate, next_distance = rows[ACTIVITY_DIRECTION, row], MAX_DISTANCE
        if abs(rate) > pivot_tolerance * rows[ROW_NORM, row]:
            piece = int(rows[PIECE, row]) + (1 if rate > 0.0 else -1)
            breakpoint_index = piece - 1 if rate > 0.0 else piece
            activity = rows[ACTIVITY, row]
            step = max(0.0, (rows[BREAKPOINT_0 + breakpoint_index, row] - activity) / rate)
            row_slope = get_slope(program, row, piece)
            slope += (row_slope - rows[SUBGRADIENT, row]) * rate
            # The l1 ball's facet changes where a coefficient changes sign, so its rows block.
            must_block = program.regulariser.form == L1_BALL and size <= row < state.first_data_row
            if must_block or slope + curvature * step >= slope_tolerance:
                blocking_row = row
                break
            set_subgradient(program, row, row_slope)
            rows[PIECE, row] = piece
            crossed_count += 1
            if piece == 1:
                next_distance = (rows[BREAKPOINT_1 - breakpoint_index, row] - activity) / rate
        next_key = _tag_distance(next_distance, row, tag_mask)
        key = tournament.replace_key(keys, padded_count, row, next_key)
        if state.active_row_count > BULK_ROW_THRESHOLD and crossed_count == next_bulk_count:
            slope += _cross_in_bulk(program, key, slope, curvature, max_step)
            key, next_bulk_count = tournament.build_tree(keys, padded_count), 4 * next_bulk_count

    state.last_decrease *= step
    add_scaled(rows[ACTIVITY], step, rows[ACTIVITY_DIRECTION], padded_count)
    add_scaled(program.vectors[POINT], step, direction, len(direction))
    crossing_work = crossed_count * min(30.0 + padded_count / 2e3, 300.0)
    add_work(state, 100.0 + 0.5 * size * size + crossing_work, 0.3 + 0.04 * size)
    return blocking_row, crossed_count
