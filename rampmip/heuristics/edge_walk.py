"""Simulated annealing on the vertices of the arrangement of the hyperplanes t_i = 1.

A move follows a random edge of the convex solver's basis, and evaluates the true objective at the
first few points where a row reaches the margin. It samples one of them, or the current point, with
probability proportional to exp(-objective / temperature), and pivots that row into the basis. So it
exchanges capped rows for the cost of one pivot, where a refit takes tens of pivots.
"""

import math

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    load,
    minimum,
    reduce_min,
    reduce_sum,
    store,
    where,
)
from rampmip.convex.basis import FREE_SLOT, add_to_basis, remove_from_basis, reset_basis
from rampmip.convex.dense import add_scaled, copy_array, dot_product, multiply_transposed
from rampmip.convex.loss import KernelLoss, evaluate_loss
from rampmip.convex.program import (
    ACTIVITY,
    ACTIVITY_DIRECTION,
    BREAKPOINT_0,
    BREAKPOINT_1,
    COST,
    POINT,
    ROW_NORM,
    Program,
    add_work,
)
from rampmip.convex.regulariser import compute_norm, compute_penalty, is_penalised
from rampmip.heuristics.random_numbers import RandomState, draw_uniform

# The fields of the array `vectors`.
CURRENT, BEST, EDGE, TRIAL, COEF, COEF_DIRECTION = range(6)
WALK_FIELD_COUNT = 6

MOVES_PER_COORDINATE = 100
COOLING_FACTOR = 0.2  # over a whole walk
BURN_IN_FRACTION = 0.2  # of a walk; its points are ignored, being too near the start
MAX_CANDIDATES = 16  # per move
MAX_INCREASE = 10.0  # in temperatures; the candidates after a higher increase are skipped
TIE_TOLERANCE = 1e-9  # on margins and constraints, and relative on step lengths
PIVOT_TOLERANCE = 1e-7


@inline
def sum_losses(program: Program, loss: KernelLoss, step: float) -> float:
    """Return the cost of the data rows at the margins ACTIVITY + `step` * ACTIVITY_DIRECTION."""
    rows, loss_sum = program.rows, broadcast(0.0)
    for i in range(program.state.first_data_row, program.state.active_row_count, LANES):
        t = load(rows, (ACTIVITY, i)) + step * load(rows, (ACTIVITY_DIRECTION, i))
        loss_sum += load(rows, (COST, i)) * evaluate_loss(loss, t)
    return reduce_sum(loss_sum)


@inline
def _evaluate_step(program: Program, loss: KernelLoss, vectors: Floats, step: float) -> float:
    """Return the objective after `step` along the edge, or infinity outside the ball."""
    regulariser, w = program.regulariser, vectors[TRIAL]
    for j in range(0, len(w), LANES):
        store(w, j, load(vectors, (COEF, j)) + step * load(vectors, (COEF_DIRECTION, j)))
    add_work(program.state, 40.0 + len(w), 0.5)
    if is_penalised(regulariser):
        penalty = compute_penalty(regulariser, w)
    else:
        is_inside = compute_norm(regulariser, w, False) <= regulariser.radius * (1 + TIE_TOLERANCE)
        penalty = 0.0 if is_inside else np.inf
    return penalty + sum_losses(program, loss, step)


@inline
def _select_edge(program: Program, vectors: Floats, slot: int, sign: float) -> float:
    """Write the edge of `slot` times `sign`, its rates, and to `program.keys` each row's step
    length to the margin. Return the longest step within the box."""
    rows, edge, state, max_step = program.rows, vectors[EDGE], program.state, np.inf
    for j in range(len(program.normals)):
        edge[j] = sign * program.basis.edges[j, slot]
        slack = rows[BREAKPOINT_1 if edge[j] > 0.0 else BREAKPOINT_0, j] - vectors[CURRENT, j]
        max_step = min(max_step, (abs(slack) + TIE_TOLERANCE) / abs(edge[j]))
    multiply_transposed(program.normals, edge, rows[ACTIVITY_DIRECTION], state.active_row_count)
    multiply_transposed(program.axes, edge, vectors[COEF_DIRECTION], len(edge))
    min_rate = PIVOT_TOLERANCE * math.sqrt(dot_product(edge, edge))
    for i in range(state.first_data_row, state.active_row_count, LANES):
        rate, slack = load(rows, (ACTIVITY_DIRECTION, i)), 1.0 - load(rows, (ACTIVITY, i))
        is_pivot = (abs(rate) > min_rate * load(rows, (ROW_NORM, i))) & (abs(slack) > TIE_TOLERANCE)
        store(program.keys, i, where(is_pivot, slack / rate, np.inf))
    add_work(state, 100.0 + 0.3 * len(edge) ** 2, 0.5 + 0.04 * len(edge))
    return max_step


