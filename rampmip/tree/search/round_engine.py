"""What every engine that searches in rounds does: bounds, proof log, checkpoints, certificate."""

import math
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from typing import Any

from rampmip.arrays import Floats
from rampmip.files import report_write_errors
from rampmip.heuristics.incumbent import IncumbentSearch
from rampmip.model.output_paths import create_proof_directory
from rampmip.model.result import Status
from rampmip.model.signed_rows import count_objective_steps
from rampmip.model.state import SolveState
from rampmip.model.tolerances import compute_search_gaps, compute_step_gap, round_up_bound
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.search.certification import write_best_certificate
from rampmip.tree.search.checkpoint import Checkpoint, CheckpointFile
from rampmip.tree.search.executor import Executor, SearchProblem, ThreadExecutor
from rampmip.tree.search.forecast import Forecaster
from rampmip.tree.search.proof_log import LogState, ProofLog
from rampmip.tree.search.rounds import Search, SearchState
from rampmip.tree.search.subset_state import SubsetState
from rampmip.tree.tasks.root_reductions import RootReductions
lazy from rampmip.tree.search.cluster import DaskExecutor


class RoundEngine[Presolved: SearchProblem](ABC):
    """A tree's bound falls at a restart, and where a child is weaker than its parent. The engine
    keeps the highest bound so far, and the proof log keeps the position that proves it.

    Args:
        run: Receives the incumbents and bounds.
        presolved: The problem, as the workers search it.
        root: The root node.
        incumbents: The heuristic, which continues between rounds.
        checkpoint_file: Where to save the search, if anywhere.
        resumed: The checkpoint to continue from, if any.
    """

    def __init__(
        self,
        run: SolveState,
        presolved: Presolved,
        root: OpenNodes,
        incumbents: IncumbentSearch,
        checkpoint_file: CheckpointFile | None,
        resumed: Checkpoint | None,
    ) -> None:
        self._run, self._presolved, self._incumbents = run, presolved, incumbents
        self._checkpoint_file, self._resumed = checkpoint_file, resumed
        self._root = root if resumed is None else root._replace(node_data=resumed.root)
        self._lower_bound = resumed.lower_bound if resumed else 0.0
        self._heuristic_work = 0.0  # in the last round
        self._step_count = count_objective_steps(run.problem)

    @abstractmethod
    def _try_point(self, point: Floats, objective: float) -> None:
        """Submit a predictor for a task's incumbent `point`, which has `objective`."""

    @abstractmethod
    def _get_coordinates(self) -> tuple[Floats, Floats, float]:
        """Return a checkpoint's centre, axes and radius."""

    @abstractmethod
    def _describe_root(self) -> tuple[dict[str, Any], bytes]:
        """Return the certificate's header fields for the tree, and a leaf that proves 0."""

    def _export_subsets(self) -> SubsetState:
        """Return a checkpoint's state of the bounds from subsets, after logging their proof."""
        return SubsetState()

    def _acquire_resources(self, resources: ExitStack, client: Any) -> None:
        """Open the log and the executor, on the Dask `client` if any, until `resources` closes."""
        self._log = self._open_log(resources)
        self._executor = resources.enter_context(closing(self._create_executor(client)))
        self._local_executor = self._executor
        if client is not None:  # a forecast's tasks are too small to send to a cluster
            self._local_executor = resources.enter_context(closing(self._create_executor(None)))

    @property
    def _should_continue(self) -> bool:
        run = self._run
        is_closed = run.objective - self._lower_bound <= run.compute_gap_tolerance(run.objective)
        return self._search.queue.size > 0 and not (is_closed or run.get_stop_status())

    def _create_executor(self, client: Any) -> Executor:
        if client is None:
            return ThreadExecutor(self._run, self._presolved)
        return DaskExecutor(self._run, self._presolved, client)

    def _open_log(self, resources: ExitStack) -> ProofLog | None:
        options, state = self._run.options, self._resumed.log_state if self._resumed else None
        if state is None and options.certificate is None:
            return None
        directory = create_proof_directory(options.checkpoint, options.certificate, resources)
        with report_write_errors(directory):
            return resources.enter_context(closing(ProofLog(directory, state or LogState())))

    def _create_search(
        self, open_nodes: OpenNodes, state: SearchState, reductions: RootReductions
    ) -> None:
        memory_limit = (self._run.options.memory_limit or math.inf) * 1e6
        self._search = Search(open_nodes, state, reductions, self._log, memory_limit)
        self._forecaster = Forecaster(self._run, self._search, self._local_executor)
        self._exchange_bounds()

    def _compute_search_gaps(self) -> tuple[float, float]:
        """Return the relative and absolute gaps at which a node is pruned."""
        gap, absolute_gap = compute_search_gaps(self._run.options.gap, self._run.absolute_gap)
        return gap, max(absolute_gap, compute_step_gap(self._step_count))

    def _round_bound(self, lower_bound: float) -> float:
        """Return `lower_bound`, raised to the next value that the objective can have."""
        return round_up_bound(lower_bound, self._step_count)

    def _exchange_bounds(self) -> None:
        """Give the search the incumbent's objective, and take its lower bound."""
        run, search = self._run, self._search
        search.set_cutoff_bound(run.objective, *self._compute_search_gaps())
        self._update_lower_bound(search.lower_bound)

    def _update_lower_bound(self, lower_bound: float) -> None:
        """Record `lower_bound`, which the log proves as it is now, if it is the highest."""
        if (lower_bound := self._round_bound(lower_bound)) > self._lower_bound:
            self._lower_bound = lower_bound
            if self._log:
                self._log.mark_best()
        self._run.update_lower_bound(self._lower_bound)

    def _continue_heuristic(self) -> None:
        start_work = self._run.work
        if not self._run.get_stop_status():
            self._incumbents.continue_search()
        self._heuristic_work = self._run.work - start_work

    def _run_round(self) -> None:
        run, search = self._run, self._search
        node_count, work, start_seconds = search.state.node_count, search.state.work, run.seconds
        # With several threads the heuristic runs beside a round, else between two.
        is_parallel = self._executor.size > 1
        side_job = self._continue_heuristic if is_parallel and work else bool
        search.run_round(
            self._executor, run.nodes_left, run.work_left, side_job, self._heuristic_work
        )
        run.node_count += search.state.node_count - node_count
        run.work += search.state.work - work
        if search.best_point is not None:
            self._try_point(search.best_point, search.best_objective)
            search.best_point = None
        if search.queue.size and not is_parallel:
            self._continue_heuristic()
        self._exchange_bounds()
        self._forecaster.update_forecast(run.seconds - start_seconds, self._executor.size)
        run.report_progress("tree")
        if search.memory_fraction > 1.5 and search.queue.size > 1_000 * self._executor.size:
            run.stop_status = Status.MEMORY_LIMIT
        if self._log and self._log.error:
            run.stop_status = Status.INTERRUPTED  # further work could not be proved

    def _save_checkpoint_if_due(self) -> None:
        if self._run.is_checkpoint_due and self._should_continue:
            self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        run, file = self._run, self._checkpoint_file
        if file is None:
            return
        centre, axes, radius = self._get_coordinates()
        subsets = self._export_subsets()
        with run.record_checkpoint(file.path):
            if self._log:
                self._log.flush(durable=True)
            checkpoint = Checkpoint(
                incumbent=run.incumbent,
                lower_bound=self._lower_bound,
                gap=run.options.gap,
                search_state=self._search.state,
                centre=centre,
                axes=axes,
                radius=radius,
                root=self._root.node_data,
                open_nodes=self._search.queue.copy_nodes(),
                reductions=self._search.reductions,
                log_state=self._log.state if self._log else None,
                subsets=subsets,
            )
            file.save_checkpoint(checkpoint)

    def _write_certificate(self) -> None:
        run, path = self._run, self._run.options.certificate
        if path is None or self._log is None:
            return
        run.report_progress("certificate")
        with run.record_write_errors(path):
            write_best_certificate(path, run, self._log, self._lower_bound, *self._describe_root())
