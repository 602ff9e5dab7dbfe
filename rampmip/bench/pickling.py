"""Pickling a method for a worker process."""

import io
from types import FunctionType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        try:
            return super().reducer_override(obj)
        except NameError:
            if not isinstance(obj, FunctionType):
                raise
        # cloudpickle evaluates annotations, which fails for names imported under TYPE_CHECKING.
        unannotated = FunctionType(
            obj.__code__, obj.__globals__, obj.__name__, obj.__defaults__, obj.__closure__
        )
        unannotated.__kwdefaults__, unannotated.__dict__ = obj.__kwdefaults__, obj.__dict__
        return super().reducer_override(unannotated)


def pickle_method(method: Any) -> bytes:
    """Return `method` pickled by value if it cannot be imported, as in a script or a notebook."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(method)
    return buffer.getvalue()
