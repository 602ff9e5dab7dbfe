"""A primal active-set method with long steps, warm-started from the program's z and basis.

It alternates two steps. It descends on the face that the basic rows define, until a row blocks at
a breakpoint and enters the basis. At the face's minimum, steepest-edge pricing removes a basic row
whose multiplier lies outside the slopes on the two sides of its breakpoint.
"""

import math

import numpy as np

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    lane_indices,
    load,
    reduce_sum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.basis import (
    FREE_SLOT,
    add_to_basis,
    count_free_slots,
    remove_from_basis,
    write_squared_edge_norms,
)
from rampmip.convex.dense import (
    add_scaled,
    dot_product,
    fill_zeros,
    multiply_matrix,
    multiply_transposed,
)
from rampmip.convex.line_search import NOT_BLOCKED, get_slope, search_line, set_subgradient
from rampmip.convex.program import (
    ACTIVITY,
    ACTIVITY_DIRECTION,
    BREAKPOINT_0,
    BREAKPOINT_1,
    GRADIENT,
    LINEAR_TERM,
    MULTIPLIERS,
    PIECE,
    POINT,
    ROW_NORM,
    SCRATCH_0,
    SCRATCH_1,
    SLOPE_0,
    SLOPE_1,
    SLOPE_2,
    SUBGRADIENT,
    Program,
    add_work,
)
from rampmip.convex.regulariser import L1_BALL, L2_BALL, L2_PENALTY, is_l2
from rampmip.convex.regulariser_terms import (
    compute_direction,
    copy_curved_part,
    get_coefficient_sign,
    get_l1_facet_row,
    update_l1_facet,
)

BREAKPOINT_TOLERANCE = 1e-12  # relative distance within which a row is at its breakpoint
# The distance is relative to the norm of z, up to this. A larger norm comes from a few coordinates,
# such as a timestamp's, and says nothing about the rounding error of the others.
MAX_POINT_NORM = 1e6
PADDING_PIECE = 3.0  # has no next breakpoint; for the lanes after the last active row


@inline
def _is_l1_coefficient(program: Program, row: int) -> bool:
    is_l1_ball = program.regulariser.form == L1_BALL
    return is_l1_ball and len(program.normals) <= row < get_l1_facet_row(program)


@inline
def _find_nearest_breakpoint(program: Program, row: int) -> tuple[int, bool]:
    """Return the index of the breakpoint nearest to the row's activity, and whether it is at it."""
    rows, z = program.rows, program.vectors[POINT]
    first = abs(rows[ACTIVITY, row] - rows[BREAKPOINT_0, row])
    second = abs(rows[ACTIVITY, row] - rows[BREAKPOINT_1, row])
    scale = 1.0 + rows[ROW_NORM, row] * min(math.sqrt(dot_product(z, z)), MAX_POINT_NORM)
    return int(second < first), min(first, second) <= BREAKPOINT_TOLERANCE * scale


@kernel
def _make_basic(program: Program, row: int, breakpoint_index: int) -> bool:
    normal = program.vectors[SCRATCH_0]
    fill_zeros(normal)
    for j in range(len(program.normals)):
        normal[j] = program.normals[j, row]
    if not add_to_basis(program.basis, row, normal):
        return False
    if _is_l1_coefficient(program, row):
        update_l1_facet(program, row, -get_coefficient_sign(program.rows[PIECE, row]))
    set_subgradient(program, row, 0.0)
    program.rows[PIECE, row] = breakpoint_index + 0.5
    return True


@inline
def _initialise_rows(program: Program) -> None:
    """Write each row's activity, piece and subgradient at z."""
    rows, row_count = program.rows, program.state.active_row_count
    weight = program.state.exact_penalty_weight
    multiply_transposed(program.normals, program.vectors[POINT], rows[ACTIVITY], row_count)
    for i in range(0, row_count, LANES):
        activity = load(rows, (ACTIVITY, i))
        above_first = activity > load(rows, (BREAKPOINT_0, i))
        above_second = activity > load(rows, (BREAKPOINT_1, i))
        slope = where(above_first, load(rows, (SLOPE_1, i)), load(rows, (SLOPE_0, i)))
        slope = where(above_second, load(rows, (SLOPE_2, i)), slope)
        slope = where(slope == np.inf, weight, where(slope == -np.inf, -weight, slope))
        piece = where(above_second, 2.0, where(above_first, 1.0, 0.0))
        is_active = lane_indices(i) < row_count
        store(rows, (PIECE, i), where(is_active, piece, PADDING_PIECE))
        store(rows, (SUBGRADIENT, i), where(is_active, slope, 0.0))


