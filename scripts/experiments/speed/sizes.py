"""Which sizes can be proved optimal in a second, a minute and ten minutes."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from rampmip.generators import generate
from rampmip.model.presolve import presolve
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Result
from rampmip.solver.pipeline import solve
from rampmip.tree.nodes.open_nodes import create_root_node
from rampmip.tree.tasks.strategy import Strategy, list_strategies, select_root
from rampmip.tree.tasks.task import SearchParameters
from rampmip.tree.tasks.tree_size import estimate_work
from rampmip.tree.tasks.worker import Worker
from rampmip.tree.vertex.root import align_with_incumbent

ROW_COUNTS = (50, 100, 200, 500, 2_000, 10_000, 100_000)
FEATURE_COUNTS = range(2, 13)
MAX_ESTIMATED_ROWS = 2_000  # with more, an affordable sample is too small to trust
COLORS_BY_SECONDS = {1: "#a6dba0", 60: "#fee391", 600: "#fdae6b", math.inf: "#d9d9d9"}
COLOR_LABELS = ("a second", "a minute", "ten minutes", "longer")


def _estimate_total_work(problem: Problem, result: Result) -> float:
    """Return the work, in the units of `work_limit`, of the best strategy."""
    objective, work = result.objective, 1e14
    presolved = align_with_incumbent(
        presolve(problem, objective), Predictor(result.coef, result.intercept)
    )
    population = int(np.clip(2e5 / len(problem.X), 8, 300))
    for strategy in list_strategies(presolved, objective):
        parameters = SearchParameters(
            objective, objective * (1 - 1e-6), 1e-6, 0.0, strategy is Strategy.ROWS
        )
        root = select_root(presolved, strategy, create_root_node(presolved))
        work = estimate_work(Worker(presolved).run_task, root, parameters, population, work)
    return work / 1e9


def _measure_row_count(
    row_count: int, seed: int, work_limit: float
) -> Iterator[tuple[int, int, float, bool]]:
    for feature_count in FEATURE_COUNTS:
        problem = Problem(*generate("brooks-b", row_count, feature_count, seed), radius=3.0)
        result = solve(problem, work_limit=work_limit)
        seconds, is_estimate = result.seconds, result.status != "optimal"
        if is_estimate and row_count > MAX_ESTIMATED_ROWS:
            return
        if is_estimate:
            seconds *= max(1.0, _estimate_total_work(problem, result) / work_limit)
        yield row_count, feature_count, seconds, is_estimate
        if seconds > 600:
            return


def measure_sizes(seed: int, work_limit: float) -> pd.DataFrame:
    """Return seconds for each size. Past the work limit they are estimated by sampling the tree."""
    cells = [
        cell for row_count in ROW_COUNTS for cell in _measure_row_count(row_count, seed, work_limit)
    ]
    return pd.DataFrame(cells, columns=["rows", "features", "seconds", "estimated"])


def plot_sizes(table: pd.DataFrame, ax: Axes) -> None:
    for row_count, feature_count, seconds, is_estimate in table.to_numpy().tolist():
        x, y = feature_count, ROW_COUNTS.index(row_count)
        color = next(color for limit, color in COLORS_BY_SECONDS.items() if seconds <= limit)
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=color, edgecolor="white"))
        text = f"{seconds:.1g}" if seconds < 10 else f"{float(f'{seconds:.2g}'):,.0f}"
        style = "italic" if is_estimate else "normal"
        ax.text(x, y, "≈" * is_estimate + text, ha="center", va="center", size=9, fontstyle=style)
    ax.set(
        xlim=(FEATURE_COUNTS[0] - 0.5, FEATURE_COUNTS[-1] + 0.5), ylim=(-0.5, len(ROW_COUNTS) - 0.5)
    )
    ax.set(xticks=FEATURE_COUNTS, xlabel="features", ylabel="rows")
    ax.set_yticks(range(len(ROW_COUNTS)), [f"{row_count:,}" for row_count in ROW_COUNTS])
    ax.set_title("Seconds to a proved optimum (≈: estimated by sampling the tree)")
    ax.grid(False)
    patches = [
        Patch(color=c, label=name)
        for c, name in zip(COLORS_BY_SECONDS.values(), COLOR_LABELS, strict=True)
    ]
    ax.legend(handles=patches, loc="upper right", title="within")
