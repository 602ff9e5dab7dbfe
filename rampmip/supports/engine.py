"""The search under a feature budget, with its incumbents, checkpoints and certificate."""

import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from rampmip.files import atomic_path, report_write_errors
from rampmip.heuristics.supports import SupportSearch
from rampmip.model.output_paths import create_proof_directory
from rampmip.model.result import Status
from rampmip.model.state import SolveState
from rampmip.model.subproblem import SubproblemState
from rampmip.supports.checkpoint import (
    SupportCheckpoint,
    SupportCheckpointFile,
    SupportSearchState,
)
from rampmip.supports.families import Family, FamilyTree
from rampmip.supports.part_log import PartLog, PartLogState
from rampmip.supports.policy import FULL_SOLVE_OVERHEAD
from rampmip.supports.rounds import ScreeningRounds
from rampmip.tree.search.certification import create_claim

SCREENED_LOSSES = ("ramp", "hard-margin")  # the others need a full solve for every support
MIN_SLICE_WORK = 1e9  # of a full solve; the heuristic and the relaxation run between slices
# The heuristic's work is the geometric mean of this and the estimate for the whole search,
HEURISTIC_WORK_SCALE = 1e6
HEURISTIC_FRACTION, HEURISTIC_ADVANCE = 0.3, 5e8  # but at most this fraction of the work plus this
# The relaxation is first solved after this work, and again whenever the work has grown by the
# factor, for a fraction of it; but not in the second half of the search.
FIRST_RELAXATION_WORK, RELAXATION_GROWTH, RELAXATION_FRACTION = 2e8, 3.0, 0.03
MIN_FORECAST_SAMPLE = 100  # closed supports, unless fewer are 1% of the open ones


