"""Growth figures, in which only finished runs are drawn as measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import FormatStrFormatter, NullLocator, PercentFormatter

from experiments.growth.sweep import Ending, Series, Sweep
from experiments.growth.tables import fit_runs, get_costs
from rampmip.plots import style
from rampmip.plots.method_styles import MethodStyle, assign_method_styles

ARROW = Path([(0, 0), (0, 1), (-0.3, 0.6), (0, 1), (0.3, 0.6)])  # its origin is at the value
MARKERS: dict[Ending, dict[str, Any]] = {
    Ending.FINISHED: {"marker": ".", "markersize": 7, "alpha": 0.35, "markeredgewidth": 0},
    Ending.CENSORED: {"marker": ARROW, "markersize": 18, "markerfacecolor": "none"},
    Ending.FAILED: {"marker": "x", "markersize": 6},
}
MARKER_LABELS = {
    Ending.FINISHED: "one instance (lines: median)",
    Ending.CENSORED: "stopped at the time limit",
    Ending.FAILED: "failed",
}
FIT_LINE: dict[str, Any] = {"linewidth": 9, "alpha": 0.18, "solid_capstyle": "round"}
SLIDE_PANEL_SIZE = (6.0, 5.6)  # inches; two fill a 16:9 slide under its title


def _get_styles(sweep: Sweep) -> dict[str, MethodStyle]:
    return assign_method_styles(series.name for series in sweep.series)


def _plot_series(ax: Axes, sweep: Sweep, series: Series, runs: pd.DataFrame, measure: str) -> None:
    runs = runs[(runs["series"] == series.name) & (runs["sweep"] == sweep.name)]
    values, method_style = get_costs(runs, measure), _get_styles(sweep)[series.name]
    # An unfinished run ranks above every finished one, so a median exists only if most finished.
    ranked = values.where(runs["ending"] == Ending.FINISHED, np.inf)
    medians = ranked.groupby(runs["value"]).median().dropna()
    ax.plot(
        medians[np.isfinite(medians)], markersize=4, label=series.label, **method_style._asdict()
    )
    for ending, marker in MARKERS.items():
        selected = runs["ending"] == ending
        x, y = runs.loc[selected, "value"], values[selected]
        ax.plot(x, y, color=method_style.color, linestyle="none", **marker)


def _set_x_axis(ax: Axes, sweep: Sweep, runs: pd.DataFrame) -> None:
    values = np.unique(runs.loc[runs["sweep"] == sweep.name, "value"])
    ax.set(xlabel=sweep.label, xscale="log" if sweep.has_log_axis else "linear")
    if values[-1] <= 1000 and len(values) < 10:
        ax.set_xticks(values, [f"{value:g}" for value in values])
        ax.xaxis.set_minor_locator(NullLocator())
    ax.grid(axis="y", alpha=0.25)


def _plot_costs(
    ax: Axes, sweep: Sweep, series: Sequence[Series], runs: pd.DataFrame, measure: str
) -> None:
    ax.set(yscale="log", ylabel=measure, ymargin=0.08)
    for each in series:
        _plot_series(ax, sweep, each, runs, measure)
    if measure == "seconds":
        ax.axhline(runs["time_limit"].max(), color=style.GREY, linewidth=0.8, linestyle=":")
        ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    _set_x_axis(ax, sweep, runs)


def _add_legend(figure: Figure, runs: pd.DataFrame, handles: Sequence[Any] = ()) -> None:
    endings = [
        Line2D([], [], color=style.BLACK, linestyle="none", label=MARKER_LABELS[ending], **marker)
        for ending, marker in MARKERS.items()
        if (runs["ending"] == ending).any()
    ]
    figure.legend(handles=[*handles, *endings], loc="outside lower center", ncols=4, frameon=False)


def create_growth_figure(title: str, sweeps: Sequence[Sweep], runs: pd.DataFrame) -> Figure:
    """Return seconds above nodes, with a column for each of `sweeps`, which share their series."""
    figure, axes = style.create_figure(2, len(sweeps), (11.0 / len(sweeps), 3.7))
    for index, sweep in enumerate(sweeps):
        _plot_costs(axes[index], sweep, sweep.series, runs, "seconds")
        exact = [series for series in sweep.series if series.is_exact]
        _plot_costs(axes[len(sweeps) + index], sweep, exact, runs, "nodes")
    figure.suptitle(title)
    _add_legend(figure, runs, axes[0].get_legend_handles_labels()[0])
    return figure


def _plot_exponential_fit(ax: Axes, sweep: Sweep, series: Series, runs: pd.DataFrame) -> None:
    """Draw a fit over the sizes that support it, and add its doubling size to the legend."""
    growth = fit_runs(runs[runs["series"] == series.name], "seconds")
    if growth is None or not growth.supports_exponential:
        return
    sizes = np.array([growth.first_size, growth.last_size])
    color = _get_styles(sweep)[series.name].color
    ax.plot(sizes, growth.predict_cost(sizes), color=color, zorder=1, **FIT_LINE)
    (line,) = [line for line in ax.lines if line.get_label() == series.label]
    doubling_size = np.log(2.0) / growth.rate.value
    span = f"{sizes[0]:g} to {sizes[1]:g}"
    line.set_label(f"{series.label}: doubles every {doubling_size:.1f} {sweep.name} ({span})")


def create_hardness_figure(_: str, sweeps: Sequence[Sweep], runs: pd.DataFrame) -> Figure:
    """Return two panels for one sweep whose optima are known: time, and the heuristics' gaps."""
    (sweep,) = sweeps
    measured = [series for series in sweep.series if (runs["series"] == series.name).any()]
    with rc_context({"font.size": 12}):
        figure, (time_axis, gap_axis) = style.create_figure(1, 2, SLIDE_PANEL_SIZE)
        timed = [series for series in measured if series.is_exact or series.name == "cccp"]
        _plot_costs(time_axis, sweep, timed, runs, "seconds")
        for series in measured:
            if series.is_exact:
                _plot_exponential_fit(time_axis, sweep, series, runs)
            else:
                _plot_series(gap_axis, sweep, series, runs, "gap_low")
        _set_x_axis(gap_axis, sweep, runs)
        time_axis.set_title("Time to prove the optimum, and CCCP's to stop")
        gap_axis.set(title="Heuristics' distance from the optimum", ylabel="gap")
        gap_axis.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
        gap_axis.locator_params(axis="y", steps=[1, 2, 5, 10])
        for ax in (time_axis, gap_axis):
            style.add_legend_below(ax, 1)
        fit = Line2D([], [], color=style.BLACK, label="exponential fit", **FIT_LINE)
        _add_legend(figure, runs, [fit])
    return figure
