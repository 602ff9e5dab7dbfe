"""Two figures of why the problem is hard: its landscape, and the gadget of the reduction."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.hardness.formula import Formula
from rampmip.hardness.reduction import encode_assignment, reduce_formula
from rampmip.heuristics.cccp import cccp_path
from rampmip.model.problem import Problem
from rampmip.plots import style
from rampmip.solver.pipeline import solve

GRID_SIZE = 241  # points along each axis of the landscape
START_COUNT = 12


def _plot_rows(ax: Axes, problem: Problem, size: float) -> None:
    for index, sign in enumerate((1, -1)):
        x1, x2 = problem.X[problem.y == sign, :2].T
        ax.scatter(x1, x2, s=size, label=f"label {sign:+d}", zorder=3, **style.CLASS_STYLES[index])
    ax.set_aspect("equal")


def plot_gadget(ax: Axes, assignment: tuple[bool, bool]) -> None:
    """Draw the seven rows of the clause (x1 or x2), and the classifier of an assignment.

    Args:
        ax: The axis to draw on.
        assignment: The truth values of x1 and x2.
    """
    problem, coef = reduce_formula(Formula(2, [(1, 2)])), encode_assignment(assignment)
    losses = problem.losses(problem.margins(coef))
    x1, x2 = np.meshgrid([-5.5, 5.5], [-5.5, 5.5])
    scores = coef[0] * x1 + coef[1] * x2 + coef[2]
    ax.contourf(x1, x2, scores, [0.0, np.inf], colors=[style.BLUE], alpha=0.15)
    ax.contour(x1, x2, scores, [0.0], colors=[style.BLACK], linewidths=1.0)
    ax.fill([], [], color=style.BLUE, alpha=0.15, label="predicted +1")
    _plot_rows(ax, problem, 50)
    lossy_rows = problem.X[losses > 0].T
    ax.scatter(
        lossy_rows[0],
        lossy_rows[1],
        s=260,
        facecolors="none",
        edgecolors=style.BLACK,
        label="loss 1",
    )
    first, second = (str(value).lower() for value in assignment)
    ax.set_title(f"x1 {first}, x2 {second}: loss {losses.sum():g}", fontsize="medium")
    ax.set(xticks=[-4, 0, 4], yticks=[-4, 0, 4], xlabel="feature x1", ylabel="feature x2")


def create_gadget_figure() -> Figure:
    """Return `plot_gadget` for each of the four assignments."""
    figure, axes = style.create_figure(1, 4, (2.6, 3.5))
    for ax, assignment in zip(axes, product((True, False), (True, False)), strict=True):
        plot_gadget(ax, assignment)
        ax.label_outer()
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure


def create_clustered_problem(seed: int, cluster_count: int = 9, cluster_size: int = 4) -> Problem:
    """Return a problem with many local minima: tight clusters with random labels.

    Args:
        seed: Of the clusters' positions and labels.
        cluster_count: The number of clusters around the origin.
        cluster_size: The number of rows in each.
    """
    rng = np.random.default_rng(seed)
    angles = (
        2.0 * np.pi * (np.arange(cluster_count) + rng.random(cluster_count) / 2.0) / cluster_count
    )
    centers = rng.uniform(1.5, 4.0, (cluster_count, 1)) * _compute_unit_vectors(angles)
    X = rng.normal(np.repeat(centers, cluster_size, axis=0), 0.15)
    y = np.repeat(rng.permutation(np.resize([1, -1], cluster_count)), cluster_size)
    return Problem(X, y, radius=2.0, fit_intercept=False)


def _compute_unit_vectors(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _plot_objective(ax: Axes, problem: Problem, radius: float) -> None:
    """Use a polar grid, so that the ball's edge is smooth."""
    lengths = np.linspace(0.0, radius, GRID_SIZE // 4)
    grid = lengths[:, None, None] * _compute_unit_vectors(np.linspace(0.0, 2.0 * np.pi, GRID_SIZE))
    objectives = np.apply_along_axis(problem.objective, -1, grid)
    # The peak at the origin would otherwise take half of the colours.
    levels = MaxNLocator(14).tick_values(objectives.min(), np.quantile(objectives, 0.85))
    filled = ax.contourf(
        grid[..., 0], grid[..., 1], objectives, levels, cmap="cividis_r", extend="max"
    )
    ax.figure.colorbar(filled, ax=ax, label="mean ramp loss", shrink=0.85)


def _plot_points(ax: Axes, points: Floats, label: str, **keywords: Any) -> None:
    ax.scatter(
        points[:, 0], points[:, 1], label=label, edgecolors=style.BLACK, zorder=3, **keywords
    )


def plot_landscape(ax: Axes, problem: Problem, optimum: Floats) -> None:
    """Draw the objective over the ball, with CCCP's paths from a circle of starts.

    Args:
        ax: The axis to draw on.
        problem: Has two features, an l2 ball and no intercept.
        optimum: Its optimal coefficients.
    """
    radius = problem.radius
    if radius is None or problem.norm != "l2" or problem.fit_intercept or len(optimum) != 2:
        raise InputError("the landscape needs two features, an l2 ball and no intercept")
    _plot_objective(ax, problem, radius)
    starts = (
        0.3
        * radius
        * _compute_unit_vectors(np.linspace(0.0, 2.0 * np.pi, START_COUNT, endpoint=False))
    )
    paths = [np.array([step.coef for step in cccp_path(problem, (w, 0.0))]) for w in starts]
    for path in paths:
        ax.plot(*path.T, color=style.BLACK, linewidth=1.0, marker=".", markersize=4)
    ends = np.array([path[-1] for path in paths])
    _plot_points(ax, starts, "CCCP starts", s=22, color="white")
    _plot_points(ax, ends, "CCCP ends", s=60, marker="X", color=style.VERMILION)
    _plot_points(ax, optimum[None], "proved optimum", s=260, marker="*", color=style.SKY)
    for index, end in enumerate(ends):
        if (np.linalg.norm(ends[:index] - end, axis=1) < 0.1 * radius).any():
            continue  # its label would cover an earlier one
        ax.annotate(
            f"{problem.objective(end):.3f}",
            end,
            end * (1.0 + 0.17 * radius / np.linalg.norm(end)),
            fontsize="small",
            ha="center",
            va="center",
            bbox={"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8},
        )
    limits = (-1.35 * radius, 1.35 * radius)
    ax.set(xlabel="w1", ylabel="w2", aspect="equal", xlim=limits, ylim=limits)


def create_landscape_figure(problem: Problem) -> Figure:
    """Return the rows of `problem` with their optimal boundary, beside `plot_landscape`."""
    optimum = solve(problem, threads=1).coef
    figure, (rows, landscape) = style.create_figure(1, 2, (5.2, 5.0))
    plot_landscape(landscape, problem, optimum)
    landscape.set_title("The objective over the ball")
    _plot_rows(rows, problem, 22)
    rows.axline((0, 0), (-optimum[1], optimum[0]), color=style.BLACK, label="optimal boundary")
    rows.set(title=f"{len(problem.X)} rows, no intercept", xlabel="x1", ylabel="x2")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return figure
