"""A frame: a set of rows, with coordinates z = u @ axes in which they have full rank.

The axes span every vector of margins that those rows can have, so the facets of one box of u cover
all predictors. Each row is scaled by a power of two so that its terms sum to at most 1 on the box.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Bytes, Floats, Ints
from rampmip.compiled.jit import entry, inline, kernel
from rampmip.compiled.records import Record, allocate_records
from rampmip.compiled.simd import aligned_zeros, round_up_to_lanes
from rampmip.model.signed_rows import SignedRows
from rampmip.tree.vertex.cell import PADDED_SIZE
from rampmip.tree.zero_one.rank import (
    NO_PIVOT,
    ModularRows,
    create_modular_rows,
    eliminate_rows,
    find_coordinate_basis,
)

# A row's status. The first three are also its drop code in a proof.
FREE, CORRECT, ERROR, REQUIRED = range(4)
# The box is [shift - 1, shift + 1]. Irregular shifts keep the flats of integer data off the cells'
# boundaries, where each adjacent cell would search the same subproblem.
BOX_SHIFTS = np.rint((np.sqrt(np.arange(PADDED_SIZE) + 2.3) % 1.0 - 0.5) * 2**18) / 2**20
MAX_COORDINATE = 1.13
WHITENING_PASSES = 3
MAX_AXIS_ENTRY = 1e290  # a larger one would overflow when it is split


class Frame(Record):
    rank: int
    row_start: int  # of its list in the vertex workspace
    row_count: int
    row_stack_top: int
    error_cost: float  # of the rows with the status ERROR, and the constant; times `cost_scale`


class Frames(NamedTuple):
    """One thread's nested frames. The first axis of the first three fields is the level."""

    records: Sequence[Frame]
    axes: Floats  # those from `rank` on are zero
    statuses: Bytes
    columns: Floats  # as in `SignedRows`
    data_row_count: int
    modular_rows: ModularRows
    members: Ints  # a list of rows
    normals: Floats  # of `members` in a frame; the first axis is the coordinate
    exponents: Ints  # by which `normals` are scaled
    matrices: Floats  # scratch for two square matrices
    correct_flags: Floats  # per row: scratch, and the task's incumbent


def allocate_frames(rows: SignedRows) -> Frames:
    """Return frames for `rows`. Each level has a lower rank than the one before."""
    size, row_count = rows.columns.shape
    return Frames(
        records=allocate_records(Frame, size + 2),
        axes=np.zeros((size + 2, size, size)),
        statuses=np.zeros((size + 2, row_count), np.uint8),
        columns=np.require(rows.columns, requirements=["C", "W"]),
        data_row_count=rows.data_row_count,
        modular_rows=create_modular_rows(rows.columns),
        members=np.zeros(row_count, np.int64),
        normals=np.zeros((size, row_count)),
        exponents=np.zeros(row_count, np.int64),
        matrices=np.zeros((2, PADDED_SIZE, PADDED_SIZE)),
        correct_flags=aligned_zeros(2, round_up_to_lanes(row_count)),
    )


@inline
def _split_mantissa(value: float) -> tuple[float, float]:
    scaled = value * (2.0**27 + 1.0)
    high = scaled - (scaled - value)
    return high, value - high


@inline
def _compute_margin(columns: Floats, i: int, axis: Floats) -> tuple[float, float]:
    """Return <a_i, axis> as if computed in twice the precision, and a bound on the part of its
    error that is not relative to the result."""
    total = correction = absolute_sum = 0.0
    for j in range(len(axis)):
        product = columns[j, i] * axis[j]
        (x_high, x_low), (y_high, y_low) = _split_mantissa(columns[j, i]), _split_mantissa(axis[j])
        correction += (x_high * y_high - product) + x_high * y_low + x_low * y_high + x_low * y_low
        new_total = total + product
        added = new_total - total
        correction += (total - (new_total - added)) + (product - added)
        total, absolute_sum = new_total, absolute_sum + abs(product)
    return total + correction, 2.0**-96 * absolute_sum + 2.0**-1000


@kernel
def write_normals(frames: Frames, axes: Floats, member_count: int) -> None:
    """Write the `normals` and `exponents` of the first `member_count` members for `axes`. The
    absolute error of a row's normal is below 2 ** -30."""
    normals = frames.normals
    for k in range(member_count):
        magnitude = 0.0
        for j in range(len(axes)):
            normals[j, k], error = _compute_margin(frames.columns, frames.members[k], axes[j])
            magnitude += abs(normals[j, k]) + 2.0**30 * error
        frames.exponents[k] = exponent = -math.frexp(MAX_COORDINATE * magnitude)[1]
        factor = math.ldexp(1.0, exponent)
        for j in range(len(axes)):
            normals[j, k] *= factor


