"""Changing the current projective box: to a child, or back to a sibling on the stack."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Singles
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.records import Record, allocate_records
from rampmip.compiled.simd import NARROW_LANES, aligned_zeros, load, store
from rampmip.convex.dense import copy_array
from rampmip.tree.vertex.cell import CENTRE, LOWER, PADDED_SIZE, UPPER
from rampmip.tree.vertex.multipliers import update_multipliers
from rampmip.tree.vertex.rows import SPECULATION_LEVELS, set_active_rows
from rampmip.tree.vertex.vertex_values import EXCLUDED, compute_face_minima, shift_faces
from rampmip.tree.vertex.workspace import (
    AFFINE_TERM,
    ALPHA,
    KEYS,
    MAX_CELL_DEPTH,
    MULTIPLIER,
    VALUES,
    VertexWorkspace,
)

# Restoring rows is a pass over all of them. It is deferred below a cell whose violation is less
# than this fraction of the values' spread, since its subtree is small.
DEFERRAL_TOLERANCE = 0.33
SAVED_AFFINE_TERM = UPPER + 1  # the field of `CellStack.vectors` after the corners


class CellFrame(Record):
    row_start: int
    row_count: int
    row_stack_top: int
    speculation_depth: int
    parent_normaliser: float


class CellStack(NamedTuple):
    """The second child of each branched cell. The first axis of every array is the depth."""

    frames: Sequence[CellFrame]
    vectors: Floats
    alphas: Singles
    constraints: Floats


def allocate_cell_stack(workspace: VertexWorkspace) -> CellStack:
    """Return a stack for the cells of `workspace`."""
    depth, row_capacity = MAX_CELL_DEPTH, workspace.row_data.shape[1]
    return CellStack(
        allocate_records(CellFrame, depth),
        aligned_zeros(depth, SAVED_AFFINE_TERM + 1, PADDED_SIZE),
        aligned_zeros(depth, row_capacity, dtype=np.float32),
        aligned_zeros(depth, *workspace.constraints.shape),
    )


@inline
def _step_half(
    workspace: VertexWorkspace,
    side: int,
    is_upper: bool,
    minima: tuple[float, float],
    alphas: Singles,
    constraints: Floats,
) -> None:
    """Write `alphas` and `constraints` for one half of `side`, whose ends have these `minima`."""
    data, min_key = workspace.vertex_data, minima[1] if is_upper else minima[0]
    if min_key < 0.0:
        shifts = (EXCLUDED, 0.0) if is_upper else (0.0, EXCLUDED)
        shift_faces(data[VALUES], data[KEYS], workspace.cell.state.dimension, side, *shifts)
    update_multipliers(workspace, KEYS, min_key, 0.0, alphas, constraints)


@kernel
def push_cell(workspace: VertexWorkspace, stack: CellStack, depth: int, side: int) -> bool:
    """After a scan, bisect `side`: enter the half with the lowest vertex, and save the other at
    `depth`. Return whether the upper half was entered.

    Each half keeps one face of the cell, so the scan gives its multipliers a step for free.
    """
    vectors, state, saved = workspace.cell.vectors, workspace.state, stack.vectors[depth]
    j, minima = workspace.cell.sides[side], (0.0, 0.0)
    if state.min_value > -np.inf:
        minima = compute_face_minima(
            workspace.vertex_data[VALUES], workspace.cell.state.dimension, side
        )
    is_upper_first = minima[1] < minima[0]
    _step_half(
        workspace, side, not is_upper_first, minima, stack.alphas[depth], stack.constraints[depth]
    )
    _step_half(
        workspace, side, is_upper_first, minima, workspace.row_data[ALPHA], workspace.constraints
    )

    frame = stack.frames[depth]
    is_nearly_pruned = -state.min_value < DEFERRAL_TOLERANCE * state.value_spread
    if state.speculation_depth > 0 and not (
        is_nearly_pruned and state.speculation_depth == SPECULATION_LEVELS
    ):
        state.speculation_depth += 1
    frame.row_start, frame.row_count = state.row_start, state.row_count
    frame.row_stack_top, frame.speculation_depth = state.row_stack_top, state.speculation_depth
    frame.parent_normaliser = state.parent_normaliser
    copy_array(vectors[LOWER], saved[LOWER])
    copy_array(vectors[UPPER], saved[UPPER])
    copy_array(workspace.vectors[AFFINE_TERM], saved[SAVED_AFFINE_TERM])
    saved[UPPER if is_upper_first else LOWER, j] = vectors[CENTRE, j]
    vectors[LOWER if is_upper_first else UPPER, j] = vectors[CENTRE, j]
    return is_upper_first


@inline
def pop_cell(workspace: VertexWorkspace, stack: CellStack, depth: int) -> None:
    """Enter the cell that is saved at `depth`."""
    frame, saved = stack.frames[depth], stack.vectors[depth]
    set_active_rows(workspace, frame.row_start, frame.row_count)
    workspace.state.row_stack_top = frame.row_stack_top
    workspace.state.speculation_depth = frame.speculation_depth
    workspace.state.parent_normaliser = frame.parent_normaliser
    copy_array(saved[LOWER], workspace.cell.vectors[LOWER])
    copy_array(saved[UPPER], workspace.cell.vectors[UPPER])
    copy_array(saved[SAVED_AFFINE_TERM], workspace.vectors[AFFINE_TERM])
    for i in range(0, workspace.state.padded_row_count, NARROW_LANES):
        store(workspace.row_data, (ALPHA, i), load(stack.alphas, (depth, i)))
    for k in range(len(workspace.constraints)):
        workspace.constraints[k, MULTIPLIER] = stack.constraints[depth, k, MULTIPLIER]
