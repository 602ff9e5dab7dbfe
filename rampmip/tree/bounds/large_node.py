"""Bounding a node that has too many active rows to be worth loading.

A sample of the rows gives an estimate of the relaxation's minimiser, and the branching coordinate.
The bound is the relaxation's tangent at that estimate, over all rows. So the sample guides the
search, but no bound's validity depends on it.
"""

from rampmip.compiled.jit import inline, kernel
from rampmip.convex.dense import copy_array
from rampmip.convex.program import LINEAR_TERM, POINT, Program
from rampmip.convex.regulariser_terms import evaluate_penalty
from rampmip.convex.solver import violates_hard_constraint
from rampmip.tree.bounds.node_solver import solve_node
from rampmip.tree.bounds.row_scan import linearise_rows, load_rows, load_sample
from rampmip.tree.nodes.box import create_bisection
from rampmip.tree.nodes.branching import select_coordinate
from rampmip.tree.nodes.decisions import NO_BRANCHING, NO_DECISION, Branching
from rampmip.tree.nodes.shared_rows import SharedRows
from rampmip.tree.nodes.task_state import update_incumbent
from rampmip.tree.nodes.workspace import INCUMBENT_POINT, INFEASIBLE, SAMPLE_MINIMISER, Workspace
from rampmip.tree.proof.box_leaf import bound_secant_error
from rampmip.tree.proof.buffer import ProofBuffer

MAX_SAMPLE_STRIDE = 128
MIN_SAMPLE_ROWS = 1_000
MAX_LOADED_FRACTION = 0.05  # with fewer active rows, solving the node is faster than a scan
MAX_TANGENT_ERROR_RATIO = 10.0  # to the envelope error; above it, the rows are loaded


@inline
def _compute_tangent_bound(
    program: Program, workspace: Workspace, proof: ProofBuffer, min_secant_width: float
) -> float:
    """Return the bound of the linearised rows. A leaf can state them only as implicit secants, so
    the bound is reduced by the error in the checker's."""
    bound = solve_node(program, workspace, proof, True)
    # The terms of each secant's offset are at most this factor times its value.
    absolute_sum = (8.0 + 2.0 * workspace.loss.cap) * workspace.node.bound_absolute_sum
    secant_error = bound_secant_error(program, workspace, absolute_sum, min_secant_width)
    bound -= workspace.constants.relative_rounding_error * absolute_sum + secant_error
    return bound if bound > 0.0 else 0.0  # also for NaN


@kernel
def solve_large_node(
    program: Program, workspace: Workspace, shared: SharedRows, proof: ProofBuffer
) -> tuple[float, Branching]:
    """Return the bound and the branching; or load the node, which the caller must then solve."""
    task, state, z = workspace.task, program.state, workspace.vectors[SAMPLE_MINIMISER]
    row_count = len(shared.costs)
    stride = max(1, min(MAX_SAMPLE_STRIDE, row_count // MIN_SAMPLE_ROWS))
    load_sample(program, workspace, shared, proof, stride)
    sample_bound = solve_node(program, workspace, proof, True)
    if sample_bound >= INFEASIBLE:  # proved by the box or by one row, so valid for all rows
        return sample_bound, NO_DECISION
    coordinate = select_coordinate(program, workspace)[0]
    estimated_active_rows = (state.active_row_count - state.first_data_row) * stride
    is_small = estimated_active_rows < MAX_LOADED_FRACTION * row_count
    if not is_small and not violates_hard_constraint(program):
        copy_array(program.vectors[POINT], z)
        penalty = evaluate_penalty(program, z)
        loss_sum, min_secant_width = linearise_rows(program, workspace, shared, proof)
        objective, relaxation_value = penalty + loss_sum, penalty + workspace.node.constant_term
        for j in range(state.coordinate_count):
            relaxation_value += program.vectors[LINEAR_TERM, j] * z[j]
        update_incumbent(task, workspace.vectors[INCUMBENT_POINT], z, objective)
        bound = _compute_tangent_bound(program, workspace, proof, min_secant_width)
        copy_array(z, program.vectors[POINT])
        if bound >= task.cutoff:
            return bound, NO_DECISION
        tangent_error, envelope_error = relaxation_value - bound, objective - relaxation_value
        is_tangent_weak = tangent_error > MAX_TANGENT_ERROR_RATIO * envelope_error
        if coordinate != NO_BRANCHING and not (is_tangent_weak and relaxation_value >= task.cutoff):
            return bound, create_bisection(workspace.box, coordinate, z)
    load_rows(program, workspace, shared, proof)
    return 0.0, NO_DECISION
