"""The buffers that a task's kernel writes its open nodes and its proof to, for any kind of cell."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Ints
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.tree.nodes.open_nodes import BOUND, OpenNodes
from rampmip.tree.nodes.task_state import TaskState
from rampmip.tree.proof.buffer import ProofBuffer, can_hold_leaves

# The columns of `OutputBuffers.ends`: the number of open nodes, and the length of the proof.
OPEN_NODE_END, PROOF_END = range(2)


class OutputState(Record):
    open_node_count: int = 0
    max_fixed_row_count: int = 0  # over those nodes
    reserved_node_count: int = 0  # on the stack of an enclosing search


class OutputBuffers(NamedTuple):
    open_nodes: OpenNodes
    proof: ProofBuffer
    ends: Ints  # per input node: the size of the output when its search ended
    state: OutputState


def create_output_buffers(
    open_nodes: OpenNodes, proof: ProofBuffer, input_count: int
) -> OutputBuffers:
    """Return buffers for `input_count` input nodes that write to the zeroed `open_nodes`, and to
    `proof` from its start."""
    proof.state.length = 0
    return OutputBuffers(open_nodes, proof, np.zeros((input_count, 2), np.int64), OutputState())


def get_written_nodes(output: OutputBuffers) -> OpenNodes:
    """Return views of the nodes that were appended to `output`."""
    (node_data, fixed_rows, leaves), count = output.open_nodes, output.state.open_node_count
    width = output.state.max_fixed_row_count
    return OpenNodes(node_data[:count], fixed_rows[:count, :width], leaves[:count])


@inline
def has_capacity(output: OutputBuffers, node_count: int) -> bool:
    """Return whether `node_count` more nodes fit in `output`, each as a leaf and an open node."""
    nodes_fit = output.state.open_node_count + node_count <= len(output.open_nodes.node_data)
    return nodes_fit and can_hold_leaves(output.proof, node_count)


@inline
def has_budget(task: TaskState, output: OutputBuffers, depth: int, stop_node_count: int) -> bool:
    """Return whether a node at `depth` may be branched: its children, and the nodes on the stack,
    must all fit within `stop_node_count` and in `output`."""
    pending_count = depth + output.state.reserved_node_count + 2
    is_within_limit = task.node_count + pending_count <= stop_node_count
    return is_within_limit and has_capacity(output, pending_count + 1)


@inline
def append_open_node(
    output: OutputBuffers, bound: float, leaf_start: int, fixed_row_count: int
) -> int:
    """Append a node whose `bound` is proved by the proof's bytes from `leaf_start` on. Return its
    index, at which the caller writes its cell and its `fixed_row_count` fixed rows."""
    nodes, state, index = output.open_nodes, output.state, output.state.open_node_count
    nodes.node_data[index, BOUND] = bound
    nodes.leaves[index, 0], nodes.leaves[index, 1] = leaf_start, output.proof.state.length
    state.max_fixed_row_count = max(state.max_fixed_row_count, fixed_row_count)
    state.open_node_count += 1
    return index


@inline
def truncate_output(output: OutputBuffers, open_node_count: int, proof_length: int) -> None:
    """Discard what was written since `output` had this `open_node_count` and `proof_length`."""
    fixed_rows = output.open_nodes.fixed_rows
    for index in range(open_node_count, output.state.open_node_count):
        for k in range(output.state.max_fixed_row_count):
            fixed_rows[index, k] = 0
    output.state.open_node_count, output.proof.state.length = open_node_count, proof_length
