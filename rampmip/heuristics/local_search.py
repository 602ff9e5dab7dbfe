"""Iterated local search: descend by refitting the uncapped rows, perturb, and descend again.

A descent step fits the hinge loss to the uncapped rows and ignores the others. That function
majorises the objective, as CCCP's does, but more tightly. The hard-margin loss has no slope, so its
descents begin by continuation: they fit hinges weighted by the slope of a smooth concave loss,
whose width halves at each step. The next descent starts from one of:

- a restart: a fit to a few random rows, or only to rows of small norm, which excludes outliers;
- a fit after adding noise to every margin, so that rows near the cap threshold change sides;
- the continuation, with noise on its first weights, and often a large weight on one violated row;
- the best point of a walk from `edge_walk`.

The accepted minima form a chain. Once it stagnates, a restart begins a new one, whatever its value.
"""

import math

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import entry, inline, kernel
from rampmip.compiled.records import Record
from rampmip.compiled.simd import aligned_zeros
from rampmip.convex.dense import copy_array, multiply_transposed
from rampmip.convex.loss import KernelLoss, create_kernel_loss
from rampmip.convex.program import (
    ACTIVITY,
    BREAKPOINT_1,
    COST,
    PERTURBATION,
    POINT,
    ROW_NORM,
    SLOPE_1,
    Program,
    create_program,
    get_data_rows,
)
from rampmip.convex.regulariser_terms import evaluate_penalty, write_regulariser_rows
from rampmip.convex.solver import solve_program, violates_hard_constraint
from rampmip.heuristics.edge_walk import WALK_FIELD_COUNT, sum_losses, walk_edges
from rampmip.heuristics.random_numbers import (
    RandomState,
    create_random_state,
    draw_log_uniform,
    draw_logistic,
    draw_uniform,
)
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.tolerances import MARGIN_TOLERANCE

INCUMBENT, ACCEPTED = -1, -2  # fields of the array `points`; the others are the walk's
INITIAL_DESCENTS = 24  # they include no walk, which small problems do not need
SLICE_WORK = 1e8

INITIAL_RESTART_COUNT = 4
MAX_RESTART_PROBABILITY = 0.25
# A local minimum that is worse by a fraction from this range is accepted with probability 1/e.
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.004, 0.04
WALK_WORK_FRACTION = 0.6
# A chain stagnates after this many descents without improvement, and this many per coordinate.
STAGNATION_DESCENTS, STAGNATION_DESCENTS_PER_COORDINATE = 100, 3
CONTINUATION_STEPS = 3
MAX_RAMP_SLOPE = 1e4  # for a step loss
MAX_DESCENT_STEPS = 100  # rounding error can make a descent cycle


class LocalSearchState(Record):
    ramp_width: float  # of the loss in the current descent step
    row_cost: float  # the median cost of a capped row
    sparsity: float  # the fraction of zeros in the rows
    continuation_steps: int  # remaining in the current descent
    walk_work: float  # infinite if walks are disabled
    incumbent_objective: float = np.inf
    accepted_objective: float = np.inf  # of the local minimum that perturbations start from
    chain_objective: float = np.inf  # the least in the current chain
    stagnation_count: int = 0  # descents since `chain_objective` fell
    has_new_start: bool = False  # whether z was set by the caller, and the weights are stale
    has_new_margins: bool = False  # likewise for ACTIVITY
    step_count: int = 0  # in the current descent
    descent_count: int = 0


@kernel
def _select_rows(
    program: Program,
    loss: KernelLoss,
    state: LocalSearchState,
    rng: RandomState,
    noise_scale: float,
    probability: float,
    max_row_norm: float,
) -> bool:
    """Give a hinge, with `probability`, to each row of norm at most `max_row_norm` that is uncapped
    after logistic noise of `noise_scale` is added to its margin. Return whether a weight changed.
    """
    rows, solver_state, width = program.rows, program.state, state.ramp_width
    slope = loss.cap * min(1.0 / width, MAX_RAMP_SLOPE if loss.is_step else np.inf) / probability
    has_changed, slope_sum = False, 0.0
    for i in range(solver_state.first_data_row, solver_state.active_row_count):
        t = rows[ACTIVITY, i]
        if noise_scale > 0.0 and abs(t - 1.0 + width) < 6.0 * noise_scale:
            t += noise_scale * draw_logistic(rng)
        is_eligible = t >= 1.0 - width - MARGIN_TOLERANCE and rows[ROW_NORM, i] <= max_row_norm
        is_selected = is_eligible and (probability == 1.0 or draw_uniform(rng) < probability)
        weight = slope * rows[COST, i] * is_selected
        has_changed |= rows[SLOPE_1, i] != -weight
        rows[SLOPE_1, i] = -weight
        slope_sum += weight * rows[ROW_NORM, i]
    solver_state.exact_penalty_weight = 2.0 * (slope_sum + program.regulariser.coefficient_scale)
    solver_state.work += solver_state.active_row_count * (8.0 if noise_scale > 0.0 else 1.5)
    return has_changed