@inline
def _repair_basis(program: Program) -> None:
    """Remove the basic rows that are no longer active or at a breakpoint, and the l1 facet."""
    rows, basic_rows = program.rows, program.basis.basic_rows
    for slot in range(len(program.normals)):
        row = int(basic_rows[slot])
        if row < 0:
            continue
        breakpoint_index, is_at_breakpoint = _find_nearest_breakpoint(program, row)
        is_facet = program.regulariser.form == L1_BALL and row == get_l1_facet_row(program)
        if is_at_breakpoint and row < program.state.active_row_count and not is_facet:
            rows[PIECE, row], rows[SUBGRADIENT, row] = breakpoint_index + 0.5, 0.0
        else:
            remove_from_basis(program.basis, slot)


@inline
def _rebuild_l1_facet(program: Program) -> None:
    rows, facet, first = program.rows, get_l1_facet_row(program), len(program.normals)
    rows[ACTIVITY, facet], rows[PIECE, facet], rows[SUBGRADIENT, facet] = 0.0, 1.0, 0.0
    squared_norm = 0.0
    for j in range(program.regulariser.feature_count):
        component = 0.0
        for row in range(first, facet):
            component += get_coefficient_sign(rows[PIECE, row]) * program.normals[j, row]
        program.normals[j, facet] = component
        rows[ACTIVITY, facet] += component * program.vectors[POINT, j]
        squared_norm += component * component
    rows[ROW_NORM, facet] = math.sqrt(squared_norm)
    if _find_nearest_breakpoint(program, facet)[1]:
        _make_basic(program, facet, 1)


@inline
def _compute_gradient(program: Program) -> None:
    rows, state = program.rows, program.state
    gradient, linear = program.vectors[GRADIENT], program.vectors[LINEAR_TERM]
    multiply_matrix(program.normals, rows[SUBGRADIENT], gradient, state.active_row_count)
    add_scaled(gradient, 1.0, linear, len(linear))
    absolute_sum = broadcast(0.0)
    for i in range(0, state.active_row_count, LANES):
        absolute_sum += abs(load(rows, (SUBGRADIENT, i))) * load(rows, (ROW_NORM, i))
    state.gradient_absolute_sum = reduce_sum(absolute_sum) + math.sqrt(dot_product(linear, linear))


@inline
def _crash_basis(program: Program) -> None:
    """Make the rows that are at a breakpoint basic, which is far cheaper than pivoting them in."""
    rows, z, row_count = program.rows, program.vectors[POINT], program.state.active_row_count
    scaled_tolerance = BREAKPOINT_TOLERANCE * min(math.sqrt(dot_product(z, z)), MAX_POINT_NORM)
    for i in range(0, row_count, LANES):
        activity = load(rows, (ACTIVITY, i))
        tolerance = BREAKPOINT_TOLERANCE + scaled_tolerance * load(rows, (ROW_NORM, i))
        at_first = abs(activity - load(rows, (BREAKPOINT_0, i))) <= tolerance
        at_second = abs(activity - load(rows, (BREAKPOINT_1, i))) <= tolerance
        candidates = to_bitmask((at_first | at_second) & (lane_indices(i) < row_count))
        for row in range(i, i + LANES if candidates else i):
            is_candidate = candidates >> (row - i) & 1
            if is_candidate and rows[PIECE, row] % 1.0 == 0.0 and count_free_slots(program.basis):
                _make_basic(program, row, to_bitmask(at_second) >> (row - i) & 1)


@inline
def _get_multiplier_bounds(program: Program, row: int) -> tuple[float, float]:
    """Return the subdifferential of the basic `row`, which holds its multiplier at an optimum."""
    if _is_l1_coefficient(program, row):
        return -program.state.ball_multiplier, program.state.ball_multiplier
    piece = int(program.rows[PIECE, row])
    if program.regulariser.form == L1_BALL and row == get_l1_facet_row(program):
        return 0.0, np.inf
    return get_slope(program, row, piece), get_slope(program, row, piece + 1)


@inline
def _write_multipliers(program: Program) -> None:
    state, vectors, regulariser = program.state, program.vectors, program.regulariser
    residual, multipliers = vectors[SCRATCH_0], vectors[MULTIPLIERS]
    fill_zeros(residual)
    add_scaled(residual, -1.0, vectors[GRADIENT], len(residual))
    if is_l2(regulariser):
        copy_curved_part(vectors, vectors[POINT], vectors[SCRATCH_1])
        add_scaled(residual, -state.ball_multiplier, vectors[SCRATCH_1], len(residual))
    multiply_transposed(program.basis.edges, residual, multipliers, len(residual))
    if regulariser.form == L1_BALL:
        state.ball_multiplier = 0.0
        for slot in range(len(program.normals)):
            if program.basis.basic_rows[slot] == get_l1_facet_row(program):
                state.ball_multiplier = max(0.0, multipliers[slot])


