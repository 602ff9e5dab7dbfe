"""Probing: raising each margin's lower bound at the root, before the search.

If the relaxation reaches the cutoff wherever t_i <= level, with row i capped, then t_i >= level may
be assumed. That makes the row's envelope steeper, which strengthens the next probe. With many
features, the ball alone gives bounds that are ten times as far below the cap threshold.
This module runs the rounds and the threads; `probe.py` has the kernel.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.convex.loss import MIN_ENVELOPE_WIDTH
from rampmip.convex.program import ORIGINAL_INDEX, POINT
from rampmip.heuristics.repair import try_point
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.nodes.box import split_serialised_boxes
from rampmip.tree.nodes.open_nodes import CELL_START, OpenNodes
from rampmip.tree.nodes.shared_rows import create_shared_rows
from rampmip.tree.nodes.workspace import (
    DOMINATED,
    MARGIN_LOWER,
    MARGIN_UPPER,
    create_workspace,
    get_incumbent_point,
)
from rampmip.tree.proof.box_leaf import compute_max_leaf_size
from rampmip.tree.proof.buffer import (
    create_disabled_proof_buffer,
    create_proof_buffer,
    get_written_bytes,
)
from rampmip.tree.reductions.probe import ProbeState, ProbeWorkspace, probe_batch
from rampmip.tree.tasks.stack import allocate_stack
from rampmip.tree.tasks.task import SearchParameters, start_task

MAX_ROUNDS, MAX_BISECTIONS = 40, 40
CALL_WORK = 3e4  # the overhead of one call from Python
# Threads exchange their bounds after each batch. Its work is a fraction of the thread's so far.
MIN_BATCH_WORK, MAX_BATCH_WORK, BATCH_FRACTION = 1e6, 4e7, 0.125
MAX_SUBTREE_WORK = 1e8  # of one probe, which cannot be interrupted
MIN_PARALLEL_SIZE = 500  # of the data; with less, a round is about one batch
PROOF_BUFFER_BYTES = 32_000_000  # of address space; only the pages written to take memory


class ProbingResult(NamedTuple):
    probed_lower_bounds: Floats  # on t_i, for every point of the root that is below the cutoff
    bound: float  # of the root's relaxation
    cutoff: float  # the lowest that any probe used
    proof: bytes  # of the new probes; it precedes the tree that uses the bounds


def compute_max_probed_bound(presolved: PresolvedProblem) -> float:
    """Return the highest probed bound that a node of `presolved` may use. At the cap threshold, the
    row would be aggregated as a hinge, giving a wrong objective at a z that violates the bound."""
    return presolved.cap_threshold - MIN_ENVELOPE_WIDTH * presolved.problem.cap


def _create_probe_workspace(
    presolved: PresolvedProblem, root: OpenNodes, parameters: SearchParameters, write_proof: bool
) -> ProbeWorkspace:
    program, workspace = create_workspace(presolved)
    start_task(workspace.task, parameters)
    coordinate_count, row_count = presolved.columns.shape
    max_leaf_size = compute_max_leaf_size(row_count, coordinate_count)
    known_bounds = parameters.reductions.probed_lower_bounds
    return ProbeWorkspace(
        program=program,
        workspace=workspace,
        stack=allocate_stack(program, workspace),
        shared=create_shared_rows(presolved),
        root=root,
        proof=create_proof_buffer(PROOF_BUFFER_BYTES, row_count, max_leaf_size)
        if write_proof
        else create_disabled_proof_buffer(),
        state=ProbeState(max_usable_bound=compute_max_probed_bound(presolved)),
        probed_bounds=np.full(row_count, -np.inf) if known_bounds is None else known_bounds.copy(),
        root_lower_bounds=np.full(row_count, -np.inf),
        min_margins=np.zeros(row_count),
        minimisers=np.zeros((row_count, program.vectors.shape[1])),
    )


class Prober:
    """Probes the box `root` of `presolved` against the cutoff in `parameters`, starting from the
    probed bounds there. It writes a proof if `write_proof`."""

    def __init__(
        self,
        presolved: PresolvedProblem,
        root: OpenNodes,
        parameters: SearchParameters,
        write_proof: bool,
    ) -> None:
        self._presolved, self._root = presolved, root.take_nodes(np.arange(1))
        self._parameters, self._write_proof = parameters, write_proof
        self._box_lower, self._box_upper, self._warm_start = split_serialised_boxes(
            self._root.node_data[0, CELL_START:]
        )
        self._memory = _create_probe_workspace(presolved, self._root, parameters, write_proof)
        self._threads: list[ProbeWorkspace] = []  # `_memory` and the others, from the first round
        self._encoded_probes: list[bytes] = []

    @property
    def _cutoff(self) -> float:
        return float(self._memory.workspace.task.cutoff)

    def solve_root(self, run: SolveState | None = None) -> float:
        """Return the root's bound, warm-started from its last solve. Work is added to `run`."""
        program, start_work = self._memory.program, float(self._memory.program.state.work)
        probe_batch(self._memory, np.zeros(0, np.int64), 0.0)
        self._warm_start[:] = program.vectors[POINT, : len(self._warm_start)]
        if run is not None:
            run.work += CALL_WORK + float(program.state.work) - start_work
        return float(self._memory.state.root_bound)

    def _find_candidates(self, target: float) -> Ints:
        """After a solve of the root, record its ranges, and return the rows worth probing."""
        memory, program = self._memory, self._memory.program
        first = program.state.first_data_row
        active = slice(first, program.state.active_row_count)
        lower, upper = memory.workspace.row_data[[MARGIN_LOWER, MARGIN_UPPER], active]
        rows = program.rows[ORIGINAL_INDEX, active].astype(np.int64) - first
        memory.root_lower_bounds[rows] = lower = np.maximum(lower, memory.probed_bounds[rows])
        return np.asarray(rows[(lower < target) & (upper > self._presolved.cap_threshold)])

    def _create_threads(self, thread_count: int) -> None:
        """After a solve of the root, create the other threads' memory. In the proof their probes
        follow some that they did not know, which steepen the checker's secants. A gap of 0 makes
        the multipliers explicit."""
        memory, parameters = self._memory, self._parameters._replace(gap=0.0)
        memory.minimisers[:] = memory.program.vectors[POINT]
        is_parallel = self._presolved.columns.size >= MIN_PARALLEL_SIZE
        self._threads = [memory] + [
            _create_probe_workspace(
                self._presolved, self._root, parameters, self._write_proof
            )._replace(minimisers=memory.minimisers, root_lower_bounds=memory.root_lower_bounds)
            for _ in range(thread_count - 1 if is_parallel else 0)
        ]

    def _run_batches(self, run: SolveState, executor: ThreadPoolExecutor, rows: Ints) -> Ints:
        """Probe some of `rows` on each thread, merge the results in a fixed order, and return the
        other rows."""
        threads = self._threads[: len(rows)]
        count, work_left = len(threads), run.work_left / len(threads)
        batch_work = BATCH_FRACTION * float(self._memory.program.state.work)
        batch_work = min(max(batch_work, MIN_BATCH_WORK), MAX_BATCH_WORK, work_left)
        node_limit = int(min(run.nodes_left / count, 2**61))

        def run_batch(k: int) -> tuple[int, int, float]:
            state, task = threads[k].program.state, threads[k].workspace.task
            start_node_count, start_work = int(task.node_count), float(state.work)
            threads[k].state.stop_node_count = start_node_count + node_limit
            threads[k].state.subtree_work_limit = min(MAX_SUBTREE_WORK, work_left)
            row_count = probe_batch(threads[k], rows[k::count].copy(), batch_work)
            return row_count, task.node_count - start_node_count, state.work - start_work

        futures = [executor.submit(run_batch, k) for k in range(1, count)]
        results = [run_batch(0), *(future.result() for future in futures)]
        is_left = np.ones(len(rows), bool)
        for k, (row_count, node_count, work) in enumerate(results):
            is_left[k::count][:row_count] = False
            run.node_count += int(node_count)
            run.work += CALL_WORK + float(work)
            self._encoded_probes.append(get_written_bytes(threads[k].proof).tobytes())
        probed_bounds = np.max([each.probed_bounds for each in threads], axis=0)
        min_margins = np.min([each.min_margins for each in threads], axis=0)
        cutoff = min(each.workspace.task.cutoff for each in threads)
        for each in self._threads:
            each.probed_bounds[:], each.min_margins[:] = probed_bounds, min_margins
            each.workspace.task.cutoff = cutoff
        return rows[is_left]

    def _run_round(self, run: SolveState, target: float, subtree_gap: float) -> float:
        """After a solve of the root, probe each candidate once. Return the fraction of the bounds'
        total distance to `target` that remains."""
        if not self._threads:
            self._create_threads(run.options.thread_count)
        rows, margins = self._find_candidates(target), self._warm_start @ self._presolved.columns
        for each in self._threads:
            each.state.target, each.state.subtree_gap = target, subtree_gap
            each.state.step_fraction, each.min_margins[:] = 0.5, margins
        remaining_rows = rows[np.lexsort((rows, margins[rows]))]
        with ThreadPoolExecutor(len(self._threads)) as executor:
            while len(remaining_rows) and not run.get_stop_status():
                remaining_rows = self._run_batches(run, executor, remaining_rows)
                run.report_progress("probing")
        initial_bounds = self._memory.root_lower_bounds[rows]
        distances = target - np.maximum(initial_bounds, self._memory.probed_bounds[rows])
        return float(distances.sum() / (target - initial_bounds).sum()) if len(rows) else 1.0

    def probe_rows(
        self, run: SolveState, target: float, min_gain: float, subtree_gap: float = 0.0
    ) -> ProbingResult:
        """Probe all rows in rounds.

        Args:
            run: Supplies the threads and limits, and gets the work, nodes and better solutions.
            target: The highest level to prove.
            min_gain: Another round follows one that reduced the bounds' total distance to `target`
                by more than this fraction.
            subtree_gap: How far below the cutoff the root of a probe's subtree may be.
        """
        bound = self.solve_root(run)
        for _ in range(MAX_ROUNDS):
            if bound >= self._cutoff:
                break
            remaining_fraction = self._run_round(run, target, subtree_gap)
            bound = self.solve_root(run)
            if not remaining_fraction < 1.0 - min_gain:
                break
        for each in self._threads or [self._memory]:
            task = each.workspace.task
            if task.incumbent_objective < min(task.objective_limit, run.objective):
                point = get_incumbent_point(each.program, each.workspace)
                try_point(run, self._presolved, point, task.incumbent_objective)
        proof, self._encoded_probes = b"".join(self._encoded_probes), []
        return ProbingResult(self._memory.probed_bounds.copy(), bound, self._cutoff, proof)

    def tighten_box(self, run: SolveState, interior_point: Floats) -> tuple[Floats, Floats]:
        """Move each face of the root halfway to `interior_point` for as long as the slab removed
        reaches the cutoff; return the corners. Work is added to `run`. No proof is written."""
        corners = self._box_lower, self._box_upper
        for j, side in itertools.product(range(len(self._box_lower)), (0, 1)):
            moving, opposite = corners[side], corners[1 - side]
            for _ in range(MAX_BISECTIONS):
                saved, opposite[j] = opposite[j], 0.5 * (moving[j] + interior_point[j])
                is_stopped = run.get_stop_status()
                bound = 0.0 if is_stopped else self.solve_root(run)
                midpoint, opposite[j] = opposite[j], saved
                if not self._cutoff <= bound < DOMINATED:
                    break
                moving[j] = midpoint
        return corners
