"""Reading new rows as a saved result's training data were read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.data import preparation
from rampmip.data.columns import find_columns
from rampmip.data.opening import prefix_errors_with_path
from rampmip.data.reading import FileRows
from rampmip.data.results import SavedResult
from rampmip.data.source import Layout
from rampmip.data.table import Table
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.model.validation import require_size


class NewRows(NamedTuple):
    X: Floats  # with the result's features, before any scaling
    rows: FileRows
    incomplete_row_numbers: Ints  # of the rows that were left out


def read_new_rows(
    path: PathLike, layout: Layout, result: SavedResult, keep: Sequence[str], drop_incomplete: bool
) -> NewRows:
    """Read the features of `result` from `path`, and the columns in `keep` as row labels.

    Rows with a missing feature are left out if `drop_incomplete`, or if training did so. Under
    `max_features`, only the columns of the chosen features are read; the other features are 0.
    """
    source = result.source or {}
    column_of_indicator = {
        preparation.name_indicator(name, value): name
        for name, values in result.categories.items()
        for value in values
    }
    has_budget = result.settings.get("max_features") is not None
    used_features = (has_budget and result.selected_features) or result.features
    required = list(dict.fromkeys(column_of_indicator.get(name, name) for name in used_features))
    with prefix_errors_with_path(path):
        table = Table(path, layout)
        names = table.names
        if table.file.libsvm:
            _require_same_index_base(table.file.libsvm.indices, result.features, source)
            # A LIBSVM file never mentions a feature that is always zero.
            required = [name for name in required if name in names or not _is_index_name(name)]
        if absent := [name for name in required if name not in names]:
            raise InputError(f"there is no column {absent[0]!r}, which the result needs")
        columns, kept = find_columns(names, required), find_columns(names, keep)
        categories = {
            j: result.categories[names[j]] for j in columns if names[j] in result.categories
        }
        cells = table.read_cells([j for j in columns if j not in categories], [*categories, *kept])
        cells = cells.normalize_texts(categories)
        can_drop = drop_incomplete or source.get("drop_incomplete") is True
        markers = preparation.get_category_markers(categories)
        is_incomplete = preparation.match_incomplete_rows(cells, markers, names, can_drop)
        incomplete_row_numbers = cells.row_numbers[is_incomplete]
        cells = cells.select_rows(~is_incomplete)
        matrix, features = preparation.encode_features(cells, columns, categories, names)
        require_size(len(matrix), len(result.features))
    X = np.zeros((len(matrix), len(result.features)))
    X[:, [result.features.index(name) for name in features]] = matrix
    rows = FileRows(cells.row_numbers, [(names[j], cells.texts[j]) for j in kept])
    return NewRows(X, rows, incomplete_row_numbers)


def _is_index_name(name: str) -> bool:
    return re.fullmatch(r"x\d+", name) is not None


def _require_same_index_base(
    indices: Sequence[int], features: Sequence[str], source: Mapping[str, Any]
) -> None:
    """Refuse LIBSVM `indices` that start at 0 if those in training did not, or vice versa."""
    uses_all_columns = not (source.get("columns") or source.get("drop"))
    if isinstance(summary := source.get("table"), Mapping):
        can_have_index_0 = summary.get("zero_based")
    else:
        can_have_index_0 = "x0" in features or not uses_all_columns
    if indices[0] == 0 and not can_have_index_0:
        raise InputError("the file has index 0, but the result has no feature 'x0'")
    is_shifted = indices[0] > 0 and f"x{indices[-1]}" not in features
    if is_shifted and uses_all_columns and "x0" in features:
        raise InputError(
            f"the file's indices run from 1 to {indices[-1]}, but the result's start at 0, "
            f"and it has no feature 'x{indices[-1]}'"
        )
