"""When to restart the search: after probing, with groups, or with another strategy."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.reductions import groups
from rampmip.tree.search.executor import Executor
from rampmip.tree.search.probing_schedule import ProbingSchedule
from rampmip.tree.search.rounds import Search, SearchState
from rampmip.tree.search.sampling import run_sample_task
from rampmip.tree.tasks.root_reductions import NO_REDUCTIONS, RootReductions
from rampmip.tree.tasks.strategy import Strategy, list_strategies, select_root
from rampmip.tree.tasks.tree_size import estimate_work

# Tree sizes are compared after this many nodes, and again whenever that count has grown by the
# factor, with a sample that costs about a fifth of the work so far.
FIRST_COMPARISON_NODES, COMPARISON_GROWTH, NODES_PER_SAMPLE = 25_000, 10, 4_000
MAX_POPULATION = 2_000
# Groups nearly always beat a large tree, so a sparse problem with one is compared earlier too.
EARLY_COMPARISON_NODES, EARLY_POPULATION = FIRST_COMPARISON_NODES // COMPARISON_GROWTH, 12
MIN_RESTART_SPEEDUP = 2.0  # estimates are rough, and a restart discards the tree
INTRACTABLE_WORK = 1e14  # about a day; beyond it, a higher root bound alone justifies a restart


class TreeStart(NamedTuple):
    """How a tree starts."""

    state: SearchState
    reductions: RootReductions = NO_REDUCTIONS
    proof: bytes = b""  # of `reductions`


class RestartPolicy:
    """Proposes other trees, from estimates of their sizes.

    Args:
        run: Supplies the limits, and is charged for the estimates.
        presolved: The problem.
        root: The root node.
        executor: Runs the estimates.
        write_proof: Whether root reductions need a proof.
        resumed_node_count: The nodes that earlier runs searched in the current tree.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        root: OpenNodes,
        executor: Executor,
        write_proof: bool,
        resumed_node_count: int,
    ) -> None:
        self._run, self._presolved, self._root = run, presolved, root
        self._executor, self._write_proof = executor, write_proof
        self._solved_groups = groups.NO_SOLVED_GROUPS
        self._is_first_call = True
        first_comparison = FIRST_COMPARISON_NODES
        if groups.is_sparse(presolved):
            first_comparison = min(first_comparison, EARLY_COMPARISON_NODES)
        self._next_comparison = max(first_comparison, COMPARISON_GROWTH * resumed_node_count)
        self._probing = ProbingSchedule(run, presolved, root, write_proof, resumed_node_count)

    def propose_restart(self, search: Search) -> TreeStart | None:
        """Return a tree to replace `search`, or None. Called after every round."""
        start, node_count = None, search.state.node_count
        is_first_call, self._is_first_call = self._is_first_call, False
        if is_first_call and self._should_replace_boxes(search):
            start = TreeStart(SearchState(Strategy.VERTICES))
        elif node_count >= self._next_comparison:
            population = min(self._next_comparison // NODES_PER_SAMPLE, MAX_POPULATION)
            if self._next_comparison >= FIRST_COMPARISON_NODES:
                start = self._compare_trees(search, population)
            elif self._is_tree_large(search):
                start = self._compare_trees(search, EARLY_POPULATION)
            self._next_comparison *= COMPARISON_GROWTH
        if start is None:
            start = self._try_probing(search)
        else:
            self._probing = ProbingSchedule(
                self._run, self._presolved, self._root, self._write_proof, 0
            )
        return None if self._run.get_stop_status() else start  # a limit truncates the estimates

    def _should_replace_boxes(self, search: Search) -> bool:
        """Whether `search` is a small tree of boxes where the vertex bound is the first choice."""
        state = search.state
        return (
            state.strategy is Strategy.BOXES
            and state.node_count < FIRST_COMPARISON_NODES
            and not search.reductions.groups.exist
            and list_strategies(self._presolved, search.best_objective)[0] is Strategy.VERTICES
        )

    def _estimate_work(
        self, search: Search, start: TreeStart, population: int, limit: float = math.inf
    ) -> float:
        """The work of the whole tree that has this `start`, with the cutoff of `search`."""
        strategy = start.state.strategy
        parameters = search.parameters._replace(
            branches_on_rows=strategy is Strategy.ROWS, reductions=start.reductions
        )
        root = select_root(self._presolved, strategy, self._root)
        run_task = partial(run_sample_task, self._run, self._executor)
        return estimate_work(run_task, root, parameters, population, limit)

    def _is_tree_large(self, search: Search) -> bool:
        """Whether `search` is estimated to outlast the next comparison."""
        start, limit = (
            TreeStart(search.state, search.reductions),
            COMPARISON_GROWTH * search.state.work,
        )
        return self._estimate_work(search, start, EARLY_POPULATION // 2, limit) >= limit

    def _try_probing(self, search: Search) -> TreeStart | None:
        run_task = partial(run_sample_task, self._run, self._executor)
        if (probed := self._probing.probe_if_profitable(search, run_task)) is None:
            return None
        # The counters continue, since they schedule the comparisons.
        return TreeStart(
            replace(search.state, cutoff=probed.cutoff, unresolved_lower_bound=math.inf),
            RootReductions(probed_lower_bounds=probed.probed_lower_bounds),
            probed.proof,
        )

    def _list_alternatives(self, search: Search) -> list[TreeStart]:
        if search.reductions.groups.exist:
            return []
        strategy, alternatives = search.state.strategy, []
        if not self._solved_groups.groups.exist:
            self._solved_groups = groups.solve_groups(
                self._run, self._presolved, self._root, self._write_proof
            )
        if self._solved_groups.groups.exist:
            box_strategy = Strategy.BOXES if strategy is Strategy.BOXES else Strategy.ROWS
            reductions, proof = (
                RootReductions(self._solved_groups.groups),
                self._solved_groups.proof,
            )
            alternatives.append(TreeStart(SearchState(box_strategy), reductions, proof))
        others = list_strategies(self._presolved, search.best_objective)
        return alternatives + [
            TreeStart(SearchState(each)) for each in others if each is not strategy
        ]

    def _compare_trees(self, search: Search, population: int) -> TreeStart | None:
        """The first alternative that is estimated to be much cheaper than the rest of `search`."""
        if not (alternatives := self._list_alternatives(search)):
            return None
        total_work = self._estimate_work(
            search, TreeStart(search.state, search.reductions), population
        )
        work = search.state.work
        limit = (total_work - work) / MIN_RESTART_SPEEDUP
        if total_work < work:  # the sample has missed a large subtree, such as that of a tie
            limit = work / MIN_RESTART_SPEEDUP
        elif limit <= work:
            return None
        for start in alternatives:
            if total_work > INTRACTABLE_WORK and start.reductions.groups.bound > search.lower_bound:
                return start
            if self._estimate_work(search, start, population, limit) < limit:
                return start
        return None