@inline
def _orthonormalise_axes(frames: Frames, axes: Floats, member_count: int) -> None:
    """Apply Gram-Schmidt to the columns of the normals, and the same operations to `axes`."""
    normals = frames.normals
    for j in range(len(axes)):
        for other in range(j + 1):
            product = 0.0
            for k in range(member_count):
                product += normals[j, k] * normals[other, k]
            factor = 1.0
            if other == j:  # the last operation normalises the column
                factor, product = 1.0 / math.sqrt(product + 1e-32), 0.0
            for k in range(member_count):
                normals[j, k] = factor * normals[j, k] - product * normals[other, k]
            for t in range(axes.shape[1]):
                axes[j, t] = factor * axes[j, t] - product * axes[other, t]


@kernel
def choose_axes(frames: Frames, level: int, member_count: int) -> bool:
    """Write the rank and the axes of the first `member_count` members at `level`, and return
    whether those are finite. They whiten the rows, and are triangular on a basis of coordinates
    with a positive diagonal, which makes them independent whatever the rounding."""
    axes, pivots = frames.axes[level], frames.modular_rows.pivots
    data_count = member_count
    while data_count and frames.members[data_count - 1] >= frames.data_row_count:
        data_count -= 1
    data_rank = -1
    if data_count < member_count:
        data_rank = eliminate_rows(frames.modular_rows, frames.members[:data_count], 0)
    rank = find_coordinate_basis(frames.modular_rows, frames.members[:member_count])
    for k in range(len(axes)):
        for j in range(len(axes)):
            axes[k, j] = 0.0
    k = 0
    for j in range(len(axes) - 1, -1, -1):  # the intercept first, which centres the others
        if pivots[j] != NO_PIVOT:
            magnitude = 0.0
            for i in frames.members[:data_count]:
                magnitude = max(magnitude, abs(frames.columns[j, i]))
            axes[k, j], k = 1.0 / max(magnitude, 1e-250) if magnitude else 1.0, k + 1
    for iteration in range(WHITENING_PASSES):
        write_normals(frames, axes[:rank], member_count)
        # At first, a sign constraint would hide that its column has a large offset.
        count = data_count if iteration == 0 and data_rank == rank else member_count
        _orthonormalise_axes(frames, axes[:rank], count)
    frames.records[level].rank, is_finite = rank, True
    for k in range(rank):
        for j in range(len(axes)):
            is_finite &= abs(axes[k, j]) < MAX_AXIS_ENTRY
    return is_finite


@entry
def _choose_root_axes(frames: Frames, member_count: int) -> bool:
    is_finite = choose_axes(frames, 0, member_count)
    write_normals(frames, frames.axes[0, : frames.records[0].rank], member_count)
    return is_finite


def create_root_axes(rows: SignedRows, z: Floats) -> Floats | None:
    """Return the axes of the outermost frame of `rows`, or None if doubles cannot hold them.

    Most of the tree is around the incumbent `z`. So that is the first axis, and the rows near its
    hyperplane are uncorrelated along the others.
    """
    frames, members = allocate_frames(rows), np.flatnonzero(rows.costs)
    frames.members[: len(members)] = members
    if not (len(members) and _choose_root_axes(frames, len(members))):
        return None
    axes, rank = frames.axes[0], frames.records[0].rank
    normals = frames.normals[:rank, : len(members)]
    with np.errstate(all="ignore"):
        margins = np.ldexp(z @ rows.columns[:, members], frames.exponents[: len(members)])
        margins /= np.median(np.abs(margins))
        cancellation = np.abs(axes[:rank]) @ np.abs(rows.columns[:, members])
        cancellation = np.ldexp(cancellation, frames.exponents[: len(members)]).max()
    # Rounding the rotated axes moves a normal by at most 1e-10, so the rank is still full.
    if cancellation < 1e5 and (np.abs(margins) < 1e100).all() and np.linalg.cond(normals) < 1e3:
        direction = np.linalg.lstsq(normals.T, margins)[0]
        basis = np.linalg.qr(np.c_[direction, np.eye(rank)]).Q
        sample = basis[:, 1:].T @ normals * np.exp(-0.25 * margins**2)
        basis[:, 1:] = basis[:, 1:] @ np.linalg.eigh(sample @ sample.T).eigenvectors
        axes[:rank] = basis.T @ axes[:rank]
    return axes
