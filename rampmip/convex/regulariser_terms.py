"""The regulariser in the active-set solver: its rows, search directions and multipliers."""

import math

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import LANES, broadcast, load, reduce_sum, store, where
from rampmip.convex.basis import project_onto_null_space
from rampmip.convex.dense import (
    add_scaled,
    copy_array,
    dot_product,
    fill_zeros,
    multiply_transposed,
)
from rampmip.convex.program import (
    BREAKPOINT_0,
    BREAKPOINT_1,
    CURVATURE,
    DIRECTION,
    GRADIENT,
    LINEAR_TERM,
    PIECE,
    POINT,
    ROW_NORM,
    SCRATCH_0,
    SCRATCH_1,
    SCRATCH_2,
    SLOPE_0,
    SLOPE_1,
    SLOPE_2,
    SUBGRADIENT,
    VECTOR_FIELD_COUNT,
    Program,
)
from rampmip.convex.regulariser import (
    L1_BALL,
    L1_PENALTY,
    L2_PENALTY,
    LINF_BALL,
    LINF_PENALTY,
    compute_norm,
    compute_penalty,
    is_l1,
    is_l2,
    is_penalised,
)


@inline
def _set_row(
    rows: Floats, row: int, breakpoints: tuple[float, float], slopes: tuple[float, float, float]
) -> None:
    rows[BREAKPOINT_0, row], rows[BREAKPOINT_1, row] = breakpoints
    rows[SLOPE_0, row], rows[SLOPE_1, row], rows[SLOPE_2, row] = slopes


@inline
def _write_coefficients(axes: Floats, z: Floats, w: Floats) -> None:
    multiply_transposed(axes, z, w, len(w))


@kernel
def write_regulariser_rows(program: Program) -> None:
    """Define h_i for the regulariser's rows, whose activity is w_j / coefficient_scale."""
    rows, regulariser = program.rows, program.regulariser
    first, feature_count = len(program.normals), regulariser.feature_count
    scale = regulariser.coefficient_scale
    radius = regulariser.radius / scale
    if is_l1(regulariser):
        slope = scale if regulariser.form == L1_PENALTY else 0.0
        for row in range(first, first + feature_count):
            _set_row(rows, row, (0.0, np.inf), (-slope, slope, slope))
        if regulariser.form == L1_BALL:
            _set_row(rows, first + feature_count, (-np.inf, radius), (0.0, 0.0, np.inf))
    elif regulariser.form == LINF_BALL:
        for row in range(first, min(first + feature_count, program.state.first_data_row)):
            _set_row(rows, row, (-radius, radius), (-np.inf, 0.0, np.inf))
    elif regulariser.form == LINF_PENALTY:
        program.vectors[LINEAR_TERM, first - 1] = scale
        for row in range(first, first + 2 * feature_count):
            _set_row(rows, row, (0.0, np.inf), (-np.inf, 0.0, 0.0))
        w = program.vectors[SCRATCH_0]
        _write_coefficients(program.axes, program.vectors[POINT], w)
        program.vectors[POINT, first - 1] = compute_norm(regulariser, w, False) / scale


@inline
def get_l1_facet_row(program: Program) -> int:
    """Return the row of the l1 ball's current facet, which follows the coefficients' rows."""
    return len(program.normals) + program.regulariser.feature_count


@inline
def get_coefficient_sign(piece: float) -> float:
    """Return the sign of w_j from the `piece` of its row; 0 if the row is basic."""
    return 2.0 * piece - 1.0


