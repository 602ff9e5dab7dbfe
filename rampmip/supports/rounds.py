"""Screening families on several threads, in rounds whose outcome does not depend on timing."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rampmip.model.presolve import presolve
from rampmip.model.state import SolveState
from rampmip.model.subproblem import try_on_features
from rampmip.model.tolerances import compute_cutoff, compute_search_gaps
from rampmip.supports.families import Family, FamilyTree
from rampmip.supports.loading import create_column_store, equalise_scales
from rampmip.supports.policy import WORK_LIMITS, Method, MethodPolicy, TrialPolicy
from rampmip.supports.screener import LoadingScreener
from rampmip.supports.screening import Limits, Screening, screen_problem
from rampmip.tree.nodes.workspace import MAX_RESIDENT_ROWS
from rampmip.tree.tasks.strategy import Strategy, list_strategies
from rampmip.tree.tasks.task import SearchParameters

MIN_ROUND_WORK, MAX_ROUND_WORK = 2e6, 1e8  # per thread; early rounds are short, as the cutoff falls
MIN_NODE_LIMIT = 100  # per search, when the run's node limit is divided
RELOADING_RADIUS_RATIO = 0.9  # a penalised ball that has shrunk this much gets new workspaces


class _Job(NamedTuple):
    family: Family
    method: Method | None  # None for the trial of a family of several supports
    work_limit: float


class ScreeningRounds:
    """Takes families from a stack, and screens each or splits it.

    Args:
        run: Supplies the cutoff and the limits, and receives the predictors and the work.
        tree: The families.
        write_proof: Whether a finished search needs a proof.
    """

    def __init__(self, run: SolveState, tree: FamilyTree, write_proof: bool) -> None:
        self._run, self._tree, self._write_proof = run, tree, write_proof
        self._thread_count = run.options.thread_count
        self._pool = ThreadPoolExecutor(max(1, self._thread_count - 1))
        self._is_loadable = len(run.problem.X) <= MAX_RESIDENT_ROWS
        self._methods = MethodPolicy([Method.PRESOLVED])
        self._trials, self._work, self._radius = TrialPolicy(), 0.0, math.inf

    def _update_columns(self) -> None:
        run = self._run
        radius = run.problem.regulariser.compute_max_norm(run.objective)
        if self._is_loadable and radius < RELOADING_RADIUS_RATIO * self._radius:
            self._radius, self._screeners = radius, dict[int, LoadingScreener]()
            self._presolved = equalise_scales(presolve(run.problem, run.objective))
            self._store = create_column_store(self._presolved)
            if not self._work:
                self._methods = MethodPolicy(self._list_methods())

    def _list_methods(self) -> list[Method]:
        """The methods that may be the cheapest, with the likeliest first."""
        run, budget = self._run, self._run.problem.feature_budget
        assert budget is not None
        problem = run.problem.select_features(budget.select_support(run.incumbent.coef))
        strategies = list_strategies(presolve(problem, run.objective), run.objective)
        methods = [Method.BOXES, Method.PRESOLVED]
        if not run.problem.regulariser.has_bounds:
            methods.insert(0 if self._presolved.has_optimum_on_sphere else 1, Method.VERTICES)
        if Strategy.ROWS in strategies:
            methods.insert(0 if strategies[0] is Strategy.ROWS else len(methods), Method.ROWS)
        return methods

    def estimate_work(self, family: Family) -> float:
        """Return the expected work of screening each support of `family`."""
        return self._tree.count_supports(family) * self._methods.support_cost

    def _take_jobs(self, stack: list[Family]) -> list[_Job]:
        """Pop families from `stack`, and split those that get no trial, until a round is full."""
        run, tree, cost = self._run, self._tree, self._methods.support_cost
        work = self._thread_count * min(max(MIN_ROUND_WORK, self._work / 16), MAX_ROUND_WORK)
        work = min(max(work, self._thread_count * cost), run.work_left)
        jobs, supports = list[_Job](), list[Family]()
        max_count = max(1.0, run.nodes_left / MIN_NODE_LIMIT - 1)
        while stack and work > 0.0 and len(jobs) + len(supports) < max_count:
            family = stack.pop()
            if tree.count_supports(family) == 1:
                supports.append(family)
                work -= cost
            elif limit := self._trials.choose_work_limit(
                tree.count_features(family), self.estimate_work(family), self._work
            ):
                jobs.append(_Job(family, None, limit))
                work -= min(limit, MAX_ROUND_WORK / 2)
            else:
                stack += tree.split_family(family)
        methods = self._methods.list_methods(len(supports))
        return jobs + [
            _Job(family, method, WORK_LIMITS[method])
            for family, method in zip(supports, methods, strict=True)
        ]

    def _run_job(self, thread_index: int, job: _Job, limits: Limits) -> Screening | None:
        run, features = self._run, self._tree.list_features(job.family)
        if run.get_stop_status():
            return None
        limits = limits._replace(work_limit=min(job.work_limit, run.work_left))
        if job.method is None or job.method is Method.PRESOLVED:
            return screen_problem(run.problem.select_features(features), limits)
        if thread_index not in self._screeners:
            self._screeners[thread_index] = LoadingScreener(self._presolved, self._store, features)
        return self._screeners[thread_index].screen_features(features, job.method.value, limits)

    def _run_jobs(self, jobs: list[_Job]) -> list[Screening | None]:
        """Job k goes to thread k modulo their number."""
        run, count = self._run, min(self._thread_count, len(jobs))
        gap, absolute_gap = compute_search_gaps(run.options.gap, run.absolute_gap)
        cutoff = compute_cutoff(run.objective, gap, absolute_gap)
        parameters = SearchParameters(run.objective, cutoff, gap, absolute_gap, False)
        node_limit = int(min(run.nodes_left / len(jobs), 2**62))
        limits = Limits(parameters, 0.0, node_limit, self._write_proof)
        results: list[Screening | None] = [None] * len(jobs)

        def run_share(index: int) -> None:
            results[index::count] = [
                self._run_job(index, job, limits) for job in jobs[index::count]
            ]

        def run_shares() -> list[Screening | None]:
            others = self._pool.map(run_share, range(1, count))
            run_share(0)
            list(others)
            return results

        return run.call_interruptibly(run_shares) or [None] * len(jobs)

    def run_round(self, stack: list[Family]) -> list[tuple[Family, Screening]]:
        """Screen some families from the top of `stack`, and return them with their outcomes. If
        the run stops, those that were not searched return to `stack`."""
        run, tree, outcomes = self._run, self._tree, []
        self._update_columns()
        jobs = self._take_jobs(stack)
        for job, result in zip(jobs, self._run_jobs(jobs), strict=True):
            if result is None:
                stack.append(job.family)
                continue
            outcomes.append((job.family, result))
            run.node_count += result.node_count
            run.work += result.work
            self._work += result.work
            if result.predictor is not None:
                try_on_features(run, tree.list_features(job.family), result.predictor)
            if job.method is not None:
                self._methods.record_search(job.method, result.work, result.lower_bound > 0.0)
            else:
                is_pruned = run.is_proved_by(result.lower_bound)
                saving = self.estimate_work(job.family) * is_pruned
                feature_count = tree.count_features(job.family)
                self._trials.record_trial(feature_count, job.work_limit, result.work, saving)
        return outcomes

    def close(self) -> None:
        self._pool.shutdown(wait=False)
