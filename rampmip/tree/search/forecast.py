"""Forecasting the remaining work and time of a search, from samples below its open nodes."""

from typing import NamedTuple

from rampmip.model.state import SolveState
from rampmip.tree.search.executor import Executor
from rampmip.tree.search.rounds import Search
from rampmip.tree.search.sampling import run_sample_task
from rampmip.tree.tasks.strategy import Strategy
from rampmip.tree.tasks.task import Task, TaskResult
from rampmip.tree.tasks.tree_size import estimate_work

MIN_POPULATION, MAX_POPULATION = 4, 256
MAX_AWAITED_WORK = 2.5e7  # with a budget of this size, a sample starts below its target population
# The budget of the samples is a fraction of the work so far. A forecast is of most use early, so
# there is an extra part: the least of a fraction of the work so far, a fraction of the expected
# total, and a constant per thread.
BUDGET_FRACTION, FIRST_SAMPLE_FRACTION = 0.006, 0.06
EXTRA_PAST_FRACTION, EXTRA_TOTAL_FRACTION = 0.16, 0.016
MAX_FORECAST_WORK = 1e24  # millions of years; a sample ends there
# Overheads that no kernel counts: of a level's task, and of copying and sorting an open node.
LEVEL_WORK, QUEUE_NODE_WORK = 3e5, 300.0
MIN_REMAINING_FRACTION = 0.1  # of the last sample's forecast, for a search that outlasts it
# A small sample can miss the largest subtrees. But a bound rarely rises much faster than it has so
# far, which gives a minimum: this fraction of the work at that rate, from a minimum progress on.
LINEAR_WORK_FRACTION, MIN_CLOSED_FRACTION = 0.7, 0.1
CUTOFF_DISCOUNT = 0.25  # of the weight of earlier samples, when the cutoff falls


class _SampleShape(NamedTuple):
    target_population: int
    level_count: int  # expected of the first sample
    node_work_ratio: float  # expected of a sampled node, relative to a node of the search
    max_extra_work: float


BOX_SAMPLE, VERTEX_SAMPLE = _SampleShape(6, 14, 4.0, 2.5e7), _SampleShape(16, 24, 10.0, 1e8)