@kernel
def update_l1_facet(program: Program, row: int, sign_change: float) -> None:
    """Update the facet's normal, sum_j sign(w_j) a_j, for a `sign_change` of `row`'s w_j."""
    facet, squared_norm = get_l1_facet_row(program), 0.0
    for j in range(program.regulariser.feature_count):
        program.normals[j, facet] += sign_change * program.normals[j, row]
        squared_norm += program.normals[j, facet] ** 2
    program.rows[ROW_NORM, facet] = math.sqrt(squared_norm)
    basic_rows, edges = program.basis.basic_rows, program.basis.edges
    facet_slot, row_slot = -1, -1
    for slot in range(len(edges)):
        facet_slot = slot if basic_rows[slot] == facet else facet_slot
        row_slot = slot if basic_rows[slot] == row else row_slot
    if facet_slot >= 0 and row_slot >= 0:
        for j in range(len(edges)):
            edges[j, row_slot] -= sign_change * edges[j, facet_slot]


@inline
def copy_curved_part(vectors: Floats, x: Floats, out: Floats) -> None:
    """Copy to `out` the entries of `x` whose CURVATURE in `vectors` is 1, and zero the others."""
    for j in range(0, len(x), LANES):
        store(out, j, where(load(vectors, (CURVATURE, j)) > 0.0, load(x, j), 0.0))


@inline
def _sum_curved_squares(vectors: Floats, x: Floats) -> float:
    squares = broadcast(0.0)
    for j in range(0, len(x), LANES):
        entries = where(load(vectors, (CURVATURE, j)) > 0.0, load(x, j), 0.0)
        squares += entries * entries
    return reduce_sum(squares)


@inline
def compute_direction(program: Program) -> tuple[float, float, float]:
    """Write DIRECTION, towards the minimum on the face that the basic rows define.

    Return the slope along it (0 if z is that minimum), the curvature and the maximum step length.
    """
    vectors, tolerance = program.vectors, 1e-14 * program.state.gradient_absolute_sum
    if is_l2(program.regulariser):
        return _compute_l2_direction(program, tolerance)
    direction, projected_gradient = vectors[DIRECTION], vectors[SCRATCH_0]
    project_onto_null_space(program.basis, vectors[GRADIENT], projected_gradient)
    fill_zeros(direction)
    add_scaled(direction, -1.0, projected_gradient, len(direction))
    squared_norm = dot_product(direction, direction)
    return -squared_norm if squared_norm > tolerance * tolerance else 0.0, 0.0, np.inf


@inline
def _project_flat_axes(program: Program) -> None:
    """Project the axis of each coordinate without curvature, into the extra scratch fields."""
    vectors, axis, field = program.vectors, program.vectors[SCRATCH_2], VECTOR_FIELD_COUNT
    for j in range(program.state.coordinate_count):
        if vectors[CURVATURE, j] == 0.0:
            fill_zeros(axis)
            axis[j] = 1.0
            project_onto_null_space(program.basis, axis, vectors[field])
            field += 1


@inline
def _correct_for_flat_coordinates(program: Program, tolerance: float) -> bool:
    """Apply a Sherman-Morrison correction to the projections in SCRATCH_0 and SCRATCH_1 for each
    coordinate without curvature. If the face has a descent direction with no curvature at all,
    write it to DIRECTION instead, and return True."""
    vectors, count, field = program.vectors, program.state.coordinate_count, VECTOR_FIELD_COUNT
    projected_z, projected_gradient, size = vectors[SCRATCH_0], vectors[SCRATCH_1], vectors.shape[1]
    _project_flat_axes(program)
    for j in range(count):
        if vectors[CURVATURE, j] > 0.0:
            continue
        axis, field = vectors[field], field + 1
        coupling, diagonal = _sum_curved_squares(vectors, axis), axis[j]
        for k in range(j + 1, count):  # their curvature has not been removed yet
            coupling += (1.0 - vectors[CURVATURE, k]) * axis[k] * axis[k]
        if coupling > 1e-20 * diagonal > 0.0:
            add_scaled(projected_z, projected_z[j] * diagonal / coupling, axis, size)
            add_scaled(projected_gradient, projected_gradient[j] * diagonal / coupling, axis, size)
            for later in range(field, len(vectors)):
                add_scaled(vectors[later], vectors[later, j] * diagonal / coupling, axis, size)
        elif diagonal > 0.5 and abs(projected_gradient[j]) > tolerance:
            fill_zeros(vectors[DIRECTION])
            add_scaled(vectors[DIRECTION], -projected_gradient[j], axis, size)
            return True
    return False


