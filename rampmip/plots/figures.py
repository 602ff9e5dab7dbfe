"""Whole figures, as the command line saves them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rampmip.arrays import Floats
from rampmip.data import Standardization, read_again
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.generators import generate
from rampmip.heuristics import baseline
from rampmip.model import validation
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Result, Status
from rampmip.plots import style
from rampmip.plots.boundary import plot_boundary, plot_rows, require_two_features
from rampmip.plots.losses import LOSSES, plot_losses
from rampmip.plots.margins import plot_margins
from rampmip.plots.method_styles import assign_method_styles
from rampmip.plots.path import plot_path
from rampmip.plots.progress import plot_progress
lazy from rampmip.solver.pipeline import solve

VIEWS = ("boundary", "margins", "progress")
COMPARED_BASELINES = {"hinge": "Hinge SVM", "cccp": "CCCP"}
CONVEX_LOSSES = ("hinge", "logistic", "exponential", "squared", "perceptron")
PANEL_SIZE = (4.4, 4.4)  # inches


def create_result_figure(
    result: Result, problem: Problem | None, views: Sequence[str] = ()
) -> Figure:
    """Return views of a result, with a row of boundaries above the others.

    Args:
        result: Of a solve, or a saved one.
        problem: The training rows, which only the view "progress" does not need.
        views: Names from `VIEWS`; by default all that apply.
    """
    if not views:
        views = VIEWS[2:] if problem is None else VIEWS if len(result.coef) == 2 else VIEWS[1:]
    views = [validation.require_choice("view", view, VIEWS) for view in dict.fromkeys(views)]
    if problem is None and views != ["progress"]:
        raise InputError("the boundary and the margins need the training data")
    others = [view for view in views if view != "boundary"]
    layout = [["hinge", "cccp", "result"]] if "boundary" in views else []
    figure, axes = _create_panels([*layout, others] if others else layout)
    if problem is not None and "boundary" in views:
        _plot_boundaries(axes, problem, result)
    if problem is not None and "margins" in views:
        plot_margins(axes["margins"], problem, result.coef, result.intercept)
        axes["margins"].set_title(f"Margins; training accuracy {result.accuracy:.1%}")
    if "progress" in views:
        plot_progress(axes["progress"], result)
        axes["progress"].set_title(f"Search: {result.status}, gap {result.gap:.2%}")
    return figure


def _create_panels(rows: list[list[str]]) -> tuple[Figure, dict[str, Axes]]:
    """Return named axes, each row spread over the figure's whole width."""
    column_count = max(map(len, rows))
    figure = Figure((column_count * PANEL_SIZE[0], len(rows) * PANEL_SIZE[1]), layout="constrained")
    axes: dict[str, Axes] = {}
    for subfigure, names in zip(
        figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True
    ):
        axes |= subfigure.subplot_mosaic([names])
    for ax in axes.values():
        style.style_axes(ax)
    return figure, axes


def _plot_boundaries(axes: dict[str, Axes], problem: Problem, result: Result) -> None:
    plot_boundary(axes["result"], problem, result.coef, result.intercept)
    title = "Proved optimum" if result.status == Status.OPTIMAL else "Best found"
    axes["result"].set_title(f"{title}: objective {result.objective:.6g}")
    for name, title in COMPARED_BASELINES.items():
        predictor = baseline(name)(problem, 0)
        plot_boundary(axes[name], problem, *predictor)
        axes[name].set_title(f"{title}: objective {problem.objective(*predictor):.6g}")


def create_path_figure(results: Sequence[Result]) -> Figure:
    figure, (ax,) = style.create_figure()
    plot_path(ax, results)
    return figure


def create_losses_figure() -> Figure:
    """Return each loss on its own axis, over the 0-1 loss."""
    figure, axes = style.create_figure(2, len(LOSSES) // 2, (2.8, 2.4))
    for ax, name in zip(axes, LOSSES, strict=True):
        plot_losses(ax, [name])
        t = np.asarray(ax.lines[0].get_xdata())
        ax.fill_between(t, LOSSES["0-1"](t), color=style.GREY, alpha=0.15, lw=0)
        ax.set_title(name)
        ax.label_outer()
    return figure


def _format_error_weight(problem: Problem, coef: Floats, intercept: float) -> str:
    return f"{problem.weights @ (problem.margins(coef, intercept) <= 0):.6g}"


def _describe_fewest_errors(problem: Problem, result: Result) -> str:
    errors = _format_error_weight(problem, result.coef, result.intercept)
    return errors + " (proved fewest)" * (result.status == Status.OPTIMAL)


def _minimize_errors(problem: Problem, path: PathLike | None) -> tuple[Predictor, str]:
    """Return the zero-one optimum in the units of `problem`, and its errors for the legend.

    Scaling rounds the rows, which can change that optimum, so a scaled `problem` is read again
    from `path`, unscaled. Without `path`, no proof is claimed for it.
    """
    # The loss has no scale, so a bound other than 0 only restricts the sign.
    lower = np.where(problem.lower >= 0.0, 0.0, -np.inf)
    upper = np.where(problem.upper <= 0.0, 0.0, np.inf)
    problem = problem.replace(loss="zero-one", lower=lower, upper=upper)
    scaling = Standardization.from_source(problem.source)
    if scaling and path is not None:
        unscaled = (problem.source or {}) | {"standardize": False, "robust_scale": False}
        problem = read_again(path, unscaled, **problem.settings)
    result = solve(problem, work_limit=10.0)
    predictor = Predictor(result.coef, result.intercept)
    if scaling is None:
        return predictor, _describe_fewest_errors(problem, result)
    if path is None:
        return predictor, _format_error_weight(problem, *predictor)
    return scaling.from_original_units(*predictor), _describe_fewest_errors(problem, result)


def create_loss_comparison_figure(
    problem: Problem | None = None, result: Result | None = None, path: PathLike | None = None
) -> Figure:
    """Return the losses on one axis, beside the boundary that minimises each and its errors.

    Args:
        problem: Has two features; by default 200 rows of which 5% are far outliers. Each
            convex loss is minimised under its ball or penalty.
        result: The solution of `problem`; by default it is solved.
        path: The file of a scaled `problem`, on whose numbers the fewest errors are proved.
    """
    if problem is None:
        X, y = generate("leverage", 200, 2, seed=0, share=0.05)
        problem = Problem(X, y.astype(int), radius=3.0)
    require_two_features(problem)
    result = result or solve(problem)
    optimum = Predictor(result.coef, result.intercept)
    predictors = {} if problem.loss == "zero-one" else {problem.loss: optimum}
    predictors |= {name: baseline(name)(problem, 0) for name in CONVEX_LOSSES}
    errors = {name: _format_error_weight(problem, *each) for name, each in predictors.items()}
    if problem.loss == "zero-one":
        predictors["0-1"], errors["0-1"] = optimum, _describe_fewest_errors(problem, result)
    else:
        predictors["0-1"], errors["0-1"] = _minimize_errors(problem, path)
    figure, (loss_axis, data_axis) = style.create_figure(1, 2, (5.6, 4.8))
    plot_losses(loss_axis, list(predictors))
    plot_rows(data_axis, problem)
    for name, (coef, intercept) in predictors.items():
        color, _, linestyle = assign_method_styles(LOSSES)[name]
        plot_boundary(
            data_axis,
            problem,
            coef,
            intercept,
            label=f"{name}: {errors[name]}",
            color=color,
            linestyle=linestyle,
            overlay=True,
        )
    loss_axis.set_title("The losses, at margin 1 and cap 1")
    data_axis.set_title("The fitted boundaries, and their training errors")
    return figure
