"""The three experiments: what grows in each, on which data, for which methods."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from experiments.growth import methods
from experiments.growth.figures import create_growth_figure, create_hardness_figure
from experiments.growth.sweep import Budget, Family, Series, Sweep
from rampmip.bench import Instance
from rampmip.generators import generate
from rampmip.hardness import random_formula, reduce_formula
from rampmip.hardness.reduction import LOSS_PER_CLAUSE
from rampmip.model.problem import Problem

CLAUSES_PER_VARIABLE = 4


class Experiment(NamedTuple):
    name: str
    title: str
    sweeps: Sequence[Sweep]
    quick_budget: Budget = Budget(seed_count=4, time_limit=3.0, max_censored_fraction=0.5)
    full_budget: Budget = Budget(seed_count=8, time_limit=60.0, max_censored_fraction=1.0)
    create_figure: Callable[[str, Sequence[Sweep], pd.DataFrame], Figure] = create_growth_figure


def create_formula_instance(variable_count: int, seed: int) -> Instance:
    """Return a reduced formula with its optimum, against which the harness checks every run.

    The norm is linf, which HiGHS can model exactly, so that all methods solve one problem.
    """
    formula = random_formula(variable_count, CLAUSES_PER_VARIABLE * variable_count, seed)
    problem = reduce_formula(formula, "linf")
    optimum = (LOSS_PER_CLAUSE * len(formula) + formula.compute_min_unsatisfied()) / len(problem.X)
    return Instance(f"formula-{variable_count}-{seed}", problem, optimum, optimum)


class _FlippedLabels(NamedTuple):
    """Rows that a ball of radius 2 separates, but for a percentage of flipped labels."""

    row_count: int
    feature_count: int
    percent: float
    radius: float = 3.0

    def create_instance(self, seed: int) -> Instance:
        X, y = generate("flips", self.row_count, self.feature_count, seed, self.percent / 100)
        name = "-".join(map(str, ("flips", *self, seed)))
        return Instance(name, Problem(X, y, radius=self.radius))

    def create_family(self, parameter: str) -> Family:
        return lambda value, seed: self._replace(**{parameter: value}).create_instance(seed)


SMALL = _FlippedLabels(row_count=60, feature_count=5, percent=15)
TALL = _FlippedLabels(row_count=100, feature_count=3, percent=10)


def _create_exact_series(family: Family) -> list[Series]:
    return [
        Series("tree", "tree", methods.solve_with_tree, family),
        Series("mip", "mip", methods.solve_with_mip, family),
    ]


def _create_series(family: Family) -> list[Series]:
    return [*_create_exact_series(family), Series("cccp", "CCCP", "cccp", family, is_exact=False)]


def _create_series_with_control(parameter: str) -> list[Series]:
    separable = TALL._replace(percent=0).create_family(parameter)
    control = Series("tree-separable", "tree, separable data", methods.solve_with_tree, separable)
    return [*_create_series(TALL.create_family(parameter)), control]


_FORMULA_HEURISTICS = [
    ("cccp", f"CCCP, {methods.START_COUNT} starts", methods.run_cccp_from_assignments),
    ("local-search", "local search", "local-search"),
    ("random", "a random assignment", methods.guess_assignment),
]
FORMULAS = Experiment(
    "formulas",
    "Max-2-SAT formulas reduced to ramp-loss problems",
    [
        Sweep(
            "variables",
            f"variables ({CLAUSES_PER_VARIABLE} clauses each)",
            [
                *_create_exact_series(create_formula_instance),
                Series(
                    "highs", "plain HiGHS", methods.solve_with_plain_highs, create_formula_instance
                ),
                *(Series(*each, create_formula_instance, False) for each in _FORMULA_HEURISTICS),
            ],
            quick_values=(*range(2, 9), *range(10, 60, 10)),
            full_values=(*range(2, 11), *range(15, 85, 5)),
            has_log_axis=False,
        ),
    ],
    full_budget=Budget(seed_count=4, time_limit=20.0, max_censored_fraction=0.5),
    create_figure=create_hardness_figure,
)
SIZE = Experiment(
    "size",
    f"Growth with the size of the data ({TALL.percent}% of the labels flipped)",
    [
        Sweep(
            "rows",
            f"rows ({TALL.feature_count} features)",
            _create_series_with_control("row_count"),
            quick_values=(20, 50, 150, 400, 1000, 5000, 20_000, 100_000),
            full_values=(20, 40, 80, 160, 320, 1000, 3000, 10_000, 30_000, 100_000, 300_000),
        ),
        Sweep(
            "features",
            f"features ({TALL.row_count} rows)",
            _create_series_with_control("feature_count"),
            quick_values=(2, 4, 6, 8, 10, 12),
            full_values=range(2, 17),
            has_log_axis=False,
        ),
    ],
)
DIFFICULTY = Experiment(
    "difficulty",
    f"Growth at a fixed size ({SMALL.row_count} rows, {SMALL.feature_count} features)",
    [
        Sweep(
            "noise",
            "flipped labels, %",
            _create_series(SMALL.create_family("percent")),
            quick_values=(5, 10, 15, 20, 30, 40),
            full_values=range(5, 50, 5),
            has_log_axis=False,
        ),
        Sweep(
            "radius",
            f"radius / margin ({SMALL.percent}% flipped)",
            _create_series(SMALL.create_family("radius")),
            quick_values=(0.03, 0.1, 0.3, 1, 3, 10, 100),
            full_values=(0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000),
            is_monotone=False,
        ),
        Sweep(
            "accuracy",
            f"1 / requested gap ({SMALL.percent}% flipped)",
            _create_series(lambda _, seed: SMALL.create_instance(seed)),
            quick_values=(1.25, 2, 10, 100, 10**4, 10**6),
            full_values=(1.25, 2, 4, 10, 100, 10**3, 10**4, 10**6, 10**8),
            get_options=lambda value: {"gap": 1.0 / value},
        ),
    ],
)
