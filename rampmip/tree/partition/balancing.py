"""Exchanging rows between subsets, to raise the sum of their minima.

A small subset is overfitted: its own best predictors cost it far less than its share of the
optimum. So each subset keeps a sample of such predictors, and gives up rows that they fit well for
rows that they fit badly. The aim is the soft minimum of their objectives. Any partition is valid.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.heuristics.local_search import LocalSearch
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.partition.subsets import Partition

MAX_SUBSET_ROWS = 500  # larger subsets are hardly overfitted
MAX_PASSES = 60  # over the subsets
DESCENTS_PER_VISIT, DESCENT_WORK_LIMIT, VISIT_WORK = 40, 3e6, 1.5e6
MAX_SAMPLE_SIZE, START_CANDIDATES = 256, 20
INVERSE_TEMPERATURE = 2.0  # per capped row
EXCHANGE_CANDIDATES = 12


def _select_exchange(
    weights: list[Floats], factors: list[Floats], first: Ints, second: Ints
) -> tuple[int, int] | None:
    """Return the indices in `first` and `second` of the best rows to exchange, if any gain.

    For each of the two subsets, `weights` has exp(-objective) per sampled predictor, and `factors`
    has exp(-cost) per predictor and row. An exchange should lower the product of the weights' sums.
    """
    weights = [each / each.sum() for each in weights]
    candidates = []
    for own, rows in enumerate((first, second)):
        removal = np.einsum("p,pi->i", weights[own], 1.0 / factors[own][:, rows])
        insertion = np.einsum("p,pi->i", weights[1 - own], factors[1 - own][:, rows])
        candidates.append(np.argsort(removal * insertion, kind="stable")[:EXCHANGE_CANDIDATES])
    i, j = first[candidates[0]], second[candidates[1]]
    ratios = np.einsum("pi,pj->ij", weights[0][:, None] / factors[0][:, i], factors[0][:, j])
    ratios *= np.einsum("pi,pj->ij", factors[1][:, i], weights[1][:, None] / factors[1][:, j])
    row, column = divmod(int(ratios.argmin()), len(j))
    return (candidates[0][row], candidates[1][column]) if ratios[row, column] < 0.99 else None


class Balancer:
    """Reorders the rows of `partition` in place, with about `work_limit` work. They are rows of
    `presolved`."""

    def __init__(
        self, presolved: PresolvedProblem, partition: Partition, work_limit: float
    ) -> None:
        self._presolved, self._partition = presolved, partition
        self._samples = [np.zeros((0, len(presolved.columns)))] * partition.subset_count
        self._unit = presolved.problem.cap * float(presolved.costs.mean()) / INVERSE_TEMPERATURE
        self._rng, self._work_left = np.random.default_rng(0), work_limit
        self._pairs: list[list[int]] = []  # that the current pass has not visited
        self._pass_count = 0
        self._minima = np.zeros(partition.subset_count)  # of each sample, at its last visit

    @property
    def is_finished(self) -> bool:
        if len(self._partition.get_rows(0)) > MAX_SUBSET_ROWS:
            return True
        return not self._pairs and (self._work_left <= 0.0 or self._pass_count == MAX_PASSES)

    @property
    def estimated_bound(self) -> float:
        """The sum of the subsets' sampled minima, extrapolated to those with no sample yet."""
        sampled_count = sum(len(each) > 0 for each in self._samples)
        return float(self._unit * self._minima.sum() * len(self._minima) / max(sampled_count, 1))

    def get_best_point(self, index: int) -> Floats | None:
        """Return the best sampled z of the subset with this `index`, if it has any."""
        return self._samples[index][0] if len(self._samples[index]) else None

    def _compute_costs(self, points: Floats, rows: Ints) -> Floats:
        """Return the cost of each of `rows` at each of `points`, in units of the temperature."""
        presolved, problem = self._presolved, self._presolved.problem
        margins = np.einsum("pj,ji->pi", points, presolved.columns[:, rows])
        losses = problem.losses(problem.margin * (1.0 + 1e-8) * margins)
        return np.minimum(losses * (presolved.costs[rows] / self._unit), 30.0)

    def _extend_sample(self, index: int, seed: int) -> tuple[Floats, float]:
        """Add local minima to the sample of a subset. Return its weights, and the work."""
        presolved, count = self._presolved, self._partition.subset_count
        rows, points = self._partition.get_rows(index), list(self._samples[index])
        search = LocalSearch(self._partition.create_subset(presolved, index), seed)
        if points:
            search.set_start(points[seed % min(len(points), START_CANDIDATES)])
        work = VISIT_WORK
        for _ in range(DESCENTS_PER_VISIT):
            work += search.run_descents(DESCENT_WORK_LIMIT, 1)
            points.append(search.last_point)
        sample = np.array([*points, search.point])
        objectives = self._compute_costs(sample, rows).sum(axis=1)
        if (regulariser := presolved.problem.regulariser).is_penalised:
            coefs = np.einsum("pk,jk->pj", sample[:, : len(presolved.axes)], presolved.axes)
            objectives += (
                np.array(list(map(regulariser.compute_penalty, coefs))) / count / self._unit
            )
        kept = np.unique(objectives.round(6), return_index=True)[1][:MAX_SAMPLE_SIZE]
        self._samples[index], self._minima[index] = sample[kept], objectives[kept[0]]
        return np.exp(objectives[kept[0]] - objectives[kept]), work

    def _visit_pair(self, pair: list[int], seed: int) -> float:
        """Exchange a row between the two subsets of `pair` if that gains, and return the work."""
        views = [self._partition.get_rows(index) for index in pair]
        results = [self._extend_sample(index, seed) for index in pair]
        weights, rows = [each[0] for each in results], np.concatenate(views)
        factors = [np.exp(-self._compute_costs(self._samples[index], rows)) for index in pair]
        first, second = np.split(np.arange(len(rows)), [len(views[0])])
        if exchange := _select_exchange(weights, factors, first, second):
            i, j = first[exchange[0]], second[exchange[1]]
            weights[0] *= factors[0][:, j] / factors[0][:, i]
            weights[1] *= factors[1][:, i] / factors[1][:, j]
            first[exchange[0]], second[exchange[1]] = j, i
        views[0][:], views[1][:] = rows[first], rows[second]
        for index, each in zip(pair, weights, strict=True):
            self._samples[index] = self._samples[index][np.argsort(-each, kind="stable")]
        return sum(each[1] for each in results) + 40.0 * sum(each.size for each in factors)

    def exchange_rows(self, thread_count: int) -> float:
        """Visit up to `thread_count` disjoint pairs of subsets at once, and return the work."""
        if not self._pairs:
            indices = self._rng.permutation(self._partition.subset_count)
            self._pairs = indices[len(indices) % 2 :].reshape(-1, 2).tolist()
            self._pass_count += 1
        pairs, self._pairs = self._pairs[:thread_count], self._pairs[thread_count:]
        seeds = self._rng.integers(2**31, size=len(pairs)).tolist()
        with ThreadPoolExecutor(len(pairs)) as executor:
            work = sum(executor.map(self._visit_pair, pairs, seeds))
        self._work_left -= work
        return work
