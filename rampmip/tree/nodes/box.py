"""The cell of a node, a box in z: its root, serialised form, bisection and margin ranges.

The checker derives the same margin ranges, so changing them changes the certificate's format.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import (
    LANES,
    Vector,
    aligned_zeros,
    broadcast,
    load,
    maximum,
    minimum,
    store,
)
from rampmip.convex.dense import fill_zeros
from rampmip.convex.regulariser import L2_BALL, KernelRegulariser, compute_norm, is_l1, is_penalised
from rampmip.model.presolve import PresolvedProblem
from rampmip.tree.nodes.decisions import LOWER_HALF, UPPER_HALF, Branching

# The fields of `Box.geometry`. MIN_NORM_POINT is zero unless `compute_residual_radius` sets it.
CENTRE, HALF_WIDTH, MIN_NORM_POINT = range(3)

# A serialised box is its lower corner, its upper corner, and a warm start for the convex solver.
SERIALISED_PART_COUNT = 3


class Box(NamedTuple):
    """Every array has one entry per coordinate, padded with zeros."""

    lower: Floats
    upper: Floats
    geometry: Floats  # derived from the corners by `update_geometry`


def allocate_box(padded_size: int) -> Box:
    """Return a box with `padded_size` entries per array, a multiple of `LANES`."""
    geometry = aligned_zeros(MIN_NORM_POINT + 1, padded_size)
    return Box(aligned_zeros(padded_size), aligned_zeros(padded_size), geometry)


def serialise_root_box(presolved: PresolvedProblem) -> Floats:
    """Return the serialised box of the root node of `presolved`."""
    return np.concatenate([*presolved.box, presolved.start])


def split_serialised_boxes(cell_data: Floats) -> list[Floats]:
    """Return views of the lower corners, upper corners and warm starts in `cell_data`."""
    return np.split(cell_data, SERIALISED_PART_COUNT, axis=-1)


@inline
def deserialise_box(cell_data: Floats, box: Box, z: Floats) -> None:
    """Read `cell_data` into `box` and the warm start `z`."""
    size = len(cell_data) // SERIALISED_PART_COUNT
    for j in range(size):
        box.lower[j], box.upper[j] = cell_data[j], cell_data[size + j]
        z[j] = cell_data[2 * size + j]


@inline
def serialise_box(box: Box, z: Floats, cell_data: Floats) -> None:
    """Write `box` and the warm start `z` to `cell_data`."""
    size = len(cell_data) // SERIALISED_PART_COUNT
    for j in range(size):
        cell_data[j], cell_data[size + j] = box.lower[j], box.upper[j]
        cell_data[2 * size + j] = z[j]


@inline
def can_bisect(box: Box, coordinate: int) -> bool:
    """Return whether the width in `coordinate` is well above the resolution of doubles."""
    width = box.upper[coordinate] - box.lower[coordinate]
    return width > 1e-12 * abs(box.geometry[CENTRE, coordinate]) + 1e-200


@inline
def create_bisection(box: Box, coordinate: int, z: Floats) -> Branching:
    """Return the branching at the centre of `coordinate`, with the half that contains `z` first."""
    centre = box.geometry[CENTRE, coordinate]
    return UPPER_HALF if z[coordinate] > centre else LOWER_HALF, coordinate, centre


@inline
def restrict_to_half(box: Box, kind: int, coordinate: int, value: float) -> None:
    """Cut `box` at z[coordinate] = value; `kind` is LOWER_HALF or UPPER_HALF, the part to keep."""
    if kind == LOWER_HALF:
        box.upper[coordinate] = value
    else:
        box.lower[coordinate] = value


@inline
def is_inside_sphere(
    box: Box, regulariser: KernelRegulariser, axes: Floats, is_rotated: bool, max_abs_w: Floats
) -> bool:
    """Return whether every w = z @ axes in `box` has a norm below the radius. `max_abs_w` is
    overwritten."""
    fill_zeros(max_abs_w)
    for j in range(regulariser.feature_count):
        if not is_rotated:
            max_abs_w[j] = max(-box.lower[j], box.upper[j]) * axes[j, j]
        elif regulariser.form == L2_BALL:  # which rotation preserves
            max_abs_w[j] = max(-box.lower[j], box.upper[j]) * regulariser.coefficient_scale
        else:
            min_w, max_w = 0.0, 0.0
            for k in range(regulariser.feature_count):
                at_lower, at_upper = axes[k, j] * box.lower[k], axes[k, j] * box.upper[k]
                min_w, max_w = min_w + min(at_lower, at_upper), max_w + max(at_lower, at_upper)
            max_abs_w[j] = max(-min_w, max_w)
    return compute_norm(regulariser, max_abs_w, False) < regulariser.radius * (1.0 - 1e-9)


@inline
def update_geometry(box: Box, relative_error: float) -> None:
    """Write the centre, and half widths that are enlarged by `relative_error` of the corners."""
    for j in range(0, len(box.lower), LANES):
        lower, upper = load(box.lower, j), load(box.upper, j)
        half_width = 0.5 * (upper - lower) + relative_error * maximum(abs(lower), abs(upper))
        store(box.geometry, (CENTRE, j), 0.5 * (lower + upper))
        store(box.geometry, (HALF_WIDTH, j), half_width)


@inline
def compute_residual_radius(
    box: Box, regulariser: KernelRegulariser, axes: Floats, is_rotated: bool, radius: float
) -> float:
    """Write MIN_NORM_POINT, and return the radius of a ball around it that contains every point of
    `box` with norm(w) <= radius.

    Any move from the box's point of least norm increases each |w_j|, so its l1 length is at most
    `radius` minus that point's norm. For the other norms, the ball is centred at zero.
    """
    if is_rotated or not is_l1(regulariser):
        return radius
    for j in range(regulariser.feature_count):
        box.geometry[MIN_NORM_POINT, j] = min(max(0.0, box.lower[j]), box.upper[j])
        radius -= abs(box.geometry[MIN_NORM_POINT, j]) * axes[j, j]
    return max(0.0, radius)


@inline
def compute_margin_ranges(
    geometry: Floats,
    regulariser: KernelRegulariser,
    coordinate_count: int,
    normals: Floats,
    i: int,
    ball_range: Vector,
) -> tuple[Vector, Vector]:
    """Return lower and upper bounds on the margins of rows i, i + 1, ... of `normals`, over the box
    with this `geometry`. `ball_range` is the residual radius times each row's dual norm."""
    d = regulariser.feature_count
    at_centre, half_range, at_min_norm = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for j in range(d):
        a = load(normals, (j, i))
        at_centre += a * geometry[CENTRE, j]
        half_range += abs(a) * geometry[HALF_WIDTH, j]
        at_min_norm += a * geometry[MIN_NORM_POINT, j]
    lower, upper = maximum(at_centre - half_range, at_min_norm - ball_range), at_centre + half_range
    # A penalised relaxation may leave the ball, where a secant that ends early would be negative.
    if not is_penalised(regulariser):
        upper = minimum(upper, at_min_norm + ball_range)
    if coordinate_count > d:
        a = load(normals, (d, i))
        at_centre, half_range = a * geometry[CENTRE, d], abs(a) * geometry[HALF_WIDTH, d]
        lower, upper = lower + (at_centre - half_range), upper + (at_centre + half_range)
    return lower, upper
