"""Running tasks of the zero-one search."""

from functools import cached_property, lru_cache

import numpy as np

from rampmip.arrays import Bytes, Flags, Floats
from rampmip.convex.program import SolverState
from rampmip.model.signed_rows import SignedRows
from rampmip.tree.nodes.open_nodes import BOUND, CELL_KIND, CELL_START, FACETS
from rampmip.tree.nodes.task_state import TaskState, update_cutoff
from rampmip.tree.proof.buffer import (
    ProofBuffer,
    create_disabled_proof_buffer,
    create_proof_buffer,
    is_enabled,
)
from rampmip.tree.proof.vertex_nodes import DROP_TAG, DROP_ZERO
from rampmip.tree.proof.zero_one_nodes import encode_error_branching, encode_packing
from rampmip.tree.tasks.output import (
    OutputBuffers,
    append_open_node,
    create_output_buffers,
    has_capacity,
)
from rampmip.tree.tasks.task import Task, TaskResult, create_task_result, start_task
from rampmip.tree.tasks.worker import PROOF_BUFFER_BYTES
from rampmip.tree.vertex.cell import deserialise_cell
from rampmip.tree.vertex.stack import allocate_cell_stack
from rampmip.tree.zero_one.cone import SUM_ROUNDING, create_cone_workspace
from rampmip.tree.zero_one.cone_search import ConeSearch, search_cone
from rampmip.tree.zero_one.conflict_search import ConflictPool, Packing
from rampmip.tree.zero_one.frame import CORRECT, ERROR, REQUIRED, allocate_frames
from rampmip.tree.zero_one.frame_table import allocate_frame_table, load_records
from rampmip.tree.zero_one.open_cones import (
    ROW_SET,
    allocate_open_cones,
    can_use_frames,
    pack_statuses,
    split_cell_data,
    unpack_statuses,
)

CALL_WORK = 4e4  # of passing one open node to the kernel
PACKING_WORK = 1e8  # per visit of a node
MAX_PACKING_BYTES = PROOF_BUFFER_BYTES // 4
MAX_POOL_COUNT = 256


