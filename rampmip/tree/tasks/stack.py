"""Changing the current node: to a child, back to a sibling on the stack, or to an open node."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.records import Record, allocate_records
from rampmip.compiled.simd import LANES, aligned_zeros
from rampmip.convex.dense import copy_array, fill_zeros
from rampmip.convex.program import COST, FIXING, LINEAR_TERM, POINT, Program, add_work
from rampmip.tree.bounds.row_scan import load_rows, reset_program
from rampmip.tree.nodes.box import deserialise_box, restrict_to_half, serialise_box
from rampmip.tree.nodes.decisions import CAP_ROW, SIBLING, UNCAP_ROW, Branching
from rampmip.tree.nodes.neighbours import update_neighbour_distances
from rampmip.tree.nodes.open_nodes import CELL_START, OpenNodes
from rampmip.tree.nodes.shared_rows import SharedRows
from rampmip.tree.nodes.workspace import (
    CAPPED,
    LINEAR_TERM_ABSOLUTE_SUM,
    UNCAPPED,
    UNFIXED,
    Workspace,
)
from rampmip.tree.proof.buffer import ProofBuffer

MAX_DEPTH = 64  # of one depth-first search; deeper nodes are returned as open nodes
SAVED_VECTOR_COUNT = 6  # per frame, besides the basis's edges


class Frame(Record):
    """The scalars of a branched node, and the branching that leads to its second child."""

    is_loaded: bool
    constant_term: float
    capped_cost: float
    fixed_row_count: int
    active_row_count: int
    kind: int
    index: int
    value: float


class NodeStack(NamedTuple):
    """The first axis of every array is the depth."""

    frames: Sequence[Frame]
    vectors: Floats
    neighbour_distances: Floats


def allocate_stack(program: Program, workspace: Workspace) -> NodeStack:
    """Return a stack for the nodes of `program` and `workspace`; shorter with many features."""
    vector_count, padded_size = SAVED_VECTOR_COUNT + len(program.normals), program.vectors.shape[1]
    depth = max(2, min(MAX_DEPTH, 2**22 // (vector_count * padded_size)))
    vectors = aligned_zeros(depth * vector_count, padded_size).reshape(depth, vector_count, -1)
    distances = aligned_zeros(depth, len(workspace.neighbour_distances))
    return NodeStack(allocate_records(Frame, depth), vectors, distances)


@kernel
def enter_child(
    program: Program, workspace: Workspace, kind: int, index: int, value: float
) -> None:
    """Restrict the current node to the child of the `Branching` (kind, index, value)."""
    if kind != UNCAP_ROW and kind != CAP_ROW:
        restrict_to_half(workspace.box, kind, index, value)
        return
    node, row = workspace.node, workspace.row_indices[index]
    program.rows[FIXING, row] = UNCAPPED if kind == UNCAP_ROW else CAPPED
    workspace.trail[node.fixed_row_count] = index
    node.fixed_row_count += 1
    if kind == UNCAP_ROW:
        signed_rows, distances = workspace.signed_rows, workspace.neighbour_distances
        update_neighbour_distances(
            program.regulariser, program.state, signed_rows, distances, index
        )
    else:
        node.capped_cost += workspace.loss.cap * program.rows[COST, row]


@inline
def _undo_fixings(rows: Floats, workspace: Workspace, fixed_row_count: int) -> None:
    for k in range(fixed_row_count, workspace.node.fixed_row_count):
        rows[FIXING, workspace.row_indices[workspace.trail[k]]] = UNFIXED
    workspace.node.fixed_row_count = fixed_row_count


@inline
def _transfer_array(current: Floats, saved: Floats, save: bool) -> None:
    if save:
        copy_array(current, saved)
    else:
        copy_array(saved, current)


@inline
def _transfer_arrays(
    program: Program, workspace: Workspace, stack: NodeStack, depth: int, save: bool
) -> None:
    """Copy the node's arrays to the stack at `depth` if `save`, else from it."""
    saved = stack.vectors[depth]
    _transfer_array(workspace.box.lower, saved[0], save)
    _transfer_array(workspace.box.upper, saved[1], save)
    _transfer_array(workspace.vectors[LINEAR_TERM_ABSOLUTE_SUM], saved[2], save)
    _transfer_array(program.vectors[LINEAR_TERM], saved[3], save)
    _transfer_array(program.vectors[POINT], saved[4], save)
    _transfer_array(program.basis.basic_rows, saved[5], save)
    for j in range(len(program.normals)):
        _transfer_array(program.basis.edges[j], saved[SAVED_VECTOR_COUNT + j], save)
    _transfer_array(workspace.neighbour_distances, stack.neighbour_distances[depth], save)


