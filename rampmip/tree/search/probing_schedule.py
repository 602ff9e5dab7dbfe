"""When a tree of row branchings is probed, and how far.

Probing has stages. The first proves each probe with one leaf. Each later one is a round whose
probes have larger subtrees: it costs about twice as much, and about halves the main tree.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.bounds.group_bound import is_sparse
from rampmip.tree.nodes import neighbours
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.reductions.probing import Prober, ProbingResult, compute_max_probed_bound
from rampmip.tree.search.rounds import Search
from rampmip.tree.tasks.strategy import Strategy
from rampmip.tree.tasks.task import Task, TaskResult
from rampmip.tree.tasks.tree_size import estimate_work

type TaskRunner = Callable[[Task], TaskResult | None]

FIRST_CHECK_NODES, FIRST_STAGE_NODES = 4.0, 4.0  # per row
STAGE_OVERHEAD = 1.5e6  # work in Python, with the restart
CHECK_GROWTH, LAST_CHECK_NODES = 3, 1_000_000
NODES_PER_SAMPLE, MIN_POPULATION, MAX_POPULATION = 4_000, 4, 250
MIN_PROBING_GAIN = 0.1  # in the first stage, the fraction of the ranges that a round must remove
# A stage's expected work, relative to the work of the last stage and to what was expected of that.
STAGE_GROWTH, MIN_STAGE_GROWTH = 2.0, 1.3
# Each stage raises the subtrees' gap by this many capped rows, up to a fraction of the root's gap.
GAP_STEP_ROWS, MAX_GAP_STEP_FRACTION = 1.5, 0.25
# Relative to a stage's expected work, a smaller rest of the tree does not repay it, and a larger
# one may never be finished. Stages then get only a constant and a fraction of the run's work.
MIN_TREE_RATIO, MAX_TREE_RATIO = 3.0, 100.0
SPECULATIVE_WORK, SPECULATIVE_FRACTION = 1e8, 0.08
MAX_SPECULATIVE_GAP_ROWS = 22.0  # with more capped rows in the root's gap, the constant is zero
# Up to SPECULATIVE_WORK, stages follow each other with no sample. The tree is then guessed to have
# this many nodes, times a factor per capped row in the root's gap, or per coordinate if fewer.
GUESSED_NODES, GUESSED_GROWTH = 25.0, 2.2
STAGE_SPEEDUP = 2.0  # nor is it larger than the sampled tree, divided by this for each stage
# Beyond it, the tree gets this fraction of a stage's work first. The heuristic, the bounds from
# subsets and the checkpoints run between its rounds.
INTERVAL_FRACTION = 0.05
MAX_PROBING_WORK = 4e9  # the probes' proof is kept in memory


class ProbingSchedule:
    """The stages of one strategy's trees.

    Args:
        run: Supplies the limits, and is charged for the work.
        presolved: The problem.
        root: The root node.
        write_proof: Whether the probes need a proof.
        resumed_node_count: The nodes that earlier runs searched in the current tree.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        root: OpenNodes,
        write_proof: bool,
        resumed_node_count: int,
    ) -> None:
        self._run, self._presolved, self._root = run, presolved, root
        self._write_proof, self._row_count = write_proof, len(presolved.costs)
        # A resumed run checks soon, but not at once, so that a series of short runs progresses.
        self._next_check = max(FIRST_CHECK_NODES * self._row_count, 1.25 * resumed_node_count)
        self._result: ProbingResult | None = None  # with the proof of all stages
        self._subtree_gap = self._expected_work = self._probing_work = 0.0
        self._gap_rows = 0.0  # the root's gap after the last stage, in capped rows
        self._capped_row_cost = presolved.problem.cap * float(np.median(presolved.costs))

    @cached_property
    def _is_sparse(self) -> bool:
        """Later stages would only delay the restart with groups."""
        return is_sparse(self._presolved)

    def _is_check_due(self, search: Search) -> bool:
        state, reductions = search.state, search.reductions
        if self._result is None:
            # Bounds from a checkpoint come without their proof, which a new tree would need.
            has_next_stage = reductions.probed_lower_bounds is None
        else:
            total_work = self._probing_work + self._expected_work
            has_next_stage = total_work <= MAX_PROBING_WORK and not self._is_sparse
        return (
            has_next_stage
            and state.strategy is Strategy.ROWS
            and self._next_check <= state.node_count <= LAST_CHECK_NODES
            and state.work >= STAGE_OVERHEAD
            and self._row_count <= neighbours.MAX_ROWS
            and not reductions.groups.exist
        )

    def _estimate_remaining_work(self, search: Search, run_task: TaskRunner) -> float:
        """Sample below the open nodes; return infinity from MAX_TREE_RATIO stages on."""
        population = MIN_POPULATION + min(self._run.node_count // NODES_PER_SAMPLE, MAX_POPULATION)
        nodes, limit = search.queue.copy_nodes(), MAX_TREE_RATIO * self._expected_work
        work = estimate_work(run_task, nodes, search.parameters, population, limit)
        return work if work < limit else math.inf

    def _is_stage_profitable(self, remaining_work: float) -> bool:
        if self._result is None or remaining_work < math.inf:
            return remaining_work >= MIN_TREE_RATIO * self._expected_work
        speculative_work = self._speculative_work + SPECULATIVE_FRACTION * self._run.work
        return self._probing_work + self._expected_work <= speculative_work

    @property
    def _speculative_work(self) -> float:
        return SPECULATIVE_WORK if self._gap_rows <= MAX_SPECULATIVE_GAP_ROWS else 0.0

    def _guess_node_count(self) -> float:
        exponent = min(self._gap_rows, len(self._presolved.columns), 100.0)
        return float(GUESSED_NODES * GUESSED_GROWTH**exponent)

    def _run_stage(self, prober: Prober) -> ProbingResult:
        run, presolved, previous = self._run, self._presolved, self._result
        start_work, target = run.work, compute_max_probed_bound(presolved)
        if previous is None:
            result = prober.probe_rows(run, target, MIN_PROBING_GAIN)
        else:
            step_rows = min(GAP_STEP_ROWS, MAX_GAP_STEP_FRACTION * self._gap_rows)
            self._subtree_gap += step_rows * self._capped_row_cost
            result = prober.probe_rows(run, target, 1.0, self._subtree_gap)
            result = result._replace(proof=previous.proof + result.proof)
        gap = max(0.0, result.cutoff - max(result.bound, 0.0))
        work, self._gap_rows = run.work - start_work, gap / self._capped_row_cost
        self._probing_work += work
        self._expected_work = max(
            STAGE_OVERHEAD + STAGE_GROWTH * work, MIN_STAGE_GROWTH * self._expected_work
        )
        return result

    def probe_if_profitable(self, search: Search, run_task: TaskRunner) -> ProbingResult | None:
        """Run stages while the rest of the tree is estimated to cost much more than the next one.

        Args:
            search: The current tree.
            run_task: Runs the tasks of the estimates.

        Returns:
            The bounds from which `search` must restart, with their whole proof; or None.
        """
        if not self._is_check_due(search):
            return None
        state, node_work = search.state, search.state.work / max(search.state.node_count, 1)
        self._next_check = CHECK_GROWTH * state.node_count
        if self._result is None:
            self._expected_work = STAGE_OVERHEAD + FIRST_STAGE_NODES * self._row_count * node_work
        remaining_work = self._estimate_remaining_work(search, run_task)
        if not self._is_stage_profitable(remaining_work):
            return None
        prober = Prober(self._presolved, self._root, search.parameters, self._write_proof)
        while True:
            self._result = result = self._run_stage(prober)
            stage_nodes = self._expected_work / node_work
            remaining_work /= STAGE_SPEEDUP
            tree_nodes = min(self._guess_node_count(), remaining_work / node_work)
            if tree_nodes < MIN_TREE_RATIO * stage_nodes:
                self._next_check = state.node_count + 0.5 * stage_nodes
                return result
            is_due = self._probing_work + self._expected_work <= self._speculative_work
            if not is_due or self._is_sparse or self._run.get_stop_status():
                self._next_check = state.node_count + INTERVAL_FRACTION * stage_nodes
                return result
