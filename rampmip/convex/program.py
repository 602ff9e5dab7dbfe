"""The convex program: minimise <linear, z> + sum_i h_i(<a_i, z>) under the regulariser.

Each h_i is convex and piecewise linear with at most two breakpoints. An infinite slope is a hard
constraint, which the solver replaces by an exact penalty, so any point of the ball is a valid
start. The rows form three blocks: one per coordinate for the box, the regulariser's, the data's.
"""

from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.compiled.simd import aligned_zeros, round_up_to_lanes
from rampmip.convex.basis import Basis, create_basis
from rampmip.convex.regulariser import (
    KernelRegulariser,
    create_kernel_regulariser,
    create_regulariser_normals,
)
from rampmip.model.presolve import PresolvedProblem

# The fields of `Program.rows`. The persistent ones move with a row when rows are reordered.
COST, ROW_NORM, PERTURBATION, DUAL_NORM, ORIGINAL_INDEX, FIXING = range(6)
PROBED_LOWER_BOUND = 6  # on <a_i, z>; a search may assume it
PERSISTENT_FIELD_COUNT = 7
BREAKPOINT_0, BREAKPOINT_1 = 7, 8  # of h_i; infinite if absent
SLOPE_0, SLOPE_1, SLOPE_2 = range(9, 12)  # of the three pieces of h_i
ACTIVITY = 12  # <a_i, z>; a data row's margin t_i
PIECE = 13  # 0, 1 or 2: the piece of h_i that the row is on; 0.5 or 1.5 for a basic row
SUBGRADIENT = 14  # the slope of that piece; after a solve, a basic row's multiplier
ACTIVITY_DIRECTION = 15  # <a_i, direction>
ROW_FIELD_COUNT = 16

# The fields of `Program.vectors`. POINT is z. A scratch field holds nothing between functions.
POINT, LINEAR_TERM, GRADIENT, DIRECTION, MULTIPLIERS = range(5)
SCRATCH_0, SCRATCH_1, SCRATCH_2 = range(5, 8)
CURVATURE = 8  # 1 for a coordinate in the l2 norm; 0 for the intercept and for negligible features
VECTOR_FIELD_COUNT = 9  # one more scratch field follows for each coordinate without curvature

# Each row's breakpoints are shifted by a different amount of this order, so that degeneracy cannot
# stall the solver. Bounds are computed for the unperturbed breakpoints.
PERTURBATION_SCALE = 1e-11

BULK_ROW_THRESHOLD = 4_096  # with more rows, a line search crosses breakpoints in bulk
HISTOGRAM_BIN_COUNT = 2_048


class SolverState(Record):
    coordinate_count: int  # features and the intercept; with LINF_PENALTY, z has one more entry
    first_data_row: int
    active_row_count: int  # of all three blocks; later rows are ignored
    exact_penalty_weight: float = 0.0  # replaces an infinite slope
    ball_multiplier: float = 0.0
    gradient_absolute_sum: float = 0.0  # of the gradient's terms; scales its rounding error
    last_decrease: float = 0.0  # an upper bound on the objective's decrease in the last step
    min_decrease: float = 0.0  # a solve ends after two consecutive steps with less
    work: float = 0.0  # a deterministic estimate of the nanoseconds spent


class Program(NamedTuple):
    normals: Floats  # a_i is normals[:, i]
    rows: Floats
    vectors: Floats
    keys: Floats  # the line search's tournament tree, then its histogram
    axes: Floats  # w = z[:d] @ axes
    basis: Basis
    regulariser: KernelRegulariser
    state: SolverState


@inline
def add_work(state: SolverState, fixed_work: float, work_per_row: float) -> None:
    """Add `fixed_work`, and `work_per_row` for each active row: more if they exceed the caches."""
    row_count = state.active_row_count
    state.work += fixed_work + work_per_row * row_count * (1.0 + min(2.5, row_count / 40_000))


@inline
def compute_perturbation(original_index: Any) -> Any:
    """Return the shift for an index or an array of them. The square root removes the linear
    relations of the golden-ratio sequence, which rows on a grid could share."""
    multiple = original_index * 0.6180339887498949
    return PERTURBATION_SCALE * (0.5 + np.sqrt(multiple - np.floor(multiple)))


def get_data_rows(program: Program) -> Floats:
    """Return a view of the fields of the active data rows."""
    return program.rows[:, program.state.first_data_row : program.state.active_row_count]


def create_program(presolved: PresolvedProblem, with_rows: bool = True) -> Program:
    """Return a program for `presolved`, with h_i = 0 for the data and z at the least feasible norm.

    Unless `with_rows`, the data rows are only allocated, which takes no memory until written to.
    """
    regulariser = create_kernel_regulariser(presolved)
    regulariser_normals = create_regulariser_normals(regulariser, presolved)
    feature_count, size = regulariser.feature_count, regulariser_normals.shape[1]
    coordinate_count, data_row_count = presolved.columns.shape
    first = round_up_to_lanes(size + len(regulariser_normals))
    row_count = first + data_row_count * with_rows
    capacity, padded_count = round_up_to_lanes(first + data_row_count), round_up_to_lanes(row_count)

    normals, rows = aligned_zeros(size, capacity), aligned_zeros(ROW_FIELD_COUNT, capacity)
    np.fill_diagonal(normals, 1.0)
    normals[:, size : size + len(regulariser_normals)] = regulariser_normals.T
    if with_rows:
        normals[:coordinate_count, first:row_count] = presolved.columns
        rows[COST, first:row_count] = presolved.costs
        rows[DUAL_NORM, first:row_count] = presolved.dual_norms
    active, active_normals = rows[:, :padded_count], normals[:, :padded_count]
    active[ROW_NORM] = np.sqrt(np.einsum("ji,ji->i", active_normals, active_normals))
    active[ORIGINAL_INDEX] = np.arange(padded_count)
    active[PERTURBATION] = compute_perturbation(active[ORIGINAL_INDEX])
    active[PROBED_LOWER_BOUND] = -np.inf
    active[BREAKPOINT_0], active[BREAKPOINT_1] = -np.inf, np.inf
    box_rows = rows[:, :coordinate_count]
    box_rows[BREAKPOINT_0], box_rows[BREAKPOINT_1] = presolved.box
    box_rows[SLOPE_0], box_rows[SLOPE_2] = -np.inf, np.inf

    flat_count = coordinate_count - feature_count + len(presolved.negligible_features)
    vectors = aligned_zeros(VECTOR_FIELD_COUNT + flat_count, round_up_to_lanes(size))
    vectors[CURVATURE, :feature_count] = 1.0
    vectors[CURVATURE, presolved.negligible_features] = 0.0
    vectors[POINT, :coordinate_count] = presolved.start
    axes = aligned_zeros(feature_count, round_up_to_lanes(size))
    axes[:, :feature_count] = presolved.axes.T
    bin_count = HISTOGRAM_BIN_COUNT if capacity > BULK_ROW_THRESHOLD else 0
    keys = aligned_zeros(round_up_to_lanes(capacity + capacity // 32 + 256) + bin_count)
    state = SolverState(
        coordinate_count=coordinate_count, first_data_row=first, active_row_count=row_count
    )
    return Program(normals, rows, vectors, keys, axes, create_basis(size), regulariser, state)
