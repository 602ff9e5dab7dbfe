"""One thread's memory for the current node of the box search."""

import sys
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.compiled.simd import Vector, aligned_zeros, load, where
from rampmip.convex.loss import KernelLoss, create_kernel_loss
from rampmip.convex.program import ORIGINAL_INDEX, Program, create_program
from rampmip.convex.regulariser import bound_penalty_slope
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.box import Box, allocate_box
from rampmip.tree.nodes.neighbours import create_neighbour_points
from rampmip.tree.nodes.task_state import TaskState

# A row's FIXING: none, or its margin is at least the cap threshold, or below it.
UNFIXED, UNCAPPED, CAPPED = 0.0, 1.0, -1.0

# The fields of `Workspace.vectors`, with one entry per coordinate.
LINEAR_TERM_ABSOLUTE_SUM = 0  # of the aggregated rows' contributions to LINEAR_TERM
REDUCED_COST, REDUCED_COST_ABSOLUTE_SUM, GAMMA = 1, 2, 3  # written by `compute_dual_bound`
SAMPLE_MINIMISER = 4  # of the relaxation of a sample of the rows
GAIN_IF_NEGATIVE, GAIN_IF_POSITIVE = 5, 6  # in the group bound, from fixing the coordinate's sign
INCUMBENT_POINT = 7

# The fields of `Workspace.row_data`, with one entry per row of the program.
MARGIN_LOWER, MARGIN_UPPER = 0, 1  # bounds on t_i over the node
ENVELOPE_ERROR = 2  # the row's cost minus its relaxation, at z
ROW_SCRATCH_0, ROW_SCRATCH_1 = 3, 4  # hold nothing between functions

# Special bounds: the node has no point below the cutoff; the sphere rule prunes it.
INFEASIBLE, DOMINATED = sys.float_info.max, np.inf

MAX_FIXED_ROWS = 2_048  # fixed rows in one node
MAX_RESIDENT_ROWS = 8_000  # with more, a node loads from `SharedRows` the rows that it needs


class ProblemConstants(Record):
    margin: float
    exact_penalty_weight: float  # exceeds the sum of all other slopes, so relaxations are bounded
    relative_rounding_error: float  # of a sum over all rows
    max_row_norm: float  # at least 1
    resident_row_count: int  # the program's row count if it always holds every row, else 0
    is_rotated: bool
    has_optimum_on_sphere: bool


class NodeState(Record):
    probed_row: int = -1  # the ORIGINAL_INDEX of a row that, if CAPPED, is below `probe_level`
    probe_level: float = 0.0
    is_loaded: bool = False  # whether the program holds every row that is not aggregated
    constant_term: float = 0.0  # of the aggregated rows
    capped_cost: float = 0.0  # of the CAPPED rows
    fixed_row_count: int = 0  # the length of the trail
    start_work: float = 0.0
    infeasible_row: int = 0  # proves that the node is INFEASIBLE
    relaxation_value: float = 0.0  # at z
    bound_absolute_sum: float = 0.0  # of the bound's terms; scales its rounding error


class Workspace(NamedTuple):
    box: Box
    vectors: Floats
    row_data: Floats
    row_indices: Ints  # the current index in the program, by ORIGINAL_INDEX
    trail: Ints  # the ORIGINAL_INDEX of each row fixed on the path to this node
    signed_rows: Floats
    neighbour_distances: Floats  # to the nearest uncapped row, by ORIGINAL_INDEX
    loss: KernelLoss
    constants: ProblemConstants
    task: TaskState
    node: NodeState


def _compute_constants(
    presolved: PresolvedProblem, program: Program, is_resident: bool
) -> ProblemConstants:
    problem = presolved.problem
    row_norms = np.sqrt(np.einsum("ji,ji->i", presolved.columns, presolved.columns))
    max_loss_slope = float(presolved.costs @ (problem.cap + row_norms))
    return ProblemConstants(
        margin=problem.margin,
        exact_penalty_weight=max_loss_slope + bound_penalty_slope(program.regulariser),
        relative_rounding_error=(len(problem.X) + len(program.normals) + 16) * 2.0**-52,
        max_row_norm=max(1.0, row_norms.max()),
        resident_row_count=program.state.active_row_count * is_resident,
        is_rotated=presolved.is_rotated,
        has_optimum_on_sphere=presolved.has_optimum_on_sphere,
    )


def create_workspace(presolved: PresolvedProblem) -> tuple[Program, Workspace]:
    """Return a program and a workspace for the nodes of `presolved`."""
    is_resident = len(presolved.costs) <= MAX_RESIDENT_ROWS
    program, loss = create_program(presolved, is_resident), create_kernel_loss(presolved.problem)
    capacity, padded_size = program.rows.shape[1], program.vectors.shape[1]
    signed_rows = create_neighbour_points(presolved, program.state.first_data_row, capacity)
    return program, Workspace(
        box=allocate_box(padded_size),
        vectors=aligned_zeros(INCUMBENT_POINT + 1, padded_size),
        row_data=aligned_zeros(ROW_SCRATCH_1 + 1, capacity),
        row_indices=np.arange(capacity),
        trail=np.zeros(MAX_FIXED_ROWS, np.int64),
        signed_rows=signed_rows,
        neighbour_distances=aligned_zeros(signed_rows.shape[1]),
        loss=loss,
        constants=_compute_constants(presolved, program, is_resident),
        task=TaskState(),
        node=NodeState(),
    )


@inline
def load_capped_upper(program: Program, workspace: Workspace, i: int) -> Vector:
    """Return the upper bounds on the margins of rows i, i + 1, ... if they are CAPPED."""
    is_probed = load(program.rows, (ORIGINAL_INDEX, i)) == float(workspace.node.probed_row)
    return where(is_probed, workspace.node.probe_level, workspace.loss.cap_threshold)


def set_row_field(
    program: Program,
    workspace: Workspace,
    field: int,
    data_rows: Ints | int,
    values: Floats | float,
) -> None:
    """Set `field` of `program.rows` to `values` for the resident `data_rows`, numbered from 0."""
    program.rows[field, workspace.row_indices[program.state.first_data_row + data_rows]] = values


def get_incumbent_point(program: Program, workspace: Workspace) -> Floats:
    """Return a copy of the z that attains `workspace.task.incumbent_objective`."""
    return workspace.vectors[INCUMBENT_POINT, : program.state.coordinate_count].copy()
