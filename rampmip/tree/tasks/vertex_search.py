"""Depth-first search below one projective box, under a work limit."""

from typing import NamedTuple

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.tree.nodes.open_nodes import CELL_KIND, CELL_START, PROJECTIVE_BOX, OpenNodes
from rampmip.tree.nodes.workspace import INCUMBENT_POINT
from rampmip.tree.proof.vertex_nodes import (
    encode_bisection,
    encode_enclosing_box,
    encode_facets,
    encode_placeholder,
)
from rampmip.tree.tasks.box_search import BoxSearch, search_box_subtree
from rampmip.tree.tasks.output import OutputBuffers, append_open_node, has_budget, truncate_output
from rampmip.tree.vertex.branching import (
    NO_SIDE,
    deserves_box_trial,
    enclose_cell,
    record_box_search,
    select_side,
)
from rampmip.tree.vertex.cell import Cell, deserialise_cell, restrict_to_facet, serialise_cell
from rampmip.tree.vertex.node import bound_open_cell, encode_last_scan, prepare_cell, try_to_prune
from rampmip.tree.vertex.stack import CellStack, pop_cell, push_cell
from rampmip.tree.vertex.workspace import VertexWorkspace

MAX_TRIAL_NODES = 60


class VertexSearch(NamedTuple):
    """One thread's memory for searching projective boxes."""

    workspace: VertexWorkspace
    stack: CellStack
    boxes: OpenNodes  # the root box, and a copy that encloses the current cell


@inline
def _append_cell(cell: Cell, output: OutputBuffers, bound: float, leaf_start: int) -> None:
    node_data = output.open_nodes.node_data[append_open_node(output, bound, leaf_start, 0)]
    node_data[CELL_KIND] = PROJECTIVE_BOX
    serialise_cell(cell, node_data[CELL_START:])


@inline
def open_facets(search: VertexSearch, cell_data: Floats, output: OutputBuffers) -> None:
    """Return the facets of the root in `cell_data` as open nodes, each with a bound of 0."""
    cell, feature_count = search.workspace.cell, len(search.workspace.axes)
    encode_facets(
        output.proof, cell.state.is_on_sphere, cell_data[: 2 * cell.state.coordinate_count + 2]
    )
    for index in range(2 * feature_count + 1):
        deserialise_cell(cell_data, cell)
        if restrict_to_facet(cell, feature_count, index):
            leaf_start = output.proof.state.length
            encode_placeholder(output.proof)
            _append_cell(cell, output, 0.0, leaf_start)


@inline
def _search_enclosing_box(
    search: VertexSearch,
    box_search: BoxSearch,
    output: OutputBuffers,
    stop_work: float,
    stop_node_count: int,
    is_trial: bool,
) -> bool:
    """Search a plain box around the current cell, and return True. A trial that takes too many
    nodes leaves no output, and returns False."""
    root, box = search.boxes.node_data[0, CELL_START:], search.boxes.node_data[1, CELL_START:]
    size, task = search.workspace.cell.state.coordinate_count, box_search.workspace.task
    start_count, open_count, length = (
        task.node_count,
        output.state.open_node_count,
        output.proof.state.length,
    )
    unresolved_lower_bound = task.unresolved_lower_bound
    for j in range(len(box)):
        box[j] = root[j]
    enclose_cell(search.workspace, box[:size], box[size : 2 * size])
    encode_enclosing_box(output.proof, box[:size], box[size : 2 * size])
    if is_trial:  # leaves two nodes for the cell's children
        trial_stop = start_count + output.state.reserved_node_count + 2 * MAX_TRIAL_NODES
        stop_node_count = min(stop_node_count - 2, trial_stop)
    search_box_subtree(box_search, search.boxes, 1, output, stop_work, stop_node_count)
    record_box_search(search.workspace, task.node_count - start_count)
    if is_trial and task.node_count - start_count > MAX_TRIAL_NODES:
        truncate_output(output, open_count, length)
        task.unresolved_lower_bound = unresolved_lower_bound
        return False
    return True


@kernel
def search_vertex_subtree(
    search: VertexSearch,
    box_search: BoxSearch,
    cell_data: Floats,
    output: OutputBuffers,
    stop_work: float,
    stop_node_count: int,
) -> None:
    """Search the cell in `cell_data`, and leave its smallest descendants to `box_search`. Once a
    limit is reached, each cell on the stack is returned open, with a leaf that proves its bound."""
    workspace, stack, proof = search.workspace, search.stack, output.proof
    task, counter = box_search.workspace.task, box_search.program.state
    incumbent = box_search.workspace.vectors[INCUMBENT_POINT]
    deserialise_cell(cell_data, workspace.cell)
    depth, is_subtree_root = 0, True
    while True:
        task.node_count += 1
        prepare_cell(workspace, task, counter, incumbent, proof, is_subtree_root)
        is_pruned = try_to_prune(workspace, counter, task.cutoff, is_subtree_root)
        has_work = is_subtree_root or counter.work < stop_work
        is_subtree_root = False
        if is_pruned:
            encode_last_scan(workspace, proof)
        elif (
            has_work
            and depth < len(stack.frames)
            and has_budget(task, output, depth, stop_node_count)
        ):
            side, output.state.reserved_node_count = select_side(workspace), depth
            is_trial = side != NO_SIDE
            is_finished = (not is_trial or deserves_box_trial(workspace)) and _search_enclosing_box(
                search, box_search, output, stop_work, stop_node_count, is_trial
            )
            output.state.reserved_node_count = 0
            if not is_finished:
                is_upper_first = push_cell(workspace, stack, depth, side)
                encode_bisection(proof, workspace.cell.sides[side], is_upper_first)
                counter.work += 1_200.0 + 7.0 * workspace.state.padded_row_count
                depth += 1
                continue
        else:
            leaf_start = proof.state.length
            bound = bound_open_cell(workspace, counter, proof, task.cutoff)
            if bound < task.cutoff:
                _append_cell(workspace.cell, output, bound, leaf_start)
        if depth == 0:
            return
        depth -= 1
        pop_cell(workspace, stack, depth)
