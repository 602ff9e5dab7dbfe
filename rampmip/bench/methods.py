"""What can be benchmarked: callables, estimators, and tables of coefficients."""

import hashlib
import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from rampmip.bench.calls import MethodReference, MethodSource, is_estimator
from rampmip.bench.coefficients import CoefficientTable
from rampmip.bench.method_results import Outcome, TracedValue
from rampmip.bench.pickling import pickle_method
from rampmip.bench.worker import WorkerProcess
from rampmip.errors import InputError
from rampmip.heuristics import BASELINES, baseline
from rampmip.model.problem import Problem
lazy from rampmip.solver.pipeline import solve

EXACT = "exact"  # the name of the exact solver as a method


@dataclass(frozen=True)
class Method:
    name: str
    definition_digest: str  # of the visible definition: not of the modules that it imports
    source: MethodSource | CoefficientTable
    is_user_code: bool = False


def compute_digest(content: str | bytes) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def solve_exactly(problem: Problem, time_limit: float) -> TracedValue:
    result = solve(problem, time_limit=time_limit, threads=1)
    first_of_each_objective = (
        next(run) for _, run in groupby(result.trace, attrgetter("objective"))
    )
    return TracedValue(result, [[each.seconds, each.objective] for each in first_of_each_objective])


def _describe_callable(function: Any) -> str:
    """Return the source of a callable's module or, in a script or a notebook, of the callable."""
    if isinstance(function, partial):
        return f"{_describe_callable(function.func)} {function.args} {function.keywords}"
    if is_estimator(function):
        return repr(function if isinstance(function, type) else (function, function.get_params()))
    if not inspect.isfunction(function):
        # A pickle holds an object's state, but only the name of its class.
        code = getattr(function, "__func__", type(function).__call__)
        source = _describe_callable(code) if inspect.isfunction(code) else ""
        return f"{pickle_method(function)!r} {source}"
    module = None if function.__module__ == "__main__" else inspect.getmodule(function)
    plain_types = (bool, int, float, str, tuple, list, dict)
    captured = inspect.getclosurevars(function).nonlocals.values()
    values = [function.__defaults__, *(each for each in captured if isinstance(each, plain_types))]
    try:
        return f"{function.__qualname__} {values} {inspect.getsource(module or function)}"
    except OSError, TypeError:  # typed at a prompt, so there is no source
        return f"{values} {function.__code__.co_code!r} {function.__code__.co_consts}"


def _create_from_reference(text: str, name: str) -> Method:
    """Create a method from `module:function` or `path/to/file.py:function`."""
    module, _, attribute = text.rpartition(":")
    path = Path(module if module.endswith(".py") else f"{module}.py").resolve()
    if path.is_file():
        reference, code = MethodReference(str(path.parent), path.name, attribute), path.read_bytes()
    elif module.endswith(".py"):
        raise InputError(f"cannot load {text}: there is no file {module}")
    else:
        reference, code = MethodReference(str(Path.cwd()), module, attribute), b""
    worker = WorkerProcess(sys.path)
    try:
        result = worker.send_request(reference)
    finally:
        worker.kill_process()
    if result.outcome != Outcome.OK:
        raise InputError(f"cannot load {text}: {result.message or result.outcome}")
    return Method(name, compute_digest(f"{reference} {code!r}"), reference, is_user_code=True)


def _create_from_object(method: Any, name: str) -> Method:
    if not (callable(method) or is_estimator(method)):
        raise InputError(f"the method {name!r} is not callable")
    try:
        pickled = pickle_method(method)
    except Exception as error:  # unpicklable objects raise many types of error
        raise InputError(f"the method {name!r} cannot be sent to a process: {error}") from error
    return Method(name, compute_digest(_describe_callable(method)), pickled, is_user_code=True)


def _create_method(method: Any, name: str) -> Method:
    if not isinstance(method, str | os.PathLike):
        return _create_from_object(method, name)
    text = os.fspath(method)
    if text == EXACT or text in BASELINES:
        function = solve_exactly if text == EXACT else baseline(text)
        return Method(name, compute_digest(text), pickle_method(function))
    if text.lower().endswith(".csv"):
        table = CoefficientTable(text)
        return Method(name, compute_digest(repr(table.results)), table)
    if ":" not in text:
        raise InputError(
            f"{text!r} is not module:function, a .csv file of coefficients, {EXACT} or a baseline "
            f"({', '.join(BASELINES)})"
        )
    return _create_from_reference(text, name)


def _get_short_name(method: Any) -> str:
    if not isinstance(method, str | os.PathLike):
        return getattr(method, "__name__", type(method).__name__)
    path = Path(method)
    return path.stem if path.suffix.lower() == ".csv" else path.name.replace(".py:", ":")


def _name_methods(methods: Any) -> list[tuple[Any, str]]:
    """Files whose short names collide are named by their paths."""
    if isinstance(methods, Mapping):
        return [(method, str(name)) for name, method in methods.items()]
    listed = methods if isinstance(methods, list | tuple) else [methods]
    counts = Counter(map(_get_short_name, listed))
    return [
        (each, str(each) if counts[name] > 1 and isinstance(each, str | os.PathLike) else name)
        for each, name in zip(listed, map(_get_short_name, listed), strict=True)
    ]


def collect_methods(methods: Any, baselines: Iterable[str]) -> list[Method]:
    """Return `methods` (one, a list, or a mapping from names), followed by the `baselines`."""
    by_name: dict[str, Method] = {}
    for definition, name in [*_name_methods(methods), *((name, name) for name in baselines)]:
        method = _create_method(definition, name)
        if by_name.setdefault(name, method) != method:
            raise InputError(f"two methods are called {name!r}; give one another name")
    if not by_name:
        raise InputError("there is no method to benchmark")
    return list(by_name.values())
