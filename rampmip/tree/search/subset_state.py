"""What a checkpoint stores of the partition and the conflicts, so that short runs progress."""

from typing import Any, NamedTuple

import numpy as np

from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.conflicts.conflict_bound import SavedConflicts
from rampmip.tree.conflicts.pool import compute_max_conflict_size
from rampmip.tree.conflicts.separation import NO_ROW
from rampmip.tree.partition.subsets import Partition

CONFLICT_KEYS = "conflict_rows", "conflict_multipliers", "conflict_search_weights", "conflict_radii"


class SubsetState(NamedTuple):
    partition: Partition | None = None
    conflicts: SavedConflicts | None = None


def encode_subsets(state: SubsetState) -> dict[str, Any]:
    """Return the arrays of `state`. Their keys are part of the format."""
    arrays: dict[str, Any] = dict(zip(CONFLICT_KEYS, state.conflicts or (), strict=False))
    if partition := state.partition:
        arrays["partition_rows"] = partition.order
        arrays["partition_subset_count"] = np.array(partition.subset_count)
        arrays["partition_bounds"] = np.array(partition.bounds, np.float64)
        arrays["partition_spans"] = np.array(partition.spans, np.int64).reshape(-1, 2)
    return arrays


def decode_subsets(arrays: dict[str, Any], text_bytes: int | None) -> SubsetState:
    """Return the state in `arrays`, or raise ValueError. `text_bytes` is the length of the proof
    log's text, if there is one."""
    partition = conflicts = None
    if "partition_rows" in arrays:
        count, bounds = arrays["partition_subset_count"].item(), arrays["partition_bounds"]
        spans = arrays["partition_spans"].astype(np.int64, casting="safe").reshape(len(bounds), 2)
        starts, ends = spans.T
        if not (type(count) is int and max(2, len(bounds)) <= count and np.isfinite(bounds).all()):
            raise ValueError("partition_bounds does not fit partition_subset_count")
        if text_bytes is not None and ((starts < 0) | (starts >= ends) | (ends > text_bytes)).any():
            raise ValueError("partition_spans is out of range")
        span_list = tuple(zip(starts.tolist(), ends.tolist(), strict=True))
        partition = Partition(arrays["partition_rows"], count, tuple(map(float, bounds)), span_list)
    if CONFLICT_KEYS[0] in arrays:
        members, multipliers, weights, radii = conflicts = SavedConflicts._make(
            arrays[key] for key in CONFLICT_KEYS
        )
        if not (
            [each.dtype for each in conflicts] == [np.int64, np.float64, np.float64, np.float64]
            and (multipliers.shape, weights.shape) == (members.shape, members.shape[:1])
            and np.where(members == NO_ROW, multipliers == 0.0, multipliers >= 0.0).all()
            and radii.shape == weights.shape
            and (weights > 0.0).all()
        ):
            raise ValueError("conflict_multipliers does not fit conflict_rows")
    return SubsetState(partition, conflicts)


def fits_rows(state: SubsetState, presolved: PresolvedProblem) -> bool:
    """Return whether the row indices of `state` are valid for `presolved`."""
    row_count = len(presolved.costs)
    if partition := state.partition:
        order = partition.order
        is_permutation = np.array_equal(np.sort(order, axis=None), np.arange(row_count))
        is_vector = (order.ndim, order.dtype) == (1, np.int64)
        if not (is_permutation and is_vector and partition.subset_count <= row_count):
            return False
    if state.conflicts is None:
        return True
    members = state.conflicts.members
    is_in_range = bool(((members >= NO_ROW) & (members < row_count)).all())
    return is_in_range and members.shape[1:] == (compute_max_conflict_size(presolved),)
