"""The checker's own functions, compiled for 64-bit integers.

Only the checker's arithmetic primitives are replaced, and its grid is rescaled. Whatever cannot be
confirmed here raises `Unconfirmed`, and the checker repeats that node in exact arithmetic. The
symbols below are those of docs/certificate-format.md.

**No overflow.** An integer x stands for the fraction x / ONE of its quantity's full scale, so sums
below 8 fit. As such fractions, on the whole box of a `FixedPointGrid`:

- by the choice of scales, z, u, q, r, t, margin, cap, sum_k |a_ik| and the distances of rows are at
  most 1; w, R and the sum of |axes| at most 1/2; and the sum of the costs at most 1/32;
- a converted double, a quotient, a root or a norm is at most 1, which `round_down` checks;
- the sum of |alpha_i|, |gamma_j| and |beta_j|, a sum of groups' bounds and q's coefficient in F are
  at most 1, which the checker compares with `Grid.max_sum`; a vertex leaf scales alpha below 1;
- a radial r is at most 1, and its coefficient in F at most 1/2 + 1/32, which are checked too.

So no factor exceeds 2. In a box leaf, the sum of phi_i, the conjugate and the linear term are each
below 1.1. A form is below 3 at every vertex, and its partial sums are values at vertices. The
32-bit tables are bounded in the checker's `add_concave_values`.

**Rounding.** Tables err by less than one unit, and products are rounded down by less than 3. Boxes,
radii and L are rounded outward, and costs down. The exact grid may be the coarser one, so each of
its rounded values is rescaled and used only in the direction in which it was rounded.
E = `Grid.error` = 8 (d + 2) units covers the rest:

- a margin's range errs by less than 5 d + 10, and is widened by E;
- in a box leaf, a row's line and slopes err by less than 3 d + 5, and the bound is lowered by E per
  row, and by 16 E for the tables and gamma;
- S_i - cap q errs by less than 20 (d + 2) on a cell, and a DROP needs a slack of 3 E;
- G_i errs by less than 4 (d + 3), and F is lowered by E per active row, and by (m + 16) E for the
  dropped rows, gamma and a secant's intercept;
- a radial leaf's penalties and slope err by less than 12, and are widened by E; a cost times the
  cap errs by less than 5, and each row adds E to the distance from a level.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from types import FunctionType
from typing import Any

import numpy as np

from rampmip.arrays import Ints
from rampmip.certificate import checker
from rampmip.certificate.checker import (
    FACETS,
    L1,
    L2,
    OFFSET,
    CellWorkspace,
    Cones,
    Grid,
    Traversal,
    Workspace,
)
from rampmip.compiled.jit import entry, inline

ONE = 1 << 60
LOW_MASK = (1 << 30) - 1
# Covers the rounding of up to MAX_FEATURES + 3 floating-point operations on positive numbers.
RELATIVE_ERROR = 2.0**-40
COST_HEADROOM = 32  # the multipliers of a leaf may add up to this many times the costs


class Unconfirmed(Exception):
    """The node is invalid, or needs more range or precision than 64 bits have."""


@inline
def require_that(condition: object, _message: str) -> None:
    if not condition:
        raise Unconfirmed


@inline
def multiply_pair(a: int, b: int) -> int:
    """a * b / ONE, rounded down by less than 3, for |a| and |b| of at most 2 * ONE + 2**29."""
    a_high, b_high = a >> 30, b >> 30
    return a_high * b_high + (a_high * (b & LOW_MASK) >> 30) + (b_high * (a & LOW_MASK) >> 30)


@inline
def compute_dot(x: Ints, y: Ints) -> int:
    total = 0
    for k in range(len(x)):
        total += multiply_pair(x[k], y[k])
    return total


@inline
def sum_minima(x: Ints, y: Ints) -> int:
    """For 32-bit entries whose absolute values add up to less than 2**31."""
    total = np.int32(0)
    for k in range(len(x)):
        total = np.int32(total + min(x[k], y[k]))
    return int(total)


@inline
def round_down(number: float) -> int:
    require_that(abs(number) <= ONE, "overflow, or NaN")
    return math.floor(number)


@inline
def to_grid(number: float, unit: float) -> int:
    """floor(number * unit) if `unit` is a power of two, even if the product underflows."""
    result = round_down(number * unit)
    return min(result, -1) if number < 0 else result


@inline
def multiply_divide(a: int, b: int, c: int) -> int:
    """At most a * b / c."""
    quotient = float(a) * float(b) / float(c)
    return round_down(quotient - RELATIVE_ERROR * abs(quotient))


@inline
def compute_geometric_mean(a: int, b: int) -> int:
    """At least sqrt(a * b)."""
    return -round_down(-(1.0 + RELATIVE_ERROR) * math.sqrt(float(a) * float(b)))


@inline
def compute_norm(x: Ints, norm: int) -> int:
    """At least the norm of x."""
    total = 0.0
    for k in range(len(x)):
        size = abs(float(x[k]))
        total = total + size**2 if norm == L2 else total + size if norm == L1 else max(total, size)
    return -round_down(-(1.0 + RELATIVE_ERROR) * (math.sqrt(total) if norm == L2 else total))


def _bind_checker(*primitives: Callable[..., Any]) -> dict[str, Any]:
    """The checker's namespace, in which its functions are kernels that call `primitives`."""
    namespace = dict(vars(checker))
    for name, value in vars(checker).items():
        if isinstance(value, FunctionType):
            namespace[name] = inline(FunctionType(value.__code__, namespace))
    namespace.update({primitive.__name__: primitive for primitive in primitives})
    return namespace


