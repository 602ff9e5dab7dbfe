"""Missing values and categories: the preparation that training and prediction share."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rampmip.arrays import Floats
from rampmip.data.cells import MISSING_MARKERS, MISSING_NUMBER_MARKERS, Cells, format_listing
from rampmip.data.numbers import is_number
from rampmip.data.table import Table
from rampmip.errors import InputError
from rampmip.model.validation import require_size

type Categories = Mapping[int, Sequence[str]]  # the values of each categorical column

MAX_NUMERIC_CATEGORIES = 20  # with more, a word among numbers is an error, not a category


def find_categorical_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """Return those of `columns` that hold categories.

    Categories may include a few integers, as in 2, 4, "more". A column of measurements with a
    stray word stays numeric, so that the word is refused.
    """

    def is_fraction(cell: str) -> bool:
        return ("." in cell or "," in cell) and is_number(cell)

    def is_categorical(values: Collection[str]) -> bool:
        numbers = [value for value in values if is_number(value)]
        has_words = bool(set(values) - set(numbers) - MISSING_NUMBER_MARKERS)
        is_few = len(numbers) <= MAX_NUMERIC_CATEGORIES
        return has_words and is_few and not any(map(is_fraction, numbers))

    declared = {j for j in columns if table.names[j] in table.file.nominal_names}
    candidates = [j for j in columns if not any(map(is_fraction, table.get_head_cells(j)))]
    table.require_size(len(columns))
    texts = table.read_cells([], candidates).texts if candidates else {}
    return [j for j in columns if j in declared or (j in texts and is_categorical(texts[j].values))]


def match_incomplete_rows(
    cells: Cells, markers: Mapping[int, Collection[str]], names: Sequence[str], can_drop: bool
) -> np.ndarray:
    """Return a mask of the rows with a missing value. Unless `can_drop`, there must be none.

    `markers` has, for each text column that counts, the strings that mean a missing value.
    """
    masks = {j: cells.texts[j].match_rows(markers[j]) for j in markers}
    if np.isnan(cells.numbers.sum()):
        masks |= dict(zip(cells.numeric_columns, np.isnan(cells.numbers).T, strict=True))
    is_incomplete = np.zeros(len(cells.row_numbers), dtype=bool)
    for j, mask in masks.items():
        if mask.all():
            raise InputError(f"column {names[j]!r} has only missing values (--drop)")
        is_incomplete |= mask
    if can_drop and is_incomplete.all():
        raise InputError("every row has a missing value; leave out some columns with --drop")
    if not can_drop and is_incomplete.any():
        i = int(is_incomplete.argmax())
        j = min(j for j, mask in masks.items() if mask[i])
        marker = cells.texts[j].get_cell(i) if j in markers else ""
        subject = f"{marker!r} marks a missing value" if marker else "the value is missing"
        raise InputError(
            f"row {cells.row_numbers[i]}, column {names[j]!r}: {subject}; "
            f"--drop-incomplete leaves out such rows "
            f"({is_incomplete.sum():,} of {len(is_incomplete):,})"
        )
    return is_incomplete


def get_category_markers(columns: Collection[int]) -> dict[int, Collection[str]]:
    """Return the `markers` of `match_incomplete_rows` for the categorical `columns`."""
    return dict.fromkeys(columns, MISSING_MARKERS)


def name_indicator(column_name: str, value: str) -> str:
    return f"{column_name}={value}"


def encode_features(
    cells: Cells, columns: Sequence[int], categories: Categories, names: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Return the matrix of `columns` and its names, with a 0/1 feature for each category."""
    if not categories:
        return cells.numbers[:, : len(columns)], [names[j] for j in columns]
    features = []
    for j in columns:
        features += [name_indicator(names[j], v) for v in categories.get(j, ())] or [names[j]]
    try:
        require_size(len(cells.row_numbers), len(features))
    except InputError as error:
        j = max(categories, key=lambda j: len(categories[j]))
        cause = f"--one-hot makes {len(categories[j]):,} features of column {names[j]!r}"
        raise InputError(f"{error}; {cause}") from error
    if len(set(features)) < len(features):
        raise InputError(f"more than one feature is named {max(features, key=features.count)!r}")
    blocks = [
        _encode_column(cells, j, categories[j], names[j])
        if j in categories
        else cells.get_numbers(j)
        for j in columns
    ]
    return np.column_stack(blocks).astype(float, copy=False), features


def _encode_column(cells: Cells, column: int, values: Sequence[str], name: str) -> np.ndarray:
    texts = cells.texts[column]
    indices = {value: index for index, value in enumerate(values)}
    codes = np.array([indices.get(value, -1) for value in texts.values])[texts.codes]
    if codes.min() < 0:
        i = int(codes.argmin())
        raise InputError(
            f"row {cells.row_numbers[i]}, column {name!r}: the category "
            f"{texts.get_cell(i)[:40]!r} was not in the training data, "
            f"which had {format_listing(values)}"
        )
    return codes[:, None] == np.arange(len(values))