class ZeroOneWorker:
    """Runs tasks on `rows`. It owns one workspace, so it is not thread-safe.

    A result's `incumbent_point` has a 1 for each row that the incumbent has correct.
    """

    def __init__(self, rows: SignedRows) -> None:
        self._rows, self._task = rows, TaskState()
        self._counter = SolverState(coordinate_count=0, first_data_row=0, active_row_count=0)
        self._correct_flags, self._table = np.zeros(0), allocate_frame_table(len(rows.costs))
        self._get_pool = lru_cache(MAX_POOL_COUNT)(
            lambda cell_bytes: ConflictPool(rows, np.frombuffer(cell_bytes))
        )

    @cached_property
    def _search(self) -> ConeSearch:
        workspace, frames = create_cone_workspace(self._rows), allocate_frames(self._rows)
        stack = allocate_cell_stack(workspace)
        branches = np.zeros((len(stack.frames), 2), np.int64)
        state = self._task, self._counter, self._rows.constant
        return ConeSearch(workspace, stack, branches, frames, self._table, *state)

    @cached_property
    def _proof(self) -> ProofBuffer:
        """A node writes at most three drops and a frame."""
        size, row_count = self._rows.columns.shape
        max_size = (5 * row_count + 8 * size * (size + 1) + 64) * can_use_frames(self._rows)
        return create_proof_buffer(PROOF_BUFFER_BYTES + 2 * MAX_PACKING_BYTES, 0, max_size)

    def run_task(self, task: Task) -> TaskResult:
        """Search the nodes of `task` within its limits."""
        state, counter, (node_data, words, _) = self._task, self._counter, task.open_nodes
        start_task(state, task.parameters)
        load_records(self._table, task.parameters.frame_records)
        first_record = self._table.state.record_count
        capacity = 1_000 * can_use_frames(self._rows) + 64 + 4 * len(node_data)
        proof = self._proof if task.write_proof else create_disabled_proof_buffer()
        output = create_output_buffers(
            allocate_open_cones(self._rows, capacity), proof, len(node_data)
        )
        start_count, start_work, count = state.node_count, counter.work, 0
        stop_work, stop_count = start_work + task.work_limit, start_count + task.node_limit
        while (
            count < len(node_data)
            and counter.work < stop_work
            and state.node_count < stop_count
            and has_capacity(output, 64)
            and proof.state.length < PROOF_BUFFER_BYTES // 2
        ):
            node = node_data[count]
            if node[BOUND] < state.cutoff:
                statuses = unpack_statuses(words[count], len(self._rows.costs))
                if node[CELL_KIND] == ROW_SET:
                    self._branch_on_row(node, statuses, output)
                else:
                    subtree_stop = min(stop_work, counter.work + task.subtree_work_limit)
                    self._search_cell(node, statuses, output, subtree_stop, stop_count)
            output.ends[count] = output.state.open_node_count, proof.state.length
            count += 1
        effort = state.node_count - start_count, counter.work - start_work
        result = create_task_result(state, output, count, *effort, self._correct_flags)
        records = self._table.records[first_record : self._table.state.record_count]
        return result._replace(frame_records=records.tobytes())

    def _search_cell(
        self, node: Floats, statuses: Bytes, output: OutputBuffers, *limits: float
    ) -> None:
        search, frames, is_root = self._search, self._search.frames, node[CELL_KIND] == FACETS
        axes, objective = node[-frames.axes[0].size :], self._task.incumbent_objective
        is_loaded = (frames.axes[0].ravel() == axes).all() and (
            frames.statuses[0] == statuses
        ).all()
        frames.axes[0].flat, frames.statuses[0] = axes, statuses
        frames.records[0].rank = len(split_cell_data(node[CELL_START:], len(frames.columns))[2])
        deserialise_cell(node[CELL_START:], search.workspace.cell)
        if is_root:
            codes = (self._rows.costs == 0.0) * np.uint8(DROP_ZERO)
            _write_bytes(output.proof, bytes([DROP_TAG]) + codes.tobytes())
        is_new_frame = bool(is_root or not is_loaded)
        search_cone(search, output, is_new_frame, bool(is_root), float(limits[0]), int(limits[1]))
        self._counter.work += CALL_WORK
        if self._task.incumbent_objective < objective:
            self._correct_flags = frames.correct_flags[1, : len(statuses)].copy()

    def _branch_on_row(self, node: Floats, statuses: Bytes, output: OutputBuffers) -> None:
        """Bound `node`. Unless that prunes it, append its children, or itself for more work."""
        state, pool = self._task, self._get_pool(node[CELL_START:].tobytes())
        state.node_count, start_work = state.node_count + 1, pool.work
        packing = pool.pack_known_conflicts(statuses)
        known_count, stop_work = len(packing.conflicts), pool.work + PACKING_WORK
        goal = state.cutoff / (1.0 - SUM_ROUNDING)
        packing, is_correct = pool.extend_packing(packing, goal, PACKING_WORK)
        is_incomplete = pool.work >= stop_work and len(packing.conflicts) > known_count
        if is_correct is not None:
            self._try_rows(is_correct | (statuses == CORRECT))
        bound, leaf = _encode_leaf(packing, statuses, self._rows)
        if bound >= state.cutoff or pool.is_exhausted or not packing.conflicts:
            _write_bytes(output.proof, leaf)
            state.unresolved_lower_bound = min(state.unresolved_lower_bound, bound)
        elif is_incomplete and not pool.is_full:
            self._append_child(node, statuses, packing, output)
        else:
            row = pool.select_row(packing, statuses)
            _write_bytes(output.proof, encode_error_branching(row))
            for statuses[row] in (ERROR, REQUIRED):
                self._append_child(node, statuses, pool.pack_known_conflicts(statuses), output)
        self._counter.work += pool.work - start_work

    def _append_child(
        self, parent: Floats, statuses: Bytes, packing: Packing, output: OutputBuffers
    ) -> None:
        leaf_start, (bound, leaf) = (
            output.proof.state.length,
            _encode_leaf(packing, statuses, self._rows),
        )
        _write_bytes(output.proof, leaf)
        if bound < self._task.cutoff:
            words = pack_statuses(statuses)
            index = append_open_node(output, bound, leaf_start, len(words))
            output.open_nodes.node_data[index, CELL_KIND:] = parent[CELL_KIND:]
            output.open_nodes.fixed_rows[index] = words

    def _try_rows(self, is_correct: Flags) -> None:
        state, objective = self._task, self._rows.constant + self._rows.costs @ ~is_correct
        if objective < state.incumbent_objective:
            self._correct_flags = is_correct.astype(float)
            update_cutoff(state, float(objective))


def _encode_leaf(packing: Packing, statuses: Bytes, rows: SignedRows) -> tuple[float, bytes]:
    """Return a bound and the leaf that proves it: `packing`, or no conflict if that is too long."""
    bound, leaf = packing.bound, encode_packing(packing.conflicts)
    if len(leaf) > MAX_PACKING_BYTES:
        bound, leaf = rows.constant + rows.costs @ (statuses == ERROR), encode_packing([])
    return (1.0 - SUM_ROUNDING) * bound, leaf


def _write_bytes(proof: ProofBuffer, data: bytes) -> None:
    if is_enabled(proof):
        start, proof.state.length = proof.state.length, proof.state.length + len(data)
        proof.data[start : proof.state.length] = np.frombuffer(data, np.uint8)
