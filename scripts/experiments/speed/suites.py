"""Named sets of instances. Tune on one seed and report on another."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rampmip.bench.library import LIBRARY_DIRECTORY, Instance
from rampmip.cli.problem_options import load_problem
from rampmip.data import read_problem
from rampmip.data.standardization import Standardization
from rampmip.errors import InputError
from rampmip.generators import generate
from rampmip.hardness.generators import random_formula
from rampmip.hardness.reduction import reduce_formula
from rampmip.model.problem import Problem
from rampmip.model.regulariser import NORMS

BOUNDED_L2: dict[str, Any] = {"norm": "l2", "radius": 3.0}
# Successive instances take successive forms, so that a suite covers them all.
FORMS: list[dict[str, Any]] = [
    {"norm": norm, **form} for form in ({"radius": 3.0}, {"C": 1.0, "cap": 2.0}) for norm in NORMS
]
type Data = tuple[str, Any, Any]  # a name, X and y


def _generate_data(kind: str, row_count: int, feature_count: int, seed: int) -> Data:
    return f"{kind}-{row_count}x{feature_count}-s{seed}", *generate(
        kind, row_count, feature_count, seed
    )


def _sample_real_data(name: str, row_count: int, seed: int, standardize: bool = True) -> Data:
    problem = read_problem(LIBRARY_DIRECTORY / "real" / f"{name}.csv")
    indices = np.random.default_rng(seed).permutation(len(problem.X))[:row_count]
    X, y = problem.X[indices], problem.y[indices]
    X = X[:, np.ptp(X, axis=0) > 0]
    if standardize:
        X = Standardization.fit(X, np.ones(len(X)), True).scale_rows(X)
    return f"{name}{'' if standardize else '-raw'}-{len(X)}x{X.shape[1]}-s{seed}", X, y


def _create_instance(data: Data, form: Mapping[str, Any]) -> Instance:
    name, X, y = data
    size = f"C{form['C']:g}" if "C" in form else f"r{form['radius']:g}"
    return Instance(f"{name}-{form['norm']}-{size}", Problem(X, y, **form))


def _cycle_forms(data: Iterable[Data], seed: int) -> Iterator[Instance]:
    return (_create_instance(each, FORMS[k % len(FORMS)]) for k, each in enumerate(data, seed))


def create_narrow_suite(seed: int) -> Iterator[Instance]:
    """Return instances of 2 to 6 features. Gurobi's free licence takes l2 up to about 90 rows."""
    sizes = [(60, 2), (90, 2), (200, 2), (500, 2), (90, 3), (200, 4), (60, 5), (500, 5), (90, 6)]
    kinds = itertools.cycle(["brooks-a", "brooks-b", "flips", "leverage"])
    data = [_generate_data(kind, *size, seed) for kind, size in zip(kinds, sizes, strict=False)]
    data += [
        _sample_real_data("haberman", 90, seed, standardize=False),
        _sample_real_data("iris", 90, seed),
        _sample_real_data("mammographic", 150, seed),
    ]
    yield from _cycle_forms(data, seed)
    for feature_count, form in itertools.product(range(4, 7), FORMS):
        row_count = 90 if form["norm"] == "l2" else 1200 // feature_count
        kind = "brooks-b" if "C" in form else "brooks-a"
        yield _create_instance(_generate_data(kind, row_count, feature_count, seed), form)


