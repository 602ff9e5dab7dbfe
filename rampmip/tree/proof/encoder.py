"""The tags of the certificate's tree, and every record but a box's leaf (see `box_leaf.py`).

The kernels append to a `ProofBuffer`, if it is enabled. The other functions return bytes.
"""

import struct
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline
from rampmip.tree.nodes.decisions import LOWER_HALF, UNCAP_ROW, Branching
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled, write_scalar

LOWER_FIRST_TAG, UPPER_FIRST_TAG, ROW_BRANCHING_TAG = range(3)
LEAF_TAG, DOMINATED_TAG, OBJECTIVE_LIMIT_TAG = range(3, 6)
GROUP_TAG, GROUP_CELL_TAG, GROUP_LEAF_TAG, PROBE_TAG = range(6, 10)
PRECISE_LEAF_TAG = 10
SUBSET_TAG, UNCAP_TAG, SHELL_TAG = range(18, 21)


@inline
def encode_objective_limit(proof: ProofBuffer, objective_limit: float) -> None:
    """State the `objective_limit` that bounds the penalty in the next subtree."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(OBJECTIVE_LIMIT_TAG))
        write_scalar(proof, objective_limit)


@inline
def encode_branching(proof: ProofBuffer, branching: Branching, first_data_row: int) -> None:
    """Append `branching`; a row's index in it is relative to `first_data_row`."""
    if not is_enabled(proof):
        return
    kind, index, value = branching
    if kind == UNCAP_ROW:
        write_scalar(proof, np.uint8(ROW_BRANCHING_TAG))
        write_scalar(proof, np.uint32(index - first_data_row))
    else:
        write_scalar(proof, np.uint8(LOWER_FIRST_TAG if kind == LOWER_HALF else UPPER_FIRST_TAG))
        write_scalar(proof, np.uint16(index))
        write_scalar(proof, value)


@inline
def encode_probe(proof: ProofBuffer, row: int, level: float) -> None:
    """Append a probe. The next subtree prunes the points with the margin of `row` below `level`."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(PROBE_TAG))
        write_scalar(proof, np.uint32(row))
        write_scalar(proof, level)


@inline
def encode_group_leaf(proof: ProofBuffer) -> None:
    """Append a leaf whose bound is the sum of the groups' lower bounds."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(GROUP_LEAF_TAG))


def encode_empty_leaf(row_count: int, feature_count: int) -> bytes:
    """Return a leaf for `row_count` rows and `feature_count` features that proves a bound of 0."""
    return bytes([LEAF_TAG]) + bytes((row_count + 7) // 8 + 8 * feature_count + 4)


def encode_row_branching(row: int) -> bytes:
    """Return a branching on `row`. The subtree in which it is uncapped comes first."""
    return struct.pack("<BI", ROW_BRANCHING_TAG, row)


def encode_precise_leaf(
    rows: Ints, multipliers: Iterable[Fraction], gamma: Iterable[Fraction]
) -> bytes:
    """Return a leaf with `gamma` and the `multipliers` of `rows`, each as a sum of two doubles."""

    def encode_number(value: Fraction) -> bytes:
        return struct.pack("<dd", value, value - Fraction(float(value)))

    pairs = zip(rows, multipliers, strict=True)
    records = b"".join(struct.pack("<I", row) + encode_number(alpha) for row, alpha in pairs)
    encoded_gamma = b"".join(map(encode_number, gamma))
    return bytes([PRECISE_LEAF_TAG]) + encoded_gamma + struct.pack("<I", len(rows)) + records


def _encode_row_values(rows: Ints, values: Floats) -> bytes:
    pairs = (struct.pack("<Id", *pair) for pair in zip(rows, values, strict=True))
    return struct.pack("<I", len(rows)) + b"".join(pairs)


def encode_subset(weight: float, lower_bound: float, rows: Ints, cost_factors: Floats) -> bytes:
    """Return the header of a subset: the penalty plus the costs of `rows` times `cost_factors` is
    at least `lower_bound`. Its tree follows, and it counts as a group with this `weight`."""
    header = struct.pack("<Bdd", SUBSET_TAG, weight, lower_bound)
    return header + _encode_row_values(rows, cost_factors)


def encode_shell(radius: float, goal: float) -> bytes:
    """Return the header of a shell. Its tree follows, and proves that the rows cost at least `goal`
    within `radius`. The last shell has the radius of the root."""
    return struct.pack("<Bdd", SHELL_TAG, radius, goal)


def encode_conflict(multipliers: Floats, gamma: Floats) -> bytes:
    """Return the tree of a subset whose rows must all be uncapped: one leaf, with `gamma` and the
    `multipliers` of all its rows."""
    count = len(multipliers)
    start = bytes([UNCAP_TAG, LEAF_TAG]) + bytes((count + 7) // 8) + gamma.astype("<f8").tobytes()
    return start + _encode_row_values(np.arange(count), multipliers)


def encode_group(rows: Ints, cost_fractions: Floats) -> bytes:
    """Return the header of a group that has these `cost_fractions` of `rows`. Its tree follows."""
    return bytes([GROUP_TAG]) + _encode_row_values(rows, cost_fractions)


def encode_group_cell(bisected_coordinates: Ints, lower_bound: float, subtree: bytes) -> bytes:
    """Return a cell of a group: the branchings at zero in `bisected_coordinates` that precede it in
    preorder, its `lower_bound`, and the `subtree` that proves it."""
    branchings = (struct.pack("<BHd", LOWER_FIRST_TAG, j, 0.0) for j in bisected_coordinates)
    return b"".join(branchings) + struct.pack("<Bd", GROUP_CELL_TAG, lower_bound) + subtree
