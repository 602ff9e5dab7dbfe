"""Where the rows lie relative to the margin, in any dimension."""

import numpy as np
from matplotlib.axes import Axes

from rampmip.arrays import Floats
from rampmip.model.problem import Problem
from rampmip.plots import style

BIN_COUNT = 40


def plot_margins(ax: Axes, problem: Problem, coef: Floats, intercept: float) -> None:
    """Draw a histogram of the margins of each class, and shade where the loss is the cap.

    Args:
        ax: The axis to draw on.
        problem: The rows, with any number of features.
        coef: The predictor's coefficients.
        intercept: The predictor's intercept.
    """
    has_weight = problem.weights > 0
    margins = problem.margins(coef, intercept)[has_weight]
    signs, weights = problem.y[has_weight], problem.weights[has_weight]
    cap_margin = problem.margin * problem.loss_function.cap_threshold
    edges = _compute_bin_edges(margins, cap_margin, problem.margin)
    clipped = np.clip(margins, edges[0], edges[-1])

    ax.axvspan(edges[0], cap_margin, color=style.GREY, alpha=0.15, lw=0, label="at the cap")
    baseline = np.zeros(len(edges) - 1)
    for index, sign in enumerate((-1.0, 1.0)):
        heights = np.histogram(clipped[signs == sign], edges, weights=weights[signs == sign])[0]
        ax.stairs(
            baseline + heights,
            edges,
            baseline=baseline,
            fill=True,
            facecolor=style.COLORS[index],
            label=style.escape_label(f"class {problem.classes[index]}"),
        )
        baseline = baseline + heights
    ax.axvline(0.0, color=style.BLACK, lw=1, label="boundary")
    ax.axvline(problem.margin, color=style.BLACK, lw=1, ls="--", label="margin")
    clipped_count = np.count_nonzero(clipped != margins)
    note = f" (the end bars hold {clipped_count:,} from further out)" if clipped_count else ""
    ax.set_xlim(edges[0], edges[-1])
    ax.set_xlabel("margin t" + note)
    ax.set_ylabel("rows" if (weights == 1).all() else "weight")
    style.add_legend_below(ax, 3)


def _compute_bin_edges(margins: Floats, cap_margin: float, margin: float) -> Floats:
    """Return bins over the loss's slope and all rows but the far outliers."""
    first, third = np.percentile(margins, [25, 75])
    fence = 3.0 * max(third - first, margin)
    low = min(max(margins.min(), first - fence), min(cap_margin, 0.0) - margin / 2.0)
    high = max(min(margins.max(), third + fence), 1.5 * margin)
    # An edge at 0, and at the margin if bins are that fine, keeps each bar on one side of both.
    width = (high - low) / BIN_COUNT
    if width < margin:
        width = margin / round(margin / width)
    return width * np.arange(np.floor(low / width), np.ceil(high / width) + 1)
