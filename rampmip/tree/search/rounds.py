"""The search in rounds: assign open nodes to tasks, and merge the results in a fixed order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from rampmip.arrays import Floats
from rampmip.model.tolerances import compute_cutoff
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.nodes.queue import NodeQueue
from rampmip.tree.search.executor import Executor
from rampmip.tree.search.proof_log import ProofLog
from rampmip.tree.tasks.root_reductions import RootReductions
from rampmip.tree.tasks.strategy import Strategy
from rampmip.tree.tasks.task import SearchParameters, Task, TaskResult

SERIAL_WORK = 1e6  # done by one thread: a small search ends before other threads could start
# Each subtree leaves some nodes open, and a projective box is expensive to resume.
NODES_PER_SUBTREE = {Strategy.BOXES: 1_000, Strategy.ROWS: 1_000, Strategy.VERTICES: 20_000}
FIRST_ROUND_FRACTION = 0.125  # of a task's minimum work, because the other threads are idle
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 8, 20_000  # open nodes per task
# Best-bound search is slower than depth-first search, and of no use to a run that will finish.
WORK_BEFORE_BEST_BOUND = 2e8
BEST_BOUND_FRACTION = {Strategy.BOXES: 0.1, Strategy.ROWS: 0.1, Strategy.VERTICES: 0.04}


class NodeSelection(Enum):
    BEST_BOUND = auto()  # branch once on each of the nodes with the lowest bounds
    DEPTH_FIRST = auto()  # search below the lowest bounds: fastest, and it finds incumbents
    SAVE_MEMORY = auto()  # search below the highest bounds, which have the smallest subtrees


@dataclass
class SearchState:
    """What a checkpoint stores of a search tree besides its open nodes and root reductions."""

    strategy: Strategy
    cutoff: float = math.inf  # every pruned node had at least this bound
    unresolved_lower_bound: float = math.inf  # minimum over nodes that rounding kept below cutoff
    node_count: int = 0
    work: float = 0.0


class Search:
    """One search tree between rounds.

    Args:
        open_nodes: The nodes that remain to be searched.
        state: The tree's cutoff and counters; updated in place.
        reductions: What was proved before the root.
        log: Receives the proof, if one is required.
        memory_limit: Bytes for the open nodes.
        needs_early_bound: Whether the bound is of use before the tree is finished.
    """

    def __init__(
        self,
        open_nodes: OpenNodes,
        state: SearchState,
        reductions: RootReductions,
        log: ProofLog | None,
        memory_limit: float,
        needs_early_bound: bool = True,
    ) -> None:
        self.queue, self.state, self.reductions = NodeQueue(open_nodes), state, reductions
        self.best_objective = math.inf
        self.best_point: Floats | None = None  # attains `best_objective`, if a task found it
        self._log, self._memory_limit = log, memory_limit
        self._needs_early_bound = needs_early_bound
        self._gap = self._absolute_gap = 0.0
        self._frame_records = b""
        self._work = self._best_bound_work = 0.0  # since the search was started or resumed
        self._work_per_open_node = dict.fromkeys(NodeSelection, math.inf)

    @property
    def lower_bound(self) -> float:
        """The bound that the tree proves now. It falls if a child is weaker than its parent."""
        state = self.state
        return max(0.0, min(state.cutoff, state.unresolved_lower_bound, self.queue.min_bound))

    @property
    def memory_fraction(self) -> float:
        """Of the limit. Growing or saving the queue briefly takes a second copy."""
        return 2.5 * self.queue.size * self.queue.bytes_per_node / self._memory_limit

    @property
    def parameters(self) -> SearchParameters:
        return SearchParameters(
            self.best_objective,
            self.state.cutoff,
            self._gap,
            self._absolute_gap,
            self.state.strategy is Strategy.ROWS,
            reductions=self.reductions,
            frame_records=self._frame_records,
        )

    def set_cutoff_bound(self, objective: float, gap: float, absolute_gap: float) -> None:
        """Prune what cannot beat `objective` by more than the relative `gap` or `absolute_gap`."""
        self.best_objective = min(self.best_objective, objective)
        self._gap, self._absolute_gap = gap, absolute_gap
        self._lower_cutoff(compute_cutoff(objective, gap, absolute_gap))

    def _lower_cutoff(self, cutoff: float) -> None:
        if cutoff < self.state.cutoff:
            self.state.cutoff = cutoff
            self.queue.prune_nodes(cutoff)

    def _choose_node_selection(self) -> NodeSelection:
        if self.memory_fraction > 1.0:
            return NodeSelection.SAVE_MEMORY
        fraction = BEST_BOUND_FRACTION[self.state.strategy] * self._needs_early_bound
        if self._best_bound_work < fraction * (self._work - WORK_BEFORE_BEST_BOUND):
            return NodeSelection.BEST_BOUND
        return NodeSelection.DEPTH_FIRST

    def _compute_round_size(
        self, selection: NodeSelection, executor: Executor, nodes_left: float, work_left: float
    ) -> tuple[int, int, float, float]:
        """The numbers of tasks and of open nodes, and the work per task and per subtree."""
        state, min_work = self.state, executor.min_task_work
        task_count = 1
        if state.work >= SERIAL_WORK:
            task_count = int(min(executor.size, max(1, nodes_left / MIN_BATCH_SIZE)))
        work = max(
            SERIAL_WORK,
            min_work * (1.0 if state.work else FIRST_ROUND_FRACTION),
            state.work / (4 * task_count),
        )
        work = min(work, executor.max_task_work, work_left / task_count)
        batch_size = int(min(2.0 * work / self._work_per_open_node[selection], MAX_BATCH_SIZE))
        node_count, subtree_work = task_count * (MIN_BATCH_SIZE + batch_size), work
        if selection is NodeSelection.BEST_BOUND:
            subtree_work, work = 0.0, work / 4
            node_count = min(node_count, task_count * MIN_BATCH_SIZE + self.queue.size // 4)
        elif selection is NodeSelection.DEPTH_FIRST and state.node_count:
            subtree_work = max(
                NODES_PER_SUBTREE[state.strategy] * state.work / state.node_count, min_work
            )
        return task_count, node_count, work, subtree_work

    def run_round(
        self,
        executor: Executor,
        nodes_left: float,
        work_left: float,
        side_job: Callable[[], object],
        side_work: float,
    ) -> None:
        """Run one task per thread of `executor`, within `nodes_left` and `work_left` in all. The
        first task shares its thread with `side_job`, which is expected to take `side_work`."""
        selection = self._choose_node_selection()
        task_count, node_count, work, subtree_work = self._compute_round_size(
            selection, executor, nodes_left, work_left
        )
        slots = self.queue.select_slots(
            node_count, lowest=selection is not NodeSelection.SAVE_MEMORY
        )
        batches = [slots[k::task_count] for k in range(min(task_count, len(slots)))]
        limits = work, subtree_work, int(min(nodes_left / len(batches), 2**62))
        tasks = [
            Task(self.queue.read_nodes(batch), self.parameters, *limits, self._log is not None)
            for batch in batches
        ]
        if len(tasks) > 1:
            tasks[0] = tasks[0]._replace(work_limit=max(work - side_work, work / 8))

        results = []
        for batch, task, result in zip(
            batches, tasks, executor.run_tasks(tasks, side_job), strict=True
        ):
            if result is not None:
                self.queue.remove_nodes(batch[: result.searched_count])
                self._merge_result(task, result)
                results.append(result)
        # Only now, since pruning frees slots that the later batches still refer to.
        self._lower_cutoff(min((result.cutoff for result in results), default=math.inf))
        round_work = sum(result.work for result in results)
        self._work += round_work
        self._best_bound_work += round_work * (selection is NodeSelection.BEST_BOUND)
        if searched_count := sum(result.searched_count for result in results):
            self._work_per_open_node[selection] = 1.0 + round_work / searched_count

    def _merge_result(self, task: Task, result: TaskResult) -> None:
        state, log = self.state, self._log
        self.queue.add_nodes(
            log.append_result(task.open_nodes, result) if log else result.open_nodes
        )
        self._frame_records += result.frame_records
        state.node_count += result.node_count
        state.work += result.work
        state.unresolved_lower_bound = min(
            state.unresolved_lower_bound, result.unresolved_lower_bound
        )
        if result.incumbent_objective < self.best_objective:
            self.best_objective, self.best_point = (
                result.incumbent_objective,
                result.incumbent_point,
            )
