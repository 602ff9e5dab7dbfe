"""The records that only a tree for the zero-one loss has."""

import struct
from collections.abc import Iterable

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline
from rampmip.convex.separation import Conflict
from rampmip.tree.proof.buffer import ProofBuffer, is_enabled, write_scalar

FRAME_TAG, ERROR_BRANCHING_TAG, PACKING_TAG, REFERENCE_TAG = range(32, 36)
COORDINATE_UNIT = 2.0**24


@inline
def encode_frame(proof: ProofBuffer, axes: Floats, box_shifts: Floats, exponents: Ints) -> None:
    """Append a frame for the active rows, which are scaled by 2 ** `exponents`."""
    if not is_enabled(proof):
        return
    write_scalar(proof, np.uint8(FRAME_TAG))
    write_scalar(proof, np.uint8(len(axes)))
    for k in range(len(axes)):
        write_scalar(proof, np.int32(box_shifts[k] * COORDINATE_UNIT))
        for value in axes[k]:
            write_scalar(proof, value)
    for exponent in exponents:
        write_scalar(proof, np.int16(exponent))


@inline
def encode_empty_packing(proof: ProofBuffer) -> None:
    """Append a leaf whose bound is the cost of the rows that are known to be errors."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(PACKING_TAG))
        write_scalar(proof, np.uint32(0))


@inline
def encode_reference(proof: ProofBuffer) -> None:
    """Append a leaf that is bounded by another frame on the active rows."""
    if is_enabled(proof):
        write_scalar(proof, np.uint8(REFERENCE_TAG))


def encode_error_branching(row: int) -> bytes:
    """Return a branching on `row`. The subtree in which it is an error comes first."""
    return struct.pack("<BI", ERROR_BRANCHING_TAG, row)


def encode_packing(conflicts: Iterable[Conflict]) -> bytes:
    """Return a leaf in which each of `conflicts` in turn adds the least cost left in its rows."""
    payload = bytearray()
    for rows, multipliers in conflicts:
        size = (max(multipliers).bit_length() + 7) // 8
        payload += struct.pack("<II", len(rows), size)
        for row, multiplier in zip(rows, multipliers, strict=True):
            payload += struct.pack("<I", row) + multiplier.to_bytes(size, "little")
    return struct.pack("<BI", PACKING_TAG, len(payload)) + payload