class Forecaster:
    """Sets `remaining_work` and `remaining_seconds` of `run`. Only the latter depends on the clock.

    Args:
        run: Receives the forecasts, and is charged for the samples.
        search: The tree.
        executor: Runs the samples, one task at a time.
    """

    def __init__(self, run: SolveState, search: Search, executor: Executor) -> None:
        self._run, self._search, self._executor = run, search, executor
        self._start_work, self._search_seconds, self._max_bound = search.state.work, 0.0, 0.0
        self._spent_work, self._sample_count = 0.0, 0
        self._shape = VERTEX_SAMPLE if search.state.strategy is Strategy.VERTICES else BOX_SAMPLE
        self._level_count, self._node_work = self._shape.level_count, 0.0  # of the next sample
        # At the last sample: the forecast, the population that it is worth, and the search's state.
        self._sampled_forecast = self._sampled_population = 0.0
        self._sampled_work, self._sampled_cutoff = search.state.work, search.state.cutoff
        run.remaining_work = None  # the previous tree's seconds are shown until the first sample

    def update_forecast(self, round_seconds: float, thread_count: int) -> None:
        """Record a round of `round_seconds`. Its `thread_count` threads wait for any sample."""
        run, state = self._run, self._search.state
        if not self._search.queue.size or run.is_gap_closed:
            run.remaining_work = run.remaining_seconds = None
            return
        self._search_seconds += round_seconds
        self._max_bound = max(self._max_bound, self._search.lower_bound)
        if state.work == self._start_work:
            return
        while not run.get_stop_status() and (
            population := self._choose_population(
                self._compute_budget(thread_count) - self._spent_work
            )
        ):
            self._take_sample(population)
        if self._sampled_forecast:
            run.remaining_work = max(self._extrapolate_forecast()[0], self._min_remaining_work)
            seconds_per_work = self._search_seconds / (state.work - self._start_work)
            run.remaining_seconds = run.remaining_work * seconds_per_work

    @property
    def _closed_fraction(self) -> float:
        """The tree's highest bound so far, relative to the cutoff."""
        return min(max(self._max_bound / self._search.state.cutoff, MIN_CLOSED_FRACTION), 1.0)

    @property
    def _min_remaining_work(self) -> float:
        linear_work = self._search.state.work * (1.0 / self._closed_fraction - 1.0)
        return 1.0 + LINEAR_WORK_FRACTION * linear_work

    def _extrapolate_forecast(self) -> tuple[float, float]:
        """Return the remaining work by the earlier samples, and the population of a new sample
        that would be as accurate. Their absolute error stays, while the remaining work falls."""
        state, forecast = self._search.state, self._sampled_forecast
        if not forecast:
            return 0.0, 0.0
        fraction = max(1.0 - (state.work - self._sampled_work) / forecast, MIN_REMAINING_FRACTION)
        discount = CUTOFF_DISCOUNT if state.cutoff < self._sampled_cutoff else 1.0
        return fraction * forecast, discount * fraction**2 * self._sampled_population

    def _compute_budget(self, thread_count: int) -> float:
        """Return the work that all samples of this tree may have cost by now."""
        run, (remaining_work, _) = self._run, self._extrapolate_forecast()
        # An underestimate must not prevent the next sample, so the bound gives a second guess.
        total_work = max(run.work + remaining_work, run.work / self._closed_fraction)
        extra_work = min(
            EXTRA_PAST_FRACTION * run.work,
            EXTRA_TOTAL_FRACTION * total_work,
            self._shape.max_extra_work * thread_count,
        )
        min_budget = 0.0 if remaining_work else FIRST_SAMPLE_FRACTION * run.work
        return max(BUDGET_FRACTION * run.work + extra_work, min_budget) / thread_count

    def _choose_population(self, budget: float) -> int:
        """Return the population that `budget` allows, or 0 if that would add too little."""
        state, known_population = self._search.state, self._extrapolate_forecast()[1]
        if not self._sample_count:
            self._node_work = self._shape.node_work_ratio * state.work / max(state.node_count, 1)
        population = (budget / self._level_count - LEVEL_WORK) / self._node_work
        target = self._shape.target_population if budget < MAX_AWAITED_WORK else MIN_POPULATION
        is_useful = population >= min(max(target, known_population), MAX_POPULATION)
        return int(min(population, MAX_POPULATION)) if is_useful else 0

    def _take_sample(self, population: int) -> None:
        run, search, works = self._run, self._search, list[float]()

        def run_task(task: Task) -> TaskResult | None:
            result = run_sample_task(run, self._executor, task)
            works.append(result.work if result else 0.0)
            return result

        self._sample_count += 1
        expected_cost = self._level_count * population * self._node_work
        nodes, limits = search.queue.copy_nodes(), (population, MAX_FORECAST_WORK, expected_cost)
        estimate = estimate_work(run_task, nodes, search.parameters, *limits, self._sample_count)
        self._level_count = len(works)
        self._node_work = 1.0 + sum(works) / (len(works) * population)
        self._spent_work += sum(works) + len(works) * LEVEL_WORK
        self._spent_work += search.queue.size * QUEUE_NODE_WORK
        if not run.get_stop_status():  # which aborts a sample
            self._merge_estimate(max(estimate, self._min_remaining_work), population)

    def _merge_estimate(self, estimate: float, population: int) -> None:
        """The mean is geometric, because the estimates have a heavy tail."""
        remaining_work, known_population = self._extrapolate_forecast()
        self._sampled_population = known_population + population
        weight = population / self._sampled_population
        self._sampled_forecast = estimate**weight * remaining_work ** (1.0 - weight)
        self._sampled_work = self._search.state.work
        self._sampled_cutoff = self._search.state.cutoff
