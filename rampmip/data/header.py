"""Where a table starts, below any titles, and whether its first row names the columns."""

from collections.abc import Callable, Sequence
from statistics import median_high
from typing import NamedTuple

from rampmip.data.cells import MISSING_NUMBER_MARKERS, Row
from rampmip.data.numbers import is_number
from rampmip.errors import InputError


class TableStart(NamedTuple):
    row_index: int  # of the header, or else of the first data row, among the file's non-empty rows
    titles: list[str] | None  # the header's cells
    width: int


def count_filled_cells(cells: Sequence[str]) -> int:
    """Return the number of `cells` up to the last that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_first_full_row(head: Sequence[Row]) -> tuple[int, int]:
    """Return the index of the first row that is as wide as the last rows, and their width."""
    width = median_high(count_filled_cells(cells) for _, cells in head[1:][-3:] or head)
    return next(i for i, (_, cells) in enumerate(head) if count_filled_cells(cells) >= width), width


def find_table_start(
    head: Sequence[Row], header: bool | None, starts_with_quote: Callable[[int], bool]
) -> TableStart:
    """Locate the table among a file's first non-empty rows, `head`.

    `header` is None to detect one. `starts_with_quote` answers for a row number.
    """
    index, width = find_first_full_row(head)
    row_number, cells = head[index]
    # Even with --header, the full row may be data below a header that names fewer columns.
    is_header = header is not False and _is_header(head[index], head[index + 1 :], header)
    if header is not False and not is_header and index > 0:
        titles = head[index - 1][1]
        can_be_header = header or not any(map(is_number, titles))
        if can_be_header and _count_non_blank_cells(titles) > 1:
            if len(titles) == width - 1 and _has_row_labels(head[index:], starts_with_quote):
                return TableStart(index - 1, ["", *titles], width)  # as R's write.table has it
            return TableStart(index - 1, titles, _compute_width(titles, head[index:]))
        if header and len(titles) >= width == 2:
            return TableStart(index - 1, titles, width)
        if header and len(titles) >= width:
            raise InputError(
                f"row {head[index - 1][0]} names 1 of {width} columns, and row {row_number} looks "
                f"like data; name the other columns, or give --skip-rows {row_number - 1}"
            )
    if is_header or header:
        return TableStart(index, cells, _compute_width(cells, head[index + 1 :]))
    # With no header to mark the start, a short row may be truncated data: skip lone words only.
    index = next((i for i, row in enumerate(head[:index]) if not _is_title(row[1])), index)
    return TableStart(index, None, max(count_filled_cells(cells) for _, cells in head[index:]))


def _compute_width(titles: Sequence[str], body: Sequence[Row]) -> int:
    """Count the header's trailing blank cells only where most rows have data below them."""
    body_width = median_high([count_filled_cells(cells) for _, cells in body] or [0])
    return max(count_filled_cells(titles), min(len(titles), body_width))


def _count_non_blank_cells(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_title(cells: Sequence[str]) -> bool:
    return _count_non_blank_cells(cells) == 1 and not any(map(is_number, cells))


def _has_row_labels(body: Sequence[Row], starts_with_quote: Callable[[int], bool]) -> bool:
    labels = [cells[0].strip() for _, cells in body]
    if len(set(labels)) < len(labels):
        return False
    if starts_with_quote(body[0][0]) or not any(map(is_number, labels)):
        return True
    return _is_increasing(labels)


def _is_increasing(cells: Sequence[str]) -> bool:
    """Whether `cells` hold a strictly increasing sequence of at least two natural numbers."""
    is_natural = len(cells) > 1 and all(map(str.isdecimal, cells))
    return is_natural and list(cells) == sorted(set(cells), key=float)


def _is_word(cell: str) -> bool:
    return cell not in MISSING_NUMBER_MARKERS and not is_number(cell)


def _is_header(row: Row, body: Sequence[Row], header: bool | None) -> bool:
    """Whether `row` names the columns of `body`. If that is ambiguous, `header` must say."""
    row_number, cells = row[0], [cell.strip() for cell in row[1][: count_filled_cells(row[1])]]
    # Concatenated files repeat their header.
    rows = [below for _, below in body if below != row[1]]
    columns = [[below[j].strip() for below in rows if j < len(below)] for j in range(len(cells))]
    is_recurring = [bool(cell) and cell in columns[j] for j, cell in enumerate(cells)]
    has_numbers = any(map(is_number, cells))
    if not has_numbers and not any(is_recurring):
        return True
    # A title can be as wide as the table, so judge a column by its last cells.
    tails = [column[len(column) // 2 :] for column in columns]
    words_above_numbers = [
        j
        for j, cell in enumerate(cells)
        if _is_word(cell) and any(map(is_number, tails[j])) and not any(map(_is_word, tails[j]))
    ]
    if not has_numbers:  # a data row of categories has none either
        return bool(words_above_numbers)
    # Features are often named by years, wavelengths or indices, and the label by a word.
    feature_names = [cell for cell in cells[:-1] if cell]
    if words_above_numbers and _is_increasing(feature_names):
        return True
    if header is None and len(rows) > 1 and not any(columns[-1]) and _is_word(cells[-1]):
        raise InputError(
            f"row {row_number} has {len(cells)} cells, more than the rows below it; give "
            f"--skip-rows {row_number} to ignore it, or --no-header if it is data"
        )
    default_names = list(map(str, range(len(feature_names) + 1)))  # as pandas numbers columns
    has_default_names = feature_names == default_names[:-1] and len(cells) > 2
    if has_default_names and (cells[-1] == default_names[-1] or _is_word(cells[-1])):
        if not cells[0] or (not is_recurring[-1] and len(set(columns[-1])) > 1):
            return True
        if is_recurring[-1] and _is_word(cells[-1]):
            return False
        evidence = f"row {row_number} numbers the columns from 0, but could be data"
    elif words_above_numbers:
        j = words_above_numbers[0]
        evidence = (
            f"row {row_number}, column {j + 1}: {cells[j][:40]!r} is not a number, but others are"
        )
    else:
        return False
    if header:
        return True
    raise InputError(
        f"{evidence}; give --header if the row names the columns, --no-header if it is data, "
        f"or --skip-rows {row_number} to ignore it"
    )
