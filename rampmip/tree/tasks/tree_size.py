"""Estimating the work of a search by sampling its tree."""

import math
from collections.abc import Callable

import numpy as np

from rampmip.arrays import Floats
from rampmip.tree.nodes.open_nodes import CELL_KIND, FACETS, PROJECTIVE_BOX, OpenNodes
from rampmip.tree.tasks.output import OPEN_NODE_END
from rampmip.tree.tasks.task import SearchParameters, Task, TaskResult

MAX_WORK = 1e30  # the weights of a deeper tree could overflow
MIN_SHRUNK_POPULATION = 2
MAX_LEVEL_WORK = 2e8  # a task cannot be interrupted
# A node's importance is (offset + its gap / the level's maximum gap) ** exponent, since the nodes
# far below the cutoff have the large subtrees.
IMPORTANCE_OFFSET, IMPORTANCE_EXPONENT = 0.1, 4
# A projective box that starts cold, and whose children are bounded as open nodes, takes so much
# longer than in a depth-first search.
COLD_CELL_FACTOR = 3.0
# Cold multipliers are too inaccurate to prune near the cutoff. Below this relative gap, each cell
# gets a depth-first search, for a multiple of the work of a cold cell.
WARM_GAP, WARM_WORK_RATIO, WARM_CELL_FACTOR = 0.05, 4.0, 1.3


def _resample_nodes(
    nodes: OpenNodes, weights: Floats, gaps: Floats, population: int, rng: np.random.Generator
) -> tuple[OpenNodes, Floats]:
    """Return at most `population` of `nodes` in random order, and their unbiased weights. The
    sample is systematic, and stratified by `gaps`."""
    order = np.argsort(gaps, kind="stable")
    importance = (IMPORTANCE_OFFSET + gaps[order] / gaps.max()) ** IMPORTANCE_EXPONENT
    cumulative = np.cumsum(weights[order] * importance)
    step = cumulative[-1] / population
    draws = np.searchsorted(cumulative[:-1], (rng.random() + np.arange(population)) * step)
    counts = np.bincount(draws)
    ranks = rng.permutation(np.flatnonzero(counts))
    return nodes.take_nodes(order[ranks]), counts[ranks] * step / importance[ranks]


def estimate_work(
    run_task: Callable[[Task], TaskResult | None],
    nodes: OpenNodes,
    parameters: SearchParameters,
    population: int,
    max_estimate: float = MAX_WORK,
    expected_cost: float = math.inf,
    seed: int = 0,
) -> float:
    """Estimate the work of a search.

    This is Knuth's estimator with resampling: descend level by level, keep a weighted sample of
    each level, and sum the weighted work.

    Args:
        run_task: Runs a task, or returns None to abort the estimate.
        nodes: The root, or the open nodes of a search.
        parameters: Those of the search.
        population: The maximum number of nodes per level.
        max_estimate: Returned as soon as the estimate reaches it, and after an abort.
        expected_cost: The work of the tasks beyond which the population shrinks quickly.
        seed: Of the random number generator.
    """
    rng, weights = np.random.default_rng(seed), np.ones(len(nodes.bounds))
    estimate = cost = cold_cell_work = 0.0
    while len(weights) and estimate < min(max_estimate, MAX_WORK):
        gaps = np.maximum(parameters.cutoff - np.maximum(nodes.bounds, 0.0), np.finfo(float).tiny)
        size = max(MIN_SHRUNK_POPULATION, population >> int((cost / expected_cost) ** 2))
        if len(weights) > size:
            nodes, weights = _resample_nodes(nodes, weights, gaps, size, rng)
        kinds, subtree_work, factor = nodes.node_data[:, CELL_KIND], 0.0, 1.0
        has_cells = ((kinds == FACETS) | (kinds == PROJECTIVE_BOX)).any()
        if has_cells:
            subtree_work = WARM_WORK_RATIO * cold_cell_work
            subtree_work *= gaps.max() < WARM_GAP * parameters.cutoff
            factor = WARM_CELL_FACTOR if subtree_work else COLD_CELL_FACTOR
        result = run_task(Task(nodes, parameters, MAX_LEVEL_WORK, float(subtree_work)))
        if result is None:
            return max_estimate
        cost, node_work = cost + result.work, result.work / result.searched_count
        estimate += weights.sum() * node_work / factor
        if not subtree_work:
            cold_cell_work = node_work
        # With a cutoff above the optimum, the sample would descend for ever.
        parameters = parameters._replace(
            incumbent_objective=result.incumbent_objective, cutoff=result.cutoff
        )
        # The weight of the nodes that the work limit excluded goes to those that were searched.
        searched_weights = weights[: result.searched_count]
        searched_weights = searched_weights * (weights.sum() / searched_weights.sum())
        weights = np.repeat(searched_weights, np.diff(result.ends[:, OPEN_NODE_END], prepend=0))
        nodes = result.open_nodes.take_nodes(np.arange(len(weights)))
    return min(float(estimate), max_estimate)
