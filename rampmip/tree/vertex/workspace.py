"""One thread's memory for the vertex bound. Costs are multiplied by `cost_scale` throughout."""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints, Singles
from rampmip.compiled.records import Record
from rampmip.compiled.simd import NARROW_LANES, aligned_zeros, round_up_to_lanes
from rampmip.convex.loss import KernelLoss, create_kernel_loss
from rampmip.convex.regulariser import KernelRegulariser, create_kernel_regulariser
from rampmip.errors import InputError
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.open_nodes import CELL_START
from rampmip.tree.vertex.cell import (
    COLUMN_SCALE,
    MIN_DIMENSION,
    PADDED_SIZE,
    ROOT_WIDTH,
    Cell,
    create_cell,
    split_serialised_cells,
)
from rampmip.tree.vertex.root import create_facets_node, estimate_column_scales
from rampmip.tree.vertex.tables import MIN_SIDES, Tables, allocate_tables

# The fields of `rows`, a stack of lists of active rows. Each list is padded with rows
# of zeros. FEATURE_MAGNITUDE is the sum over the features of |a_ij| times the root's width.
COST, FEATURE_MAGNITUDE, ROW_INDEX, NORMALS = range(4)
MAX_CELL_DEPTH = 64  # of one depth-first search; deeper cells are returned as open nodes

# The fields of `row_data`, per active row. S_i = q - <a_i, u> is the row's shortfall, and
# G_i = c_i (alpha_i S_i - cap r) its excess over the cap. A range is the maximum deviation from the
# centre's value, and a slope is the change along half of a side.
ALPHA, ROUNDED_ALPHA = 0, 1  # the iterate, and what the bound and the proof use
SHORTFALL, INVERSE_DEVIATION, MAGNITUDE, DROP_CODE = range(2, 6)
MARGIN_RANGE = 6  # of <a_i, u>
EXCESS, EXCESS_RANGE = 7, 8
ROW_SCRATCH_0, ROW_SCRATCH_1 = 9, 10  # hold nothing between kernels

# The fields of `side_data`: float32 copies for the loops over rows.
SIDE_WIDTH, SIDE_SCALE_SLOPE, SIDE_RADIAL_SLOPE, SIDE_OFFSET, SINGLE_CENTRE = range(5)

# The fields of `vectors`, in (u, q) or in w.
AFFINE_TERM = 0  # the cost of the dropped rows; the entry after q's is the coefficient of r
LINEAR_TERM = 1  # that, the regulariser's term and the cutoff's
COEF, NORM_GRADIENT, GAMMA, BETA = range(2, 6)
SIDE_SLOPES, TEMPORARY, CANDIDATE = range(6, 9)

MULTIPLIER = PADDED_SIZE - 1  # the column of `constraints`
VALUES, KEYS, VIOLATIONS = range(3)  # the fields of `vertex_data`
MAX_SELECTED = 32  # vertices in a supergradient
MAX_STEP_DEVIATION = 1e-6  # of all costs from multiples of `cost_step`, relative to it


class VertexState(Record):
    cost_scale: float  # a power of two
    total_cost: float = 0.0
    total_magnitude: float = 0.0  # the sum of c_i FEATURE_MAGNITUDE_i
    intercept_magnitude: float = 0.0  # |a_i| in the intercept's coordinate
    has_bound_multipliers: bool = False
    intercept_term: float = 0.0  # bounds that coordinate's term of <a_i, u> on the cell
    feature_extent: float = 0.0  # times FEATURE_MAGNITUDE, bounds the other terms
    row_start: int = 0  # of the active rows in `rows`
    row_count: int = 0
    row_stack_top: int = 0  # the end of the lists in `rows` that are in use
    speculation_depth: int = 0  # the levels since a row that may have a loss was dropped as zero
    padded_row_count: int = 0
    kept_row_count: int = 0  # of the active rows that cannot be dropped
    capped_cost: float = 0.0  # of the active rows that are capped on the whole cell, in float32
    mantissa_unit: int = 1  # to which the bits of ALPHA are rounded
    max_alpha: float = 1.0  # a power of two
    parent_normaliser: float = 0.0  # to which the inherited ALPHA is scaled, or 0 for r = q
    cost_step: float = 0.0  # every total loss is a multiple of it, unless it is 0
    # The penalty's minorant: its slope in -q, and under a radial normaliser the two radii of its
    # secant, like `inner_radius`, and the cutoff for which it holds, or 0 if it is a tangent.
    penalty_slope: float = 0.0
    lower_radius: float = 0.0
    upper_radius: float = 0.0
    secant_cutoff: float = 0.0
    trial_size: float = 0.0  # a smaller cell is tried as a plain box
    min_value: float = 0.0  # over the vertices
    # The costs that depend on q, at the centre: the penalty at max q, and the loss on the ramp.
    penalty: float = 0.0
    ramp_cost: float = 0.0
    value_spread: float = 0.0  # the centre's value minus `min_value`


