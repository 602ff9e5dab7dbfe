"""The sum of max(0, H_i) at every vertex of a box, for affine functions H_i, in 16-bit integers.

H_i is given by its value at the lower corner and its step along each side. At a vertex it is
U_i[low bits] - V_i[high bits]. The vector lanes run over U_i, so a row costs two instructions for
16 vertices, and a row that is nowhere positive costs nothing. Entries are stored plus 2**15, and
read as unsigned.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rampmip.arrays import Ints, Singles
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    NARROW_LANES,
    Vector,
    aligned_zeros,
    broadcast,
    find_first_lane,
    load,
    store,
    subtract_saturating,
    unsigned_to_float32,
)

type Shorts = NDArray[np.int16]

LOW_SIDES = 5  # U_i is two vectors
MIN_SIDES = LOW_SIDES + 1  # a smaller box gets steps of 0
CHUNK_ROWS = 64  # share one unit, and are summed in 16 bits
CORNER = 15  # the field of `Tables.steps` after the sides
# Limits on the sum of a chunk's maxima and on one row's range, in units. They leave room for
# rounding up each of 15 terms per row.
MAX_CHUNK_SUM, MAX_ROW_RANGE = 64_000.0, 16_000.0
OFFSET = np.int16(-(2**15))
LOW_BIT_MASKS = -(np.arange(NARROW_LANES) >> np.arange(4)[:, None] & 1).astype(np.int16)


class Tables(NamedTuple):
    """A *block* is `NARROW_LANES` consecutive rows."""

    steps: Shorts  # [side, row], and the field CORNER
    units: Singles  # per chunk
    row_masks: Ints  # per chunk, a bit for each row that may be positive
    high_tables: Shorts  # V, as [block, high bits, row of the block]
    low_tables: Shorts  # U: for one chunk as [row, low bits], or for one block like V
    offsets: NDArray[np.uint32]  # of V_i[0], for each row of the chunk in `low_tables`


def allocate_tables(dimension: int, row_capacity: int) -> Tables:
    """Return tables for up to `dimension` sides and `row_capacity` rows."""
    chunk_count = row_capacity // CHUNK_ROWS + 1
    return Tables(
        steps=aligned_zeros(CORNER + 1, row_capacity, dtype=np.int16),
        units=np.zeros(chunk_count, np.float32),
        row_masks=np.zeros(chunk_count, np.int64),
        high_tables=aligned_zeros(row_capacity << max(dimension - LOW_SIDES, 1), dtype=np.int16),
        low_tables=aligned_zeros(CHUNK_ROWS << LOW_SIDES, dtype=np.int16),
        offsets=np.zeros(CHUNK_ROWS, np.uint32),
    )


@inline
def count_high_sides(dimension: int) -> int:
    """Return the number of bits in an index of V."""
    return max(dimension, MIN_SIDES) - LOW_SIDES


@inline
def write_high_table(tables: Tables, dimension: int, i: int) -> None:
    """Write V for the block that starts at row `i`."""
    table, start = tables.high_tables, i << count_high_sides(dimension)
    store(table, start, broadcast(OFFSET))
    for k in range(count_high_sides(dimension)):
        step, size = load(tables.steps, (LOW_SIDES + k, i)), NARROW_LANES << k
        for index in range(start, start + size, NARROW_LANES):
            store(table, index + size, load(table, index) - step)


@inline
def write_low_table(tables: Tables, i: int) -> None:
    """Write U for the block that starts at row `i`, in the layout of V."""
    table = tables.low_tables
    store(table, 0, load(tables.steps, (CORNER, i)) + OFFSET)
    for k in range(LOW_SIDES):
        step, size = load(tables.steps, (k, i)), NARROW_LANES << k
        for index in range(0, size, NARROW_LANES):
            store(table, index + size, load(table, index) + step)


@inline
def _list_chunk_rows(tables: Tables, dimension: int, chunk: int) -> int:
    """Write U and the offsets for the rows in the mask of `chunk`, and return their number."""
    steps, bitmask, count = tables.steps, tables.row_masks[chunk], 0
    while bitmask:
        i = np.uint64(chunk * CHUNK_ROWS + find_first_lane(bitmask))
        entries = broadcast(steps[CORNER, i]) + OFFSET
        for k in range(4):
            entries += load(LOW_BIT_MASKS, (k, 0)) & steps[k, i]
        store(tables.low_tables, count << LOW_SIDES, entries)
        store(tables.low_tables, (count << LOW_SIDES) + NARROW_LANES, entries + steps[4, i])
        lane = np.int64(i) & NARROW_LANES - 1
        tables.offsets[np.uint64(count)] = (
            np.int64(i) - lane << count_high_sides(dimension)
        ) + lane
        count, bitmask = count + 1, bitmask & (bitmask - 1)
    return count


@inline
def _subtract_sums(values: Singles, vertex: int, sums: Vector, unit: float) -> None:
    store(values, vertex, load(values, vertex) - unsigned_to_float32(sums) * unit)


@inline
def subtract_chunk(tables: Tables, dimension: int, chunk: int, values: Singles) -> None:
    """Subtract the sum over the rows of `chunk` from `values`, for 64 vertices at a time."""
    count, unit = _list_chunk_rows(tables, dimension, chunk), tables.units[chunk]
    for high in range(0, 1 << count_high_sides(dimension), 2):
        first, second = (
            tables.high_tables[high * NARROW_LANES :],
            tables.high_tables[(high + 1) * NARROW_LANES :],
        )
        a0 = a1 = b0 = b1 = broadcast(np.int16(0))
        for t in range(count):
            offset = tables.offsets[np.uint64(t)]
            a, b = broadcast(first[offset]), broadcast(second[offset])
            entries = load(tables.low_tables, t << LOW_SIDES)
            a0, b0 = a0 + subtract_saturating(entries, a), b0 + subtract_saturating(entries, b)
            entries = load(tables.low_tables, (t << LOW_SIDES) + NARROW_LANES)
            a1, b1 = a1 + subtract_saturating(entries, a), b1 + subtract_saturating(entries, b)
        vertex = high << LOW_SIDES
        _subtract_sums(values, vertex, a0, unit)
        _subtract_sums(values, vertex + NARROW_LANES, a1, unit)
        _subtract_sums(values, vertex + 2 * NARROW_LANES, b0, unit)
        _subtract_sums(values, vertex + 3 * NARROW_LANES, b1, unit)
