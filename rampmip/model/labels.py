"""Encoding two labels as -1 and +1."""

from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError


def _is_missing(label: Any) -> bool:
    # NaN differs from itself, and pandas' NA returns NA from a comparison.
    return label is None or (label == label) is not True


def _sort_labels(labels: list[Any]) -> list[Any]:
    string_order = sorted(labels, key=str)  # this also orders ties, and strings that parse as NaN
    try:
        return sorted(string_order, key=float)
    except TypeError, ValueError:
        return string_order


def encode_labels(y: Any, row_count: int, positive: Any = None) -> tuple[Floats, tuple[Any, Any]]:
    """Return the `row_count` labels `y` as -1 and +1, and the classes as (negative, positive).

    The greater label (as numbers, else as strings) is +1 unless `positive` names the other.
    """
    # Without dtype=object, NumPy would turn a NaN in a list of strings into the label "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.shape != (row_count,):
        raise InputError(f"y has shape {values.shape}; X has {row_count} rows")
    try:
        distinct = set(values.tolist()) if values.dtype == object else np.unique(values).tolist()
    except TypeError as error:
        raise InputError(f"each label must be one number or one string: {error}") from error
    labels = [label.item() if isinstance(label, np.generic) else label for label in distinct]
    if any(map(_is_missing, labels)):
        raise InputError("y has a missing label")
    labels = _sort_labels(labels)
    if len(labels) != 2:
        preview = ", ".join(map(repr, labels[:5])) + (", ..." if len(labels) > 5 else "")
        class_count = "only one class" if len(labels) == 1 else f"{len(labels)} classes"
        raise InputError(f"the labels have {class_count} ({preview}); exactly two are needed")
    if positive is not None:
        if positive not in labels:
            raise InputError(
                f"the positive label {positive!r} is neither {labels[0]!r} nor {labels[1]!r}"
            )
        if positive == labels[0]:
            labels.reverse()
    return np.where(values == labels[1], 1.0, -1.0), (labels[0], labels[1])
