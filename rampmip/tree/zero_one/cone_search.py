"""Depth-first search below one cell of a frame, under a work limit.

Where the undecided rows of a cell meet in a flat, each of their sign patterns occurs beside it. So
the cell can be forgotten at no loss, and the search continues in a frame of lower rank that has
only those rows. Rows that meet only to within rounding error are left to the conflict search.
"""

from typing import NamedTuple

from rampmip.arrays import Ints
from rampmip.compiled.jit import entry, inline, kernel
from rampmip.convex.program import SolverState
from rampmip.tree.nodes.open_nodes import PROJECTIVE_BOX
from rampmip.tree.nodes.task_state import TaskState
from rampmip.tree.proof.vertex_nodes import DROP_ZERO, KEEP, encode_bisection, encode_restore
from rampmip.tree.proof.zero_one_nodes import encode_empty_packing, encode_frame, encode_reference
from rampmip.tree.tasks.output import OutputBuffers, has_budget
from rampmip.tree.vertex.branching import NO_SIDE
from rampmip.tree.vertex.cell import LOWER, UPPER
from rampmip.tree.vertex.multipliers import initialise_multipliers
from rampmip.tree.vertex.node import bound_open_cell, encode_last_scan, try_to_prune
from rampmip.tree.vertex.rows import (
    SPECULATION_LEVELS,
    is_drop_profitable,
    mark_uncapped_rows_if_redundant,
)
from rampmip.tree.vertex.stack import CellStack, pop_cell, push_cell
from rampmip.tree.vertex.workspace import AFFINE_TERM, DROP_CODE, ROW_INDEX, VertexWorkspace
from rampmip.tree.zero_one.cone import (
    MIN_MARGIN,
    apply_drop_codes,
    classify_rows,
    estimate_centre_objective,
    get_error_bound,
    load_frame,
    restore_frame_rows,
    select_cone_side,
    try_statuses,
    write_centre_statuses,
)
from rampmip.tree.zero_one.flats import EXACT_FLAT, NO_FLAT, find_flat
from rampmip.tree.zero_one.frame import BOX_SHIFTS, CORRECT, FREE, Frames, choose_axes
from rampmip.tree.zero_one.frame_table import FrameTable, has_dominating_frame, record_last_frame
from rampmip.tree.zero_one.open_cones import ROW_SET, append_open_cone
from rampmip.tree.zero_one.rank import eliminate_rows, is_independent_pivot

MIN_SPECULATION_ROWS = 64  # with fewer active rows, a flat is likely and dropping gains little
LEVEL, NEXT_FACET = range(2)  # the columns of `ConeSearch.branches`
BISECTION = -1  # in place of a facet


class ConeSearch(NamedTuple):
    """One thread's memory for the search."""

    workspace: VertexWorkspace
    stack: CellStack
    branches: Ints  # per depth of `stack`
    frames: Frames
    table: FrameTable
    task: TaskState
    counter: SolverState  # counts the work
    constant: float  # as in `SignedRows`


@kernel
def _bound_cell(
    search: ConeSearch, level: int, output: OutputBuffers, is_cold: bool, is_exact: bool
) -> bool:
    """Drop rows, try the centre as a solution, and return whether a scan prunes the cell. If
    `is_cold` it inherits no multipliers; if `is_exact` it keeps every undecided row."""
    workspace, frames, task, state = (
        search.workspace,
        search.frames,
        search.task,
        search.workspace.state,
    )
    rank = frames.records[level].rank
    if is_cold or state.speculation_depth > (0 if is_exact else SPECULATION_LEVELS):
        state.row_count *= not is_cold
        restore_frame_rows(workspace, frames, level)
        encode_restore(output.proof)
    may_speculate = not (is_cold or is_exact) and state.row_count >= MIN_SPECULATION_ROWS
    classify_rows(workspace, rank, may_speculate)
    search.counter.work += 1_500.0 + (2.0 + 0.6 * rank) * state.padded_row_count
    if estimate_centre_objective(workspace) < task.cutoff:
        write_centre_statuses(workspace, frames, level, MIN_MARGIN / 2)
        try_statuses(workspace, frames, level + 1, search.constant, task)
        search.counter.work += 10.0 * len(workspace.costs)
    mark_uncapped_rows_if_redundant(workspace, task.cutoff)
    if is_drop_profitable(workspace):
        apply_drop_codes(workspace, output.proof)
        classify_rows(workspace, rank, False)
    state.speculation_depth = max(state.speculation_depth, int(may_speculate))
    if is_cold:
        initialise_multipliers(workspace)
    return try_to_prune(workspace, search.counter, task.cutoff, is_cold)


