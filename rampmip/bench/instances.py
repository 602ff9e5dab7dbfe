"""The instances of a session, and their description in its record."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rampmip.bench.folds import Fold
from rampmip.bench.library import Instance, load_instances
from rampmip.errors import InputError
from rampmip.model.problem import Problem

# The keys of `Problem.source` that change the problem, as opposed to the file's layout.
PROBLEM_SOURCE_KEYS = (
    *("target", "positive", "negative", "columns", "drop", "weight", "class_weight"),
    *("standardize", "robust_scale", "one_hot", "drop_incomplete"),
)


def _expand_instance(instance: Any, name: str) -> list[Instance]:
    if isinstance(instance, str):
        return load_instances(instance)
    if isinstance(instance, Problem):
        return [Instance(name, instance)]
    if isinstance(instance, Instance):
        return [instance]
    raise InputError(
        f"an instance is a Problem, an Instance or a library name, not {instance!r:.60}"
    )


def collect_instances(instances: Any) -> list[Instance]:
    """Expand one instance or library selection, a list of them, or a mapping from names."""
    if not isinstance(instances, Mapping):
        listed = instances if isinstance(instances, list | tuple) else [instances]
        instances = {f"problem-{number}": each for number, each in enumerate(listed, 1)}
    # Library selections may overlap; different problems may not share a name.
    unique = {
        (instance.name, instance.digest): instance
        for name, each in instances.items()
        for instance in _expand_instance(each, str(name))
    }
    if not unique:
        raise InputError("there is no instance to run on")
    name, count = Counter(name for name, _ in unique).most_common(1)[0]
    if count > 1:
        raise InputError(f"two instances are called {name!r}")
    return list(unique.values())


def describe_instance(instance: Instance, folds: Sequence[Fold]) -> dict[str, Any]:
    """Return the stored description of `instance`. Version 1 has the keys up to `upper_bound`."""
    problem = instance.problem
    source = (problem.source or {}) | {"class_weight": problem.class_weight}
    return {
        "digest": instance.digest,
        "rows": len(problem.X),
        "features": len(problem.features),
        "lower_bound": float(instance.lower_bound),
        "upper_bound": float(instance.upper_bound) if instance.upper_bound < math.inf else None,
        "optimum_seconds": instance.optimum_seconds,
        "settings": problem.settings,
        "source": {key: str(source[key]) for key in PROBLEM_SOURCE_KEYS if source.get(key)},
        "fold_digests": [fold.digest for fold in folds],
    }
