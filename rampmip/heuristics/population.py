"""A memetic search: short local searches from combinations of the best distinct local minima.

On wide data, good minima cap many of the same rows and differ in a few groups of rows. A child
starts from a weighted mean of two parents' violations, so it keeps the rows on which they agree.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.heuristics.local_search import LocalSearch
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.tolerances import MARGIN_TOLERANCE

POPULATION_SIZE = 12
INITIAL_MEMBER_DESCENTS, CHILD_DESCENTS = 80, 30
CHILD_WORK = 2e5  # the overhead of a child
MAX_NEIGHBOUR_DISTANCE = 6  # rows capped by only one of two members
RESTART_CHILDREN = 25 * POPULATION_SIZE  # since the best member improved


class Member(NamedTuple):
    objective: float
    point: Floats
    margins: Floats  # at most 1


class _Worker:
    """One thread's local search. A child may take several calls of `create_children`."""

    def __init__(self, presolved: PresolvedProblem, seed: int) -> None:
        self._columns, self._rng = presolved.columns, np.random.default_rng(seed)
        self.search = LocalSearch(presolved, seed, use_walks=False)
        self._last_descent = INITIAL_MEMBER_DESCENTS  # of the current child

    def start_child(self, members: list[Member]) -> None:
        """Start from two of `members`, or from scratch while there are too few of them."""
        if len(members) < POPULATION_SIZE:
            margins, descents = np.ones(self._columns.shape[1]), INITIAL_MEMBER_DESCENTS
        else:
            first, second = self._rng.choice(len(members), 2, replace=False)
            weight, descents = self._rng.uniform(0.3, 0.7), CHILD_DESCENTS
            margins = weight * members[first].margins + (1.0 - weight) * members[second].margins
        self.search.restart_from_margins(margins)
        self._last_descent = self.search.descent_count + descents

    def create_children(
        self, members: list[Member], work_limit: float
    ) -> tuple[list[Member], float]:
        """Return the children of `members` that about `work_limit` completes, and the work."""
        search, children, work = self.search, [], 0.0
        while work < work_limit:
            work += search.run_descents(
                work_limit - work, self._last_descent - search.descent_count
            )
            if search.descent_count == self._last_descent:
                margins = np.minimum(1.0, np.einsum("j,ji->i", search.point, self._columns))
                children.append(Member(search.objective, search.point, margins))
                self.start_child(members)
                work += CHILD_WORK
        return children, work


class PopulationSearch:
    """A resumable search on `presolved`, seeded by `seed`, on up to `thread_count` threads.

    Attributes:
        objective: The least objective found.
        point: The z that attains it.
        members: The current population.
    """

    def __init__(self, presolved: PresolvedProblem, seed: int, thread_count: int) -> None:
        self._cap_threshold = presolved.cap_threshold - MARGIN_TOLERANCE
        seeds = np.random.default_rng(seed).integers(2**31, size=min(thread_count, POPULATION_SIZE))
        self._workers = [_Worker(presolved, each) for each in seeds.tolist()]
        self.objective, self.point = math.inf, presolved.start
        self.members: list[Member] = []
        self._stagnation_count = 0  # children since the best member improved

    @property
    def descent_count(self) -> int:
        return sum(worker.search.descent_count for worker in self._workers)

    def _insert_member(self, child: Member) -> None:
        """`child` competes with its nearest member if that is a neighbour, which keeps the members
        distinct, and otherwise with the worst."""
        members = self.members
        objectives = np.array([each.objective for each in members])
        is_best = child.objective < (1.0 - 1e-6) * objectives.min(initial=math.inf)
        self._stagnation_count = 0 if is_best else self._stagnation_count + 1
        if len(members) < POPULATION_SIZE:
            members.append(child)
            return
        is_capped = np.array([each.margins for each in members]) < self._cap_threshold
        distances = (is_capped != (child.margins < self._cap_threshold)).sum(axis=1)
        has_neighbour = distances.min() <= MAX_NEIGHBOUR_DISTANCE
        index = distances.argmin() if has_neighbour else objectives.argmax()
        if child.objective < objectives[index]:
            members[index] = child

    def run_generation(self, work_limit: float) -> float:
        """Search for about `work_limit` in all, and return the work done."""
        if self._stagnation_count > RESTART_CHILDREN:
            self.members, self._stagnation_count = [], 0
            for worker in self._workers:
                worker.start_child(self.members)
        create_children = partial(
            _Worker.create_children,
            members=self.members,
            work_limit=work_limit / len(self._workers),
        )
        with ThreadPoolExecutor(len(self._workers)) as executor:
            results = list(executor.map(create_children, self._workers))
        for children, _ in results:
            for child in children:
                self._insert_member(child)
                if child.objective < self.objective:
                    self.objective, self.point = child.objective, child.point
        return sum(work for _, work in results)