_bound = _bind_checker(
    *(require_that, multiply_pair, compute_dot, sum_minima, to_grid),
    *(multiply_divide, compute_geometric_mean, compute_norm),
)
get_node_size = _bound["get_node_size"]
visit_box_node, visit_cell_node = _bound["visit_box_node"], _bound["visit_cell_node"]
_visit_cones = _bound["visit_cones"]


@entry
def visit_cones(cones: Cones, cell: CellWorkspace, data: bytes) -> None:
    """The checker's function, in the same integers. It raises Unconfirmed only to reject."""
    _visit_cones(cones, cell, data)


@entry
def visit_nodes(
    box_grid: Grid,
    cell_grid: Grid,
    state: Traversal,
    work: Workspace,
    cell: CellWorkspace,
    data: bytes,
) -> None:
    """Visit nodes until `data` or the tree ends, or a node raises Unconfirmed."""
    size = get_node_size(state, data)
    while size > 0:
        if data[state.counters[OFFSET]] < FACETS:
            visit_box_node(box_grid, state, work, data, size)
        else:
            visit_cell_node(cell_grid, state, work, cell, data, size)
        size = get_node_size(state, data)


def _allocate_like(lists: Sequence[Any]) -> list[Ints]:
    return [np.zeros((len(x), *np.shape(x[0])), np.int64) for x in lists]


def create_cell_workspace(template: CellWorkspace) -> CellWorkspace:
    """Zeroed arrays in the shapes of `template`."""
    arrays = _allocate_like(template)
    return CellWorkspace(*arrays[:-3], *(array.astype(np.int32) for array in arrays[-3:]))


def create_workspaces(tree: checker.TreeChecker) -> tuple[Workspace, CellWorkspace]:
    """Zeroed arrays in the shapes of the workspaces of `tree`."""
    return Workspace(*_allocate_like(tree.work)), create_cell_workspace(tree.cell)


def _round_up_to_power_of_two(number: Fraction) -> Fraction:
    """A power of two above `number`, by a factor of at most 2; 1 for 0."""
    power = Fraction(2) ** (number.numerator.bit_length() - number.denominator.bit_length())
    return (power if power > number else 2 * power) if number else Fraction(1)


def _to_unit(number: Fraction) -> float:
    """`number` as a double. Beyond their range it is NaN, with which `to_grid` confirms nothing."""
    return float(number) if 2.0**-1000 < number < 2.0**1000 else math.nan


