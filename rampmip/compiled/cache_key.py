"""The key under which a kernel's machine code is cached.

numba's own key misses edits to a callee's file or to an imported constant. This one follows the
global names of an entry to every function and constant that is compiled into it. It contains no
path and no modification time, so equal sources share their machine code wherever they are.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import types


@cache
def hash_source_file(filename: str) -> str:
    """The SHA-256 of the file `filename` when first asked. The decorators ask during the import,
    so that a later edit cannot store the old code under the new key."""
    return hashlib.sha256(Path(filename).read_bytes()).hexdigest()


def _list_names(code: CodeType) -> list[str]:
    """The global and attribute names in `code`, nested functions included."""
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _list_names(inner))]


def _list_references(function: FunctionType, packages: set[str]) -> list[Any]:
    """The objects that `function` refers to, directly or through a module of `packages`."""
    names, namespaces = _list_names(function.__code__), [function.__globals__]
    references = [function.__defaults__, *(c.cell_contents for c in function.__closure__ or ())]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                references.append(value)
            elif value.__name__.partition(".")[0] in packages and all(
                vars(value) is not other for other in namespaces
            ):
                namespaces.append(vars(value))
    return references


def _describe_value(value: Any, packages: set[str], visited: set[Any]) -> Iterator[str]:
    """Strings that change whenever the machine code generated from `value` could."""
    parts: Iterable[Any] = ()
    if isinstance(value, types.BaseTuple):  # an argument's type, whose name omits the field names
        parts = [getattr(value, "instance_class", None), *value.types]
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items"
        parts = [type(value), *value]
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', ())}"
        parts = getattr(value, "_field_defaults", {}).values()
        if isinstance(value, EnumType):
            parts = value.__members__.values()
    elif isinstance(function := inspect.unwrap(value), FunctionType):
        yield f"{function.__module__}.{function.__qualname__}"
        if function.__module__.partition(".")[0] in packages and function not in visited:
            visited.add(function)
            yield hash_source_file(function.__code__.co_filename)
            parts = _list_references(function, packages)
    else:
        yield repr(value)
    for part in parts:
        yield from _describe_value(part, packages, visited)


def compute_cache_key(
    function: Callable[..., Any], argument_types: tuple[Any, ...], settings: tuple[Any, ...]
) -> str:
    """Hash everything that decides an entry's machine code.

    Args:
        function: The entry, as a Python function.
        argument_types: numba's types of its arguments.
        settings: The processor and the compiler's options.
    """
    versions = sys.implementation.cache_tag, np.__version__, numba.__version__, llvmlite.__version__
    packages = {name.partition(".")[0] for name in (__name__, function.__module__)}
    description = _describe_value((versions, settings, argument_types, function), packages, set())
    return hashlib.sha256("\n".join(description).encode()).hexdigest()
