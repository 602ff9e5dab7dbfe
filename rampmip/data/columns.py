"""Which columns are the features, the target, the weights and the row labels."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.data.cells import Cells, format_listing
from rampmip.data.numbers import is_number
from rampmip.data.source import Source
from rampmip.data.table import Table
from rampmip.errors import InputError

# pandas gives these names to a saved index that it reads back as data.
_SAVED_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*")
_UNNAMED_COLUMN_NAME = re.compile(r"Unnamed: \d+")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|idx|index|level_\d|row ?(names?)?|s?no\.?|nr\.?|#|\.\.\.1)"
    r"|.*[a-z]I[dD]"
)
MIN_IDENTIFIER_ROWS = 10  # in fewer rows, a feature's values are distinct or consecutive by chance
MIN_IDENTIFIER_FRACTION = 0.9  # of the rows that have distinct values
TARGET_NAMES = frozenset(("label", "labels", "target"))
# These also name features, so they suggest a target only if the column has two values.
BINARY_TARGET_NAMES = frozenset(("class", "y", "outcome", "response", "diagnosis"))


def find_column(names: Sequence[str], column: str | int) -> int:
    """Return the index in `names` of `column`: a name or, failing that, a number from 1."""
    name = str(column).strip()
    if names.count(name) > 1:
        raise InputError(f"{names.count(name)} columns are named {name!r}")
    if name in names:
        return names.index(name)
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise InputError(f"there is no column {name!r} among {format_listing(names)}")


def find_columns(names: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Apply `find_column` to each of `columns`, where an entry may be a comma-separated list."""
    entries = ([entry] if entry in names else entry.split(",") for entry in columns)
    return [find_column(names, column) for column in chain.from_iterable(entries)]


class ColumnRoles(NamedTuple):
    """Indices of a table's columns."""

    features: list[int]
    target: int
    weight: int | None
    row_labels: list[int]
    unused: list[int]  # all other columns


def assign_roles(table: Table, source: Source) -> ColumnRoles:
    """Give each column of `table` the role that `source` asks for."""
    names = table.names
    if table.file.libsvm and not table.file.libsvm.has_labels:
        raise InputError(
            "the rows start with index:value or label:weight, not with a label; "
            "for weights, use CSV and --weight"
        )
    if len(names) < 2:
        raise InputError("only one column was found; give --separator if there are more")
    target_name = table.file.target_name if source.target is None else source.target
    target = len(names) - 1 if target_name is None else find_column(names, target_name)
    weight = None if source.weight is None else find_column(names, source.weight)
    selected, dropped, kept = (
        find_columns(names, columns) for columns in (source.columns, source.drop, source.keep)
    )
    if target in [weight, *dropped, *selected, *kept]:
        raise InputError(
            f"column {names[target]!r} is the target, so it cannot be a weight, a feature or "
            "dropped; --target names another"
        )
    for j, name in enumerate(names):
        if name.lower() in TARGET_NAMES and j not in [weight, *dropped] and not source.is_version_1:
            _refuse_default_target(table, source, j)
    assigned = {target, weight, *selected, *kept}
    row_labels = [] if source.is_version_1 else _find_index_columns(table)
    row_labels = [j for j in row_labels if j not in assigned]
    excluded = {target, weight, *dropped, *row_labels}
    features = [j for j in selected or range(len(names)) if j not in excluded]
    if not features:
        raise InputError("no feature columns are left; name them with --columns")
    [(name, count)] = Counter(names[j] for j in features).most_common(1)
    if count > 1:
        raise InputError(f"more than one feature is named {name!r}")
    unused = sorted(set(range(len(names))) - {target, weight, *features, *row_labels})
    if table.row_label_column is not None:
        row_labels.insert(0, table.row_label_column)
    return ColumnRoles(features, target, weight, row_labels, unused)


def _refuse_default_target(table: Table, source: Source, likely_target: int) -> None:
    last_name = table.names[-1]
    is_default = source.target is None and table.file.target_name is None
    if is_default and last_name.lower() not in TARGET_NAMES | BINARY_TARGET_NAMES:
        raise InputError(
            f"the target is the last column, {last_name!r}, but another is named "
            f"{table.names[likely_target]!r}; name the target with --target"
        )


def _find_index_columns(table: Table) -> list[int]:
    """Find the levels of a saved index: they lead the table, and have no name."""
    if not table.has_header:
        return []

    def is_unnamed(j: int) -> bool:
        return j in table.unnamed_columns or bool(_UNNAMED_COLUMN_NAME.fullmatch(table.names[j]))

    columns = range(len(table.names))
    saved = [j for j in columns if _SAVED_INDEX_NAME.fullmatch(table.names[j])]
    return sorted({*takewhile(is_unnamed, columns), *saved})


def find_row_label_columns(table: Table, roles: ColumnRoles) -> list[int]:
    """Return the row labels; without any, the first unused column that could identify rows."""

    def can_identify_rows(column: int) -> bool:
        cells = table.get_head_cells(column)
        is_measurement = any(is_number(cell) and not cell.isdecimal() for cell in cells)
        return len(set(cells)) == len(cells) and not is_measurement

    return roles.row_labels or [j for j in roles.unused if can_identify_rows(j)][:1]


def refuse_ambiguous_roles(table: Table, roles: ColumnRoles, cells: Cells, source: Source) -> None:
    """Raise InputError if a default feature is probably the target, or a row identifier."""
    names = table.names
    for j in roles.features:
        if names[j].lower() in BINARY_TARGET_NAMES and _count_values(cells, j) == 2:
            _refuse_default_target(table, source, j)
    requested = find_columns(names, [*source.columns, *source.keep])
    for j in roles.features:
        if j not in requested and len(roles.features) > 1 and _is_identifier(cells, j, names[j]):
            raise InputError(
                f"column {names[j]!r} looks like a row identifier; "
                "leave it out with --drop, or use it as a feature with --keep"
            )


def _count_values(cells: Cells, column: int) -> int:
    if column in cells.texts:
        return len(cells.texts[column].values)
    numbers = cells.get_numbers(column)
    return len(np.unique(numbers[~np.isnan(numbers)]))


def _is_identifier(cells: Cells, column: int, name: str) -> bool:
    row_count = len(cells.row_numbers)
    min_value_count = MIN_IDENTIFIER_FRACTION * row_count
    if column in cells.texts:
        return row_count >= MIN_IDENTIFIER_ROWS and _count_values(cells, column) > min_value_count
    numbers = cells.get_numbers(column)
    if not _is_integral(numbers[:MIN_IDENTIFIER_ROWS]) or not _is_integral(numbers):
        return False
    if _IDENTIFIER_NAME.fullmatch(name):
        return _count_values(cells, column) >= min_value_count
    is_serial = np.ptp(numbers) == row_count - 1 and _count_values(cells, column) == row_count
    return bool(is_serial) and row_count >= MIN_IDENTIFIER_ROWS


def _is_integral(numbers: Floats) -> bool:
    return bool((numbers == np.floor(numbers)).all())