@inline
def _estimate_margin_scale(program: Program) -> float:
    """Return the harmonic mean of 1 + |t_i|, which is robust to outliers."""
    first, stop, inverse_sum = program.state.first_data_row, program.state.active_row_count, 0.0
    for i in range(first, stop):
        inverse_sum += 1.0 / (1.0 + abs(program.rows[ACTIVITY, i]))
    return (stop - first) / inverse_sum


@inline
def _restart_descent(
    program: Program, loss: KernelLoss, state: LocalSearchState, rng: RandomState
) -> None:
    rows, first = program.rows, program.state.first_data_row
    row_count = program.state.active_row_count - first
    for i in range(first, first + row_count):
        rows[ACTIVITY, i] = 1.0
    if draw_uniform(rng) < 0.7:
        i, k = int(row_count * draw_uniform(rng)), int(row_count * draw_uniform(rng))
        max_row_norm = max(rows[ROW_NORM, first + i], rows[ROW_NORM, first + k])
        _select_rows(program, loss, state, rng, 0.0, 0.7, max_row_norm)
    else:
        probability = len(program.normals) / row_count * draw_log_uniform(rng, 0.7, 3.0)
        _select_rows(program, loss, state, rng, 0.0, min(0.5, probability), np.inf)


@kernel
def _reweight_rows(
    program: Program,
    loss: KernelLoss,
    state: LocalSearchState,
    rng: RandomState,
    noise_scale: float,
) -> None:
    """Give each row the tangent of the smooth loss cap v / (v + ramp_width) at its violation v,
    times the exponential of logistic noise of `noise_scale`."""
    rows, solver_state, width, slope_sum = program.rows, program.state, state.ramp_width, 0.0
    for i in range(solver_state.first_data_row, solver_state.active_row_count):
        weight = rows[COST, i] * loss.cap * width / (width + max(0.0, 1.0 - rows[ACTIVITY, i])) ** 2
        if noise_scale > 0.0:
            weight *= math.exp(noise_scale * draw_logistic(rng))
        rows[SLOPE_1, i] = -weight
        slope_sum += weight * rows[ROW_NORM, i]
    solver_state.exact_penalty_weight = 2.0 * (slope_sum + program.regulariser.coefficient_scale)
    solver_state.work += solver_state.active_row_count * (12.0 if noise_scale > 0.0 else 1.5)


@inline
def _start_continuation(loss: KernelLoss, state: LocalSearchState, rng: RandomState) -> None:
    state.ramp_width = loss.cap * draw_log_uniform(rng, 0.2, 2.0)
    state.continuation_steps = CONTINUATION_STEPS


@inline
def _emphasise_violated_row(
    program: Program, loss: KernelLoss, state: LocalSearchState, rng: RandomState
) -> None:
    """Give a random row below the margin ten times the weight that `_reweight_rows` gives to a row
    on it, so that the next fit moves it to the margin at the expense of others."""
    rows, first = program.rows, program.state.first_data_row
    row_count = program.state.active_row_count - first
    for _ in range(row_count):
        i = first + int(row_count * draw_uniform(rng))
        if rows[ACTIVITY, i] < 1.0 - MARGIN_TOLERANCE:
            rows[SLOPE_1, i] = -10.0 * rows[COST, i] * loss.cap / state.ramp_width
            program.state.exact_penalty_weight -= 2.0 * rows[SLOPE_1, i] * rows[ROW_NORM, i]
            return


