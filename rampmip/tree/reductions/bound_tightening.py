"""Bound tightening for another solver: the hull of the nodes that a short search leaves open."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.heuristics.repair import try_point
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.nodes.open_nodes import BOX, CELL_KIND, OpenNodes, create_root_node
from rampmip.tree.nodes.queue import NodeQueue
from rampmip.tree.tasks.strategy import Strategy, select_root
from rampmip.tree.tasks.task import SearchParameters, Task
from rampmip.tree.tasks.worker import Worker

TASK_WORK_LIMIT = 5e7
# In nodes times rows: the hull is computed in batches of this size, and in about a second in all.
HULL_BATCH_SIZE, MAX_HULL_SIZE = 2_000_000, 100_000_000


class TightenedBounds(NamedTuple):
    """Bounds on z and on each margin t_i that some optimum satisfies."""

    box_lower: Floats
    box_upper: Floats
    margin_lower: Floats
    margin_upper: Floats


def _merge_bounds(
    box_lower: Floats, box_upper: Floats, margin_lower: Floats, margin_upper: Floats
) -> TightenedBounds:
    return TightenedBounds(
        box_lower.min(axis=0),
        box_upper.max(axis=0),
        margin_lower.min(axis=0),
        margin_upper.max(axis=0),
    )


def _compute_hull(presolved: PresolvedProblem, nodes: OpenNodes) -> TightenedBounds:
    (box_lower, box_upper), columns = nodes.corners, presolved.columns
    half_widths = (box_upper - box_lower) / 2 + 1e-12 * np.maximum(-box_lower, box_upper)
    at_centre, half_range = (box_lower + box_upper) / 2 @ columns, half_widths @ np.abs(columns)
    margin_lower, margin_upper = at_centre - half_range, at_centre + half_range
    for bounds, sign, tighten in ((margin_lower, 1, np.maximum), (margin_upper, -1, np.minimum)):
        node, position = np.nonzero(sign * nodes.fixed_rows > 0)
        row = np.abs(nodes.fixed_rows[node, position]) - 1
        bounds[node, row] = tighten(bounds[node, row], presolved.cap_threshold)
    return _merge_bounds(box_lower, box_upper, margin_lower, margin_upper)


def create_tie_preserving_parameters(run: SolveState, branches_on_rows: bool) -> SearchParameters:
    """Return parameters that prune only nodes strictly worse than the incumbent of `run`."""
    cutoff = run.objective * (1.0 + 1e-7) + run.absolute_gap
    return SearchParameters(cutoff, cutoff, 0.0, 0.0, branches_on_rows, keeps_solved_nodes=True)


def _has_projective_boxes(nodes: OpenNodes) -> bool:
    return bool((nodes.node_data[:, CELL_KIND] != BOX).any())


def tighten_bounds_by_search(
    run: SolveState, presolved: PresolvedProblem, strategy: Strategy, node_limit: int
) -> TightenedBounds:
    """Search `presolved` by `strategy` for about `node_limit` nodes, pruning only nodes worse than
    the incumbent, and return the hull of the rest. Better solutions are submitted to `run`.

    Boxes are searched breadth first. Projective boxes are searched depth first, and tighten nothing
    until all have been pruned or replaced by the small boxes around the optimum.
    """
    root_box = create_root_node(presolved)
    worker, queue = Worker(presolved), NodeQueue(select_root(presolved, strategy, root_box))
    if strategy is not Strategy.VERTICES:
        node_limit = min(node_limit, MAX_HULL_SIZE // len(presolved.costs))
    stop_node_count = run.node_count + node_limit
    while queue.size and run.node_count < stop_node_count and not run.get_stop_status():
        parameters = create_tie_preserving_parameters(run, strategy is Strategy.ROWS)
        slots = queue.select_slots(queue.size)
        nodes = queue.read_nodes(slots)
        subtree_work_limit = TASK_WORK_LIMIT if _has_projective_boxes(nodes) else 0.0
        remaining_nodes = int(min(stop_node_count - run.node_count, run.nodes_left))
        result = worker.run_task(
            Task(nodes, parameters, TASK_WORK_LIMIT, subtree_work_limit, remaining_nodes)
        )
        queue.remove_nodes(slots[: result.searched_count])
        queue.add_nodes(result.open_nodes)
        run.node_count += result.node_count
        run.work += result.work
        try_point(run, presolved, result.incumbent_point, result.incumbent_objective)
        queue.prune_nodes(create_tie_preserving_parameters(run, False).cutoff)
        if result.node_count == result.searched_count and not subtree_work_limit:
            break  # no node could be branched
    # With no node left, the incumbent's own node was pruned, so the search is not reliable.
    if not queue.size or _has_projective_boxes(queue.copy_nodes()):
        return _compute_hull(presolved, root_box)
    slots, batch_size = queue.select_slots(queue.size), 1 + HULL_BATCH_SIZE // len(presolved.costs)
    batches = (slots[k : k + batch_size] for k in range(0, len(slots), batch_size))
    hulls = []
    for batch in batches:
        if run.get_stop_status():
            unbounded = np.full(len(presolved.costs), np.inf)
            return TightenedBounds(*presolved.box, -unbounded, unbounded)
        hulls.append(_compute_hull(presolved, queue.read_nodes(batch)))
    return _merge_bounds(*map(np.array, zip(*hulls, strict=True)))
