"""Bounds from subsets of the rows, for a run that will be stopped, and their share of the work."""

from functools import cached_property

from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Predictor
from rampmip.model.state import SolveState
from rampmip.tree.bounds.group_bound import is_sparse
from rampmip.tree.conflicts.conflict_bound import ConflictBound, can_use_conflicts
from rampmip.tree.search.partition import PartitionBound
from rampmip.tree.search.proof_log import ProofLog, Span
from rampmip.tree.search.restarts import FIRST_COMPARISON_NODES
from rampmip.tree.search.rounds import Search
from rampmip.tree.search.subset_state import SubsetState
from rampmip.tree.tasks.strategy import Strategy

# The budget is this fraction of the work that the proof is expected to take in all. Probing can
# make a tree of row branchings a hundred times smaller.
BUDGET_FRACTION, UNPROBED_BUDGET_FRACTION = 0.02, 2e-4
# A forecast takes thousands of nodes. Until then, after this many nodes or this much work, a tree
# is expected to grow by a factor per capped row or per coordinate, in proportion to its gap.
MIN_NODES_FOR_GUESS, MIN_WORK_FOR_GUESS = 300, 2e8
GROWTH_PER_CAPPED_ROW, GROWTH_PER_COORDINATE = 2.2, 3.5
MIN_CONFLICT_BUDGET = 1e9
# The limits on the fraction of the run's work, if the tree's own bound is lower or higher.
MAX_SHARE, MAX_TRAILING_SHARE = 0.9, 0.3
# A tree of row branchings starts with the higher bound, but raises it slowly. Its lead counts only
# from this fraction of the objective on.
MIN_ROW_TREE_LEAD = 0.5
# The two bounds divide their work in the ratio of their values to this power, within a limit.
WORK_RATIO_EXPONENT, MAX_WORK_RATIO = 3.0, 12.0
# The first partitions say little about the later ones, so the ratio is fixed up to this work.
INITIAL_PARTITION_WORK, INITIAL_WORK_RATIO = 3e8, 0.5


class SubsetBounds:
    """The partition bound and the conflict bound.

    Args:
        run: Supplies the limits and the expected work, and is charged for the work.
        presolved: The problem.
        log: Receives the subsets' trees, if a proof is required.
        resumed: The state of an earlier run.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: PresolvedProblem,
        log: ProofLog | None,
        resumed: SubsetState,
    ) -> None:
        self._run, self._presolved, self._resumed = run, presolved, resumed
        self._partition = PartitionBound(run, presolved, log, resumed.partition)
        self._conflicts: ConflictBound | None = None
        self._partition_work = self._conflict_work = self._side_work = 0.0
        self._counted_incumbent: Predictor | None = None
        self._capped_count = 0  # of that incumbent
        self._tree_bound = 0.0  # the highest of any tree

    @cached_property
    def _is_sparse(self) -> bool:
        return is_sparse(self._presolved)

    @property
    def _leader(self) -> PartitionBound | ConflictBound:
        if self._conflicts and self._conflicts.lower_bound > self._partition.lower_bound:
            return self._conflicts
        return self._partition

    @property
    def lower_bound(self) -> float:
        return self._leader.lower_bound

    @property
    def state(self) -> SubsetState:
        conflicts = self._conflicts.export_conflicts() if self._conflicts else None
        return SubsetState(self._partition.partition, conflicts or self._resumed.conflicts)

    def list_proof_parts(self) -> list[bytes | Span]:
        """Return the proof of `lower_bound`, which must be positive."""
        return list(self._leader.list_proof_parts())

    def _guess_remaining_work(self, search: Search) -> float:
        run, presolved, state = self._run, self._presolved, search.state
        if state.node_count < MIN_NODES_FOR_GUESS and state.work < MIN_WORK_FOR_GUESS:
            return 0.0
        gap, coordinate_count = 1.0 - self._tree_bound / run.objective, len(presolved.columns)
        node_work = state.work / max(state.node_count, 1)
        if state.strategy is not Strategy.ROWS:
            return float(node_work * GROWTH_PER_COORDINATE ** min(gap * coordinate_count, 100.0))
        if self._counted_incumbent is not run.incumbent:
            losses = run.problem.losses(run.problem.margins(*run.incumbent))
            self._capped_count = int((losses[presolved.source_rows] >= run.problem.cap).sum())
            self._counted_incumbent = run.incumbent
        exponent = min(gap * self._capped_count, coordinate_count, 100.0)
        return float(node_work * GROWTH_PER_CAPPED_ROW**exponent)

    def _compute_budget(self, search: Search) -> float:
        run, state, reductions = self._run, search.state, search.reductions
        is_on_rows = state.strategy is Strategy.ROWS and not reductions.groups.exist
        fraction, remaining_work = BUDGET_FRACTION, run.remaining_work or 0.0
        if self._is_sparse and (
            state.node_count < FIRST_COMPARISON_NODES or run.remaining_work is None
        ):
            remaining_work = 0.0  # groups may yet make the tree small
        elif run.remaining_work is None:
            remaining_work = self._guess_remaining_work(search)
        elif is_on_rows and reductions.probed_lower_bounds is None:
            fraction = UNPROBED_BUDGET_FRACTION
        return BUDGET_FRACTION * run.work + fraction * remaining_work

    def _compute_work_ratio(self) -> float:
        """Return the work that the conflicts should have had, relative to the partition's."""
        partition_bound = self._partition.expected_bound
        if (
            not (self._conflicts and partition_bound)
            or self._partition_work < INITIAL_PARTITION_WORK
        ):
            return INITIAL_WORK_RATIO
        ratio = min(self._conflicts.lower_bound / partition_bound, MAX_WORK_RATIO)
        return min(max(ratio**WORK_RATIO_EXPONENT, 1.0 / MAX_WORK_RATIO), MAX_WORK_RATIO)

    def run_due_step(self, search: Search, executor_size: int) -> bool:
        """Work on one bound for about a round, or return False if it is the turn of `search`, which
        has `executor_size` threads. On a cluster, the bounds use only this machine's threads."""
        self._tree_bound = max(self._tree_bound, search.lower_bound)
        run, start_work, budget = self._run, self._run.work, self._compute_budget(search)
        min_lead = MIN_ROW_TREE_LEAD * run.objective * (search.state.strategy is Strategy.ROWS)
        is_trailing = 0.0 < self.lower_bound < self._tree_bound and self._tree_bound >= min_lead
        share = MAX_TRAILING_SHARE if is_trailing else MAX_SHARE
        share *= min(1.0, run.options.thread_count / executor_size)
        work = self._partition_work + self._conflict_work
        if budget < self._partition.min_work or work >= min(
            budget, share * run.work - self._side_work
        ):
            return False
        is_exhausted = self._partition.is_exhausted
        if (
            budget >= MIN_CONFLICT_BUDGET
            and can_use_conflicts(self._presolved)
            and (
                is_exhausted
                or self._conflict_work < self._compute_work_ratio() * self._partition_work
            )
        ):
            self._improve_conflicts()
            self._conflict_work += run.work - start_work
        elif not is_exhausted:
            self._partition.run_step()
            self._partition_work += run.work - start_work
        return run.work > start_work

    def add_side_work(self, work: float) -> None:
        """Count `work` that followed a step against the bounds' share, not against the tree's."""
        self._side_work += work

    def _improve_conflicts(self) -> None:
        run = self._run
        if self._conflicts is None:
            self._conflicts = ConflictBound(
                self._presolved, run.options.thread_count, self._resumed.conflicts
            )
        run.work += self._conflicts.run_round(run.work_left)

    def close(self) -> None:
        self._partition.close()
