"""The 16-bit sums over a box's vertices, against NumPy in 64 bits."""

import numpy as np
import pytest

from rampmip.compiled.jit import entry
from rampmip.compiled.simd import NARROW_LANES, aligned_zeros
from rampmip.tree.vertex.cell import MAX_DIMENSION, MIN_DIMENSION
from rampmip.tree.vertex.tables import (
    CHUNK_ROWS,
    CORNER,
    MAX_CHUNK_SUM,
    MAX_ROW_RANGE,
    MIN_SIDES,
    allocate_tables,
    subtract_chunk,
    write_high_table,
)

DIMENSIONS = MIN_DIMENSION, MIN_SIDES, 7, 11, MAX_DIMENSION


@entry
def subtract_second_chunk(tables, dimension, values):
    for i in range(CHUNK_ROWS, 2 * CHUNK_ROWS, NARROW_LANES):
        write_high_table(tables, dimension, i)
    subtract_chunk(tables, dimension, 1, values)


def check_chunk(corners, steps, is_listed):
    """Compare the sums of the rows that are `is_listed`, and return the largest."""
    dimension = len(steps)
    tables = allocate_tables(dimension, 2 * CHUNK_ROWS)
    tables.steps[:dimension, CHUNK_ROWS:], tables.steps[CORNER, CHUNK_ROWS:] = steps, corners
    tables.units[1] = 0.5
    tables.row_masks[1] = np.packbits(is_listed, bitorder="little").view("<i8")[0]
    values = aligned_zeros(1 << max(dimension, MIN_SIDES), dtype=np.float32)
    subtract_second_chunk(tables, dimension, values)
    bits = np.arange(1 << dimension)[:, None] >> np.arange(dimension) & 1
    expected = np.maximum(corners + bits @ steps, 0) @ is_listed
    np.testing.assert_array_equal(values[: 1 << dimension], -0.5 * expected)
    return expected.max()


@pytest.mark.parametrize("dimension", DIMENSIONS)
@pytest.mark.parametrize("listed_fraction", [0.0, 0.3, 1.0])
def test_random_rows_have_exact_sums(dimension, listed_fraction):
    rng = np.random.default_rng(dimension)
    steps = rng.integers(-2_000, 2_000, (dimension, CHUNK_ROWS))
    corners = rng.integers(0, 1_000, CHUNK_ROWS) - np.maximum(steps, 0).sum(axis=0)
    max_sum = check_chunk(corners, steps, rng.random(CHUNK_ROWS) < listed_fraction)
    assert (max_sum > 0) == (listed_fraction > 0)


@pytest.mark.parametrize("dimension", DIMENSIONS)
@pytest.mark.parametrize("sides", [slice(1), slice(-1, None), slice(None)], ids=str)
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("row_count", [4, CHUNK_ROWS])
def test_rows_at_both_limits_do_not_wrap_around(dimension, sides, sign, row_count):
    """All rows peak at one vertex, and each of their terms is rounded up by a whole unit."""
    steps = np.zeros((dimension, CHUNK_ROWS), int)
    steps[sides] = sign * (2 * int(MAX_ROW_RANGE) // len(steps[sides]))
    corners = int(MAX_CHUNK_SUM) // row_count - np.maximum(steps, 0).sum(axis=0)
    is_listed = np.arange(CHUNK_ROWS) >= CHUNK_ROWS - row_count
    assert check_chunk(corners + 1, steps + 1, is_listed) > MAX_CHUNK_SUM
