"""Solving one node: its relaxation, its dual bound, and its minimiser as a candidate incumbent."""

from rampmip.compiled.jit import inline, kernel
from rampmip.convex.basis import reset_basis
from rampmip.convex.dense import dot_product
from rampmip.convex.program import (
    BULK_ROW_THRESHOLD,
    ORIGINAL_INDEX,
    POINT,
    SCRATCH_0,
    Program,
    add_work,
)
from rampmip.convex.solver import solve_program, violates_hard_constraint
from rampmip.tree.bounds.dual_bound import compute_dual_bound, evaluate_minimiser
from rampmip.tree.bounds.ranges import NO_INFEASIBLE_ROW, find_infeasible_row, write_margin_ranges
from rampmip.tree.bounds.relaxation import aggregate_affine_rows, write_relaxation
from rampmip.tree.nodes.box import HALF_WIDTH, is_inside_sphere
from rampmip.tree.nodes.task_state import update_incumbent
from rampmip.tree.nodes.workspace import DOMINATED, INCUMBENT_POINT, INFEASIBLE, Workspace
from rampmip.tree.proof.buffer import ProofBuffer

NODE_WORK_LIMIT = 2e8  # an unfinished solve still gives a bound, and the run stays interruptible
MAX_SOLVE_ATTEMPTS = 7
PENALTY_GROWTH = 100.0
# In a wider box, long steps can leave a large rounding error in z. A candidate incumbent is then
# accepted only once a second solve, which recomputes every activity, confirms its objective.
MAX_TRUSTED_WIDTH = 1e4


@inline
def _compute_min_decrease(program: Program, workspace: Workspace) -> float:
    """With many rows the relaxation is nearly smooth, and the last pivots' decrease is negligible
    compared with the envelope error, which is quadratic in the box's width."""
    if program.state.active_row_count <= BULK_ROW_THRESHOLD:
        return 0.0
    half_widths = workspace.box.geometry[HALF_WIDTH]
    return 5e-4 * workspace.task.cutoff * min(1.0, dot_product(half_widths, half_widths))


@inline
def _solve_relaxation(program: Program, workspace: Workspace, crash_basis: bool) -> float:
    """Return the dual bound. Solve again while an early stop, too small an exact penalty weight or
    rounding error may be all that prevents pruning."""
    task, node, state = workspace.task, workspace.node, program.state
    state.exact_penalty_weight = workspace.constants.exact_penalty_weight
    state.min_decrease = _compute_min_decrease(program, workspace)
    is_basis_rebuilt, stop_work = False, state.work + NODE_WORK_LIMIT
    half_widths, previous_objective = workspace.box.geometry[HALF_WIDTH], -1.0
    for _ in range(MAX_SOLVE_ATTEMPTS):
        solve_program(program, stop_work - state.work, crash_basis)
        bound = compute_dual_bound(program, workspace)
        if bound >= task.cutoff and node.is_loaded:
            break
        objective, crash_basis = evaluate_minimiser(program, workspace), False
        if not node.is_loaded:
            break
        is_approximate, state.min_decrease = state.min_decrease > 0.0, 0.0
        is_confirmed = abs(objective - previous_objective) <= 1e-9 * objective
        previous_objective = objective
        if violates_hard_constraint(program):
            state.exact_penalty_weight *= 1.0 if is_approximate else PENALTY_GROWTH
        elif (
            objective >= task.incumbent_objective
            or is_confirmed
            or dot_product(half_widths, half_widths) <= MAX_TRUSTED_WIDTH**2
        ):
            incumbent = workspace.vectors[INCUMBENT_POINT]
            update_incumbent(task, incumbent, program.vectors[POINT], objective)
            if bound >= task.cutoff or node.relaxation_value < task.cutoff or is_basis_rebuilt:
                break
            if not is_approximate:
                reset_basis(program.basis)
                crash_basis = is_basis_rebuilt = True
        if state.work >= stop_work:
            break
    return bound


@kernel
def solve_node(
    program: Program, workspace: Workspace, proof: ProofBuffer, crash_basis: bool
) -> float:
    """Return the node's lower bound; INFEASIBLE or DOMINATED if it needs no relaxation.

    Pass `crash_basis` if the basis is not the parent's. Unless the node is loaded, the program is
    a sample or a linearisation of it, and gives no candidate incumbent.
    """
    task, node, constants = workspace.task, workspace.node, workspace.constants
    state, basic_rows = program.state, program.basis.basic_rows
    node.start_work = state.work
    state.work += 100.0
    scratch = program.vectors[SCRATCH_0]
    if constants.has_optimum_on_sphere and is_inside_sphere(
        workspace.box, program.regulariser, program.axes, constants.is_rotated, scratch
    ):
        return DOMINATED
    node.infeasible_row = state.first_data_row
    if node.capped_cost * (1.0 - constants.relative_rounding_error) >= task.cutoff:
        return INFEASIBLE
    write_margin_ranges(program, workspace)
    add_work(state, 400.0, 2.5 + 0.2 * len(program.normals))
    node.infeasible_row = find_infeasible_row(program, workspace)
    if node.infeasible_row != NO_INFEASIBLE_ROW:
        return INFEASIBLE
    aggregate_affine_rows(program, workspace, proof)
    write_relaxation(program, workspace)

    # Aggregation reorders rows, so between solves the basis holds each row's ORIGINAL_INDEX.
    for slot in range(len(program.normals)):
        if basic_rows[slot] >= 0:
            basic_rows[slot] = workspace.row_indices[int(basic_rows[slot])]
    bound = _solve_relaxation(program, workspace, crash_basis)
    for slot in range(len(program.normals)):
        if basic_rows[slot] >= 0:
            basic_rows[slot] = program.rows[ORIGINAL_INDEX, int(basic_rows[slot])]
    return bound