@inline
def _find_next_step(program: Program, step: float) -> float:
    """Return the least step length in `program.keys` that exceeds `step`, or infinity."""
    nearest, threshold = broadcast(np.inf), step * (1.0 + TIE_TOLERANCE)
    for i in range(program.state.first_data_row, program.state.active_row_count, LANES):
        distance = load(program.keys, i)
        nearest = minimum(nearest, where(distance > threshold, distance, np.inf))
    return reduce_min(nearest)


@inline
def _pivot_basis(program: Program, normal: Floats, slot: int, step: float) -> None:
    """Replace the row in `slot` by one that reaches the margin at `step`."""
    row = program.state.first_data_row
    while program.keys[row] != step:
        row += 1
    for j in range(len(program.normals)):
        normal[j] = program.normals[j, row]
    if program.basis.basic_rows[slot] != FREE_SLOT:
        remove_from_basis(program.basis, slot)
    add_to_basis(program.basis, row, normal)
    add_work(program.state, 100.0 + 0.4 * len(normal) ** 2, 0.3)


@inline
def _sample_step(
    program: Program,
    loss: KernelLoss,
    rng: RandomState,
    vectors: Floats,
    objective: float,
    temperature: float,
    max_step: float,
) -> tuple[float, float]:
    """Return a step length below `max_step`, possibly 0, and the objective after it. The least of
    the candidates' objectives minus Gumbel noise has the Boltzmann distribution."""
    step, max_objective = 0.0, objective + MAX_INCREASE * temperature
    min_score, chosen = np.inf, (step, objective)
    for candidate_count in range(MAX_CANDIDATES + 1):
        score = objective + temperature * math.log(-math.log(draw_uniform(rng)))
        if score < min_score:
            min_score, chosen = score, (step, objective)
        step = _find_next_step(program, step)
        if not (step < max_step and objective < max_objective and candidate_count < MAX_CANDIDATES):
            break
        objective = _evaluate_step(program, loss, vectors, step)
    return chosen


@kernel
def walk_edges(
    program: Program,
    loss: KernelLoss,
    rng: RandomState,
    vectors: Floats,
    initial_temperature: float,
    work_limit: float,
    along_axes: bool,
) -> None:
    """Walk from z, and leave the margins of the walk's best point in ACTIVITY. z is unchanged, and
    the basis is reset, so the walk's rounding errors do not reach the solver.

    Args:
        program: Solved, so that its basis belongs to z.
        loss: Of the data rows.
        rng: Draws the moves.
        vectors: Scratch space: `WALK_FIELD_COUNT` vectors as long as z.
        initial_temperature: In units of the objective.
        work_limit: Positive. The walk cools faster if it would otherwise need more work.
        along_axes: Whether to change one coordinate per move instead, which suits sparse rows.
    """
    rows, state, z, size = program.rows, program.state, vectors[CURRENT], len(program.normals)
    copy_array(program.vectors[POINT], z)
    copy_array(z, vectors[BEST])
    multiply_transposed(program.axes, z, vectors[COEF], len(z))
    if along_axes:
        reset_basis(program.basis)
    start_work, best_objective, progress = state.work, np.inf, 0.0
    objective = _evaluate_step(program, loss, vectors, 0.0)
    while progress < 1.0:
        slot, temperature = (
            int(size * draw_uniform(rng)),
            initial_temperature * COOLING_FACTOR**progress,
        )
        max_step = _select_edge(program, vectors, slot, 1.0 if draw_uniform(rng) < 0.5 else -1.0)
        step, objective = _sample_step(
            program, loss, rng, vectors, objective, temperature, max_step
        )
        if step > 0.0:
            add_scaled(z, step, vectors[EDGE], len(z))
            add_scaled(vectors[COEF], step, vectors[COEF_DIRECTION], len(z))
            add_scaled(rows[ACTIVITY], step, rows[ACTIVITY_DIRECTION], state.active_row_count)
            if not along_axes:
                _pivot_basis(program, vectors[EDGE], slot, step)
            if objective < best_objective or progress < BURN_IN_FRACTION:
                best_objective = objective
                copy_array(z, vectors[BEST])
        progress = max(
            progress + 1.0 / (MOVES_PER_COORDINATE * size), (state.work - start_work) / work_limit
        )
    reset_basis(program.basis)
    multiply_transposed(program.normals, vectors[BEST], rows[ACTIVITY], state.active_row_count)
