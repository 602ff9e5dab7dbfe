"""What was read from a file and what was left out, for the report."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rampmip.arrays import Ints
from rampmip.data.columns import ColumnRoles
from rampmip.data.source import Source
from rampmip.data.table import Table

MAX_LISTED = 200  # names or row ranges for each reason; the count is always complete


def summarize_table(
    table: Table,
    roles: ColumnRoles,
    source: Source,
    omitted_rows: Mapping[str, Ints],
    other_labels: Collection[str],
) -> dict[str, Any]:
    """Return the `table` entry of a stored source. `omitted_rows` maps reasons to row numbers,
    and `other_labels` are those of the classes that were left out."""
    names = [*table.names, ""]  # the last is that of an unnamed first column
    rows = {
        "skip_rows": np.arange(1, source.skip_rows + 1),
        "title": np.array(table.title_rows),
        **omitted_rows,
    }
    columns = {"row_labels": roles.row_labels, "unused": roles.unused}
    return {
        "target": names[roles.target],
        "weight": None if roles.weight is None else names[roles.weight],
        "sheet": table.file.sheet,
        "encoding": table.file.encoding,
        "zero_based": "x0" in names,
        "omitted_rows": {
            reason: summarize_rows(row_numbers)
            for reason, row_numbers in rows.items()
            if len(row_numbers)
        },
        "omitted_classes": {"count": len(other_labels), "names": sorted(other_labels)[:MAX_LISTED]},
        "omitted_columns": {
            reason: {"count": len(indices), "names": [names[j] for j in indices[:MAX_LISTED]]}
            for reason, indices in columns.items()
            if indices
        },
    }


def summarize_rows(row_numbers: Ints) -> dict[str, Any]:
    """Return the count of the sorted, non-empty `row_numbers`, and their inclusive ranges."""
    breaks = np.flatnonzero(np.diff(row_numbers) > 1)
    firsts: Sequence[int] = row_numbers[np.r_[0, breaks + 1][:MAX_LISTED]].tolist()
    lasts: Sequence[int] = row_numbers[np.r_[breaks, -1][:MAX_LISTED]].tolist()
    return {"count": len(row_numbers), "ranges": list(map(list, zip(firsts, lasts, strict=True)))}