@inline
def _accept_solution(
    program: Program, state: LocalSearchState, rng: RandomState, accepted: Floats, objective: float
) -> bool:
    """Return whether the local minimum z of value `objective` replaces the point `accepted`.
    Either way, ACTIVITY then holds the margins of `accepted`."""
    state.stagnation_count += 1
    if objective < state.chain_objective * (1.0 - 1e-6):
        state.chain_objective, state.stagnation_count = objective, 0
    temperature = draw_log_uniform(rng, MIN_TEMPERATURE, MAX_TEMPERATURE)
    if objective <= state.accepted_objective * (1.0 - temperature * math.log(draw_uniform(rng))):
        state.accepted_objective = objective
        copy_array(program.vectors[POINT], accepted)
        return True
    row_count = program.state.active_row_count
    multiply_transposed(program.normals, accepted, program.rows[ACTIVITY], row_count)
    return False


@inline
def _perturb_solution(
    program: Program,
    loss: KernelLoss,
    state: LocalSearchState,
    rng: RandomState,
    points: Floats,
    objective: float,
) -> None:
    """Accept or reject the local minimum of value `objective`, and draw the next row weights."""
    state.descent_count, state.step_count = state.descent_count + 1, 0
    is_accepted = _accept_solution(program, state, rng, points[ACCEPTED], objective)
    is_initial, work = state.descent_count <= INITIAL_DESCENTS, program.state.work
    if not is_initial and state.walk_work < WALK_WORK_FRACTION * work:
        if is_accepted:
            temperature = state.row_cost * draw_log_uniform(rng, 0.3, 1.2)
            along_axes = draw_uniform(rng) < state.sparsity
            walk_edges(
                program, loss, rng, points, temperature, min(work, SLICE_WORK) / 4, along_axes
            )
            state.walk_work += program.state.work - work
        else:  # a walk needs the accepted point's basis, which the next descent restores
            state.accepted_objective = np.inf
        _select_rows(program, loss, state, rng, 0.0, 1.0, np.inf)
        return
    has_continuation = loss.is_step or (not is_initial and draw_uniform(rng) < 0.5)
    if has_continuation:
        _start_continuation(loss, state, rng)
    restart_probability = min(MAX_RESTART_PROBABILITY, 2.0 / math.sqrt(state.descent_count))
    stagnation_limit = STAGNATION_DESCENTS + STAGNATION_DESCENTS_PER_COORDINATE * len(
        program.normals
    )
    if state.stagnation_count > stagnation_limit:
        state.chain_objective = state.accepted_objective = np.inf
        restart_probability = 1.0
    if state.descent_count <= INITIAL_RESTART_COUNT or draw_uniform(rng) < restart_probability:
        _restart_descent(program, loss, state, rng)
        return
    if has_continuation:
        _reweight_rows(program, loss, state, rng, draw_log_uniform(rng, 0.35, 1.3))
        if draw_uniform(rng) < 0.5:
            _emphasise_violated_row(program, loss, state, rng)
        return
    # The distance between neighbouring minima decreases with the number of rows.
    row_count = program.state.active_row_count - program.state.first_data_row
    strength = draw_log_uniform(rng, 0.3 / math.sqrt(row_count), 1.0)
    probability = 1.0 - 0.7 * draw_uniform(rng) * min(1.0, 10.0 * strength)
    noise_scale = strength * _estimate_margin_scale(program)
    _select_rows(program, loss, state, rng, noise_scale, probability, np.inf)


