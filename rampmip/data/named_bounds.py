"""Coefficient bounds that are given by column name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.data.columns import find_columns
from rampmip.data.source import to_column_list
from rampmip.model.validation import to_coefficient_bounds

EVERY_COLUMN = "*"


def resolve_bounds(side: str, bound: Any, signed_columns: Any, features: Sequence[str]) -> Floats:
    """Return the `side` ("lower" or "upper") bound of the coefficient of each of `features`.

    `bound` is what `Problem` takes, or maps columns to numbers. The `signed_columns` have a bound
    of 0 too, and get the tighter of the two.
    """
    named = dict(bound) if isinstance(bound, Mapping) else {}
    common = named.pop(EVERY_COLUMN, None) if isinstance(bound, Mapping) else bound
    infinity, tighten = (-np.inf, np.maximum) if side == "lower" else (np.inf, np.minimum)
    values = to_coefficient_bounds(side, common, len(features), infinity)
    for name, value in named.items():
        indices = find_columns(features, [str(name)])
        values[indices] = to_coefficient_bounds(side, value, 1, infinity)
    for name in to_column_list("a sign constraint", signed_columns):
        selection = slice(None) if name == EVERY_COLUMN else find_columns(features, [name])
        values[selection] = tighten(values[selection], 0.0)
    return values
