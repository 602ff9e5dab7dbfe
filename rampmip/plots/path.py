"""The proved intervals along a path."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rampmip.model.result import Result, Status
from rampmip.plots import style


def plot_path(ax: Axes, results: Sequence[Result]) -> None:
    """Draw the objective against the parameter, and a bar down to each unproved point's bound.

    Args:
        ax: The axis to draw on.
        results: The return value of `solve_path`.
    """
    name = "radius" if results[0].settings["C"] is None else "C"
    budgets = {result.settings.get("max_features") for result in results}
    if len(budgets) > 1 or results[0].settings[name] is None:  # the zero-one loss has neither
        name = "max_features"
    points = sorted(results, key=lambda result: result.settings[name])
    ax.plot(
        [point.settings[name] for point in points],
        [point.objective for point in points],
        marker="o",
        color=style.BLUE,
        label="best objective",
    )
    if unfinished := [point for point in points if point.status != Status.OPTIMAL]:
        values = [point.settings[name] for point in unfinished]
        bounds = [point.lower_bound for point in unfinished]
        ax.vlines(values, bounds, [point.objective for point in unfinished], style.VERMILION)
        ax.plot(values, bounds, "^", color=style.VERMILION, label="lower bound, if not optimal")
    if name == "max_features":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.set_xscale("log")
    if name == "C" and all(point.lower_bound > 0 for point in points):
        ax.set_yscale("log")  # the objective grows about as fast as C
    else:
        ax.set_ylim(bottom=0.0)
    ax.set_xlabel(name)
    ax.set_ylabel("objective")
    style.add_legend_below(ax, 2)
