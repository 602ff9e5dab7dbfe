"""The three kinds of tree, and which one to start with.

A tree of cells grows exponentially with the features and slowly with the rows; a tree of row
branchings, the reverse. Mixtures are worse than the better of the two. So a search starts with a
heuristic choice and, if it runs long, compares estimates of the trees' sizes.
"""

from enum import StrEnum

import numpy as np

from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.bounds.group_bound import is_sparse
from rampmip.tree.nodes.open_nodes import OpenNodes
from rampmip.tree.vertex.root import create_facets_node


class Strategy(StrEnum):
    """The values are stored in checkpoints."""

    BOXES = "boxes"  # spatial branching, with each row's convex envelope
    VERTICES = "vertices"  # spatial branching, with the vertex bound
    ROWS = "rows"  # row branching


MIN_VERTEX_COORDINATES = 4  # with fewer, the envelopes lose little
# With fewer capped rows, boxes finish in the few milliseconds that a vertex tree takes to set up.
# The limit is for the fewest coordinates, and falls to a third with each further one.
MIN_VERTEX_CAPPED_ROWS = 50.0
MAX_BOX_COORDINATES = 10
# In capped rows per coordinate. Row branching comes first below the lower limit, and is worth an
# estimate below twice that; above it, a small sample would underestimate its tree.
ROW_LIMIT_AGAINST_BOXES, ROW_LIMIT_AGAINST_VERTICES = 5.0, 2.0
# Probing raises the latter by this over the fraction of capped rows.
PROBING_BONUS = 0.12
# A spatial tree of so small a problem reaches an estimate only if rows tie at every scale, as
# integer data do under a weak regulariser. Ties do not slow row branching.
MAX_TIED_COORDINATES, MAX_TIED_ROWS = 5, 500


def list_strategies(presolved: PresolvedProblem, objective: float) -> list[Strategy]:
    """Return the strategies that may be the fastest, given the incumbent's `objective`, with the
    likeliest first."""
    size, row_count = presolved.columns.shape
    capped_count = objective / (presolved.problem.cap * float(np.median(presolved.costs)))
    spatial, limit = Strategy.BOXES, ROW_LIMIT_AGAINST_BOXES
    suits_vertices = (
        size >= MIN_VERTEX_COORDINATES
        and capped_count >= MIN_VERTEX_CAPPED_ROWS * 3.0 ** (MIN_VERTEX_COORDINATES - size)
        and not is_sparse(presolved)  # groups are better
    )
    if suits_vertices and create_facets_node(presolved) is not None:
        bonus = PROBING_BONUS * row_count / max(capped_count, 1.0)
        spatial, limit = Strategy.VERTICES, min(limit, ROW_LIMIT_AGAINST_VERTICES + bonus)
    elif size > MAX_BOX_COORDINATES:
        limit = np.inf
    count = capped_count / max(1, size - 2)
    if count < limit:
        return [Strategy.ROWS, spatial]
    is_small = size <= MAX_TIED_COORDINATES and row_count <= MAX_TIED_ROWS
    return [spatial, Strategy.ROWS] if count < 2.0 * limit or is_small else [spatial]


def select_root(presolved: PresolvedProblem, strategy: Strategy, root_box: OpenNodes) -> OpenNodes:
    """Return a new root node for `strategy`: the facets if it has them, else `root_box`."""
    facets = create_facets_node(presolved) if strategy is Strategy.VERTICES else None
    return root_box.take_nodes(np.arange(1)) if facets is None else facets