@inline
def _list_undecided_rows(search: ConeSearch, status_level: int) -> int:
    """Make the active rows with no drop code the members, and free at `status_level`. Return their
    number."""
    workspace, frames, count = search.workspace, search.frames, 0
    for k in range(workspace.state.row_count):
        if workspace.row_data[DROP_CODE, k] == KEEP:
            frames.members[count] = i = int(
                workspace.rows[ROW_INDEX, workspace.state.row_start + k]
            )
            frames.statuses[status_level, i], count = FREE, count + 1
    return count


@inline
def _drop_independent_rows(search: ConeSearch, status_level: int, member_count: int) -> None:
    """After an elimination, count as correct each member outside the span of the others: a step
    that changes no other margin makes it so."""
    workspace, frames, state = search.workspace, search.frames, search.workspace.state
    for j, position in enumerate(frames.modular_rows.pivots):
        if is_independent_pivot(frames.modular_rows, j, member_count):
            frames.statuses[status_level, frames.members[position]] = CORRECT
    for k in range(state.row_count):
        if (
            frames.statuses[status_level, int(workspace.rows[ROW_INDEX, state.row_start + k])]
            == CORRECT
        ):
            workspace.row_data[DROP_CODE, k] = DROP_ZERO


@inline
def _keep_members(search: ConeSearch, level: int, count: int, output: OutputBuffers) -> None:
    """Make all rows of the frame active, with no drop code for the first `count` members."""
    workspace, position = search.workspace, 0
    restore_frame_rows(workspace, search.frames, level)
    encode_restore(output.proof)
    classify_rows(workspace, search.frames.records[level].rank, False)
    indices = workspace.rows[ROW_INDEX, workspace.state.row_start :]
    for k in range(workspace.state.row_count):
        if position < count and indices[k] == search.frames.members[position]:
            workspace.row_data[DROP_CODE, k], position = KEEP, position + 1


@kernel
def _leave_cell(search: ConeSearch, level: int, output: OutputBuffers, has_flat: bool) -> bool:
    """Return True if a frame for the cell's undecided rows is now loaded at `level` + 1. Otherwise
    append the cell as a leaf, or as an open node for the conflict search."""
    workspace, frames, rank = search.workspace, search.frames, search.frames.records[level].rank
    # Of the decided rows, only those that are capped on the whole cell are below this margin.
    write_centre_statuses(workspace, frames, level, -MIN_MARGIN)
    count = _list_undecided_rows(search, level + 1)
    search.counter.work += 5_000.0 + 20.0 * len(workspace.costs) + 8.0 * count * rank**2
    has_flat = has_flat and eliminate_rows(frames.modular_rows, frames.members[:count], 0) < rank
    if has_flat:
        _drop_independent_rows(search, level + 1, count)
        count = _list_undecided_rows(search, level + 1)
    apply_drop_codes(workspace, output.proof)
    if has_flat and count > 0:
        error_cost = workspace.vectors[AFFINE_TERM, workspace.cell.state.coordinate_count + 1]
        if has_dominating_frame(search.table, frames.members[:count], error_cost):
            encode_reference(output.proof)
            return False
        search.counter.work += count * rank**2 * (20.0 + 4.0 * len(frames.modular_rows.primes))
        if choose_axes(frames, level + 1, count) and frames.records[level + 1].rank < rank:
            record_last_frame(search.table)
            load_frame(workspace, frames, level + 1, search.constant, workspace.state.row_stack_top)
            return True
    if count == 0:
        try_statuses(workspace, frames, level + 1, search.constant, search.task)
    leaf_start, bound = output.proof.state.length, get_error_bound(workspace)
    encode_empty_packing(output.proof)
    if bound < search.task.cutoff:
        axes, statuses = frames.axes[level], frames.statuses[level + 1]
        append_open_cone(output, ROW_SET, workspace.cell, axes, statuses, bound, leaf_start)
    return False


@inline
def _return_open_cell(search: ConeSearch, level: int, output: OutputBuffers) -> None:
    """Append the cell as an open node, with the stronger of its two leaves."""
    workspace, leaf_start = search.workspace, output.proof.state.length
    bound = bound_open_cell(workspace, search.counter, output.proof, search.task.cutoff)
    if bound <= get_error_bound(workspace):
        bound, output.proof.state.length = get_error_bound(workspace), leaf_start
        encode_empty_packing(output.proof)
    if bound < search.task.cutoff:
        axes, statuses = search.frames.axes[level], search.frames.statuses[level]
        append_open_cone(output, PROJECTIVE_BOX, workspace.cell, axes, statuses, bound, leaf_start)


