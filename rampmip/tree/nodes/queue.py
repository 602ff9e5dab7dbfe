"""The open nodes of a search, stored in reusable slots."""

import numpy as np

from rampmip.arrays import Ints
from rampmip.tree.nodes.open_nodes import OpenNodes


class NodeQueue:
    """A queue that starts with `nodes`. Its results depend only on the sequence of calls."""

    def __init__(self, nodes: OpenNodes) -> None:
        self._pool = nodes
        self._bounds = nodes.bounds.copy()  # infinite in an empty slot
        self.size = len(self._bounds)

    @property
    def min_bound(self) -> float:
        """The minimum bound of an open node."""
        return float(self._bounds.min(initial=np.inf))

    @property
    def bytes_per_node(self) -> int:
        return 8 + sum(array[:1].nbytes for array in self._pool)

    def copy_nodes(self) -> OpenNodes:
        """Return a copy of all open nodes."""
        return self._pool.take_nodes(np.flatnonzero(self._bounds < np.inf))

    def add_nodes(self, nodes: OpenNodes) -> None:
        """Copy `nodes` into the first empty slots."""
        node_count, width = nodes.fixed_rows.shape
        if not node_count:
            return
        if self.size + node_count > len(self._bounds) or width > self._pool.fixed_rows.shape[1]:
            self._grow_pool(self.size + node_count, width)
        slots = np.flatnonzero(self._bounds == np.inf)[:node_count]
        self._pool.node_data[slots], self._pool.leaves[slots] = nodes.node_data, nodes.leaves
        self._pool.fixed_rows[slots, :width] = nodes.fixed_rows
        self._pool.fixed_rows[slots, width:] = 0
        self._bounds[slots] = nodes.bounds
        self.size += node_count

    def _grow_pool(self, node_count: int, width: int) -> None:
        slot_count, old_width = self._pool.fixed_rows.shape
        extra_slots = (
            node_count + node_count // 4 + 64 - slot_count if node_count > slot_count else 0
        )
        extra_width = width + width // 4 - old_width if width > old_width else 0

        def extend_array(array: np.ndarray, extra_columns: int = 0) -> np.ndarray:
            shape = slot_count + extra_slots, array.shape[1] + extra_columns
            extended = np.zeros(shape, array.dtype)
            extended[:slot_count, : array.shape[1]] = array
            return extended

        node_data, fixed_rows, leaves = self._pool
        self._pool = OpenNodes(
            extend_array(node_data) if extra_slots else node_data,
            extend_array(fixed_rows, extra_width),
            extend_array(leaves),
        )
        self._bounds = np.append(self._bounds, np.full(extra_slots, np.inf))

    def select_slots(self, count: int, lowest: bool = True) -> Ints:
        """Return the slots of the `count` nodes with the `lowest` (else highest) bounds, sorted."""
        keys = self._bounds if lowest else np.where(self._bounds < np.inf, -self._bounds, np.inf)
        count = min(count, self.size)
        slots = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])
        return slots[np.argsort(keys[slots], kind="stable")[:count]]

    def read_nodes(self, slots: Ints) -> OpenNodes:
        """Return a copy of the nodes in `slots`."""
        return self._pool.take_nodes(slots)

    def remove_nodes(self, slots: Ints) -> None:
        """Empty `slots`, all of which must be occupied."""
        self._bounds[slots] = np.inf
        self.size -= len(slots)

    def prune_nodes(self, cutoff: float) -> None:
        """Prune the nodes whose bound is at least `cutoff`."""
        self.remove_nodes(np.flatnonzero((self._bounds >= cutoff) & (self._bounds < np.inf)))