class SupportEngine:
    """Screens the supports in rounds, and gives a full solve to those that survive.

    Args:
        run: Receives the incumbents and bounds. Its problem has a feature budget.
        solve_subproblem: Solves a run with no budget, with the files that its options name.
        checkpoint_file: Where to save the search, if anywhere.
        resumed: The checkpoint to continue from, if any.
    """

    def __init__(
        self,
        run: SolveState,
        solve_subproblem: Callable[[SolveState], None],
        checkpoint_file: SupportCheckpointFile | None,
        resumed: SupportCheckpoint | None,
    ) -> None:
        budget = run.problem.feature_budget
        assert budget is not None
        self._run, self._solve_subproblem, self._file = run, solve_subproblem, checkpoint_file
        self._resumed, self._heuristic = resumed, SupportSearch(run, budget)
        order = resumed.order if resumed else self._heuristic.rank_features()
        self._tree, self._resources = FamilyTree(budget, order), ExitStack()
        root = self._tree.create_family((), 0)
        self._state = resumed.state if resumed else SupportSearchState([root], [])
        self._earlier_work = self._state.work
        self._next_relaxation_work, self._closed_count = FIRST_RELAXATION_WORK, 0

    def solve(self) -> None:
        """Search until the gap is closed or a limit is reached."""
        run, state = self._run, self._state
        with self._resources:
            self._log = self._open_log()
            rounds = ScreeningRounds(run, self._tree, self._log is not None)
            self._rounds = self._resources.enter_context(closing(rounds))
            if self._resumed is not None:
                run.try_solution(*self._resumed.incumbent)
                run.update_lower_bound(state.lower_bound)
            else:
                self._heuristic.run_search(0)
            while not (state.is_finished or run.is_gap_closed or run.get_stop_status()):
                self._take_step()
                self._update_forecast()
                run.update_lower_bound(state.lower_bound)
                run.report_progress("tree")
                if self._log and self._log.error:
                    run.stop_status = Status.INTERRUPTED  # further work could not be proved
                elif run.is_checkpoint_due:
                    self._save_checkpoint()
            self._save_checkpoint()
            self._write_certificate()

    @cached_property
    def _directory(self) -> Path:
        options = self._run.options
        return create_proof_directory(options.checkpoint, options.certificate, self._resources)

    def _open_log(self) -> PartLog | None:
        state = self._resumed.log_state if self._resumed else None
        if state is None and self._run.options.certificate is None:
            return None
        with report_write_errors(self._directory):
            log = PartLog(self._directory, state or PartLogState())
        return self._resources.enter_context(closing(log))

    def _take_step(self) -> None:
        run = self._run
        total_work = run.work + sum(map(self._rounds.estimate_work, self._state.open_families))
        if self._heuristic.work < min(
            math.sqrt(HEURISTIC_WORK_SCALE * total_work),
            HEURISTIC_FRACTION * (run.work + HEURISTIC_ADVANCE),
        ):
            self._heuristic.try_exchange()
        elif run.work >= self._next_relaxation_work and not self._is_half_finished:
            self._solve_relaxation()
        elif self._state.survivors:
            self._solve_survivor()
        elif run.problem.loss in SCREENED_LOSSES:
            self._screen_families()
        else:
            self._keep_family(self._state.open_families.pop())

    def _update_forecast(self) -> None:
        """Extrapolate from the supports that this run has closed. The first are the hardest."""
        run, state = self._run, self._state
        open_count = sum(map(self._tree.count_supports, state.open_families + state.survivors))
        if self._closed_count >= max(1, min(MIN_FORECAST_SAMPLE, open_count // 100)):
            ratio = open_count / self._closed_count
            run.remaining_work, run.remaining_seconds = ratio * run.work, ratio * run.seconds

    @property
    def _is_half_finished(self) -> bool:
        run = self._run
        return run.remaining_work is not None and run.remaining_work < run.work

    def _close_family(self, family: Family, bound: float) -> None:
        state = self._state
        self._closed_count += self._tree.count_supports(family)
        state.closed_bound = min(state.closed_bound, max(bound, state.open_bound))

    def _keep_family(self, family: Family) -> None:
        """Schedule the children of `family`, or a full solve if it is one support."""
        if self._tree.count_supports(family) == 1:
            self._state.survivors.append(family)
        else:
            self._state.open_families += self._tree.split_family(family)

    def _screen_families(self) -> None:
        for family, result in reversed(self._rounds.run_round(self._state.open_families)):
            if not self._run.is_proved_by(result.lower_bound):
                self._keep_family(family)
                continue
            self._close_family(family, result.lower_bound)
            if self._log and result.proof:
                header, blocks = result.proof
                self._log.append_part(family, result.lower_bound, header, [blocks], len(blocks))

    def _solve_family(
        self, family: Family, work_limit: float, checkpoint: Path | None, is_final: bool
    ) -> tuple[float, bool]:
        """Solve the problem on the features of `family`, and log its proof if the solve finishes
        or `is_final`. Return the proved bound, and whether the solve has finished."""
        run, features = self._run, self._tree.list_features(family)
        certificate = self._directory / "subproblem.proof" if self._log else None
        with SubproblemState(run, features, work_limit, certificate, checkpoint) as state:
            self._solve_subproblem(state)
            has_finished = state.is_gap_closed or not state.get_stop_status()
        run.work += FULL_SOLVE_OVERHEAD
        if run.write_errors:
            return 0.0, False
        if self._log and certificate:
            if has_finished or is_final:
                self._log.append_certificate(family, state.proved_bound, certificate)
            certificate.unlink()
        return state.proved_bound, has_finished

    def _solve_relaxation(self) -> None:
        """Bound all open supports by the problem on the union of their features. This is the only
        bound until the last support is closed."""
        run, state = self._run, self._state
        self._next_relaxation_work = RELAXATION_GROWTH * run.work
        families = state.open_families + state.survivors
        first = min((*family.chosen, family.first_candidate)[0] for family in families)
        work_limit = RELAXATION_FRACTION * run.work
        bound, _ = self._solve_family(Family((), first), work_limit, None, is_final=True)
        state.open_bound = max(state.open_bound, bound)

    def _solve_survivor(self) -> None:
        """Run one slice of a full solve. Only a support that outlasts a slice gets a checkpoint."""
        run, state = self._run, self._state
        family, work_limit, checkpoint = state.survivors[-1], MIN_SLICE_WORK, None
        if state.is_sliced:
            self._save_checkpoint()  # which then names the support, and has this cutoff
            work_limit = max(work_limit, (self._earlier_work + run.work) / 2)
            checkpoint = self._directory / "support" / "search.ckpt"
            with report_write_errors(checkpoint):
                checkpoint.parent.mkdir(exist_ok=True)
        bound, has_finished = self._solve_family(family, work_limit, checkpoint, is_final=False)
        if has_finished:
            self._close_family(family, bound)
            state.survivors.pop()
        if state.is_sliced == has_finished:
            self._toggle_slicing()

    def _toggle_slicing(self) -> None:
        """The support's checkpoint is deleted only while the saved search does not refer to it."""
        state = self._state
        if state.is_sliced:
            state.is_sliced = False
            self._save_checkpoint()
        else:
            state.is_sliced = True
        if not self._run.write_errors:
            shutil.rmtree(self._directory / "support", ignore_errors=True)

    def _save_checkpoint(self) -> None:
        run, file, log = self._run, self._file, self._log
        if file is not None:
            self._state.work = self._earlier_work + run.work
            with run.record_checkpoint(file.path):
                if log:
                    log.flush()
                contents = run.incumbent, run.options.gap, self._tree.order, self._state
                file.save_checkpoint(SupportCheckpoint(*contents, log.state if log else None))

    def _write_certificate(self) -> None:
        run, path = self._run, self._run.options.certificate
        if path is None or self._log is None:
            return
        run.report_progress("certificate")
        bound = min(self._state.lower_bound, run.objective)
        claimed_bound, claim = create_claim(
            run, bound, {"feature_order": self._tree.order.tolist()}
        )
        with (
            run.record_write_errors(path),
            atomic_path(path) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            file.write(claim)
            file.writelines(self._log.read_parts(bound if claimed_bound else math.inf))
