"""Open nodes of the zero-one search.

After its bound and kind, `node_data` has the corners of a cell and the axes of its frame, unless
the data are too wide for frames. `fixed_rows` has two bits per row: its status.
"""

import numpy as np
from numpy.typing import NDArray

from rampmip.arrays import Bytes, Floats
from rampmip.compiled.jit import kernel
from rampmip.model.signed_rows import SignedRows
from rampmip.tree.nodes.open_nodes import (
    BOX,
    CELL_KIND,
    CELL_START,
    FACETS,
    OpenNodes,
    allocate_open_nodes,
)
from rampmip.tree.tasks.output import OutputBuffers, append_open_node
from rampmip.tree.vertex.cell import MAX_DIMENSION, Cell, serialise_cell
from rampmip.tree.vertex.root import MAX_ROWS
from rampmip.tree.zero_one.frame import create_root_axes

ROW_SET = BOX  # the kind of node that is searched by conflicts
MIN_ERROR_LIMIT, NARROW_COLUMN_COUNT, ERROR_LIMIT_GROWTH = 2.1, 8, 1.9  # the last is per column
ROWS_PER_WORD = 16
_BIT_OFFSETS = 2 * np.arange(ROWS_PER_WORD, dtype=np.int32)


def can_use_frames(rows: SignedRows) -> bool:
    """Return whether `rows` are few and narrow enough for the vertex bound."""
    return len(rows.columns) <= MAX_DIMENSION and len(rows.costs) <= MAX_ROWS


def allocate_open_cones(rows: SignedRows, node_count: int) -> OpenNodes:
    """Return `node_count` zeroed nodes for `rows`."""
    size, word_count = len(rows.columns), -(-len(rows.costs) // ROWS_PER_WORD)
    cell_size = (2 * size + 2 + size**2) * can_use_frames(rows)
    return allocate_open_nodes(node_count, cell_size, word_count)


def split_cell_data(cell_data: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Return the lower and upper corner and the axes in `cell_data`, for `size` columns. All three
    are empty for a node with no frame."""
    axes = cell_data[2 * size + 2 :].reshape(-1, size)
    rank = np.count_nonzero(axes.any(axis=1))
    return cell_data[:rank], cell_data[size + 1 : size + 1 + rank], axes[:rank]


def _has_few_errors(rows: SignedRows, objective: float) -> bool:
    """Return whether conflicts should prove `objective` sooner than cells. The tree of conflicts
    grows exponentially with the errors, and that of cells with the columns."""
    costs = rows.costs[: rows.data_row_count]
    limit = MIN_ERROR_LIMIT * ERROR_LIMIT_GROWTH ** max(0, len(rows.columns) - NARROW_COLUMN_COUNT)
    return not costs.any() or objective - rows.constant < limit * float(np.median(costs[costs > 0]))


def create_root_cone(rows: SignedRows, z: Floats, objective: float) -> OpenNodes:
    """Return the root node for `rows`, given the incumbent `z` and the best known `objective`."""
    root = allocate_open_cones(rows, 1)
    has_frame = can_use_frames(rows) and not _has_few_errors(rows, objective)
    if has_frame and (axes := create_root_axes(rows, z)) is not None:
        root.node_data[0, CELL_KIND], root.node_data[0, -axes.size :] = FACETS, axes.ravel()
    return root._replace(fixed_rows=np.zeros((1, 0), np.int32))


def unpack_statuses(words: NDArray[np.int32], row_count: int) -> Bytes:
    """Return the `row_count` statuses in `words`, which may omit trailing zeros."""
    statuses = np.zeros(row_count + ROWS_PER_WORD, np.uint8)
    words = words[: len(statuses) // ROWS_PER_WORD]
    statuses[: ROWS_PER_WORD * len(words)] = (words[:, None] >> _BIT_OFFSETS & 3).ravel()
    return statuses[:row_count]


def pack_statuses(statuses: Bytes) -> NDArray[np.int32]:
    """Return the words that hold `statuses`."""
    padded = np.append(statuses, np.zeros(-len(statuses) % ROWS_PER_WORD, np.uint8))
    return np.bitwise_or.reduce(padded.reshape(-1, ROWS_PER_WORD) << _BIT_OFFSETS, axis=1)


@kernel
def append_open_cone(
    output: OutputBuffers,
    kind: int,
    cell: Cell,
    axes: Floats,
    statuses: Bytes,
    bound: float,
    leaf_start: int,
) -> None:
    """Append a node of `kind`, whose `bound` is proved by the proof from `leaf_start` on."""
    words, word_count = output.open_nodes.fixed_rows[output.state.open_node_count], 0
    for i in range(len(statuses)):
        if statuses[i]:
            word_count = i // ROWS_PER_WORD + 1
            words[word_count - 1] |= statuses[i] << 2 * (i % ROWS_PER_WORD)
    node_data = output.open_nodes.node_data[append_open_node(output, bound, leaf_start, word_count)]
    node_data[CELL_KIND] = kind
    serialise_cell(cell, node_data[CELL_START:])
    for k in range(axes.size):
        node_data[len(node_data) - axes.size + k] = axes[k // len(axes), k % len(axes)]
