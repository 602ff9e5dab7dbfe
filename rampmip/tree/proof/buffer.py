"""The buffer that a task writes its part of the proof to."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.compiled.simd import store_scalar


class BufferState(Record):
    max_leaf_size: int  # in bytes, including the branching above the leaf
    length: int = 0  # bytes written


class ProofBuffer(NamedTuple):
    """Both arrays are empty if no proof is written."""

    data: Bytes
    loss_flags: Bytes  # a bit per data row: whether its secant is a term of the next leaf's bound
    state: BufferState


def create_proof_buffer(capacity: int, row_count: int, max_leaf_size: int) -> ProofBuffer:
    """Return a buffer for `capacity` bytes plus a few leaves of `max_leaf_size` bytes, with flags
    for `row_count` rows."""
    data = np.zeros(capacity + 16 * max_leaf_size, np.uint8)
    loss_flags = np.zeros((row_count + 7) // 8, np.uint8)
    return ProofBuffer(data, loss_flags, BufferState(max_leaf_size=max_leaf_size))


def create_disabled_proof_buffer() -> ProofBuffer:
    """Return the buffer of a search that writes no proof."""
    return create_proof_buffer(0, 0, 0)


def get_written_bytes(proof: ProofBuffer) -> Bytes:
    """Return a view of the bytes written to `proof`."""
    return proof.data[: proof.state.length]


@inline
def is_enabled(proof: ProofBuffer) -> bool:
    return len(proof.data) > 0


@inline
def can_hold_leaves(proof: ProofBuffer, leaf_count: int) -> bool:
    """Return whether `leaf_count` more leaves fit in `proof`; always True if it is disabled."""
    return proof.state.length + leaf_count * proof.state.max_leaf_size <= len(proof.data)


@inline
def write_scalar(proof: ProofBuffer, value: object) -> None:
    """Append the bytes of `value`, whose type determines their number."""
    proof.state.length += store_scalar(proof.data, proof.state.length, value)


@inline
def set_loss_flag(proof: ProofBuffer, data_row: int, has_loss: bool) -> None:
    """Set the flag of `data_row`, numbered from 0, to `has_loss`."""
    byte, bit = data_row >> 3, data_row & 7
    proof.loss_flags[byte] = proof.loss_flags[byte] & ~(1 << bit) | has_loss << bit


@inline
def set_loss_flags(proof: ProofBuffer, data_row: int, bitmask: int) -> None:
    """Set the flags of the 8 rows from `data_row`, a multiple of 8, to `bitmask`."""
    proof.loss_flags[data_row >> 3] = bitmask