def _rescale_values(values: Sequence[int], full_scale: Fraction) -> Ints:
    """Each of `values` as a fraction of `full_scale`, rounded down."""
    numerator, denominator = (ONE / full_scale).as_integer_ratio()
    return np.array([value * numerator // denominator for value in values], np.int64)


class FixedPointGrid:
    """`exact` in 64-bit integers, as the attribute `grid`.

    Each full scale, which is in the units of `exact`, bounds its quantity on the whole box.

    Args:
        exact: The checker's grid.
        box: The lower and upper end of each coordinate in turn.
        is_for_cells: Whether the grid serves projective cells, which use no distances of rows.
    """

    def __init__(self, exact: Grid, box: Sequence[float], is_for_cells: bool) -> None:
        d, row_count = len(exact.bounds), len(exact.rows)
        z_sizes = [
            _round_up_to_power_of_two(Fraction(max(map(abs, box[2 * k : 2 * k + 2]), default=0)))
            for k in range(d + 1)
        ]
        z_scales = [size * exact.z_units[0] for size in z_sizes]
        # With the factor 2, a norm that is rounded up still fits.
        w_scale = 2 * (sum(abs(value) * z_scales[k] for _, k, value in exact.axes) + exact.radius)
        margin_size = 2 * w_scale * max(exact.dual_norms)
        if is_for_cells:
            column_sizes = map(max, zip(*exact.abs_normals, strict=True))
            margin_size = checker.compute_dot(list(column_sizes), z_scales)
        margin_size += abs(exact.normals[0][d]) * z_scales[d] + exact.one + exact.cap
        t_scale = exact.one * _round_up_to_power_of_two(margin_size / exact.one)
        value_size = COST_HEADROOM * sum(exact.costs) * t_scale / exact.value_unit
        value_scale = exact.value_unit * _round_up_to_power_of_two(value_size)
        self.cost_scale, gamma_scale = value_scale / t_scale, value_scale / w_scale
        x_scale, one = t_scale / w_scale, ONE * exact.one // t_scale
        # If `margin` is below the resolution, no leaf is confirmed: each converts its goal first.
        value_unit = _to_unit(ONE * exact.value_unit / value_scale) if one else math.nan

        normals = np.column_stack(
            [
                _rescale_values(column, t_scale / z_scales[k])
                for k, column in enumerate(zip(*exact.normals, strict=True))
            ]
        )
        rows, dual_norms = ([], []) if is_for_cells else (exact.rows, exact.dual_norms)
        bounds = [
            (ONE * lower // w_scale, -(-ONE * upper // w_scale)) for lower, upper in exact.bounds
        ]
        axes = [(j, k, ONE * value * z_scales[k] // w_scale) for j, k, value in exact.axes]
        gram = [
            (k, m, ONE * value * z_scales[k] * z_scales[m] // w_scale**2)
            for k, m, value in exact.gram
        ]
        # Cells outside the ball have huge gammas, and a smaller one usually proves enough. It must
        # fit in the l1 norm, and under the l2 penalty its conjugate must.
        max_gamma = gamma_scale / 4
        if exact.norm == L2 and not exact.is_bounded:
            max_gamma = min(max_gamma, Fraction(2 * exact.penalty_slope))
        distance_count = len(rows) ** 2 if row_count <= checker.MAX_NEIGHBOUR_ROWS else 0
        self.grid = exact._replace(
            z_units=np.array([_to_unit(ONE / size) for size in [*z_sizes, Fraction(1)]]),
            q_unit=ONE,
            q_shift=0,
            cost_unit=_to_unit(ONE * exact.cost_unit / self.cost_scale),
            gamma_unit=_to_unit(ONE * exact.gamma_unit / gamma_scale),
            value_unit=value_unit,
            one=one,
            cap=ONE * exact.cap // t_scale,
            threshold=ONE * exact.threshold // t_scale,
            radius=-(-ONE * exact.radius // w_scale),
            inner_radius=ONE * exact.inner_radius // w_scale,
            penalty_slope=min(ONE, ONE * exact.penalty_slope // gamma_scale),
            bounds=np.array(bounds, np.int64),
            axes=np.array(axes, np.int64),
            gram=np.array(gram, np.int64).reshape(-1, 3),
            labels=np.array(exact.labels, np.int64),
            rows=_rescale_values([x for row in rows for x in row], x_scale).reshape(-1, d),
            normals=normals,
            abs_normals=np.abs(normals[:, :d], order="C"),
            dual_norms=_rescale_values(dual_norms, x_scale) + 1,
            costs=self.rescale_costs(exact.costs),
            distances=np.zeros(distance_count, np.int64),  # threads write equal values to it
            error=8 * (d + 2),
            max_sum=ONE,
            max_gamma=_to_unit(max_gamma / exact.gamma_unit),
        )

    def rescale_costs(self, costs: Sequence[int]) -> Ints:
        return _rescale_values(costs, self.cost_scale)
