"""A projective box: a box in (u, q) that stands for the predictors z = u / q.

The last coordinate is the scale q. The roots are the facets of one box around the origin, so every
ray meets one of them. On the sphere q is no coordinate but a linear function of u.
"""

import math
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record
from rampmip.compiled.simd import aligned_zeros

PADDED_SIZE = 16  # of every vector in (u, q)
MIN_DIMENSION, MAX_DIMENSION = 4, 14  # smaller cells get sides of width 0
MIN_RELATIVE_WIDTH = 2.0**-38  # of a side that is bisected, against its width in the root

LOWER, UPPER, CENTRE, HALF_WIDTH = range(4)  # the fields of `Cell.vectors`
SCALE_GRADIENT = 4  # q is the dot product of this and the point
RADIAL_GRADIENT = 5  # likewise a radial normaliser; otherwise 0
ROOT_WIDTH, COLUMN_SCALE = 6, 7  # constants; a column's scale is a typical |a_ij|


class CellState(Record):
    coordinate_count: int  # of u
    is_on_sphere: bool
    dimension: int = 0  # the number of entries of `Cell.sides`
    scale: float = 0.0  # q at the centre
    scale_range: float = 0.0  # the maximum of |q - scale|
    scale_absolute_sum: float = 0.0  # bounds the sum of the magnitudes of the terms of q
    # The bound is on the objective times the normaliser r >= q, which is q + flatness (max q - q).
    # A radial one is instead a tangent plane of norm(W(u)) / inner_radius, and has a flatness of 1.
    flatness: float = 0.0
    is_radial: bool = False
    inner_radius: float = 0.0  # as a fraction of the ball's radius, and a float32
    radial_range: float = 0.0  # the maximum deviation of a radial r from `normaliser`
    normaliser: float = 0.0  # at the centre
    normaliser_absolute_sum: float = 0.0  # like `scale_absolute_sum`
    deviation: float = 0.0  # of a typical <a_i, u> over the vertices
    relative_deviation: float = 0.0  # as a fraction of a typical |<a_i, u>|


class Cell(NamedTuple):
    vectors: Floats
    sides: Ints  # the coordinates of non-zero width; side k is bit k of a vertex's index
    state: CellState


def split_serialised_cells(cell_data: Floats) -> tuple[Floats, Floats]:
    """Return views of the lower and upper corners in `cell_data`, which has a box's length."""
    count = cell_data.shape[-1] // 3 + 1
    return cell_data[..., :count], cell_data[..., count : 2 * count]


def create_cell(size: int, is_on_sphere: bool) -> Cell:
    """Return a cell for `size` coordinates of u. The caller writes its constant fields."""
    vectors = aligned_zeros(COLUMN_SCALE + 1, PADDED_SIZE)
    state = CellState(coordinate_count=size, is_on_sphere=is_on_sphere)
    return Cell(vectors, np.zeros(PADDED_SIZE, np.int64), state)


@inline
def deserialise_cell(cell_data: Floats, cell: Cell) -> None:
    """Read the corners of `cell` from `cell_data`."""
    count = cell.state.coordinate_count + 1
    for j in range(count):
        cell.vectors[LOWER, j], cell.vectors[UPPER, j] = cell_data[j], cell_data[count + j]


@inline
def serialise_cell(cell: Cell, cell_data: Floats) -> None:
    """Write the corners of `cell` to `cell_data`."""
    count = cell.state.coordinate_count + 1
    for j in range(count):
        cell_data[j], cell_data[count + j] = cell.vectors[LOWER, j], cell.vectors[UPPER, j]


@inline
def restrict_to_facet(cell: Cell, feature_count: int, index: int) -> bool:
    """Restrict the root box in `cell` to facet `index`, and return whether that is a root cell.
    Facets 2 j and 2 j + 1 are the ends of feature j, and the last one is central."""
    vectors, size = cell.vectors, cell.state.coordinate_count
    is_central = index == 2 * feature_count
    j = size if is_central else index // 2
    vectors[LOWER, j] = vectors[UPPER, j] = vectors[UPPER if is_central else index % 2, j]
    if cell.state.is_on_sphere:
        vectors[UPPER, size] = 0.0
    return vectors[UPPER, j] != 0.0


@inline
def update_cell_geometry(cell: Cell) -> None:
    """Derive the centre and the half widths, which are exact, the sides and the deviations."""
    vectors, dimension, variance, square = cell.vectors, 0, 1e-24, 1e-300
    for j in range(cell.state.coordinate_count + 1):
        vectors[CENTRE, j] = 0.5 * (vectors[LOWER, j] + vectors[UPPER, j])
        vectors[HALF_WIDTH, j] = 0.5 * (vectors[UPPER, j] - vectors[LOWER, j])
        cell.sides[dimension] = j
        dimension += vectors[HALF_WIDTH, j] > 0.0
        variance += (vectors[COLUMN_SCALE, j] * vectors[HALF_WIDTH, j]) ** 2
        square += (vectors[COLUMN_SCALE, j] * vectors[CENTRE, j]) ** 2
    cell.state.deviation = math.sqrt(variance)
    cell.state.relative_deviation = math.sqrt(variance / square)
    cell.state.dimension = max(dimension, MIN_DIMENSION)
    for k in range(dimension, MIN_DIMENSION):
        cell.sides[k] = cell.state.coordinate_count + 1  # an unused coordinate


@inline
def evaluate_linear_form(cell: Cell, gradient: Floats) -> tuple[float, float, float]:
    """Return the value at the centre of the form with this `gradient`, its maximum deviation from
    that, and a bound on the sum of the magnitudes of its terms."""
    vectors, value, deviation, absolute_sum = cell.vectors, 0.0, 0.0, 0.0
    for j in range(cell.state.coordinate_count + 1):
        value += gradient[j] * vectors[CENTRE, j]
        deviation += abs(gradient[j]) * vectors[HALF_WIDTH, j]
        absolute_sum += abs(gradient[j] * vectors[CENTRE, j])
    return value, deviation, absolute_sum + deviation


@inline
def has_valid_scale(cell: Cell) -> bool:
    """Return whether the vertex bound applies: a tangent plane's q must be positive, unless the
    normaliser is constant."""
    state = cell.state
    margin = 1e-3 * state.scale_absolute_sum
    return (
        not state.is_on_sphere or state.flatness == 1.0 or state.scale - state.scale_range > margin
    )


@inline
def can_bisect_cell(cell: Cell, coordinate: int) -> bool:
    """Return whether `coordinate` is wide enough to be bisected."""
    vectors = cell.vectors
    return vectors[HALF_WIDTH, coordinate] > MIN_RELATIVE_WIDTH * vectors[ROOT_WIDTH, coordinate]


@inline
def divide_range(
    lower: float, upper: float, min_scale: float, max_scale: float
) -> tuple[float, float]:
    """Return bounds on x / q for x in [lower, upper] and q in [min_scale, max_scale], q > 0."""
    return (
        lower / min_scale if lower < 0.0 else lower / max_scale,
        upper / min_scale if upper > 0.0 else upper / max_scale,
    )