def create_wide_suite(seed: int) -> Iterator[Instance]:
    """Most wide samples are trivial or intractable for every solver; these sizes lie between."""
    l1_ball, l1_penalty = {"norm": "l1", "radius": 3.0}, {"norm": "l1", "C": 1.0, "cap": 2.0}
    l2_ball, l2_penalty = {"norm": "l2", "radius": 1.0}, {"norm": "l2", "C": 1.0, "cap": 2.0}
    linf_ball = {"norm": "linf", "radius": 1.0}
    linf_penalty = {"norm": "linf", "C": 1.0, "cap": 2.0}
    cases: list[tuple[Data, dict[str, Any]]] = [
        (_sample_real_data("heart", 80, seed), l1_ball),
        (_sample_real_data("heart", 70, seed), l2_ball),
        (_sample_real_data("heart", 110, seed), linf_ball),
        (_sample_real_data("heart", 90, seed), l2_penalty),
        (_sample_real_data("heart", 100, seed, standardize=False), l1_penalty),
        (_sample_real_data("heart", 130, seed), l1_ball),
        (_sample_real_data("heart", 140, seed), l1_penalty),
        (_sample_real_data("heart", 130, seed), linf_penalty),
        (_sample_real_data("sonar", 60, seed), l1_penalty),
        (_sample_real_data("sonar", 50, seed), l2_ball),
        (_sample_real_data("sonar", 70, seed), l1_ball),
        (_sample_real_data("ionosphere", 70, seed), l1_ball),
        (_sample_real_data("ionosphere", 130, seed), l1_ball),
        (_sample_real_data("ionosphere", 150, seed), l1_penalty),
        (_sample_real_data("ionosphere", 200, seed), linf_penalty),
        (_sample_real_data("wdbc", 150, seed), l1_ball),
        (_sample_real_data("wdbc", 300, seed), l1_ball),
        (_sample_real_data("wdbc", 400, seed), l1_penalty),
        (_sample_real_data("wdbc", 569, seed), l1_ball),
        (_sample_real_data("wisconsin", 300, seed), l1_ball),
        (_sample_real_data("wisconsin", 500, seed), linf_penalty),
        (_sample_real_data("wisconsin", 683, seed), l1_ball),
        (_generate_data("flips", 90, 10, seed), l2_penalty),
        (_generate_data("leverage", 100, 12, seed), l1_ball),
        (_generate_data("flips", 120, 10, seed), linf_ball),
        (_generate_data("leverage", 130, 12, seed), l1_penalty),
        (_generate_data("brooks-a", 60, 10, seed), l1_penalty),
        (_generate_data("brooks-a", 90, 9, seed), l2_ball),
        (_generate_data("brooks-b", 80, 8, seed), linf_ball),
        (_generate_data("brooks-b", 120, 8, seed), linf_penalty),
    ]
    return itertools.starmap(_create_instance, cases)


def create_max_2_sat_suite(seed: int) -> Iterator[Instance]:
    for variable_count, norm in itertools.product(range(8, 19), NORMS):
        if norm != "l2" or variable_count <= 9:  # the limit of Gurobi's free licence
            formula = random_formula(variable_count, 4 * variable_count, seed)
            name = f"max2sat-v{variable_count}-s{seed}-{norm}"
            yield Instance(name, reduce_formula(formula, norm))


def create_many_rows_suite(seed: int) -> Iterator[Instance]:
    for size in [(10_000, 2), (100_000, 2), (1_000_000, 2), (10_000, 3), (100_000, 3)]:
        yield _create_instance(_generate_data("brooks-a", *size, seed), BOUNDED_L2)


def create_frontier_suite(seed: int) -> Iterator[Instance]:
    sizes = [(2000, 7), (800, 8), (300, 9), (200, 10)]
    for size, kind in itertools.product(sizes, ["brooks-a", "brooks-b"]):
        yield _create_instance(_generate_data(kind, *size, seed), BOUNDED_L2)


SUITES: dict[str, Callable[[int], Iterator[Instance]]] = {
    "narrow": create_narrow_suite,
    "wide": create_wide_suite,
    "max-2-sat": create_max_2_sat_suite,
    "many-rows": create_many_rows_suite,
    "frontier": create_frontier_suite,
}


def load_source(source: str, seed: int, flags: Mapping[str, Any]) -> Iterator[Instance]:
    """Return a suite's instances, or those that `flags` make of a file or a directory of CSVs."""
    if source in SUITES:
        return SUITES[source](seed)
    paths = [Path(source)] if Path(source).is_file() else sorted(Path(source).glob("*.csv"))
    if not paths:
        raise InputError(
            f"{source} is no file, no directory of CSV files and no suite ({', '.join(SUITES)})"
        )
    return (Instance(path.stem, load_problem(path, flags)) for path in paths)
