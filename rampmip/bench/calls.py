"""Loading a method and binding its arguments. Only worker processes import users' modules."""

import importlib.util
import inspect
import pickle
import sys
from annotationlib import Format
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

lazy from sklearn.base import clone

from rampmip.model.problem import Problem

# A method that polls the clock returns just after its time_limit, by at most this much.
OVERRUN_FRACTION, OVERRUN_SECONDS = 0.1, 0.25


class MethodReference(NamedTuple):
    """An attribute of a module that is imported with `directory` first on `sys.path`."""

    directory: str
    module: str  # a dotted name, or the name of a .py file in `directory`
    attribute: str


type MethodSource = MethodReference | bytes  # the bytes are a callable that the harness pickled


class Call(NamedTuple):
    source: MethodSource
    problem: Problem
    seed: int
    time_limit: float
    warm_up_timeout: float | None = None  # set for the untimed first call


@cache
def _import_file(path: Path) -> ModuleType:
    """Import `path` itself, even if another module of its name is already imported."""
    name = path.stem
    if name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name = f"_benchmarked_{name}"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_estimator(method: Any) -> bool:
    return hasattr(method, "fit") and hasattr(method, "get_params")


def load_method(source: MethodSource) -> Any:
    """Return the callable or estimator that `source` describes."""
    if isinstance(source, bytes):
        return pickle.loads(source)
    if sys.path[0] != source.directory:
        sys.path.insert(0, source.directory)
    if source.module.endswith(".py"):
        module = _import_file(Path(source.directory, source.module))
    else:
        module = importlib.import_module(source.module)
    method = attrgetter(source.attribute)(module)
    if not (callable(method) or is_estimator(method)):
        raise TypeError(f"{source.attribute} is not callable")
    return method


def _bind_estimator(estimator: Any, call: Call) -> tuple[Callable[[], Any], bool]:
    estimator = estimator() if isinstance(estimator, type) else clone(estimator)
    parameters, problem = estimator.get_params(deep=False), call.problem
    for name, value in (("random_state", call.seed), ("time_limit", call.time_limit)):
        if name in parameters and parameters[name] is None:
            estimator.set_params(**{name: value})
    keywords = {} if (problem.weights == 1).all() else {"sample_weight": problem.weights}
    return partial(estimator.fit, problem.X, problem.y, **keywords), "time_limit" in parameters


def _bind_function(function: Any, call: Call) -> tuple[Callable[[], Any], bool]:
    # Evaluating annotations would fail for names that are imported under TYPE_CHECKING.
    signature = inspect.signature(function, annotation_format=Format.STRING)
    keywords: dict[str, Any] = {"seed": call.seed} if "seed" in signature.parameters else {}
    has_time_limit = "time_limit" in signature.parameters
    is_prebound = isinstance(function, partial) and "time_limit" in function.keywords
    if has_time_limit and (call.warm_up_timeout or not is_prebound):
        keywords["time_limit"] = call.time_limit
    try:
        signature.bind(call.problem, **keywords)
    except TypeError:
        if "seed" not in keywords:  # a required second parameter of any name is the seed
            return partial(function, call.problem, call.seed, **keywords), has_time_limit
    return partial(function, call.problem, **keywords), has_time_limit


def bind_call(call: Call) -> tuple[Callable[[], Any], float]:
    """Return the function to time, and the seconds within which it must return."""
    method = load_method(call.source)
    bind = _bind_estimator if is_estimator(method) else _bind_function
    function, has_time_limit = bind(method, call)
    overrun = OVERRUN_FRACTION * call.time_limit + OVERRUN_SECONDS if has_time_limit else 0.0
    return function, call.warm_up_timeout or call.time_limit + overrun
