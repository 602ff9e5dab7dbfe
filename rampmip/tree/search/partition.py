"""The partition bound: the minimum of a sum is at least the sum of its parts' minima.

The rows are split into k subsets. Each is solved with k times its costs and the whole penalty, and
the bound is the mean of their bounds. Then k is reduced, which is slower and stronger.
"""

import math
from contextlib import closing

import numpy as np

from rampmip.arrays import Floats
from rampmip.heuristics.local_search import LocalSearch
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.signed_rows import count_objective_steps
from rampmip.model.state import SolveState
from rampmip.model.tolerances import (
    DEFAULT_GAP,
    compute_certified_bound,
    compute_step_gap,
    round_up_bound,
)
from rampmip.tree.nodes.open_nodes import create_root_node
from rampmip.tree.partition.balancing import Balancer
from rampmip.tree.partition.subsets import Partition
from rampmip.tree.proof.encoder import GROUP_LEAF_TAG, encode_empty_leaf, encode_subset
from rampmip.tree.search.executor import ThreadExecutor
from rampmip.tree.search.proof_log import ProofLog, Span
from rampmip.tree.search.restarts import RestartPolicy, TreeStart
from rampmip.tree.search.rounds import Search, SearchState
from rampmip.tree.tasks.strategy import list_strategies, select_root

MIN_INITIAL_SUBSET_COUNT, MAX_SUBSET_COUNT = 6, 4_096
INITIAL_ROWS_PER_COORDINATE = 2.5
SUBSET_GAP = 0.015  # the work for the rest of a subset's gap is better spent on a larger subset
ESTIMATE_DISCOUNT = 0.93  # the balancer's samples miss some of the subsets' minima
SETUP_WORK = 2e6  # the overhead of a subset
SUBSET_GROWTH = 1.4  # the work is better spent on balancing than on partitions of the sizes between
# Fractions of the work of the previous subset's search.
HEURISTIC_FRACTION, BALANCING_FRACTION = 0.03, 9.0


class SubsetSearch:
    """The search of `subset`, in rounds. `run` is charged for it, and `log` receives its proof.
    A local search with `heuristic_work` finds its cutoff, from `start` if that is given.
    Its objective is a multiple of 1 / `step_count`, unless that is None."""

    def __init__(
        self,
        run: SolveState,
        subset: PresolvedProblem,
        log: ProofLog | None,
        heuristic_work: float,
        start: Floats | None,
        step_count: float | None,
    ) -> None:
        self._run, self._subset, self._log, self._step_count = run, subset, log, step_count
        self._root = create_root_node(subset)
        self.span: Span = 0, 0  # of the current tree in the log
        heuristic = LocalSearch(subset)
        if start is not None:
            heuristic.set_start(start)
        run.work += SETUP_WORK + heuristic.run_descents(min(heuristic_work, run.work_left))
        # The ball contains only the predictors that are as good as the run's incumbent.
        self._objective = min(heuristic.objective, run.objective)
        self._executor = ThreadExecutor(run, subset)
        self._policy = RestartPolicy(run, subset, self._root, self._executor, log is not None, 0)
        self._start_tree(TreeStart(SearchState(list_strategies(subset, self._objective)[0])))

    def _start_tree(self, start: TreeStart) -> None:
        subset, log = self._subset, self._log
        root = select_root(subset, start.state.strategy, self._root)
        if log:
            leaf = encode_empty_leaf(len(subset.costs), len(subset.axes))
            root, self.span = log.append_tree(root, start.proof, leaf)
        memory_limit = (self._run.options.memory_limit or math.inf) * 0.5e6
        self.search = Search(
            root, start.state, start.reductions, log, memory_limit, needs_early_bound=False
        )
        absolute_gap = max(1e-4 * self._run.objective, compute_step_gap(self._step_count))
        self.search.set_cutoff_bound(self._objective, SUBSET_GAP, absolute_gap)

    @property
    def lower_bound(self) -> float:
        return round_up_bound(self.search.lower_bound, self._step_count)

    def run_round(self) -> None:
        """Search for one round, if any node is open."""
        run, search = self._run, self.search
        if not search.queue.size:
            return
        node_count, work = search.state.node_count, search.state.work
        search.run_round(self._executor, run.nodes_left, run.work_left, bool, 0.0)
        run.node_count += search.state.node_count - node_count
        run.work += search.state.work - work
        self._objective = search.best_objective
        if search.queue.size and (start := self._policy.propose_restart(search)):
            self._start_tree(start)

    def close(self) -> None:
        self._executor.close()


