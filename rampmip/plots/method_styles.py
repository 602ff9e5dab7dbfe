"""One colour, marker and line style for each method, in every figure."""

from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

from rampmip.plots import style


class MethodStyle(NamedTuple):
    """Keywords of `Axes.plot`."""

    color: str
    marker: str
    linestyle: Any


_EXACT = MethodStyle(style.BLACK, "o", "-")
# A convex loss and the method that minimises it share a name; the ramp's method is the solver.
BUILT_IN_STYLES = {
    "exact": _EXACT,
    "tree": _EXACT,
    "ramp": _EXACT,
    "mip": MethodStyle("#332288", "D", "-"),
    "highs": MethodStyle("#AA3377", "v", "-"),
    "local-search": MethodStyle(style.GREEN, "^", "-."),
    "cccp": MethodStyle(style.VERMILION, "s", "--"),
    "cccp-multistart": MethodStyle(style.ORANGE, "D", "--"),
    "continuation": MethodStyle("#999933", "v", ":"),
    "subgradient": MethodStyle("#44AA99", "<", ":"),
    "hinge": MethodStyle(style.PURPLE, "P", "--"),
    "logistic": MethodStyle(style.SKY, "X", "-."),
    "exponential": MethodStyle("#AA4499", ">", ":"),
    "squared": MethodStyle(style.GREY, "p", "--"),
    "perceptron": MethodStyle("#8C510A", "h", "-."),
}
# The lengths are coprime, so 35 other methods get distinct styles.
OTHER_COLORS = (style.BLUE, "#882255", "#117733", "#661100", "#EE6677")
OTHER_MARKERS = ("o", "d", "s", "^", "v", "H", "*")


def assign_method_styles(names: Iterable[str]) -> dict[str, MethodStyle]:
    """Return a style for each name: fixed for a built-in method, and by order for the others."""
    other_styles = (
        MethodStyle(OTHER_COLORS[i % len(OTHER_COLORS)], OTHER_MARKERS[i % len(OTHER_MARKERS)], "-")
        for i in count()
    )
    return {name: BUILT_IN_STYLES.get(name) or next(other_styles) for name in names}
