"""The figures of a benchmark report. Each function draws `results` on the axis `ax`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from rampmip.bench.results import Benchmark
from rampmip.plots.method_styles import MethodStyle, assign_method_styles
from rampmip.plots.style import escape_label

MAX_LABEL_LENGTH = 32
MIN_SECONDS = 1e-6  # keeps ratios and logarithms of times finite
LINEAR_GAP_RANGE = 1e-3  # gap axes are logarithmic above this
_PERCENT = FuncFormatter(lambda fraction, _: f"{100 * fraction:g}%")


def _format_label(name: object) -> str:
    text = " ".join(str(name).split())
    is_short = len(text) <= MAX_LABEL_LENGTH
    return escape_label(text if is_short else text[: MAX_LABEL_LENGTH - 1] + "…")


def _get_styles(results: Benchmark) -> dict[str, MethodStyle]:
    """Return each method's style, in the summary's order."""
    styles = assign_method_styles(results.session.methods)
    return {name: styles[name] for name in results.summary.index}


def _label_method_axis(ax: Axes, results: Benchmark) -> None:
    names = results.summary.index
    ax.set_yticks(range(len(names)), [_format_label(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.3)


def _plot_steps(ax: Axes, x: object, y: object, name: str, style: MethodStyle) -> None:
    ax.step(x, y, where="post", label=_format_label(name), markevery=0.15, ms=4, **style._asdict())  # type: ignore[arg-type]


def _add_legend(ax: Axes) -> None:
    ax.grid(alpha=0.3)
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1.0), frameon=False, fontsize="small")


def plot_hit_rates(ax: Axes, results: Benchmark) -> None:
    for index, (name, style) in enumerate(_get_styles(results).items()):
        row = dict(results.summary.loc[name])
        if not results.has_few_optima:
            ax.plot([row["hit_rate_low"], row["hit_rate_high"]], [index] * 2, color=style.color)
        rate = row["best_known_rate" if results.has_few_optima else "hit_rate"]
        ax.plot(rate, index, color=style.color, marker=style.marker)
    _label_method_axis(ax, results)
    target = "best known value" if results.has_few_optima else "proved optimum, with 95% interval"
    ax.set(xlim=(-0.02, 1.02), xlabel=f"runs that reach the {target}")
    ax.xaxis.set_major_formatter(PercentFormatter(1.0))


def plot_gap_distributions(ax: Axes, results: Benchmark) -> None:
    rng = np.random.default_rng(0)
    for index, (name, style) in enumerate(_get_styles(results).items()):
        gaps = results.runs.loc[results.runs["method"] == name, "gap_low"]
        y = index + rng.uniform(-0.28, 0.28, len(gaps))
        ax.scatter(gaps, y, s=14, alpha=0.5, linewidths=0, color=style.color, marker=style.marker)
        low, median, high = gaps.quantile([0.25, 0.5, 0.75])
        ax.plot([low, high], [index] * 2, color="black", linewidth=1.2)
        ax.plot(median, index, "|", color="black", markersize=12, markeredgewidth=2)
    _label_method_axis(ax, results)
    ax.set_xscale("symlog", linthresh=LINEAR_GAP_RANGE, linscale=0.5)
    ax.set(xlim=(-2e-4, 1.2), xlabel="gap of each run, with median and quartiles")
    ax.xaxis.set_major_formatter(_PERCENT)


def _plot_profiles(
    ax: Axes, results: Benchmark, values: pd.Series, span: tuple[float, float]
) -> None:
    """Plot for each method the fraction of its runs whose value is at most x. NaN never counts."""
    for name, style in _get_styles(results).items():
        own_values = values[results.runs["method"] == name].to_numpy()
        steps = np.unique([*span, *own_values[(own_values > span[0]) & (own_values < span[1])]])
        fractions = np.searchsorted(np.sort(own_values), steps, side="right") / len(own_values)
        _plot_steps(ax, steps, fractions, name, style)
    ax.set(xscale="log", xlim=span, ylim=(-0.02, 1.02), ylabel="fraction of runs")
    ax.yaxis.set_major_formatter(PercentFormatter(1.0))
    _add_legend(ax)


def plot_quality_profile(ax: Axes, results: Benchmark) -> None:
    gaps = results.runs["gap_low"].where(results.runs["objective"].notna())
    _plot_profiles(ax, results, gaps, (min(results.session.tolerance, 0.01), 1.0))
    ax.set_xlabel("gap at most")
    ax.xaxis.set_major_formatter(_PERCENT)


def plot_time_profile(ax: Axes, results: Benchmark) -> None:
    runs = results.runs
    seconds = runs["seconds_to_best"].clip(lower=MIN_SECONDS).where(runs["best_known"])
    ratios = seconds / seconds.groupby([runs["instance"], runs["seed"]]).transform("min")
    _plot_profiles(ax, results, ratios, (1.0, np.fmax(10.0, 2.0 * ratios.max())))
    ax.set_xlabel("reaches the best known value within this multiple of the fastest time")


def plot_gap_over_time(ax: Axes, results: Benchmark) -> None:
    """Plot each method's mean gap at each time. A method with an untimed run is left out."""
    runs, time_limit = results.runs, results.session.time_limit
    steps = results.compute_gap_steps(runs["optimum_high"])
    first_time = min((times[1] for times, _ in steps if len(times) > 1), default=time_limit)
    end_time = max(time_limit, *(1.05 * times[-1] for times, _ in steps))  # overruns are shown
    grid = np.geomspace(np.clip(first_time / 2.0, MIN_SECONDS, time_limit / 10.0), end_time, 300)
    gaps = np.array([y[np.searchsorted(x, grid, side="right") - 1] for x, y in steps])
    for name, style in _get_styles(results).items():
        is_own = runs["method"] == name
        if runs.loc[is_own, "primal_integral"].notna().all():
            _plot_steps(ax, grid, gaps[is_own].mean(axis=0), name, style)
    ax.set_yscale("symlog", linthresh=LINEAR_GAP_RANGE, linscale=0.5)
    ax.set(xscale="log", xlim=grid[[0, -1]], ylim=(-2e-4, 1.2), xlabel="seconds", ylabel="mean gap")
    ax.yaxis.set_major_formatter(_PERCENT)
    if ax.lines:
        _add_legend(ax)
