"""The detection rules of reader version 1, which must never change.

A stored `source` holds only the options that were given, so rereading its table needs the rules
that were in force. The smaller differences are guarded by `Layout.is_version_1` where they apply.
"""

from collections.abc import Sequence

from rampmip.data.cells import Row
from rampmip.data.header import TableStart, count_filled_cells, find_first_full_row
from rampmip.data.numbers import is_number

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp1250"),
)
MISSING_LABELS = frozenset(("", "nan", "NaN"))


def find_table_start(head: Sequence[Row], header: bool | None) -> TableStart:
    """Locate the table among the first rows, `head`, of a file that version 1 accepted."""
    index, _ = find_first_full_row(head)
    numeric = list(map(is_number, cells := head[index][1]))
    has_word_above_number = any(
        cell.strip() and not numeric[j] and j < len(below) and is_number(below[j])
        for j, cell in enumerate(cells)
        for _, below in head[1:][-3:]
    )
    has_header = (has_word_above_number or not any(numeric)) if header is None else header
    if not has_header:
        for earlier_index, (_, cells) in enumerate(head[:index]):
            has_number = any(map(is_number, cells))
            if has_number or sum(bool(cell.strip()) for cell in cells) > 1:
                index, has_header = earlier_index, header is None and not has_number
                break
    defining_rows = head[index : index + 1] if has_header else head[index:]
    width = max(count_filled_cells(cells) for _, cells in defining_rows)
    return TableStart(index, head[index][1] if has_header else None, width)
