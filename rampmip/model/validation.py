"""Validation of arguments, and the documented limits."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError

MAX_ROWS = 20_000_000
MAX_FEATURES = 2_000
MAX_CELLS = 200_000_000
# Within these, squares and products of cells and options neither overflow nor underflow.
LARGEST = 1e50
SMALLEST = 1e-50


def require_size(row_count: int, feature_count: int) -> None:
    """Raise `InputError` if a matrix of this shape exceeds a limit."""
    for count, limit, unit in (
        (row_count, MAX_ROWS, "rows"),
        (feature_count, MAX_FEATURES, "features"),
        (row_count * feature_count, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"the data have {count:,} {unit}; the limit is {limit:,}")


def require_positive_number(name: str, value: Any) -> float:
    """Return `value` as a float within the limits, or raise `InputError` for argument `name`."""
    if isinstance(value, np.generic):
        value = value.item()  # a narrow float would overflow in the comparison with LARGEST
    is_number: bool = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")
    if not SMALLEST <= value <= LARGEST:
        raise InputError(f"{name} must lie between {SMALLEST:g} and {LARGEST:g}, not {value!r}")
    return float(value)


def require_positive_integer(name: str, value: Any) -> int:
    """Return `value` as an int of at least 1, or raise `InputError` for argument `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}")
    return int(value)


def require_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """Return `value` if it is in `choices`, or raise `InputError` for argument `name`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def to_float_array(name: str, values: Any) -> Floats:
    """Return a C-contiguous float64 copy of `values`, the argument `name`."""
    if hasattr(values, "toarray"):
        require_size(values.shape[0], math.prod(values.shape[1:]))
        values = values.toarray()
    try:
        if np.ma.is_masked(values):
            raise ValueError("it has masked entries")
        values = np.asarray(values)
        if np.iscomplexobj(values):
            raise TypeError("it contains complex numbers")
        return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must contain real numbers only: {error}") from error


def to_feature_matrix(X: Any, names: Sequence[str] | None) -> tuple[Floats, tuple[str, ...]]:
    """Return `X` as a validated matrix, and `names` or else its default column names."""
    if names is None:
        names = getattr(X, "columns", None)
    matrix = to_float_array("X", X)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"X must have rows and at least one column, not shape {matrix.shape}")
    require_size(*matrix.shape)
    feature_count = matrix.shape[1]
    features = (
        tuple(f"x{j + 1}" for j in range(feature_count))
        if names is None
        else tuple(map(str, names))
    )
    if len(features) != feature_count:
        raise InputError(f"{len(features)} feature names were given for {feature_count} columns")
    if not -LARGEST <= matrix.min() <= matrix.max() <= LARGEST:
        row, column = np.argwhere(~(np.abs(matrix) <= LARGEST))[0]
        raise InputError(
            f"row {row + 1}, column {features[column]!r} is {matrix[row, column]}; "
            f"cells must be finite and at most {LARGEST:g} in magnitude"
        )
    return matrix, features


def to_row_weights(weights: Any, row_count: int) -> Floats:
    """Return `weights` as a validated vector of length `row_count`; ones for None."""
    if weights is None:
        return np.ones(row_count)
    values = to_float_array("sample_weight", weights)
    if values.shape != (row_count,):
        raise InputError(f"sample_weight has shape {values.shape}; X has {row_count} rows")
    is_valid = (values == 0) | ((values >= SMALLEST) & (values <= LARGEST))
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        raise InputError(
            f"the weight of row {row + 1} is {values[row]}; "
            f"a weight is 0 or lies between {SMALLEST:g} and {LARGEST:g}"
        )
    if not values.any():
        raise InputError("every weight is zero")
    return values


def to_coefficient_bounds(name: str, bound: Any, feature_count: int, default: float) -> Floats:
    """Return `bound` (None, a number or a list) as a vector of length `feature_count`, with
    `default` for each None. `name` is the argument's name."""
    if bound is None or not np.iterable(bound):
        bound = [bound] * feature_count
    values = to_float_array(name, [default if value is None else value for value in bound])
    if values.shape != (feature_count,):
        raise InputError(f"{name} has {len(values)} entries for {feature_count} features")
    if not ((np.abs(values) <= LARGEST) | (values == default)).all():
        raise InputError(
            f"each entry of {name} must be {default} or at most {LARGEST:g} in magnitude"
        )
    return values
