"""Running tasks of the search."""

from functools import cache, cached_property

import numpy as np

from rampmip.arrays import Floats
from rampmip.convex.program import COST
from rampmip.model.presolve import PresolvedProblem, presolve
from rampmip.model.problem import Problem
from rampmip.tree.nodes.box import SERIALISED_PART_COUNT
from rampmip.tree.nodes.open_nodes import CELL_KIND, allocate_open_nodes, create_root_node
from rampmip.tree.nodes.shared_rows import create_shared_rows
from rampmip.tree.nodes.workspace import (
    MAX_FIXED_ROWS,
    create_workspace,
    get_incumbent_point,
    set_row_field,
)
from rampmip.tree.proof.box_leaf import compute_max_leaf_size
from rampmip.tree.proof.buffer import ProofBuffer, create_disabled_proof_buffer, create_proof_buffer
from rampmip.tree.tasks.box_search import BoxSearch
from rampmip.tree.tasks.depth_first import search_depth_first
from rampmip.tree.tasks.output import OutputBuffers, create_output_buffers
from rampmip.tree.tasks.root_reductions import apply_root_reductions
from rampmip.tree.tasks.stack import MAX_DEPTH, allocate_stack
from rampmip.tree.tasks.task import Task, TaskResult, create_task_result, start_task
from rampmip.tree.tasks.vertex_search import VertexSearch
from rampmip.tree.vertex.stack import allocate_cell_stack
from rampmip.tree.vertex.workspace import MAX_CELL_DEPTH, create_vertex_workspace

PROOF_BUFFER_BYTES = 64_000_000  # of address space; only the pages written to take memory


def _create_vertex_search(presolved: PresolvedProblem) -> VertexSearch:
    workspace = create_vertex_workspace(presolved)
    boxes = create_root_node(presolved).take_nodes(np.zeros(2, np.int64))
    return VertexSearch(workspace, allocate_cell_stack(workspace), boxes)


@cache
def _get_unused_vertex_search() -> VertexSearch:
    """The kernel's argument for a task with no projective box: only its types matter."""
    return _create_vertex_search(presolve(Problem([[0.0], [1.0]], [0, 1]), 1.0))


class Worker:
    """Runs tasks on `presolved`. It owns one workspace, so it is not thread-safe."""

    def __init__(self, presolved: PresolvedProblem) -> None:
        self._presolved = presolved
        self._program, self._workspace = create_workspace(presolved)
        self._stack = allocate_stack(self._program, self._workspace)
        self._shared_rows = create_shared_rows(presolved)
        self._coordinate_count, self._row_count = presolved.columns.shape
        self._disabled_proof = create_disabled_proof_buffer()

    @cached_property
    def _proof(self) -> ProofBuffer:
        max_leaf_size = compute_max_leaf_size(self._row_count, self._coordinate_count)
        return create_proof_buffer(PROOF_BUFFER_BYTES, self._row_count, max_leaf_size)

    @cached_property
    def _vertex_search(self) -> VertexSearch:
        return _create_vertex_search(self._presolved)

    def set_costs(self, costs: Floats) -> None:
        """Use `costs`, at most the problem's, in later tasks. The rows must be resident."""
        set_row_field(self._program, self._workspace, COST, np.arange(self._row_count), costs)

    def _create_output(self, task: Task) -> OutputBuffers:
        input_count = len(task.open_nodes.node_data)
        open_nodes = allocate_open_nodes(
            2 * (MAX_DEPTH + MAX_CELL_DEPTH) + input_count * (16 if task.subtree_work_limit else 2),
            SERIALISED_PART_COUNT * self._coordinate_count,
            min(self._row_count, MAX_FIXED_ROWS),
        )
        proof = self._proof if task.write_proof else self._disabled_proof
        return create_output_buffers(open_nodes, proof, input_count)

    def run_task(self, task: Task) -> TaskResult:
        """Search the nodes of `task` within its limits."""
        program, workspace, output = self._program, self._workspace, self._create_output(task)
        start_task(workspace.task, task.parameters)
        apply_root_reductions(program, workspace, task.parameters.reductions)
        start_node_count, start_work = workspace.task.node_count, program.state.work
        groups = task.parameters.reductions.groups
        has_cells = task.open_nodes.node_data[:, CELL_KIND].any()
        searched_count = search_depth_first(
            BoxSearch(program, workspace, self._stack, self._shared_rows, groups),
            self._vertex_search if has_cells else _get_unused_vertex_search(),
            task.open_nodes,
            output,
            float(task.work_limit),
            float(task.subtree_work_limit),
            task.node_limit,
        )
        node_count = workspace.task.node_count - start_node_count
        work, point = program.state.work - start_work, get_incumbent_point(program, workspace)
        return create_task_result(workspace.task, output, searched_count, node_count, work, point)