@inline
def _remove_steepest_edge_row(program: Program) -> bool:
    """Remove the basic row with the steepest descending edge; return False if there is none."""
    basic_rows, multipliers = program.basis.basic_rows, program.vectors[MULTIPLIERS]
    edge_weights = program.vectors[SCRATCH_0]
    write_squared_edge_norms(program.basis, edge_weights)
    best_score = (1e-13 * program.state.gradient_absolute_sum) ** 2
    best_slot, is_increasing = -1, False
    for slot in range(len(program.normals)):
        if basic_rows[slot] != FREE_SLOT:
            lower, upper = _get_multiplier_bounds(program, int(basic_rows[slot]))
            infeasibility = max(lower - multipliers[slot], multipliers[slot] - upper, 0.0)
            score = infeasibility * infeasibility / edge_weights[slot]
            if score > best_score:
                best_score, best_slot, is_increasing = score, slot, multipliers[slot] > upper
    if best_slot < 0:
        return False
    row = int(basic_rows[best_slot])
    piece = int(program.rows[PIECE, row]) + is_increasing
    if _is_l1_coefficient(program, row):
        update_l1_facet(program, row, get_coefficient_sign(piece))
    program.rows[PIECE, row] = piece
    set_subgradient(program, row, get_slope(program, row, piece))
    remove_from_basis(program.basis, best_slot)
    return True


@kernel
def solve_program(program: Program, work_limit: float, crash_basis: bool) -> bool:
    """Pivot until z is optimal (return True) or `work_limit` more work is spent.

    In both cases the subgradients lie within each row's slopes, so they give a valid bound.
    Pass `crash_basis` if the basis may lack rows that are at a breakpoint.
    """
    state, rows, form = program.state, program.rows, program.regulariser.form
    _initialise_rows(program)
    _repair_basis(program)
    if form == L1_BALL:
        _rebuild_l1_facet(program)
    _compute_gradient(program)
    if crash_basis:
        _crash_basis(program)
    add_work(state, 200.0, 0.5 + 0.1 * len(program.normals))
    if form == L2_PENALTY:
        state.ball_multiplier = program.regulariser.coefficient_scale**2

    work_limit += state.work
    free_count, is_face_minimum, is_optimal = count_free_slots(program.basis), False, False
    stall_count = 0
    for _ in range(100 + 50 * len(program.normals) + state.active_row_count):
        if free_count == 0 and form == L2_BALL:
            state.ball_multiplier = 0.0
        if is_face_minimum or free_count == 0:
            _write_multipliers(program)
            if not _remove_steepest_edge_row(program):
                is_optimal = True
                break
            free_count += 1
        slope, curvature, max_step = compute_direction(program)
        is_face_minimum = not slope < 0.0
        if not is_face_minimum:
            row, crossed_count = search_line(program, slope, curvature, max_step)
            if row == NOT_BLOCKED:
                is_face_minimum = crossed_count == 0
            else:
                breakpoint_index = int(rows[PIECE, row]) - (rows[ACTIVITY_DIRECTION, row] < 0)
                free_count -= _make_basic(program, row, breakpoint_index)
            stall_count = stall_count + 1 if state.last_decrease < state.min_decrease else 0
            if state.work > work_limit or stall_count == 2:
                break

    if not is_optimal:
        _write_multipliers(program)
    for slot in range(len(program.normals)):
        row = int(program.basis.basic_rows[slot])
        if row >= 0:
            lower, upper = _get_multiplier_bounds(program, row)
            rows[SUBGRADIENT, row] = max(lower, min(upper, program.vectors[MULTIPLIERS, slot]))
    return is_optimal


@inline
def violates_hard_constraint(program: Program) -> bool:
    """After a solve, return whether an active row is on a piece of infinite slope."""
    rows, row_count, violations = program.rows, program.state.active_row_count, 0
    for i in range(0, row_count, LANES):
        piece = load(rows, (PIECE, i))
        below = (piece == 0.0) & (load(rows, (SLOPE_0, i)) == -np.inf)
        above = (piece == 2.0) & (load(rows, (SLOPE_2, i)) == np.inf)
        violations |= to_bitmask((below | above) & (lane_indices(i) < row_count))
    return violations != 0
