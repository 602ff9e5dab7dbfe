"""From a file to a problem."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.data import preparation
from rampmip.data.cells import Cells, TextColumn
from rampmip.data.columns import assign_roles, find_row_label_columns, refuse_ambiguous_roles
from rampmip.data.labels import ClassSelection, Label
from rampmip.data.named_bounds import resolve_bounds
from rampmip.data.opening import prefix_errors_with_path
from rampmip.data.source import Source
from rampmip.data.standardization import Standardization
from rampmip.data.summary import summarize_table
from rampmip.data.table import Table
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.model import validation
from rampmip.model.problem import Problem

SETTINGS = {
    *("loss", "norm", "radius", "C", "margin", "cap"),
    *("fit_intercept", "lower", "upper", "max_features"),
}


class FileRows(NamedTuple):
    """How the file identifies each row of a problem."""

    numbers: Ints  # from 1
    labels: list[tuple[str, TextColumn]]  # columns of row labels, with their names

    def select_rows(self, indices: Ints) -> FileRows:
        labels = [(name, column.select_rows(indices)) for name, column in self.labels]
        return FileRows(self.numbers[indices], labels)


class Dataset(NamedTuple):
    """A file's prepared numbers, before any scaling."""

    X: Floats
    labels: Any
    positive: Label | None
    weights: Floats
    features: list[str]
    rows: FileRows
    source: Source
    derived: dict[str, Any]  # further entries of the stored source


def read_problem(path: PathLike, **options: Any) -> Problem:
    """Read a CSV, Excel, LIBSVM or ARFF file. The problem's `source` records how it was read.

    Args:
        path: The file, which may be compressed.
        **options: The fields of `Source` and the options of `Problem`. `lower` and `upper` may
            map column names to bounds; `nonnegative` and `nonpositive` list columns.
    """
    return build_problem(read_dataset(path, Source.from_options(options)), options)


def read_again(path: PathLike, source: Mapping[str, Any] | None, **settings: Any) -> Problem:
    """Read a file as an earlier problem was read, under the reader version of that time.

    Args:
        path: The file.
        source: That problem's `source`. It may be untrusted: the options are validated, and the
            categories and the scaling are computed again.
        **settings: That problem's `settings`.
    """
    if not isinstance(source, Mapping | None) or not settings.keys() <= SETTINGS:
        raise InputError("the stored description of the problem is corrupt")
    options = {"reader_version": 1, **(source or {})}
    return build_problem(read_dataset(path, Source.from_options(options)), settings)


def read_dataset(path: PathLike, source: Source, with_row_labels: bool = False) -> Dataset:
    """Read and prepare `path` as `source` says; its row labels too, if `with_row_labels`."""
    with prefix_errors_with_path(path):
        table = Table(path, source)
    sheet = table.file.sheet
    with prefix_errors_with_path(path if sheet is None else f"{path}, sheet {sheet!r}"):
        return _prepare_dataset(table, source, with_row_labels)


def _prepare_dataset(table: Table, source: Source, with_row_labels: bool) -> Dataset:
    names, roles = table.names, assign_roles(table, source)
    validation.require_size(1, len(roles.features))
    categorical = (
        preparation.find_categorical_columns(table, roles.features) if source.one_hot else []
    )
    numeric = [j for j in [*roles.features, roles.weight] if j is not None and j not in categorical]
    row_labels = find_row_label_columns(table, roles) if with_row_labels else []
    cells = table.read_cells(numeric, [roles.target, *categorical, *row_labels])
    if not source.is_version_1:
        cells = cells.normalize_texts([roles.target, *categorical])
        refuse_ambiguous_roles(table, roles, cells, source)

    classes = ClassSelection.from_source(source, cells.texts[roles.target], names[roles.target])
    other_labels = classes.find_other_labels(cells.texts[roles.target])
    is_other_class = cells.texts[roles.target].match_rows(other_labels)
    omitted_rows = {"other_class": cells.row_numbers[is_other_class]}
    cells = cells.select_rows(~is_other_class)
    markers = preparation.get_category_markers(categorical)
    markers[roles.target] = classes.missing_markers
    is_incomplete = preparation.match_incomplete_rows(cells, markers, names, source.drop_incomplete)
    omitted_rows["incomplete"] = cells.row_numbers[is_incomplete]
    cells = cells.select_rows(~is_incomplete)

    labels = classes.read_labels(
        cells.texts[roles.target], cells.row_numbers, names[roles.target], table.has_header
    )
    categories = {j: sorted(cells.texts[j].values) for j in categorical}
    X, features = preparation.encode_features(cells, roles.features, categories, names)
    derived = {
        "categories": {names[j]: values for j, values in categories.items()},
        "table": summarize_table(table, roles, source, omitted_rows, other_labels),
    }
    label_names = [*names, "row_label"]  # the last is for an unnamed first column
    rows = FileRows(cells.row_numbers, [(label_names[j], cells.texts[j]) for j in row_labels])
    weights = _read_weights(cells, roles.weight, names)
    return Dataset(X, labels, classes.positive, weights, features, rows, source, derived)


def _read_weights(cells: Cells, column: int | None, names: list[str]) -> Floats:
    if column is None:
        return np.ones(len(cells.row_numbers))
    weights = cells.get_numbers(column)
    if weights.min() < 0:
        row_number = cells.row_numbers[np.argmax(weights < 0)]
        raise InputError(f"row {row_number}, column {names[column]!r}: a weight cannot be negative")
    return validation.to_row_weights(weights, len(weights))


def build_problem(data: Dataset, options: Mapping[str, Any]) -> Problem:
    """Return the problem on `data`. Those `options` that are fields of `Source` are ignored."""
    source = data.source
    settings = {name: value for name, value in options.items() if name not in vars(source)}
    for side, sign in (("lower", "nonnegative"), ("upper", "nonpositive")):
        settings[side] = resolve_bounds(
            side, settings.get(side), settings.pop(sign, ()), data.features
        )
    scaling = Standardization.fit_as_requested(vars(source), data.X, data.weights, settings)
    problem = Problem(
        scaling.scale_rows(data.X) if scaling else data.X,
        data.labels,
        sample_weight=data.weights,
        class_weight=source.class_weight,
        positive=data.positive,
        features=data.features,
        **settings,
    )
    stored_scaling = {"standardization": scaling.to_json() if scaling else None}
    problem.source = vars(source) | stored_scaling | data.derived
    return problem
