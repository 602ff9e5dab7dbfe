"""How a solve closed its gap."""

from matplotlib.axes import Axes

from rampmip.model.result import Result
from rampmip.plots import style


def plot_progress(ax: Axes, result: Result) -> None:
    """Draw the best objective and the proved lower bound against time.

    Args:
        ax: The axis to draw on.
        result: Of a solve, or a saved one.
    """
    seconds = [progress.seconds for progress in result.trace]
    upper = [progress.objective for progress in result.trace]
    lower = [progress.lower_bound for progress in result.trace]
    ax.fill_between(seconds, lower, upper, step="post", color=style.GREY, alpha=0.15, lw=0)
    for values, fmt, color, label in (
        (upper, "o-", style.BLUE, "best objective"),
        (lower, "s--", style.VERMILION, "lower bound"),
    ):
        ax.step(seconds, values, fmt, where="post", markevery=[-1], color=color, label=label)
    ax.set_ylim(0.0, 1.08 * max(upper) or 1.0)
    ax.set_xlabel("seconds")
    ax.set_ylabel("objective")
    style.add_legend_below(ax, 2)
