"""The branching rule: bisect a coordinate of the box, or fix a row as uncapped or capped."""

from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    broadcast,
    find_first_lane,
    load,
    minimum,
    reduce_min,
    reduce_sum,
    store,
    to_bitmask,
    where,
)
from rampmip.convex.program import ACTIVITY, COST, ORIGINAL_INDEX, POINT, ROW_NORM, Program
from rampmip.tree.nodes.box import HALF_WIDTH, can_bisect, create_bisection
from rampmip.tree.nodes.decisions import NO_BRANCHING, NO_DECISION, UNCAP_ROW, Branching
from rampmip.tree.nodes.workspace import (
    ENVELOPE_ERROR,
    MAX_FIXED_ROWS,
    REDUCED_COST,
    REDUCED_COST_ABSOLUTE_SUM,
    ROW_SCRATCH_0,
    Workspace,
)

# Branching that only reduces rounding error need not converge, so it is limited to this much work
# plus 1% of the total.
NUMERICAL_RECOVERY_WORK = 2e8
# A width is huge if its rounding error in a bound can exceed this fraction of a row's cost.
HUGE_WIDTH_ERROR = 1e-8
MAX_HUGE_WIDTHS = 3


@inline
def select_coordinate(program: Program, workspace: Workspace) -> tuple[int, float]:
    """Return the coordinate whose width causes the most envelope error, and that error."""
    state, box, row_data = program.state, workspace.box, workspace.row_data
    half_widths, error_rates = box.geometry[HALF_WIDTH], row_data[ROW_SCRATCH_0]
    for i in range(state.first_data_row, state.active_row_count, LANES):
        half_range = broadcast(1e-300)
        for j in range(state.coordinate_count):
            half_range += abs(load(program.normals, (j, i))) * half_widths[j]
        store(error_rates, i, load(row_data, (ENVELOPE_ERROR, i)) / half_range)
    best_coordinate, max_error = NO_BRANCHING, 0.0
    for j in range(state.coordinate_count):
        rate_sum = broadcast(0.0)
        for i in range(state.first_data_row, state.active_row_count, LANES):
            rate_sum += abs(load(program.normals, (j, i))) * load(error_rates, i)
        error = reduce_sum(rate_sum) * half_widths[j]
        if error > max_error and can_bisect(box, j):
            best_coordinate, max_error = j, error
    return best_coordinate, max_error


@inline
def _select_row(program: Program, workspace: Workspace) -> int:
    """Of the rows with envelope error, return the one with the most negative cost-weighted distance
    from z to its hyperplane t = 1."""
    state, rows, scores = program.state, program.rows, workspace.row_data[ROW_SCRATCH_0]
    tolerance, min_scores = 1e-10 * min(1.0, workspace.loss.cap), broadcast(0.0)
    for i in range(state.first_data_row, state.active_row_count, LANES):
        cost = load(rows, (COST, i))
        score = cost * (load(rows, (ACTIVITY, i)) - 1.0) / (load(rows, (ROW_NORM, i)) + 1e-100)
        score = where(load(workspace.row_data, (ENVELOPE_ERROR, i)) > tolerance * cost, score, 0.0)
        store(scores, i, score)
        min_scores = minimum(score, min_scores)
    min_score = reduce_min(min_scores)
    for i in range(state.first_data_row, state.active_row_count if min_score < 0.0 else 0, LANES):
        matches = to_bitmask(load(scores, i) == min_score)
        if matches:
            return i + find_first_lane(matches)
    return NO_BRANCHING


@inline
def _select_recovery_coordinate(program: Program, workspace: Workspace) -> int:
    """Return the coordinate whose width lowers the bound most when the multipliers are inexact."""
    box, vectors, z = workspace.box, workspace.vectors, program.vectors[POINT]
    relative_error = workspace.constants.relative_rounding_error
    best_coordinate, max_error = NO_BRANCHING, 0.0
    for j in range(program.state.coordinate_count):
        reduced_cost = vectors[REDUCED_COST, j]
        error = abs(reduced_cost * (z[j] - (box.lower[j] if reduced_cost > 0.0 else box.upper[j])))
        error += (
            relative_error * vectors[REDUCED_COST_ABSOLUTE_SUM, j] * box.geometry[HALF_WIDTH, j]
        )
        if error > max_error and can_bisect(box, j):
            best_coordinate, max_error = j, error
    return best_coordinate


@inline
def _has_few_huge_widths(program: Program, workspace: Workspace) -> bool:
    """Return whether a few coordinates, such as a timestamp's and the intercept, are so wide that
    no bound is accurate. They are bisected first, or every leaf would have to repeat that."""
    min_width = HUGE_WIDTH_ERROR / workspace.constants.relative_rounding_error
    huge_count = 0
    for j in range(program.state.coordinate_count):
        huge_count += workspace.box.geometry[HALF_WIDTH, j] > min_width
    return 0 < huge_count <= MAX_HUGE_WIDTHS


@kernel
def select_branching(program: Program, workspace: Workspace) -> Branching:
    """Return the branching for the node just solved, or NO_DECISION if none can raise its bound."""
    task, work = workspace.task, program.state.work
    row = _select_row(program, workspace)
    can_fix_row = row != NO_BRANCHING and workspace.node.fixed_row_count < MAX_FIXED_ROWS
    coordinate, coordinate_error = NO_BRANCHING, 0.0
    prefers_row = can_fix_row and task.branches_on_rows
    if row != NO_BRANCHING and (not prefers_row or _has_few_huge_widths(program, workspace)):
        coordinate, coordinate_error = select_coordinate(program, workspace)
    # Fixing a row removes its envelope error from the whole subtree, so the search is finite.
    if can_fix_row and workspace.row_data[ENVELOPE_ERROR, row] > coordinate_error:
        return UNCAP_ROW, int(program.rows[ORIGINAL_INDEX, row]), 0.0
    if coordinate == NO_BRANCHING:
        recovery_work_limit = NUMERICAL_RECOVERY_WORK + 0.01 * work
        if task.keeps_solved_nodes or task.numerical_recovery_work > recovery_work_limit:
            return NO_DECISION
        task.numerical_recovery_work += work - workspace.node.start_work
        coordinate = _select_recovery_coordinate(program, workspace)
        if coordinate == NO_BRANCHING:
            return NO_DECISION
    return create_bisection(workspace.box, coordinate, program.vectors[POINT])