class PartitionBound:
    """Solves partitions with ever fewer subsets.

    Args:
        run: Supplies the incumbent and the limits, and is charged for the work.
        presolved: The problem.
        log: Receives the subsets' trees, if a proof is required.
        resumed: The partition that an earlier run was solving, if any.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        log: ProofLog | None,
        resumed: Partition | None,
    ) -> None:
        self._run, self._presolved, self._log = run, presolved, log
        self.partition = self._best = resumed
        self._step_count = count_objective_steps(presolved.problem)
        self._search: SubsetSearch | None = None
        self._balancer: Balancer | None = None
        self._subset_work = self._previous_subset_work = 0.0

    @property
    def lower_bound(self) -> float:
        return self._best.lower_bound if self._best else 0.0

    @property
    def expected_bound(self) -> float:
        """An estimate of `lower_bound` once the current partition is solved."""
        estimate = self._balancer.estimated_bound if self._balancer else 0.0
        return max(self.lower_bound, ESTIMATE_DISCOUNT * estimate)

    @property
    def is_exhausted(self) -> bool:
        partition = self.partition
        if partition is None:
            return len(self._presolved.costs) < MIN_INITIAL_SUBSET_COUNT
        return len(partition.bounds) == partition.subset_count == 2

    @property
    def _initial_subset_count(self) -> int:
        coordinate_count, row_count = self._presolved.columns.shape
        count = int(row_count / (INITIAL_ROWS_PER_COORDINATE * coordinate_count))
        return min(max(count, MIN_INITIAL_SUBSET_COUNT), MAX_SUBSET_COUNT)

    @property
    def min_work(self) -> float:
        """The least work of the first partition."""
        return SETUP_WORK * self._initial_subset_count

    def _create_next_partition(self) -> Partition:
        """Sorting by label and the incumbent's margin makes every subset resemble the whole."""
        presolved, count = self._presolved, self._initial_subset_count
        if self.partition is not None:  # from four subsets to two would be too large a step
            count = self.partition.subset_count
            count = max(int(count / SUBSET_GROWTH), min(count - 1, 3))
        margins = presolved.to_point(*self._run.incumbent) @ presolved.columns
        order = np.lexsort((margins, presolved.problem.y[presolved.source_rows]))
        return Partition(order, count)

    def run_step(self) -> None:
        """Exchange some rows of a new partition, or search its next subset for one round."""
        run, partition, start_work = self._run, self.partition, self._run.work
        if partition is None or len(partition.bounds) == partition.subset_count:
            partition = self.partition = self._create_next_partition()
            work = BALANCING_FRACTION * self._previous_subset_work * partition.subset_count
            self._balancer = Balancer(self._presolved, partition, work)
        balancer, index = self._balancer, len(partition.bounds)
        if balancer and not balancer.is_finished:
            run.work += balancer.exchange_rows(run.options.thread_count)
            return
        if self._search is None:
            subset = partition.create_subset(self._presolved, index)
            start = balancer.get_best_point(index) if balancer else None
            heuristic_work = SETUP_WORK + HEURISTIC_FRACTION * self._previous_subset_work
            step_count = self._step_count and self._step_count / partition.subset_count
            self._search = SubsetSearch(
                run, subset, self._log, min(heuristic_work, 5e7), start, step_count
            )
        self._search.run_round()
        self._subset_work += run.work - start_work
        if not self._search.search.queue.size:
            self._finish_subset(partition)

    def _finish_subset(self, partition: Partition) -> None:
        assert self._search is not None
        with closing(self._search) as search:
            self._search, absolute_gap = None, 1e-6 * self._run.objective
            bound = compute_certified_bound(search.lower_bound, DEFAULT_GAP, absolute_gap)
            self.partition = partition = partition._replace(
                bounds=(*partition.bounds, bound), spans=(*partition.spans, search.span)
            )
        self._previous_subset_work, self._subset_work = self._subset_work, 0.0
        if partition.lower_bound > self.lower_bound:
            self._best = partition

    def list_proof_parts(self) -> list[bytes | Span]:
        """Return the proof of `lower_bound`, which must be positive."""
        best, parts = self._best, list[bytes | Span]()
        assert best is not None
        for index in np.flatnonzero(best.bounds).tolist():
            rows = best.get_rows(index)
            factors = np.full(len(rows), float(best.subset_count))
            parts += (
                encode_subset(best.weight, best.bounds[index], rows, factors),
                best.spans[index],
            )
        return [*parts, bytes([GROUP_LEAF_TAG])]

    def close(self) -> None:
        if self._search is not None:
            self._search.close()
