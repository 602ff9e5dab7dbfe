"""A second search, for a step loss whose first tree ended with the gap open.

The first tree prunes with the objective of any point whose rows reach the margin to within a
tolerance. If no predictor attains that objective, the tree has pruned too much. This search prunes
with the incumbent only, and decides each remaining node in exact arithmetic.
"""

import math

import numpy as np

from rampmip.arrays import Ints
from rampmip.heuristics.repair import try_point
from rampmip.heuristics.ties import Conflict, Tie, analyse_tie
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.model.tolerances import MARGIN_TOLERANCE, compute_cutoff, compute_search_gaps
from rampmip.tree.nodes.box import split_serialised_boxes
from rampmip.tree.nodes.open_nodes import BOUND, CELL_START, OpenNodes
from rampmip.tree.nodes.queue import NodeQueue
from rampmip.tree.nodes.workspace import MAX_FIXED_ROWS
from rampmip.tree.proof.encoder import encode_empty_leaf, encode_precise_leaf, encode_row_branching
from rampmip.tree.search.proof_log import ProofLog
from rampmip.tree.tasks.output import PROOF_END
from rampmip.tree.tasks.task import SearchParameters, Task, TaskResult
from rampmip.tree.tasks.worker import Worker

TASK_WORK = 2e6
# Ties can be too many to decide, so the search is limited to this much work plus a multiple of
# the first tree's.
BASE_WORK, WORK_FACTOR = 2e9, 10.0


def _cap_each_row(node: OpenNodes, rows: Ints) -> OpenNodes:
    """Return the children of `node` that cover the points where one of `rows` is capped: child k
    caps rows[k] and uncaps the rows before it. Their bounds are 0, and they have no leaves."""
    children, fixed_rows = node.take_nodes(np.zeros_like(rows)), node.fixed_rows[0]
    decisions = np.tril(np.tile(rows + 1, (len(rows), 1)), -1) - np.diag(rows + 1)
    inherited = np.tile(fixed_rows[fixed_rows != 0], (len(rows), 1))
    children.node_data[:, BOUND], children.leaves[:] = 0.0, 0
    return children._replace(fixed_rows=np.hstack([inherited, decisions], dtype=np.int32))


class TieSearch:
    """A best-first search on one thread.

    Args:
        run: Receives the incumbents, and sets the limits.
        presolved: The problem.
        root: The root node, with its leaf if there is a `log`.
        log: Where the proof is written, if anywhere.
        branches_on_rows: The branching rule.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        root: OpenNodes,
        log: ProofLog | None,
        branches_on_rows: bool,
    ) -> None:
        self._run, self._presolved, self._log = run, presolved, log
        self._queue, self._worker = NodeQueue(root), Worker(presolved)
        self._branches_on_rows = branches_on_rows
        self._unresolved_lower_bound = math.inf
        self._conflicts: list[Conflict] = []

    @property
    def _parameters(self) -> SearchParameters:
        run = self._run
        gap, absolute_gap = compute_search_gaps(run.options.gap, run.absolute_gap)
        cutoff = compute_cutoff(run.objective, gap, absolute_gap)
        return SearchParameters(
            run.objective, cutoff, gap, absolute_gap, self._branches_on_rows, True
        )

    def search_nodes(self) -> float:
        """Search until the gap is closed or a limit is reached. Return the bound that the log,
        from its present root, proves."""
        run, queue = self._run, self._queue
        stop_work = run.work + BASE_WORK + WORK_FACTOR * run.work
        while queue.size and run.work < stop_work:
            if run.is_gap_closed or run.get_stop_status():
                break
            slots = queue.select_slots(1)
            node = queue.read_nodes(slots)
            queue.remove_nodes(slots)
            queue.add_nodes(self._search_node(node))
            queue.prune_nodes(self._parameters.cutoff)
            run.report_progress("tree")
        return min(self._parameters.cutoff, self._unresolved_lower_bound, queue.min_bound)

    def _search_node(self, node: OpenNodes) -> OpenNodes:
        """Search below `node`, and return the nodes that remain open."""
        run = self._run
        log = self._log if node.leaves.any() else None
        work_limit, node_limit = min(TASK_WORK, run.work_left), int(min(run.nodes_left, 2**62))
        task = Task(node, self._parameters, work_limit, work_limit, node_limit, log is not None)
        result = self._worker.run_task(task)
        run.node_count += result.node_count
        run.work += result.work
        try_point(run, self._presolved, result.incumbent_point, result.incumbent_objective)
        open_nodes = log.append_result(node, result) if log else result.open_nodes
        # A node that the kernel could not branch on is recognised when it is a task's only node.
        if result.node_count > 1 or result.unresolved_lower_bound >= self._parameters.cutoff:
            return open_nodes
        return self._branch_on_tie(open_nodes, result, log)

    def _find_tie(self, node: OpenNodes) -> Tie | None:
        """Analyse the rows that are uncapped in `node` or at its minimiser."""
        fixed_rows, z = (
            node.fixed_rows[0],
            split_serialised_boxes(node.node_data[0, CELL_START:])[2],
        )
        is_uncapped = z @ self._presolved.columns >= 1.0 - 2.0 * MARGIN_TOLERANCE
        fixed_rows = fixed_rows[fixed_rows != 0]
        is_uncapped[np.abs(fixed_rows) - 1] = fixed_rows > 0
        for conflict in self._conflicts:
            if is_uncapped[conflict.rows].all():
                return Tie(conflict.rows, conflict)
        tie = analyse_tie(self._run, self._presolved, z, np.flatnonzero(is_uncapped))
        if tie and tie.conflict:
            self._conflicts.append(tie.conflict)
        return tie

    def _branch_on_tie(
        self, node: OpenNodes, result: TaskResult, log: ProofLog | None
    ) -> OpenNodes:
        """Return the children of `node` in which a row of its tie is capped.

        If the tie is a conflict they cover the node. Otherwise the node keeps its bound and its
        leaf, and the children are searched outside the proof, for a predictor of doubles.
        """
        tie, bound = self._find_tie(node), result.unresolved_lower_bound
        if tie and np.count_nonzero(node.fixed_rows) + len(tie.rows) > MAX_FIXED_ROWS:
            tie = None
        if tie is None or tie.conflict is None:
            self._unresolved_lower_bound = min(self._unresolved_lower_bound, bound)
        if tie is None or bound >= self._parameters.cutoff:
            return _cap_each_row(node, np.zeros(0, int))
        rows = np.setdiff1d(tie.rows, node.fixed_rows[0] - 1)
        children = _cap_each_row(node, rows)
        if log is None or tie.conflict is None:
            return children

        # In preorder, an uncapped child precedes its sibling.
        conflict, scale = tie.conflict, 2 * math.ceil(self._run.objective)
        proof = b"".join(map(encode_row_branching, rows))
        proof += encode_precise_leaf(
            conflict.rows, scale * conflict.multipliers, scale * conflict.gamma
        )
        leaf = encode_empty_leaf(len(self._presolved.costs), len(self._presolved.axes))
        leaf_starts = len(proof) + len(leaf) * np.arange(len(rows))[::-1]
        proof += leaf * len(rows)
        ends = result.ends.copy()
        ends[0, PROOF_END] = len(proof)
        children = children._replace(leaves=np.column_stack([leaf_starts, leaf_starts + len(leaf)]))
        return log.append_result(
            node,
            result._replace(ends=ends, open_nodes=children, proof=np.frombuffer(proof, np.uint8)),
        )