@entry
def _run_descents(
    program: Program,
    loss: KernelLoss,
    state: LocalSearchState,
    rng: RandomState,
    points: Floats,
    work_limit: float,
    descent_limit: int,
) -> None:
    """Continue for `work_limit` more work, or until `state.descent_count` is `descent_limit`."""
    solver_state, z = program.state, program.vectors[POINT]
    stop_work = solver_state.work + work_limit
    write_regulariser_rows(program)
    if state.has_new_start:
        activities = program.rows[ACTIVITY]
        multiply_transposed(program.normals, z, activities, solver_state.active_row_count)
        _select_rows(program, loss, state, rng, 0.0, 1.0, np.inf)
        state.has_new_start = False
    if state.has_new_margins:
        _start_continuation(loss, state, rng)
        _reweight_rows(program, loss, state, rng, draw_log_uniform(rng, 0.3, 1.0))
        state.has_new_margins = False
    while solver_state.work < stop_work and state.descent_count < descent_limit:
        slice_end = solver_state.work + SLICE_WORK
        if not solve_program(program, SLICE_WORK, False) and solver_state.work > slice_end:
            continue
        state.step_count += 1
        is_cycling = state.step_count > MAX_DESCENT_STEPS
        if violates_hard_constraint(program):
            if not is_cycling:
                state.step_count += MAX_DESCENT_STEPS // 4
                solver_state.exact_penalty_weight *= 1e3
                continue
            objective = np.inf
        else:
            objective = sum_losses(program, loss, 0.0) + evaluate_penalty(program, z)
        if objective < state.incumbent_objective:
            state.incumbent_objective = objective
            copy_array(z, points[INCUMBENT])
        if state.continuation_steps > 0:
            state.continuation_steps -= 1
            state.ramp_width *= 0.5
            _reweight_rows(program, loss, state, rng, 0.0)
            continue
        state.ramp_width = 1.0 - loss.cap_threshold
        if is_cycling or not _select_rows(program, loss, state, rng, 0.0, 1.0, np.inf):
            _perturb_solution(program, loss, state, rng, points, objective)


class LocalSearch:
    """A resumable local search on `presolved`, seeded by `seed`, that starts at the hinge fit.
    Unless `use_walks`, it perturbs only the rows' weights."""

    def __init__(self, presolved: PresolvedProblem, seed: int = 0, use_walks: bool = True) -> None:
        self._program = program = create_program(presolved)
        self._loss = create_kernel_loss(presolved.problem)
        self._coordinate_count = len(presolved.columns)
        rows = get_data_rows(program)
        rows[BREAKPOINT_1], rows[SLOPE_1] = 1.0 + rows[PERTURBATION], -presolved.costs
        max_slope = presolved.costs @ rows[ROW_NORM] + program.regulariser.coefficient_scale
        program.state.exact_penalty_weight = 2.0 * max_slope
        self._rng = create_random_state(seed)
        self._state = LocalSearchState(
            ramp_width=2.0 * self._loss.cap,
            row_cost=self._loss.cap * np.sort(presolved.costs)[len(presolved.costs) // 2],
            sparsity=1.0 - np.count_nonzero(presolved.columns) / presolved.columns.size,
            continuation_steps=CONTINUATION_STEPS * self._loss.is_step,
            walk_work=0.0 if use_walks else np.inf,
        )
        self._points = aligned_zeros(WALK_FIELD_COUNT + 2, program.vectors.shape[1])

    def set_start(self, z: Floats) -> None:
        """Start the next descent from the feasible point `z`."""
        self._program.vectors[POINT, : self._coordinate_count] = z
        self._state.has_new_start = True
        self._state.ramp_width = 1.0 - self._loss.cap_threshold
        self._state.accepted_objective, self._state.continuation_steps = np.inf, 0

    def restart_from_margins(self, margins: Floats) -> None:
        """Discard `objective` and the chain, and start the next descent by continuation from these
        `margins` of the rows, which no z need attain."""
        state = self._state
        get_data_rows(self._program)[ACTIVITY] = margins
        state.incumbent_objective = state.accepted_objective = state.chain_objective = np.inf
        state.has_new_margins, state.step_count = True, 0

    def run_descents(self, work_limit: float, descent_limit: int | None = None) -> float:
        """Search for about `work_limit` or `descent_limit` more descents; return the work done."""
        program, start_work = self._program, self._program.state.work
        stop_count = 2**62 if descent_limit is None else self.descent_count + descent_limit
        _run_descents(
            program, self._loss, self._state, self._rng, self._points, float(work_limit), stop_count
        )
        return float(program.state.work - start_work)

    @property
    def descent_count(self) -> int:
        return int(self._state.descent_count)

    @property
    def last_point(self) -> Floats:
        """The z that the search is at, whatever its objective."""
        return self._program.vectors[POINT, : self._coordinate_count].copy()

    @property
    def objective(self) -> float:
        """The least objective found."""
        return float(self._state.incumbent_objective)

    @property
    def point(self) -> Floats:
        """The z that attains `objective`."""
        return self._points[INCUMBENT, : self._coordinate_count].copy()