@inline
def push_node(
    program: Program, workspace: Workspace, stack: NodeStack, depth: int, branching: Branching
) -> None:
    """Save the current node on `stack` at `depth`, and enter the first child of `branching`."""
    node, frame = workspace.node, stack.frames[depth]
    kind, index, value = branching
    _transfer_arrays(program, workspace, stack, depth, True)
    frame.constant_term, frame.capped_cost = node.constant_term, node.capped_cost
    frame.is_loaded, frame.fixed_row_count = node.is_loaded, node.fixed_row_count
    frame.active_row_count = program.state.active_row_count
    frame.kind, frame.index, frame.value = kind ^ SIBLING, index, value
    enter_child(program, workspace, kind, index, value)


@inline
def pop_node(program: Program, workspace: Workspace, stack: NodeStack, depth: int) -> None:
    """Enter the second child of the node on `stack` at `depth`. Only active rows are ever swapped,
    so restoring their count reactivates exactly the rows that were aggregated since."""
    node, frame = workspace.node, stack.frames[depth]
    _transfer_arrays(program, workspace, stack, depth, False)
    node.constant_term, node.capped_cost = frame.constant_term, frame.capped_cost
    node.is_loaded, program.state.active_row_count = frame.is_loaded, frame.active_row_count
    _undo_fixings(program.rows, workspace, frame.fixed_row_count)
    enter_child(program, workspace, frame.kind, frame.index, frame.value)


@kernel
def enter_open_node(
    program: Program,
    workspace: Workspace,
    shared: SharedRows,
    proof: ProofBuffer,
    nodes: OpenNodes,
    index: int,
) -> None:
    """Make the node at `index` of `nodes` the current node."""
    state, node, fixed_rows = program.state, workspace.node, nodes.fixed_rows[index]
    resident_row_count = workspace.constants.resident_row_count
    _undo_fixings(program.rows, workspace, 0)
    node.capped_cost, node.is_loaded = 0.0, resident_row_count > 0
    for i in range(len(workspace.neighbour_distances)):
        workspace.neighbour_distances[i] = np.inf
    fill_zeros(program.vectors[POINT])
    deserialise_box(nodes.node_data[index, CELL_START:], workspace.box, program.vectors[POINT])
    reset_program(program, workspace, max(resident_row_count, state.first_data_row))
    if not node.is_loaded:
        needs_rows = workspace.task.branches_on_rows
        for signed_row in fixed_rows:
            if signed_row != 0:
                shared.is_pinned[(abs(signed_row) - 1) // LANES] = needs_rows = True
        if needs_rows:
            load_rows(program, workspace, shared, proof)
    for signed_row in fixed_rows:
        if signed_row != 0:
            original_index = state.first_data_row + abs(signed_row) - 1
            kind = UNCAP_ROW if signed_row > 0 else CAP_ROW
            enter_child(program, workspace, kind, original_index, 0.0)
    add_work(state, 500.0, 0.5)


@kernel
def write_open_node(program: Program, workspace: Workspace, nodes: OpenNodes, index: int) -> None:
    """Write the current node's cell and fixed rows to `nodes` at `index`."""
    serialise_box(workspace.box, program.vectors[POINT], nodes.node_data[index, CELL_START:])
    for k in range(workspace.node.fixed_row_count):
        original_index = workspace.trail[k]
        sign = int(program.rows[FIXING, workspace.row_indices[original_index]])
        nodes.fixed_rows[index, k] = sign * (original_index - program.state.first_data_row + 1)