class VertexWorkspace(NamedTuple):
    cell: Cell
    columns: Floats  # as in the presolved problem
    axes: Floats  # W(u) = u @ axes
    # Linear forms in (u, q) that are at most 0 if z is feasible: the ball's tangent plane, then
    # each feature's lower and upper bound. The last column is the form's multiplier. In the
    # penalised form the first is 0, and that column has the radius of the penalty's tangent.
    constraints: Floats
    rows: Singles
    costs: Floats
    row_data: Singles
    side_data: Singles
    vectors: Floats
    tables: Tables
    vertex_data: Singles
    selected: Ints  # a list of vertices, or of rows
    loss: KernelLoss
    regulariser: KernelRegulariser
    state: VertexState


def _create_constraints(presolved: PresolvedProblem) -> Floats:
    """Sign bounds need no form, since they restrict the root."""
    problem, d = presolved.problem, len(presolved.axes)
    constraints = aligned_zeros(1 + 2 * d, PADDED_SIZE)
    for side, (sign, bounds) in enumerate(((-1.0, problem.lower), (1.0, problem.upper))):
        for j in np.flatnonzero(np.isfinite(bounds) & (bounds != 0.0)):
            constraints[1 + 2 * j + side, :d] = sign * presolved.axes[j]
            constraints[1 + 2 * j + side, len(presolved.columns)] = -sign * bounds[j]
    return constraints


def allocate_vertex_workspace(
    columns: Floats,
    costs: Floats,
    feature_count: int,
    loss: KernelLoss,
    regulariser: KernelRegulariser,
    is_on_sphere: bool,
) -> VertexWorkspace:
    """Return a workspace with no active row, axes or bounds, for the rows with these `columns` and
    `costs`, and a w of `feature_count` entries."""
    size, row_count = columns.shape
    cost_scale = float(np.ldexp(1.0, -np.frexp(costs.max())[1]))
    # An odd number of cache lines per field spreads the fields over the cache's sets.
    capacity = round_up_to_lanes(row_count, 2 * NARROW_LANES) + NARROW_LANES
    stack_capacity = capacity * (MAX_CELL_DEPTH + 3)  # of address space; most is never written
    dimension = max(size, MIN_DIMENSION)
    tables = allocate_tables(dimension, capacity)
    return VertexWorkspace(
        cell=create_cell(size, is_on_sphere),
        columns=np.require(columns, requirements=["C", "W"]),
        axes=aligned_zeros(feature_count, PADDED_SIZE),
        constraints=aligned_zeros(1, PADDED_SIZE),
        rows=aligned_zeros(NORMALS + size + 2, stack_capacity, dtype=np.float32),
        costs=cost_scale * costs,
        row_data=aligned_zeros(ROW_SCRATCH_1 + 1, capacity, dtype=np.float32),
        side_data=aligned_zeros(SINGLE_CENTRE + 1, PADDED_SIZE, dtype=np.float32),
        vectors=aligned_zeros(CANDIDATE + 1, PADDED_SIZE),
        tables=tables,
        vertex_data=aligned_zeros(VIOLATIONS + 1, 2 ** max(dimension, MIN_SIDES), dtype=np.float32),
        selected=np.zeros(max(MAX_SELECTED, capacity), np.int64),
        loss=loss,
        regulariser=regulariser,
        state=VertexState(cost_scale=cost_scale),
    )


def create_vertex_workspace(presolved: PresolvedProblem) -> VertexWorkspace:
    """Return a workspace for `presolved`."""
    (size, row_count), d = presolved.columns.shape, len(presolved.axes)
    workspace = allocate_vertex_workspace(
        presolved.columns,
        presolved.costs,
        d,
        create_kernel_loss(presolved.problem),
        create_kernel_regulariser(presolved),
        presolved.has_optimum_on_sphere,
    )
    if (root := create_facets_node(presolved)) is None:
        raise InputError("the checkpoint has projective boxes, which this problem cannot have")
    columns, costs, rows, state = (
        workspace.columns,
        workspace.costs,
        workspace.rows,
        workspace.state,
    )
    lower, upper = split_serialised_cells(root.node_data[0, CELL_START:])
    workspace.cell.vectors[ROOT_WIDTH, : size + 1] = upper - lower
    workspace.cell.vectors[COLUMN_SCALE, :size] = estimate_column_scales(presolved)
    workspace.axes[:, :d], constraints = presolved.axes.T, _create_constraints(presolved)
    rows[COST, :row_count], rows[ROW_INDEX, :row_count] = costs, np.arange(row_count)
    rows[FEATURE_MAGNITUDE, :row_count] = (upper - lower)[:d] @ np.abs(columns[:d])
    rows[NORMALS : NORMALS + size, :row_count] = columns
    state.total_cost = costs.sum()
    state.total_magnitude = float(costs @ rows[FEATURE_MAGNITUDE, :row_count])
    state.intercept_magnitude = np.abs(columns[d:]).max(initial=0.0)
    state.has_bound_multipliers = bool(constraints.any())
    step = presolved.costs.min()
    deviation = np.abs(presolved.costs - step * np.rint(presolved.costs / step)).sum()
    deviation += 2.0**-50 * presolved.costs.sum()  # the checker's costs are not rounded
    state.cost_step = step * (workspace.loss.is_step and deviation < MAX_STEP_DEVIATION * step)
    return workspace._replace(constraints=constraints) if constraints.any() else workspace
