"""Serialised open nodes: the unit that threads, clusters, checkpoints and proofs exchange."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rampmip.arrays import Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.box import serialise_root_box, split_serialised_boxes

# The columns of `OpenNodes.node_data`: the lower bound, the kind of cell, and the serialised cell.
BOUND, CELL_KIND, CELL_START = range(3)
# The kinds of cell. The children of FACETS, the root of a vertex tree, are projective boxes.
BOX, FACETS, PROJECTIVE_BOX = range(3)


class OpenNodes(NamedTuple):
    """The first axis of every array is the node."""

    node_data: Floats
    fixed_rows: NDArray[np.int32]  # 1-based: positive if uncapped, negative if capped; 0 is padding
    leaves: Ints  # the start and end, in the proof log, of the leaf that proves the bound

    @property
    def bounds(self) -> Floats:
        return self.node_data[:, BOUND]

    @property
    def corners(self) -> tuple[Floats, Floats]:
        """Views of the lower and upper corners, if the cells are boxes."""
        lower, upper, _ = split_serialised_boxes(self.node_data[:, CELL_START:])
        return lower, upper

    def take_nodes(self, indices: Ints) -> OpenNodes:
        """Return a copy of the nodes at `indices`."""
        return OpenNodes(self.node_data[indices], self.fixed_rows[indices], self.leaves[indices])


def allocate_open_nodes(node_count: int, cell_size: int, max_fixed_rows: int) -> OpenNodes:
    """Return `node_count` zeroed nodes, each with a serialised cell of `cell_size` doubles and
    capacity for `max_fixed_rows` fixed rows."""
    return OpenNodes(
        np.zeros((node_count, CELL_START + cell_size)),
        np.zeros((node_count, max_fixed_rows), np.int32),
        np.zeros((node_count, 2), np.int64),
    )


def create_root_node(presolved: PresolvedProblem) -> OpenNodes:
    """Return the root box of `presolved`, with a bound of zero."""
    cell_data = serialise_root_box(presolved)
    root = allocate_open_nodes(1, len(cell_data), 0)
    root.node_data[0, CELL_START:] = cell_data
    return root
