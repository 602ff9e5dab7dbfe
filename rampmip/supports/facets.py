"""Loading a support into the workspace of the vertex bound, with a root that supports share."""

import math
from typing import NamedTuple

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import entry
from rampmip.compiled.simd import NARROW_LANES
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.open_nodes import CELL_START, OpenNodes
from rampmip.tree.tasks.task import TaskResult
from rampmip.tree.vertex.cell import COLUMN_SCALE, ROOT_WIDTH, split_serialised_cells
from rampmip.tree.vertex.root import MAX_MAGNITUDE
from rampmip.tree.vertex.workspace import (
    COST,
    FEATURE_MAGNITUDE,
    NORMALS,
    ROW_INDEX,
    VertexWorkspace,
)


class SharedRoot(NamedTuple):
    """The root of a vertex tree. With equal scales and no coefficient bounds, it is valid for any
    support whose FEATURE_MAGNITUDE is at most `max_magnitude` in every row."""

    opened: TaskResult  # of searching the root, which only opens its facets
    widths: Floats
    max_magnitude: float


def create_shared_root(
    presolved: PresolvedProblem, root: OpenNodes, opened: TaskResult
) -> SharedRoot:
    """Return the `root` from `create_facets_node(presolved)`, with its `opened` facets."""
    lower, upper = split_serialised_cells(root.node_data[0, CELL_START:])
    problem, d, max_margin = presolved.problem, len(presolved.axes), MAX_MAGNITUDE
    if problem.fit_intercept:  # its range must reach where no loss depends on it
        intercept_margin = upper[d] * abs(presolved.columns[d, 0]) / (1.0 + 1e-4)
        saturation = upper[-1] * problem.loss_function.saturation_margin
        max_margin = min(max_margin, intercept_margin - saturation)
    return SharedRoot(opened, upper - lower, 2.0 * max_margin)  # a width is twice an upper end


@entry
def _copy_rows(
    normals: Floats,
    source_costs: Floats,
    first_row: int,
    feature_widths: Floats,
    columns: Floats,
    costs: Floats,
    rows: Singles,
) -> tuple[float, float, float, float]:
    """Copy len(`costs`) rows from `first_row` of a program on. Return the scale of the costs, their
    sum, and the weighted sum and the maximum of FEATURE_MAGNITUDE."""
    row_count, max_cost = len(costs), 0.0
    for i in range(row_count):
        max_cost = max(max_cost, source_costs[first_row + i])
    cost_scale = 2.0 ** -math.floor(math.log2(max_cost) + 1.0)
    total_cost, total_magnitude, max_magnitude = 0.0, 0.0, 0.0
    for i in range(row_count):
        magnitude = 0.0
        for j in range(len(columns)):
            rows[NORMALS + j, i] = columns[j, i] = normals[j, first_row + i]
        for j in range(len(feature_widths)):
            magnitude += feature_widths[j] * abs(columns[j, i])
        rows[COST, i] = costs[i] = cost_scale * source_costs[first_row + i]
        rows[FEATURE_MAGNITUDE, i], rows[ROW_INDEX, i] = magnitude, i
        total_cost, total_magnitude = total_cost + costs[i], total_magnitude + costs[i] * magnitude
        max_magnitude = max(max_magnitude, magnitude)
    for field in range(len(rows)):
        for i in range(row_count, row_count + NARROW_LANES):
            rows[field, i] = 0.0
    return cost_scale, total_cost, total_magnitude, max_magnitude


def load_vertex_rows(
    workspace: VertexWorkspace,
    normals: Floats,
    costs: Floats,
    first_row: int,
    root: SharedRoot,
    column_scales: Floats,
) -> bool:
    """Load the rows of a program, and return whether `root` is valid for them.

    Args:
        workspace: Receives as many rows as it has `costs`.
        normals: The program's.
        costs: The program's.
        first_row: The program's first data row.
        root: The root that will be searched.
        column_scales: A typical |a_ij| for each coordinate j.
    """
    state, feature_widths = workspace.state, root.widths[: len(workspace.axes)]
    state.cost_scale, state.total_cost, state.total_magnitude, max_magnitude = _copy_rows(
        *(normals, costs, first_row, feature_widths),
        *(workspace.columns, workspace.costs, workspace.rows),
    )
    workspace.cell.vectors[ROOT_WIDTH, : len(root.widths)] = root.widths
    workspace.cell.vectors[COLUMN_SCALE, : len(column_scales)] = column_scales
    return max_magnitude <= root.max_magnitude