@inline
def _compute_l2_direction(program: Program, tolerance: float) -> tuple[float, float, float]:
    """Minimise <gradient, z> + mu/2 sum_j CURVATURE_j z_j^2 on the face; for a ball, mu puts z on
    the sphere."""
    state, vectors, regulariser = program.state, program.vectors, program.regulariser
    z, direction, gradient = vectors[POINT], vectors[DIRECTION], vectors[GRADIENT]
    projected_z, projected_gradient = vectors[SCRATCH_0], vectors[SCRATCH_1]
    scratch, size = vectors[SCRATCH_2], len(z)
    copy_curved_part(vectors, z, scratch)
    project_onto_null_space(program.basis, scratch, projected_z)
    project_onto_null_space(program.basis, gradient, projected_gradient)
    if _correct_for_flat_coordinates(program, tolerance):
        return dot_product(gradient, direction), 0.0, np.inf

    fill_zeros(direction)
    add_scaled(direction, -1.0, projected_z, size)  # to the face's point of least norm
    squared_gradient = _sum_curved_squares(vectors, projected_gradient)
    is_gradient_zero = squared_gradient <= tolerance * tolerance
    if regulariser.form == L2_PENALTY:
        mu = state.ball_multiplier
        add_scaled(direction, 0.0 if is_gradient_zero else -1.0 / mu, projected_gradient, size)
        curvature = mu * _sum_curved_squares(vectors, direction)
        is_stationary = curvature <= 1e-26 * mu * _sum_curved_squares(vectors, z)
        return 0.0 if is_stationary else -curvature, curvature, np.inf
    state.ball_multiplier = 0.0
    if is_gradient_zero:
        return 0.0, 0.0, 0.0
    copy_array(z, scratch)
    add_scaled(scratch, 1.0, direction, size)
    radius = regulariser.radius / regulariser.coefficient_scale
    slack = max(radius * radius - _sum_curved_squares(vectors, scratch), 1e-24 * radius * radius)
    state.ball_multiplier = math.sqrt(squared_gradient / slack)
    add_scaled(direction, -1.0 / state.ball_multiplier, projected_gradient, size)
    is_stationary = _sum_curved_squares(vectors, direction) <= 1e-22 * radius * radius
    return 0.0 if is_stationary else min(dot_product(gradient, direction), -1e-300), 0.0, 1.0


@inline
def evaluate_penalty(program: Program, z: Floats) -> float:
    """Return P(w) at the point `z`, or 0 in the bounded form."""
    if not is_penalised(program.regulariser):
        return 0.0
    w = program.vectors[SCRATCH_0]
    _write_coefficients(program.axes, z, w)
    return compute_penalty(program.regulariser, w)


@inline
def write_regulariser_multipliers(program: Program, gamma: Floats) -> None:
    """After a solve, write to `gamma` the regulariser's subgradient with respect to w."""
    state, rows, regulariser = program.state, program.rows, program.regulariser
    first, feature_count = len(program.normals), regulariser.feature_count
    fill_zeros(gamma)
    if is_l2(regulariser):
        w, curved_z = program.vectors[SCRATCH_0], program.vectors[SCRATCH_1]
        copy_curved_part(program.vectors, program.vectors[POINT], curved_z)
        _write_coefficients(program.axes, curved_z, w)
        add_scaled(gamma, state.ball_multiplier / regulariser.coefficient_scale**2, w, len(w))
        return
    for j in range(min(feature_count, state.first_data_row - first)):
        slope = rows[SUBGRADIENT, first + j]
        if regulariser.form == L1_BALL:
            slope += state.ball_multiplier * get_coefficient_sign(rows[PIECE, first + j])
        elif regulariser.form == LINF_PENALTY:
            slope = rows[SUBGRADIENT, first + feature_count + j] - slope
        gamma[j] = slope / regulariser.coefficient_scale