@inline
def _push_frame(search: ConeSearch, level: int, depth: int, output: OutputBuffers) -> None:
    """Schedule the facets of the frame that was just loaded at `level`."""
    frames, frame = search.frames, search.frames.records[level]
    axes, exponents = frames.axes[level, : frame.rank], frames.exponents[: frame.row_count]
    encode_frame(output.proof, axes, BOX_SHIFTS, exponents)
    search.branches[depth, LEVEL], search.branches[depth, NEXT_FACET] = level, 0
    output.state.reserved_node_count += 2 * frame.rank


@inline
def _enter_facet(search: ConeSearch, level: int, facet: int) -> None:
    """Facets 2 j and 2 j + 1 are the lower and upper end of coordinate j."""
    vectors, frame = search.workspace.cell.vectors, search.frames.records[level]
    for j in range(search.workspace.cell.state.coordinate_count):
        vectors[LOWER, j] = BOX_SHIFTS[j] - 1.0 if j < frame.rank else 0.0
        vectors[UPPER, j] = BOX_SHIFTS[j] + 1.0 if j < frame.rank else 0.0
    vectors[LOWER, facet // 2] = vectors[UPPER, facet // 2] = vectors[facet % 2, facet // 2]
    search.workspace.state.row_stack_top = frame.row_stack_top


@inline
def _can_branch(
    search: ConeSearch, output: OutputBuffers, depth: int, stop_node_count: int
) -> bool:
    """A node pushes at most four lists of rows, and a frame has two children per coordinate."""
    workspace = search.workspace
    free_rows = workspace.rows.shape[1] - workspace.state.row_stack_top
    if depth >= len(search.branches) or free_rows < 4 * workspace.row_data.shape[1]:
        return False
    return has_budget(
        search.task, output, depth + 2 * workspace.cell.state.coordinate_count, stop_node_count
    )


@entry
def search_cone(
    search: ConeSearch,
    output: OutputBuffers,
    is_new_frame: bool,
    is_root: bool,
    stop_work: float,
    stop_node_count: int,
) -> None:
    """Search the workspace's cell in the frame at level 0, or all of that frame if `is_root`. It is
    loaded first if `is_new_frame`. After `stop_work` or `stop_node_count`, each cell on the stack
    is returned open."""
    workspace, frames, branches = search.workspace, search.frames, search.branches
    state = workspace.state
    if is_new_frame:
        load_frame(workspace, frames, 0, search.constant, 0)
    state.row_stack_top = frames.records[0].row_stack_top
    level, depth, is_cold, is_exact = 0, 0, True, False
    has_cell = is_first = not is_root
    if is_root:
        _push_frame(search, level, depth, output)
        depth = 1
    while has_cell or depth > 0:
        if not has_cell:
            level, facet = branches[depth - 1, LEVEL], branches[depth - 1, NEXT_FACET]
            is_cold, is_exact = facet != BISECTION, False
            if is_cold:
                _enter_facet(search, level, facet)
                output.state.reserved_node_count -= 1
                branches[depth - 1, NEXT_FACET] += 1
                depth -= facet + 1 == 2 * frames.records[level].rank
            else:
                depth -= 1
                pop_cell(workspace, search.stack, depth)
        search.task.node_count += not is_exact
        has_cell = False
        if _bound_cell(search, level, output, is_cold, is_exact):
            encode_last_scan(workspace, output.proof)
        elif (is_first or search.counter.work < stop_work) and _can_branch(
            search, output, depth, stop_node_count
        ):
            flat, tied_count = find_flat(workspace, frames, frames.records[level])
            if flat == EXACT_FLAT:
                _keep_members(search, level, tied_count, output)
            side = select_cone_side(workspace) if flat == NO_FLAT else NO_SIDE
            search.counter.work += 2_500.0 + 7.0 * state.padded_row_count
            has_cell, is_cold, is_exact = True, False, side == NO_SIDE
            if side != NO_SIDE:
                is_upper_first = push_cell(workspace, search.stack, depth, side)
                encode_bisection(output.proof, workspace.cell.sides[side], is_upper_first)
                branches[depth, LEVEL], branches[depth, NEXT_FACET] = level, BISECTION
                depth, is_first = depth + 1, False
            elif state.speculation_depth == 0:  # otherwise the cell is repeated with all its rows
                has_cell = is_first = False
                if _leave_cell(search, level, output, flat == EXACT_FLAT):
                    _push_frame(search, level + 1, depth, output)
                    depth += 1
        else:
            _return_open_cell(search, level, output)
