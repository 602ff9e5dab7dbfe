"""The heuristic's part in an exact solve: a quick start, then a fraction of the work."""

import math
from functools import partial

from rampmip.heuristics.class_means import fit_class_means
from rampmip.heuristics.local_search import INITIAL_DESCENTS, SLICE_WORK, LocalSearch
from rampmip.heuristics.population import POPULATION_SIZE, PopulationSearch
from rampmip.heuristics.repair import try_point
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState

SAMPLE_ROWS = 1_500
# A run that still has this gap after this much work will probably be stopped, so its incumbent is
# its main result. A population then gets this fraction of the further work, until it stagnates.
WIDE_GAP, LONG_RUN_WORK, LONG_RUN_FRACTION = 0.2, 4e9, 0.15
GENERATION_WORK = 1.5e7  # per thread
# Before it stagnates, it makes the lesser of these numbers of descents. Narrow data need few.
DESCENTS_PER_COORDINATE, DESCENTS_PER_SQUARED_COORDINATE = 500, 15
STAGNATION_FACTOR = 4  # further descents, as a multiple of those up to the last improvement


def try_class_means(run: SolveState) -> None:
    """Submit the direction between the class means to `run`, whatever its limits."""
    if not run.is_gap_closed and (predictor := fit_class_means(run.problem)):
        run.try_solution(*predictor)


class IncumbentSearch:
    """Keeps improving a run's incumbent by local search.

    Many rows are sampled: that finds the right basin, and the exact search, whose nodes touch
    few rows, finds its minimum sooner than a descent.

    Args:
        run: Receives the predictors, and supplies the limits.
        presolved: The problem.
        seed: Of the local search.
    """

    def __init__(self, run: SolveState, presolved: PresolvedProblem, seed: int = 0) -> None:
        self._run, self._presolved, self._seed = run, presolved, seed
        sample_size = max(SAMPLE_ROWS, 50 * len(presolved.columns), len(presolved.costs) // 100)
        self._is_sampled = len(presolved.costs) > 2 * sample_size
        self._sample = presolved.sample_rows(sample_size) if self._is_sampled else presolved
        self._search = LocalSearch(self._sample, seed)
        self._population: PopulationSearch | None = None
        self._submitted_objective = math.inf
        self._work = self._population_work = 0.0
        self._last_improving_descent = 0  # of the population

    def run_initial_descents(self, descents: int = INITIAL_DESCENTS) -> None:
        """Complete this many `descents`, unless a limit or a closed gap ends the run first."""
        run, target = self._run, self._search.descent_count + descents
        while (
            not (run.is_gap_closed or run.get_stop_status()) and self._search.descent_count < target
        ):
            self._advance_search(
                min(SLICE_WORK, run.work_left), target - self._search.descent_count
            )
            run.report_progress("heuristic")
        # A fallback for a search that was cut short. On large data `solve` has tried it already.
        if self._search.descent_count < target and not run.is_large:
            try_class_means(run)

    def descend_on_all_rows(self) -> None:
        """With no exact search to follow, descend on all rows from the sample's minimum."""
        if self._is_sampled:
            self._search = LocalSearch(self._presolved)
            self._is_sampled, self._submitted_objective = False, math.inf
            self._search.set_start(self._presolved.to_point(*self._run.incumbent))
            self.run_initial_descents(1)

    def continue_search(self) -> None:
        """Between rounds of an exact search: descend from its incumbent if that is new, and search
        for a fraction of its work."""
        run = self._run
        if not self._is_sampled and run.objective < self._submitted_objective * (1.0 - 1e-7):
            self._search.set_start(self._presolved.to_point(*run.incumbent))
            self._advance_search(SLICE_WORK, 1)
            self._submitted_objective = min(self._submitted_objective, run.objective)
        if (budget := self._compute_work_budget() - self._work) > 0:
            self._advance_search(min(budget, SLICE_WORK, run.work_left))

    def _compute_work_budget(self) -> float:
        """Return the total work that the search may have done by now. Its fraction of the run's
        work shrinks as the incumbent becomes likelier to be optimal."""
        return min(0.15 * self._run.work, math.sqrt(1e7 * self._run.work))

    @property
    def _is_population_due(self) -> bool:
        run, count = self._run, len(self._presolved.columns)
        descent_limit = STAGNATION_FACTOR * self._last_improving_descent + min(
            DESCENTS_PER_COORDINATE * count, DESCENTS_PER_SQUARED_COORDINATE * count**2
        )
        return (
            self._population_work < LONG_RUN_FRACTION * (run.work - LONG_RUN_WORK)
            and run.lower_bound < (1.0 - WIDE_GAP) * run.objective
            and (self._population is None or self._population.descent_count < descent_limit)
            and not run.get_stop_status()
        )

    def continue_population(self) -> None:
        """In a long run with a wide gap, search for one generation if that is due. This uses all of
        the run's threads, so they should be idle."""
        if not self._is_population_due:
            return
        run, thread_count = self._run, self._run.options.thread_count
        if self._population is None:
            self._population = PopulationSearch(self._sample, self._seed, thread_count)
        population, previous_objective = self._population, self._population.objective
        work_limit = min(GENERATION_WORK * min(thread_count, POPULATION_SIZE), run.work_left)
        work = run.call_interruptibly(partial(population.run_generation, work_limit))
        if work is None:
            return
        self._population_work += work
        run.work += work
        if population.objective < previous_objective * (1.0 - 1e-9):
            self._last_improving_descent = population.descent_count
            self._submit_point(population)

    def _advance_search(self, work_limit: float, descents: int | None = None) -> None:
        run, search = self._run, self._search
        work = run.call_interruptibly(partial(search.run_descents, work_limit, descents))
        if work is None:
            return
        self._work += work
        run.work += work
        if search.objective < self._submitted_objective * (1.0 - 1e-9):
            self._submitted_objective = search.objective
            self._submit_point(search)

    def _submit_point(self, search: LocalSearch | PopulationSearch) -> None:
        if self._is_sampled:
            self._run.try_solution(*self._presolved.to_predictor(search.point))
        else:
            try_point(self._run, self._presolved, search.point, search.objective)
