"""Migrating a checkpoint of version 1 to version 2, in memory."""

from pathlib import Path
from typing import Any

import numpy as np

from rampmip.arrays import Ints
from rampmip.errors import InputError
from rampmip.tree.nodes.open_nodes import BOX, CELL_KIND
from rampmip.tree.search.proof_log import (
    LogPosition,
    LogState,
    compute_checksums,
    map_replacements,
)

# Version 1 -> version 2.
SEARCH_KEYS = {
    "cutoff": "cutoff",
    "given_up": "unresolved_lower_bound",
    "nodes": "node_count",
    "work": "work",
}
ARRAY_NAMES = {
    "numbers": "node_data",
    "decided": "fixed_rows",
    "coordinates": "group_coordinates",
    "floors": "group_lower_bounds",
    "lows": "probed_lower_bounds",
}


def migrate_archive(
    header: dict[str, Any], arrays: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return `header` and `arrays` in version 2. `migrate_log` supplies the checksums."""
    proof = None
    if header["proof"] is not None:
        root, *file_sizes = header["proof"]
        position = [*root, *file_sizes]
        proof = {"end": position, "best": position, "checksums": [], "needs_verification": True}
    search = {new: header["standing"][old] for old, new in SEARCH_KEYS.items()}
    search["strategy"] = "rows" if header["standing"]["splits_rows"] else "boxes"
    # The search recomputes the tree's bound, and version 1 kept none of a discarded tree.
    header = header | {"search": search, "lower_bound": 0.0, "proof": proof}
    arrays = {ARRAY_NAMES.get(name, name): array for name, array in arrays.items()}
    return header, arrays | {
        name: np.insert(arrays[name], CELL_KIND, BOX, axis=1) for name in ("root", "node_data")
    }


def _is_forest(replacements: Ints, open_leaves: Ints, position: LogPosition) -> bool:
    """Whether subtrees are disjoint and follow their leaves, and leaves are disjoint and cross
    no subtree's boundary. Splicing then stays inside the text, and terminates."""
    leaves, subtrees = np.hsplit(replacements, 2)
    offsets = np.r_[0, subtrees.ravel(), position.text_bytes]
    boundaries = np.sort(np.r_[offsets, position.root_start, position.root_end])
    all_leaves = np.vstack([leaves, open_leaves])
    starts, ends = all_leaves[np.argsort(all_leaves[:, 0])].T
    return bool(
        (offsets[:-1] <= offsets[1:]).all()
        and (leaves[:, 1] <= subtrees[:, 0]).all()
        and ((starts >= 0) & (starts < ends) & (ends <= position.text_bytes)).all()
        and (ends[:-1] <= starts[1:]).all()
        and (boundaries.searchsorted(starts, "right") == boundaries.searchsorted(ends)).all()
    )


def migrate_log(directory: Path, state: LogState, open_leaves: Ints) -> LogState:
    """Validate the structure of the log in `directory`, and return `state` with its checksums.

    Args:
        directory: The checkpoint's proof directory.
        state: From `migrate_archive`.
        open_leaves: The spans of the open nodes' leaves.
    """
    checksums = compute_checksums(directory, state.end)
    if not _is_forest(map_replacements(directory, state.end), open_leaves, state.end):
        raise InputError(f"{directory / 'replacements'} is corrupt: its offsets are inconsistent")
    return state._replace(checksums=checksums)
