"""The frames that a tree already has.

Many cells lie along one flat. A frame does not depend on its cell, so a cell whose undecided rows
are those of an earlier frame, and whose errors cost no less, is bounded by that frame's subtree.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.records import Record

ERROR_COST, CHECKSUM, ROW_FLAGS = range(3)  # the columns of a record
FLAGS_PER_ENTRY = 32
TABLE_SIZE, MAX_RECORD_COUNT = 1 << 18, 4096  # in doubles; in frames
COST_TOLERANCE = 2.0**-42  # relative, for sums in another order; the checker allows 2 ** -40


class TableState(Record):
    record_count: int = 0


class FrameTable(NamedTuple):
    records: Floats  # the one after the last is scratch
    state: TableState


def allocate_frame_table(row_count: int) -> FrameTable:
    """Return an empty table for frames on `row_count` rows."""
    width = ROW_FLAGS + 1 + row_count // FLAGS_PER_ENTRY
    return FrameTable(np.zeros((min(TABLE_SIZE // width, MAX_RECORD_COUNT), width)), TableState())


def load_records(table: FrameTable, data: bytes) -> None:
    """Replace the records of `table` by as many of those in `data` as fit."""
    records = np.frombuffer(data).reshape(-1, table.records.shape[1])[: len(table.records) - 1]
    table.records[: len(records)], table.state.record_count = records, len(records)


@kernel
def has_dominating_frame(table: FrameTable, members: Ints, error_cost: float) -> bool:
    """Return whether `table` has a frame on the rows `members` with at most `error_cost`."""
    record = table.records[table.state.record_count]
    for k in range(len(record)):
        record[k] = 0.0
    record[ERROR_COST] = error_cost
    for i in members:
        record[CHECKSUM] += i * i
        record[ROW_FLAGS + i // FLAGS_PER_ENTRY] += 1 << i % FLAGS_PER_ENTRY
    for index in range(table.state.record_count):
        k = CHECKSUM
        while k < len(record) and table.records[index, k] == record[k]:
            k += 1
        if (
            k == len(record)
            and table.records[index, ERROR_COST] * (1.0 - COST_TOLERANCE) <= error_cost
        ):
            return True
    return False


@inline
def record_last_frame(table: FrameTable) -> None:
    """Add the frame that `has_dominating_frame` was last asked about, if there is room."""
    table.state.record_count = min(table.state.record_count + 1, len(table.records) - 1)
