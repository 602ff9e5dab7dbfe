"""A predictor among the rows of a problem with two features."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.model.problem import Problem
from rampmip.plots import style

MAX_VECTOR_ROWS = 500  # past this many rows markers shrink, and a PDF holds them as one image


def plot_boundary(
    ax: Axes,
    problem: Problem,
    coef: Floats,
    intercept: float,
    *,
    label: str = "boundary",
    color: Any = style.BLACK,
    linestyle: Any = "-",
    overlay: bool = False,
) -> None:
    """Draw the rows, a boundary and its margins, and circle the rows whose loss is the cap.

    Args:
        ax: The axis to draw on.
        problem: Has two features.
        coef: The predictor's coefficients.
        intercept: The predictor's intercept.
        label: The boundary's legend entry.
        color: Of the boundary and its margins.
        linestyle: Of the boundary.
        overlay: Whether to add only the boundary, to an axis that already shows the rows.
    """
    require_two_features(problem)
    if not overlay:
        plot_rows(ax, problem)
        _circle_capped_rows(ax, problem, coef, intercept)
    # The score is linear, so its values at the corners of the view give exact contours.
    x, y = np.meshgrid(ax.get_xlim(), ax.get_ylim())
    scores = coef[0] * x + coef[1] * y + intercept
    contours = [([0.0], linestyle, 1.6, style.escape_label(label))]
    if not overlay:
        limit = np.abs(scores).max() + problem.margin
        ax.contourf(x, y, scores, [-limit, 0.0, limit], colors=style.COLORS[:2], alpha=0.07)
        contours.append(([-problem.margin, problem.margin], "--", 0.8, "margins"))
    for levels, dashes, width, entry in contours:
        if visible := [level for level in levels if scores.min() < level < scores.max()]:
            ax.contour(x, y, scores, visible, colors=[color], linestyles=[dashes], linewidths=width)
        if visible or overlay:
            entry += "" if visible else " (out of view)"
            ax.plot([], [], linestyle=dashes, color=color, lw=width, label=entry)
    style.add_legend_below(ax, 3)


def require_two_features(problem: Problem) -> None:
    if len(problem.features) != 2:
        raise InputError(f"a boundary needs two features, and there are {len(problem.features)}")


def _get_marker_keywords(problem: Problem, scale: float = 1.0) -> dict[str, Any]:
    row_count = np.count_nonzero(problem.weights)
    size = max(1.0, 18.0 * min(1.0, MAX_VECTOR_ROWS / row_count) ** 0.5)
    return {"s": scale * size, "rasterized": bool(row_count > MAX_VECTOR_ROWS)}


def plot_rows(ax: Axes, problem: Problem) -> None:
    """Draw the first two features of the rows of `problem` that have positive weight."""
    for sign, name, class_style in zip((-1, 1), problem.classes, style.CLASS_STYLES, strict=True):
        x, y = problem.X[(problem.weights > 0) & (problem.y == sign), :2].T
        label = style.escape_label(f"class {name}")
        ax.scatter(
            x, y, label=label, lw=0, zorder=1.5, **_get_marker_keywords(problem), **class_style
        )
    ax.set_xlabel(style.escape_label(problem.features[0]))
    ax.set_ylabel(style.escape_label(problem.features[1]))


def _circle_capped_rows(ax: Axes, problem: Problem, coef: Floats, intercept: float) -> None:
    losses = problem.losses(problem.margins(coef, intercept))
    x, y = problem.X[(problem.weights > 0) & (losses >= problem.cap)].T
    keywords = _get_marker_keywords(problem, scale=4.0)
    ax.scatter(
        x,
        y,
        facecolors="none",
        edgecolors=style.BLACK,
        lw=keywords["s"] / 100.0,
        label=f"at the cap ({len(x):,})",
        **keywords,
    )
