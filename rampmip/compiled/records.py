"""Mutable records of scalars that Python and kernels share, with fields that mypy checks."""

from annotationlib import get_annotations
from collections.abc import Sequence
from functools import cache
from typing import Any, Self, cast, dataclass_transform

import numpy as np


@dataclass_transform(kw_only_default=True)
class Record:
    """Declare a subclass like a dataclass, with fields of type float, int, bool or a NumPy scalar.

    Calling it returns a NumPy structured scalar, which a kernel receives by reference. So a
    subclass has no methods, and no field may be named like an attribute of NumPy's scalars.
    """

    def __new__(cls, **values: Any) -> Self:
        dtype = _get_dtype(cast(type, cls))
        fields = [values[name] if name in values else getattr(cls, name) for name in dtype.names]
        return cast(Self, np.array([tuple(fields)], dtype)[0])


class _Scalar(np.void):  # type: ignore[misc]  # as numpy.record does
    """Gives fields as attributes, several times faster than `numpy.record`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except ValueError, IndexError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


@cache
def _get_dtype(record_type: type) -> Any:
    return np.dtype((_Scalar, np.dtype(list(get_annotations(record_type).items()), align=True)))


def allocate_records[T: Record](record_type: type[T], count: int) -> Sequence[T]:
    """Return an array of `count` records of `record_type`, with every field zero."""
    return cast(Sequence[T], np.zeros(count, _get_dtype(cast(type, record_type))))
