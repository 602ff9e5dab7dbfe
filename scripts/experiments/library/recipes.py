"""Which problems make up the instance library."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from rampmip.generators import generate
from rampmip.model.problem import Problem

OUTLIER_KINDS = ("brooks-a", "brooks-b", "flips", "leverage")
WORK_LIMIT = 4.0
OPEN_WORK_LIMIT = 1.0  # for problems that are meant to be out of reach

# Twelve forms, each norm bounded and penalised. The synthetic sets take them in turn.
FORMS: tuple[dict[str, Any], ...] = (
    {"norm": "l2", "radius": 3},
    {"norm": "l1", "C": 1, "cap": 2},
    {"norm": "linf", "radius": 2},
    {"norm": "l2", "C": 1, "cap": 2},
    {"norm": "l1", "radius": 3},
    {"norm": "linf", "C": 1},
    {"norm": "l2", "C": 1, "loss": "hard-margin"},
    {"norm": "l1", "radius": 10},
    {"norm": "linf", "radius": 1, "cap": 2},
    {"norm": "l2", "radius": 5, "fit_intercept": False},
    {"norm": "l1", "C": 10},
    {"norm": "linf", "radius": 3, "loss": "hard-margin"},
)
BROOKS_RAMP = {"norm": "l2", "C": 1, "cap": 2}
BROOKS_HARD_MARGIN = {"norm": "l2", "C": 1, "loss": "hard-margin"}
SIZES = (
    (60, 2),
    (200, 2),
    (1000, 2),
    (60, 3),
    (150, 3),
    (400, 3),
    (60, 4),
    (150, 4),
    (60, 5),
    (100, 5),
    (50, 6),
)


class Recipe(NamedTuple):
    source: str  # a generator, or a file in instances/real
    row_count: int  # real data with more rows are sampled
    feature_count: int  # real data with more keep the columns most correlated with the label
    options: dict[str, Any]
    suite: str = ""
    work_limit: float = WORK_LIMIT
    seed: int = 0

    @property
    def data_name(self) -> str:
        return f"{self.source}-n{self.row_count}d{self.feature_count}"

    @property
    def name(self) -> str:
        options = self.options
        form = f"C{options['C']}" if "C" in options else f"r{options['radius']}"
        suffixes = {"loss": "hard", "cap": f"cap{options.get('cap')}", "fit_intercept": "origin"}
        extras = [
            suffix for key, suffix in (suffixes | {"lower": "nonneg"}).items() if key in options
        ]
        return "-".join([self.data_name, options["norm"], form, *extras])


def create_synthetic_recipes(first_seed: int = 0) -> Iterator[Recipe]:
    """Yield every kind of outlier at every size. Another `first_seed` gives fresh data."""
    for number, (kind, size) in enumerate(product(OUTLIER_KINDS, SIZES)):
        suite = "quick" if number % 5 in (0, 2) else ""
        yield Recipe(kind, *size, FORMS[number % len(FORMS)], suite, seed=first_seed + number)


def create_fresh_problems(seed: int) -> dict[str, Problem]:
    """Return the library's synthetic problems with other data, for any `seed` from 1 on."""
    return {
        f"fresh{seed}-{each.name}": Problem(
            *generate(each.source, each.row_count, each.feature_count, each.seed), **each.options
        )
        for each in create_synthetic_recipes(1000 * seed)
    }


RECIPES = (
    *create_synthetic_recipes(),
    Recipe("separable", 100, 5, {"norm": "l2", "radius": 3}),
    Recipe("separable", 100, 5, {"norm": "l1", "C": 1}),
    Recipe("flips", 100, 4, {"norm": "l2", "radius": 3, "lower": 0}),
    Recipe("haberman", 306, 3, {"norm": "l2", "radius": 3}, "quick"),
    Recipe("haberman", 306, 3, {"norm": "l1", "C": 1, "cap": 2}),
    Recipe("iris", 100, 4, {"norm": "linf", "radius": 2}, "quick"),
    Recipe("iris", 100, 4, {"norm": "l2", "C": 10, "loss": "hard-margin"}),
    Recipe("mammographic", 830, 3, {"norm": "linf", "C": 1}),
    Recipe("mammographic", 200, 5, {"norm": "l1", "radius": 3}, "quick"),
    Recipe("heart", 270, 4, {"norm": "l2", "C": 1}, "quick"),
    Recipe("heart", 60, 13, {"norm": "l1", "radius": 2}),
    Recipe("wisconsin", 683, 4, {"norm": "l2", "radius": 3}, "quick"),
    Recipe("wisconsin", 150, 9, {"norm": "linf", "radius": 1, "lower": 0}),
    Recipe("wdbc", 569, 4, {"norm": "l1", "radius": 5}),
    Recipe("wdbc", 60, 30, {"norm": "l2", "C": 1, "cap": 2}),
    Recipe("wine", 178, 4, {"norm": "linf", "C": 1, "cap": 2}),
    Recipe("wine", 178, 13, {"norm": "l2", "radius": 2}),
    Recipe("ionosphere", 351, 3, {"norm": "l1", "radius": 3}, "quick"),
    Recipe("ionosphere", 100, 5, {"norm": "l2", "C": 1}),
    Recipe("sonar", 208, 3, {"norm": "linf", "radius": 3}),
    Recipe("sonar", 60, 6, {"norm": "l1", "C": 1}),
    # Whole real data sets, in the bounded form and in Brooks's two.
    Recipe("haberman", 306, 3, BROOKS_RAMP),
    Recipe("haberman", 306, 3, BROOKS_HARD_MARGIN),
    Recipe("mammographic", 830, 5, {"norm": "l2", "radius": 3}),
    Recipe("mammographic", 830, 5, BROOKS_RAMP),
    Recipe("mammographic", 830, 5, BROOKS_HARD_MARGIN),
    Recipe("wisconsin", 683, 9, {"norm": "l2", "radius": 3}),
    Recipe("wisconsin", 683, 9, BROOKS_RAMP),
    Recipe("wdbc", 569, 30, BROOKS_RAMP),
    # Harder samples.
    Recipe("brooks-b", 500, 5, {"norm": "l2", "radius": 3}),
    Recipe("brooks-a", 150, 7, {"norm": "linf", "radius": 2}),
    Recipe("brooks-a", 60, 7, {"norm": "l1", "radius": 3}),
    Recipe("brooks-b", 100, 6, {"norm": "l2", "C": 1, "cap": 2}),
    Recipe("wisconsin", 683, 7, {"norm": "l2", "radius": 1}),
    Recipe("heart", 80, 13, {"norm": "l2", "radius": 2}),
    # Left open.
    Recipe("brooks-b", 200, 10, {"norm": "l2", "C": 1, "cap": 2}, work_limit=OPEN_WORK_LIMIT),
    Recipe("heart", 270, 13, {"norm": "l1", "radius": 3}, work_limit=OPEN_WORK_LIMIT),
    Recipe("sonar", 208, 60, {"norm": "l2", "radius": 1}, work_limit=OPEN_WORK_LIMIT),
)
