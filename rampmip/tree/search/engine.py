"""The tree engine: a search with its incumbents, restarts, checkpoints and certificate."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from rampmip.arrays import Floats
from rampmip.certificate.writer import describe_root
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.heuristics.repair import try_point
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Predictor
from rampmip.model.state import SolveState
from rampmip.tree.nodes.box import split_serialised_boxes
from rampmip.tree.nodes.open_nodes import CELL_START, OpenNodes, create_root_node
from rampmip.tree.proof.encoder import encode_empty_leaf
from rampmip.tree.reductions import groups
from rampmip.tree.search.checkpoint import Checkpoint, CheckpointFile
from rampmip.tree.search.restarts import RestartPolicy, TreeStart
from rampmip.tree.search.round_engine import RoundEngine
from rampmip.tree.search.rounds import SearchState
from rampmip.tree.search.subset_bounds import SubsetBounds
from rampmip.tree.search.subset_state import SubsetState
from rampmip.tree.tasks.strategy import Strategy, list_strategies, select_root
from rampmip.tree.vertex.root import align_with_incumbent
lazy from rampmip.tree.search.tie_search import TieSearch


def _choose_coordinates(
    presolved: PresolvedProblem, strategy: Strategy, incumbent: Predictor
) -> PresolvedProblem:
    if groups.is_sparse(presolved):  # a rotation would fill in the zeros
        return presolved
    if strategy is Strategy.VERTICES:
        return align_with_incumbent(presolved, incumbent)
    return presolved.change_axes(presolved.compute_principal_axes())


class TreeEngine(RoundEngine[PresolvedProblem]):
    """Branch and bound for the losses that have a margin.

    Args:
        run: Receives the incumbents and bounds.
        presolved: The problem.
        incumbents: The heuristic, which continues between rounds.
        checkpoint_file: Where to save the search, if anywhere.
        resumed: The checkpoint to continue from, if any.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        incumbents: IncumbentSearch,
        checkpoint_file: CheckpointFile | None,
        resumed: Checkpoint | None,
    ) -> None:
        if resumed is not None:
            presolved = replace(presolved, radius=resumed.radius).change_axes(resumed.axes)
            lower, upper, _ = split_serialised_boxes(resumed.root[0, CELL_START:])
            presolved = presolved.replace_box(lower, upper)
        else:
            self._first_strategy = list_strategies(presolved, run.objective)[0]
            presolved = _choose_coordinates(presolved, self._first_strategy, run.incumbent)
        root = create_root_node(presolved)
        super().__init__(run, presolved, root, incumbents, checkpoint_file, resumed)

    def solve(self, client: Any) -> None:
        """Search until the gap is closed or a limit is reached, on the Dask `client` if any."""
        run, resumed = self._run, self._resumed
        with ExitStack() as resources:
            self._acquire_resources(resources, client)
            node_count = resumed.search_state.node_count if resumed else 0
            policy = RestartPolicy(
                run, self._presolved, self._root, self._executor, self._log is not None, node_count
            )
            subset_state = resumed.subsets if resumed else SubsetState()
            self._subsets = SubsetBounds(run, self._presolved, self._log, subset_state)
            resources.enter_context(closing(self._subsets))
            if resumed is None:
                # A round of boxes gives a bound at once, which the large cells of a vertex tree
                # do not. The policy then restarts.
                is_on_rows = self._first_strategy is Strategy.ROWS
                self._start_tree(
                    TreeStart(SearchState(Strategy.ROWS if is_on_rows else Strategy.BOXES))
                )
            else:
                self._create_search(resumed.open_nodes, resumed.search_state, resumed.reductions)
            while self._should_continue:
                start = None
                if not self._improve_subset_bounds():
                    self._run_round()
                    start = policy.propose_restart(self._search) if self._should_continue else None
                if run.is_gap_closed:
                    self._record_subset_bound()
                if start:
                    self._start_tree(start)
                else:
                    self._save_checkpoint_if_due()
            self._resolve_ties()
            self._record_subset_bound()
            self._save_checkpoint()
            self._write_certificate()

    def _improve_subset_bounds(self) -> bool:
        """Work on the bounds from subsets of the rows, or return False if it is the tree's turn."""
        if not self._subsets.run_due_step(self._search, self._executor.size):
            return False
        self._run.update_lower_bound(self._round_bound(self._subsets.lower_bound))
        start_work = self._run.work
        self._continue_heuristic()
        self._incumbents.continue_population()
        self._subsets.add_side_work(self._run.work - start_work)
        self._exchange_bounds()
        self._run.report_progress("tree")
        return True

    def _record_subset_bound(self) -> None:
        """Append the proof of the subsets' bound to the log, if that bound is the highest. It rises
        in many small steps, so this is done only when the proof is needed."""
        if (lower_bound := self._round_bound(self._subsets.lower_bound)) > self._lower_bound:
            self._lower_bound = lower_bound
            if self._log:
                self._log.mark_best(self._log.append_parts(self._subsets.list_proof_parts()))

    def _export_subsets(self) -> SubsetState:
        self._record_subset_bound()
        return self._subsets.state

    def _create_logged_root(self, strategy: Strategy, preamble: bytes) -> OpenNodes:
        """Return the root for `strategy`, and start a tree for it in the log after `preamble`."""
        root = select_root(self._presolved, strategy, self._root)
        leaf = encode_empty_leaf(len(self._presolved.costs), len(self._presolved.axes))
        return self._log.start_tree(root, preamble, leaf) if self._log else root

    def _start_tree(self, start: TreeStart) -> None:
        root = self._create_logged_root(start.state.strategy, start.proof)
        self._create_search(root, start.state, start.reductions)

    def _resolve_ties(self) -> None:
        """Search again if the tree of a step loss is finished and the gap is still open."""
        run, search = self._run, self._search
        is_finished = search.queue.size == 0 and not run.get_stop_status()
        if is_finished and run.problem.loss_function.is_step and not run.is_gap_closed:
            root = self._create_logged_root(Strategy.BOXES, b"")
            branches_on_rows = search.state.strategy is Strategy.ROWS
            tie_search = TieSearch(run, self._presolved, root, self._log, branches_on_rows)
            self._update_lower_bound(tie_search.search_nodes())

    def _try_point(self, point: Floats, objective: float) -> None:
        try_point(self._run, self._presolved, point, objective)

    def _get_coordinates(self) -> tuple[Floats, Floats, float]:
        return self._presolved.centre, self._presolved.axes, self._presolved.radius

    def _describe_root(self) -> tuple[dict[str, Any], bytes]:
        presolved, (lower, upper) = self._presolved, self._root.corners
        leaf = encode_empty_leaf(len(presolved.costs), len(presolved.axes))
        return describe_root(presolved, (lower[0], upper[0])), leaf
