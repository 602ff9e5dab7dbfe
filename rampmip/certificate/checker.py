"""Check a rampmip certificate of version 1 or 2:  python checker.py CERTIFICATE

This file needs only the standard library of Python 3.11, or 3.14 for a tree compressed with zstd.
Doubles are only compared, or converted to integers; no floating-point result decides anything.
The format and the soundness argument are in rampmip's docs/certificate-format.md. MIT licence.

The parts are: integer arithmetic; the claim; the problem on an integer grid; the state of a
traversal; box leaves; projective cells; the traversal; the zero-one loss; the file.
`rampmip verify` compiles `visit_box_node`, `visit_cell_node`, `visit_cones` and what they call, so
those use only numbers, arrays and loops.
"""

import copy
import hashlib
import json
import math
import mmap
import os
import struct
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import product
from operator import itemgetter
from operator import mul as multiply_pair
from typing import Any, BinaryIO, NamedTuple

MAGICS = (b"rampmip certificate 1\n", b"rampmip certificate 2\n")
OPTIONS = {"loss", "norm", "radius", "C", "margin", "cap", "fit_intercept", "lower", "upper"}
L2, L1, LINF = range(3)
NORMS, DUAL_NORMS = ("l2", "l1", "linf"), (L2, LINF, L1)
ZLIB, ZSTD = range(2)

# Node kinds, and the size of each one's fixed part in bytes.
LOWER_FIRST, UPPER_FIRST, ROW_SPLIT, LEAF, INSIDE, OBJECTIVE_LIMIT = range(6)
GROUP, GROUP_CELL, GROUP_SUM, PROBE, PRECISE_LEAF = range(6, 11)
FACETS, BISECT, RESTORE, DROP, BYTE_LEAF, FLOAT_LEAF, ENCLOSE = range(11, 18)
SUBSET, UNCAP, SHELL, RADIAL_BYTE_LEAF, RADIAL_FLOAT_LEAF = range(18, 23)
NODE_SIZES = (11, 11, 5, 5, 1, 9, 5, 9, 1, 13, 5, 18, 2, 1, 1, 3, 1, 1, 21, 1, 17, 3, 1)
FLOAT_LEAVES, RADIAL_LEAVES = (FLOAT_LEAF, RADIAL_FLOAT_LEAF), (RADIAL_BYTE_LEAF, RADIAL_FLOAT_LEAF)

MAX_HEADER_BYTES, MAX_BLOCK_BYTES, MAX_COMPRESSION_RATIO = 1 << 22, 1 << 22, 1_032
MAX_DOUBLES, MAX_FEATURES, MAX_ROTATED_FEATURES, MAX_PRECISION = 240_000_000, 2_000, 16, 4_096
MAX_PENDING_NODES, MAX_PATH_CHANGES, MAX_FIXED_ROWS = 10_000, 100_000, 2_048
MAX_NEIGHBOUR_ROWS, MAX_GROUP_CELLS, MAX_GROUP_SIDES = 4_096, 16_384, 8
MAX_SIDES, MAX_LEVELS, MAX_LEVEL_ROWS = 14, 2_048, 1 << 26


class Rejected(Exception):
    """The certificate does not prove its claim."""


def require_that(condition: object, message: str) -> None:
    if not condition:
        raise Rejected(message)


# ---- Integer arithmetic


def to_grid(number: Any, unit: Any) -> int:
    """floor(number * unit), for a double or a fraction."""
    numerator, denominator = number.as_integer_ratio()
    return numerator * unit // denominator


def multiply_divide(a: int, b: int, c: int) -> int:
    return a * b // c


def compute_dot(x: Sequence[Any], y: Sequence[Any]) -> Any:
    """The inner product of x with the first len(x) entries of y."""
    return sum(map(multiply_pair, x, y))


def sum_minima(x: Sequence[int], y: Sequence[int]) -> int:
    """The sum of min(x[k], y[k]) over the first len(x) entries."""
    return sum(map(min, x, y))


def compute_geometric_mean(a: int, b: int) -> int:
    """sqrt(a * b), rounded up."""
    return math.isqrt(a * b - 1) + 1 if a and b else 0


def compute_norm_power(x: Sequence[Any], norm: int) -> Any:
    """The norm of x, squared for L2."""
    return compute_dot(x, x) if norm == L2 else (sum if norm == L1 else max)(map(abs, x))


def compute_norm(x: Sequence[int], norm: int) -> int:
    """The norm of x, rounded up."""
    power = compute_norm_power(x, norm)
    return compute_geometric_mean(power, 1) if norm == L2 else power


def invert_matrix(entries: dict[tuple[int, int], Fraction], d: int) -> list[list[Fraction]]:
    """The inverse of a sparse d by d matrix, by Gauss-Jordan elimination."""
    rows = [[Fraction(entries.get((j, k), k == j + d)) for k in range(2 * d)] for j in range(d)]
    for k in range(d):
        rows[k:] = sorted(rows[k:], key=lambda row: not row[k])
        require_that(rows[k][k], "the axes are linearly dependent")
        pivot = [entry / rows[k][k] for entry in rows[k]]
        rows = [[x - row[k] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[k] = pivot
    return [row[d:] for row in rows]


# ---- The claim


def to_fraction(number: Any) -> Fraction:
    is_finite = type(number) in (int, float) and abs(number) <= sys.float_info.max
    require_that(is_finite and float(number) == number, "a number is not a finite double")
    return Fraction(number)


def to_fractions(numbers: Any, length: int, allow_none: bool = False) -> list[Any]:
    require_that(type(numbers) is list and len(numbers) == length, "a list has the wrong length")
    return [None if allow_none and number is None else to_fraction(number) for number in numbers]


def to_decimal(number: Fraction, rounding: str, digits: int = 12) -> Decimal:
    return Context(digits, rounding).divide(number.numerator, number.denominator)


def to_dictionary(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers disagree about the value of a repeated key."""
    require_that(len(dict(pairs)) == len(pairs), "the header repeats a key")
    return dict(pairs)


def read_bytes(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    require_that(len(data) == count, "the file is truncated")
    return data


def read_header(file: BinaryIO) -> Any:
    line = file.readline(MAX_HEADER_BYTES)
    require_that(line.endswith(b"\n"), "the header is truncated or too long")
    return json.loads(line.decode(), object_pairs_hook=to_dictionary)


class Claim:
    """The problem, a predictor, its objective and the claimed lower bound, read from `file`."""

    def __init__(self, file: BinaryIO) -> None:
        magic = file.readline(len(MAGICS[0]))
        require_that(magic in MAGICS, "not a rampmip certificate of version 1 or 2")
        self.version = MAGICS.index(magic) + 1
        self.header = header = read_header(file)
        problem, n, d = header["problem"], header["rows"], header["features"]
        require_that(type(n) is type(d) is int and n > 0 and d > 0, "invalid data size")
        require_that(d <= MAX_FEATURES and n * (d + 2) <= MAX_DOUBLES, "invalid data size")
        options, self.max_features = set(problem) - {"max_features"}, problem.get("max_features", d)
        require_that(options == OPTIONS, "the problem has unknown or missing options")
        require_that(type(self.max_features) is int, "max_features is not an integer")
        require_that(problem["norm"] in NORMS, "unknown norm")
        require_that(problem["loss"] in ("ramp", "hard-margin", "zero-one"), "unknown loss")
        self.is_zero_one = problem["loss"] == "zero-one"
        require_that(type(problem["fit_intercept"]) is bool, "fit_intercept is not a boolean")
        form_count = (problem["radius"] is not None) + (problem["C"] is not None)
        require_that(form_count == 1 - self.is_zero_one, "needs radius or C, unless zero-one")
        self.d, self.has_intercept = d, problem["fit_intercept"]
        self.norm = NORMS.index(problem["norm"])
        self.power = 2 if self.norm == L2 else 1
        self.is_hard, self.is_bounded = problem["loss"] != "ramp", problem["C"] is None
        self.margin, self.cap = to_fraction(problem["margin"]), to_fraction(problem["cap"])
        self.strength = to_fraction(
            problem["radius" if self.is_bounded else "C"] if form_count else 1
        )
        require_that(min(self.margin, self.cap, self.strength) > 0, "an option is not positive")
        require_that(self.cap == 1 or not self.is_hard, "the hard-margin loss has no cap")
        self.lower, self.upper = (
            [None] * d if bounds is None else to_fractions(bounds, d, allow_none=True)
            for bounds in (problem["lower"], problem["upper"])
        )
        has_scale = self.margin != 1 or any([*self.lower, *self.upper])
        require_that(not (self.is_zero_one and has_scale), "the zero-one loss has no scale")

        require_that(8 * n * (d + 2) <= os.fstat(file.fileno()).st_size, "the file is truncated")
        self.data = read_bytes(file, 8 * n * (d + 2))
        self.digest = hashlib.sha256(self.data).hexdigest()
        require_that(self.digest == header["data_sha256"], "the data do not match their hash")
        # Rows with the same y x (and the same y, if there is an intercept) have the same loss.
        merged: dict[tuple[float, ...], Any] = defaultdict(int)
        for *x, y, weight in struct.iter_unpack(f"<{d + 2}d", self.data):
            require_that(y in (1, -1) and 0 <= weight < math.inf, "invalid label or weight")
            require_that(all(map(math.isfinite, x)), "a feature value is not finite")
            if weight:
                key = (*(x if y == 1 else [-value for value in x]), y if self.has_intercept else 0)
                merged[key] += int(weight) if weight.is_integer() else Fraction(weight)
        require_that(merged, "every weight is zero")
        self.rows = sorted(merged)  # y x, then y or 0
        self.weights = [merged[row] for row in self.rows]
        self.denominator = max(value.as_integer_ratio()[1] for row in self.rows for value in row)

        self.coef = to_fractions(header["coef"], d)
        self.intercept = to_fraction(header["intercept"])
        self.lower_bound = to_fraction(header["lower_bound"])
        self.objective = self._compute_objective()
        require_that(self.lower_bound <= self.objective, "the lower bound is above the objective")
        difference = min(self.objective, self.objective - self.lower_bound)  # no optimum is below 0
        self.gap = difference / (self.objective or 1)

    def _compute_objective(self) -> Fraction:
        """Check that the predictor is feasible, and return its objective."""
        for lower, w, upper in zip(self.lower, self.coef, self.upper, strict=True):
            require_that(lower is None or lower <= w, "a coefficient is below its bound")
            require_that(upper is None or w <= upper, "a coefficient is above its bound")
        require_that(sum(map(bool, self.coef)) <= self.max_features, "too many features are used")
        require_that(self.has_intercept or self.intercept == 0, "the problem has no intercept")
        size = compute_norm_power(self.coef, self.norm)
        is_in_ball = self.is_zero_one or not self.is_bounded or size <= self.strength**self.power
        require_that(is_in_ball, "the norm is above the radius")
        unit = max(entry.denominator for entry in (*self.coef, self.intercept, self.margin))
        predictor = [to_grid(entry, unit) for entry in (*self.coef, self.intercept)]
        one, total = to_grid(self.margin, unit * self.denominator), Fraction(0)
        for row, weight in zip(self.rows, self.weights, strict=True):
            t = compute_dot(predictor, [to_grid(value, self.denominator) for value in row])
            if t < (1 if self.is_zero_one else one):
                total += weight * (1 if self.is_hard else min(self.cap, Fraction(one - t, one)))
        if self.is_bounded:
            return total / sum(self.weights)
        return size / self.power + self.strength * total

    def select_features(self, features: list[int], header: Any) -> "Claim":
        """The same lower bound for the columns `features` alone, in the coordinates of `header`."""
        part, merged = copy.copy(self), defaultdict[tuple[float, ...], Any](int)
        for row, weight in zip(
            map(itemgetter(*features, -1), self.rows), self.weights, strict=True
        ):
            merged[row] += weight
        part.header, part.d, part.rows = header, len(features), sorted(merged)
        part.weights = [merged[row] for row in part.rows]
        part.lower, part.upper = ([ends[j] for j in features] for ends in (self.lower, self.upper))
        return part

    def format_lines(self) -> list[str]:
        """The claim in words."""
        header, problem = self.header, self.header["problem"]
        loss = f"min({problem['cap']!r}, max(0, 1 - t/{problem['margin']!r}))"
        loss = f"1 if t < {problem['margin']!r}, else 0" if self.is_hard else loss
        norm = f"||w||_{problem['norm'][1:]}"
        goal = f"sum c_i loss(t_i) / sum c_i  subject to  {norm} <= {problem['radius']!r}"
        if self.is_zero_one:
            loss, goal = "1 if t <= 0, else 0", "sum c_i loss(t_i) / sum c_i"
        elif not self.is_bounded:
            goal = f"{norm}{'^2 / 2' * (self.norm == L2)} + {problem['C']!r} sum c_i loss(t_i)"
        return [
            f"data: {header['rows']} rows (x_i, y_i, c_i), {self.d} features",
            f"  SHA-256 {self.digest}",
            f"problem: minimise {goal}",
            *(f"  {end} bounds on w: {problem[end]}" for end in ("lower", "upper") if problem[end]),
            *[f"  at most {self.max_features} non-zero w_j"] * ("max_features" in problem),
            f"  t_i = y_i (<w, x_i>{' + b' * self.has_intercept}),  loss(t) = {loss}",
            f"w = {header['coef']}, b = {header['intercept']!r} is feasible",
            f"its objective is at most {to_decimal(self.objective, ROUND_CEILING)}",
            f"no feasible predictor is below {to_decimal(self.lower_bound, ROUND_FLOOR)}",
            f"so the gap to the optimum is at most {self.format_gap()} of its objective",
        ]

    def format_gap(self) -> str:
        """The gap as a percentage, rounded up."""
        return f"{float(to_decimal(100 * self.gap, ROUND_CEILING, 3)):g}%"


# ---- The problem on an integer grid


class Grid(NamedTuple):
    """The problem in integers. A predictor is w = axes z, b = intercept_unit z[d] - <centre, w>.
    A real number is multiplied by its unit, and the units agree: x w and a z are margins,
    x axes is a normal a, and cost t and gamma w are objective values."""

    norm: int
    is_bounded: bool
    is_hard: bool
    is_diagonal: bool
    has_sphere_rule: bool
    z_units: Any  # per coordinate: d for w, then the intercept, then a projective cell's q
    q_unit: int  # also of a projective cell's alpha
    q_shift: int  # takes q_unit out of a product
    cost_unit: Any
    gamma_unit: Any
    value_unit: Any
    one: int  # the option `margin`
    cap: int
    threshold: int  # the margin below which a row's loss is the cap
    radius: int  # rounded up
    inner_radius: int  # for the sphere rule: strictly below the radius
    penalty_slope: int  # the penalty's derivative at the radius, in gamma_unit
    bounds: Any  # (lower, upper) for each w_j, within the radius
    axes: Any  # (row, column, value) for each non-zero entry
    gram: Any  # the same for abs(axes^T axes), if the axes are not diagonal
    labels: Any  # y, or 0 with no intercept
    rows: Any  # y (x - centre)
    normals: Any  # t_i = <normals[i], z>, with d + 1 entries
    abs_normals: Any  # without the intercept's entry
    dual_norms: Any  # of the rows
    costs: Any
    distances: Any  # a cache: 1 + the dual norm of rows[k] - rows[i], at k * len(rows) + i
    # These three serve the int64 arithmetic of `rampmip verify`. Here they are 0 or infinity.
    error: int  # a bound on the rounding error of a margin
    max_sum: Any  # a bound on sums that could otherwise overflow
    max_gamma: float  # a vertex leaf's gamma is scaled down to this l2 norm


def create_grid(claim: Claim) -> Any:
    """The exact Grid: every unit is large enough to make the data integers. The zero-one loss has
    none."""
    if claim.is_zero_one:
        return None
    header, d, bits = claim.header, claim.d, claim.header["precision"]
    require_that(type(bits) is int and 0 <= bits <= MAX_PRECISION, "invalid precision")
    centre, b_unit = to_fractions(header["centre"], d), to_fraction(header["intercept_unit"])
    require_that(b_unit > 0, "invalid intercept_unit")
    require_that(claim.has_intercept or not any(centre), "invalid centre")
    entries = {(j, k): to_fraction(value) for j, k, value in header["axes"]}
    require_that(len(entries) == len(header["axes"]), "invalid axes")
    require_that(all(type(i) is int and 0 <= i < d for jk in entries for i in jk), "invalid axes")
    is_diagonal = len(entries) == d and all(j == k and x > 0 for (j, k), x in entries.items())
    require_that(is_diagonal or d <= MAX_ROTATED_FEATURES, "too many features for rotated axes")

    # All denominators are powers of two, so the largest is a multiple of the others.
    axes_unit = max(value.denominator for value in entries.values())
    lengths = (*centre, b_unit, claim.margin, claim.margin * claim.cap)
    x_unit = max(claim.denominator, *(length.denominator for length in lengths)) << bits
    w_unit = axes_unit << bits
    cost_factor = Fraction(1) / sum(claim.weights) if claim.is_bounded else claim.strength
    cost_unit = cost_factor.denominator * max(c.denominator for c in claim.weights) << bits
    gamma_unit = cost_unit * to_grid(claim.margin, x_unit)

    axes = [(j, k, to_grid(value, axes_unit)) for (j, k), value in entries.items()]
    gram: dict[tuple[int, int], int] = defaultdict(int)
    for (j, k, value), (i, m, other) in product([] if is_diagonal else axes, repeat=2):
        gram[k, m] += value * other if i == j else 0
    labels, shift = [int(row[d]) for row in claim.rows], [to_grid(c, x_unit) for c in centre]
    rows = [
        [to_grid(value, x_unit) - y * c for value, c in zip(row, shift, strict=False)]
        for row, y in zip(claim.rows, labels, strict=True)
    ]
    normals, intercept_normal = [[0] * (d + 1) for _ in rows], to_grid(b_unit, x_unit * axes_unit)
    for normal, row, y in zip(normals, rows, labels, strict=True):
        multiply_by_axes(axes, row, normal)
        normal[d] = y * intercept_normal
    one = to_grid(claim.margin, x_unit * w_unit)
    radius = -to_grid(-to_fraction(header["radius"]), w_unit)
    bounds = list(zip(claim.lower, claim.upper, strict=True))
    is_cone = not any(map(any, bounds)) and any(None in pair for pair in bounds)
    cost_scale = to_grid(cost_factor, cost_unit)

    def round_bound(bound: Fraction | None, sign: int) -> int:
        inward = -radius if bound is None else to_grid(sign * bound, w_unit)
        return sign * min(max(-radius, inward), radius)

    grid = Grid(
        norm=claim.norm,
        is_bounded=claim.is_bounded,
        is_hard=claim.is_hard,
        is_diagonal=is_diagonal,
        has_sphere_rule=claim.is_bounded and claim.cap <= 1 and is_cone,
        z_units=[1 << bits] * (d + 2),
        q_unit=1 << bits,
        q_shift=bits,
        cost_unit=cost_unit,
        gamma_unit=gamma_unit,
        value_unit=gamma_unit * w_unit,
        one=one,
        cap=to_grid(claim.cap, one),
        threshold=one if claim.is_hard else one - to_grid(claim.cap, one),
        radius=radius,
        inner_radius=max(0, radius - 1),
        penalty_slope=radius * gamma_unit // w_unit if claim.norm == L2 else gamma_unit,
        bounds=[(round_bound(lower, 1), round_bound(upper, -1)) for lower, upper in bounds],
        axes=axes,
        gram=[(k, m, abs(value)) for (k, m), value in gram.items()],
        labels=labels,
        rows=rows,
        normals=normals,
        abs_normals=[list(map(abs, normal[:d])) for normal in normals],
        dual_norms=[compute_norm(row, DUAL_NORMS[claim.norm]) for row in rows],
        costs=[to_grid(weight, cost_scale) for weight in claim.weights],
        distances=defaultdict(int),
        error=0,
        max_sum=math.inf,
        max_gamma=math.inf,
    )
    inverse = [[1 / entries[k, k]] for k in range(d)] if is_diagonal else invert_matrix(entries, d)
    check_root(claim, grid, inverse)
    return grid


def multiply_by_axes(axes: Any, x: Any, result: Any) -> None:
    """Set `result`, which has d + 1 entries, to the vector a with <a, z> = <x, w>."""
    for k in range(len(result)):
        result[k] = 0
    for j, k, value in axes:
        result[k] += multiply_pair(x[j], value)


def check_root(claim: Claim, grid: Grid, inverse_axes: list[list[Fraction]]) -> None:
    """If any predictor is below the lower bound, one must lie in the header's ball and box."""
    d, power, radius = claim.d, claim.power, to_fraction(claim.header["radius"])
    has_penalty = radius >= 0 and radius**power / power >= claim.lower_bound
    require_that(radius == claim.strength if claim.is_bounded else has_penalty, "wrong radius")
    lo, hi = (to_fractions(claim.header[key], d + claim.has_intercept) for key in ("lo", "hi"))
    for k, row in enumerate(inverse_axes):
        extent = radius**power * compute_norm_power(row, DUAL_NORMS[claim.norm])
        for sign, end, bound in ((-1, lo[k], claim.lower[k]), (1, hi[k], claim.upper[k])):
            covers_ball = sign * end >= 0 and (sign * end) ** power >= extent
            covers_bound = bound is not None and sign * (end - bound * row[0]) >= 0
            is_covered = covers_ball or (grid.is_diagonal and covers_bound)
            require_that(is_covered, "the root box is too small")
    if claim.has_intercept:
        check_intercept_range(grid, min(-lo[d], hi[d]), grid.radius * max(grid.dual_norms))


def check_intercept_range(grid: Grid, half_width: Fraction, max_margin: int) -> None:
    """Beyond `half_width`, one class must have no loss and the other its cap, for every w whose
    part of a margin is at most `max_margin`."""
    extent = half_width * grid.z_units[0] * abs(grid.normals[0][-1]) - max_margin
    require_that(extent >= max(grid.one, -grid.threshold), "the intercept's range is too small")


# ---- The state of a traversal

# A region is an array of doubles: these five, then the lower and upper end of each of the box's
# d + 2 coordinates, then for each row its fixing and the level of its latest probe.
MODE, GOAL, MAX_OBJECTIVE, FIXED_COUNT, LEVEL, BOX = range(6)
UNFIXED, UNCAPPED, CAPPED, BELOW_LEVEL = range(4)  # fixings
MAIN_TREE, GROUP_TREE, GROUP_CELL_TREE, ENCLOSED_TREE, PROJECTIVE, SPHERE = range(6)  # modes
# The node kinds that each mode allows, as bit masks.
BOX_SPLITS = 1 << LOWER_FIRST | 1 << UPPER_FIRST
BOX_KINDS = BOX_SPLITS | 1 << ROW_SPLIT | 1 << LEAF | 1 << PRECISE_LEAF | 1 << INSIDE
CELL_KINDS = sum(1 << kind for kind in range(BISECT, ENCLOSE + 1))
ALLOWED_KINDS = (
    (1 << BISECT) - 1 - (1 << GROUP_CELL) | 1 << SUBSET | 1 << UNCAP | 1 << SHELL,
    BOX_SPLITS | 1 << GROUP_CELL,
    BOX_KINDS,
    BOX_KINDS | 1 << OBJECTIVE_LIMIT,
    CELL_KINDS | 1 << RADIAL_BYTE_LEAF | 1 << RADIAL_FLOAT_LEAF,
    CELL_KINDS,
)
# Methods of TreeChecker visit these.
RARE_KINDS = (GROUP, GROUP_CELL, PROBE, FACETS, ENCLOSE, SUBSET, UNCAP, SHELL)
# The counters. SERIAL numbers the nodes RESTORE, DROP and ENCLOSE.
OFFSET, PENDING_COUNT, TRAIL_SIZE, LEAF_COUNT, GROUP_COUNT, CELL_COUNT, SERIAL = range(7)
GROUP_CELL_SIZE = 3 + 3 * MAX_GROUP_SIDES
KEPT, DROPPED_ZERO, DROPPED_CAPPED, DROPPED_SLOPED = range(4)  # the codes of a DROP


class Traversal(NamedTuple):
    """A position in the tree and its region. It does not depend on the grid."""

    row_count: int
    d: int
    coordinate_count: int
    has_beta: bool  # whether a coefficient has a bound other than 0
    row_base: int  # the index in `region` of row 0's fixing
    worker_index: int  # only nodes with this index modulo worker_count are checked
    worker_count: int
    counters: Any
    region: Any
    trail: Any  # (index, previous value) for each change of `region` on the path from the root
    pending: Any  # (trail size, index, value) for each second child that is still to be visited
    fixed_rows: Any
    levels: Any  # (start, active count, end, serial) for each DROP and RESTORE on the path
    level_rows: Any  # 4 * row + code; from a level's start its active rows, then those it dropped
    group_cells: Any  # (group, bound, side count, then (k, lo, hi) for each side not the root's)
    marks: Any  # per row of a box leaf: 0, 1 if flagged, or the offset of its multiplier


class Workspace(NamedTuple):
    """Integer arrays in a grid's units. All but `group_costs` are scratch space for one leaf."""

    group_costs: Any
    lo: Any  # the box; these three have d + 2 entries
    hi: Any
    widths: Any
    slopes: Any  # d + 1 entries
    sums: Any  # these four have d entries
    nearest: Any
    gamma: Any
    vector: Any


def allocate_array(type_code: Any, length: int) -> Any:
    """Zeros of 8 bytes each. The operating system provides memory only as it is used."""
    return memoryview(mmap.mmap(-1, 8 * length)).cast(type_code)


def set_region(state: Traversal, index: int, value: float) -> None:
    if state.counters[PENDING_COUNT] > 0:  # otherwise the change is never undone
        size = state.counters[TRAIL_SIZE]
        require_that(size < len(state.trail), "the tree is too deep")
        state.trail[size], state.trail[size + 1] = index, state.region[index]
        state.counters[TRAIL_SIZE] = size + 2
    state.region[index] = value


def push_child(state: Traversal, index: int, value: float) -> None:
    """Schedule a child whose region is the current one with region[index] = value."""
    top = 3 * state.counters[PENDING_COUNT]
    require_that(top < len(state.pending), "the tree is too deep")
    state.pending[top] = state.counters[TRAIL_SIZE]
    state.pending[top + 1], state.pending[top + 2] = index, value
    state.counters[PENDING_COUNT] += 1


def pop_child(state: Traversal) -> None:
    """Move to the latest scheduled child. PENDING_COUNT becomes -1 when the tree is complete."""
    state.counters[PENDING_COUNT] -= 1
    top = 3 * state.counters[PENDING_COUNT]
    if top >= 0:
        size = int(state.pending[top])
        for k in range(state.counters[TRAIL_SIZE] - 2, size - 2, -2):
            state.region[int(state.trail[k])] = state.trail[k + 1]
        state.counters[TRAIL_SIZE] = size
        set_region(state, int(state.pending[top + 1]), state.pending[top + 2])


def read_integer(data: bytes, offset: int, size: int) -> int:
    value = 0
    for k in range(size):
        value += data[offset + k] * (1 << 8 * k)
    return value


def read_double(data: bytes, offset: int) -> float:
    low, high = read_integer(data, offset, 4), read_integer(data, offset + 4, 4)
    exponent, mantissa = high >> 20 & 2047, (high & 0xFFFFF) << 32 | low
    require_that(exponent < 2047, "a number is not a finite double")
    value = math.ldexp(float(mantissa + (min(exponent, 1) << 52)), max(exponent, 1) - 1075)
    return -value if high >> 31 else value


# ---- Box leaves


def load_box(grid: Grid, state: Traversal, work: Workspace) -> None:
    """Round the region's box outward to the grid."""
    for k in range(state.d + 2):
        work.lo[k] = to_grid(state.region[BOX + 2 * k], grid.z_units[k])
        work.hi[k] = -to_grid(-state.region[BOX + 2 * k + 1], grid.z_units[k])
        work.widths[k] = work.hi[k] - work.lo[k]
    for k in range(state.d):
        work.sums[k] = work.hi[k] + work.lo[k]


def is_inside_sphere(grid: Grid, state: Traversal, work: Workspace) -> bool:
    """Whether every w in the box has a norm below the radius."""
    load_box(grid, state, work)
    lo, hi, radius = work.lo, work.hi, grid.inner_radius - grid.error * state.d
    if grid.norm == L2 and not grid.is_diagonal:
        square = 0
        for k, m, value in grid.gram:
            square += multiply_pair(multiply_pair(value, max(-lo[k], hi[k])), max(-lo[m], hi[m]))
        return radius > 0 and square + grid.error * len(grid.gram) <= multiply_pair(radius, radius)
    minima, maxima = work.slopes, work.vector
    for j in range(state.d):
        minima[j] = maxima[j] = 0
    for j, k, value in grid.axes:
        minima[j] += multiply_pair(value, lo[k] if value > 0 else hi[k])
        maxima[j] += multiply_pair(value, hi[k] if value > 0 else lo[k])
    for j in range(state.d):
        maxima[j] = max(-minima[j], maxima[j], 0)
    return compute_norm(maxima, grid.norm) <= radius


def check_group_sum(grid: Grid, state: Traversal) -> bool:
    """Cells are closed boxes, so those of a group that meet the box's interior cover the box."""
    cells, cell_count, cell, total = state.group_cells, state.counters[CELL_COUNT], 0, 0
    for group in range(state.counters[GROUP_COUNT]):
        bound = math.inf
        while cell < cell_count and cells[cell * GROUP_CELL_SIZE] == group:
            start, intersects = cell * GROUP_CELL_SIZE, True
            for side in range(start + 3, start + 3 + 3 * int(cells[start + 2]), 3):
                index = BOX + 2 * int(cells[side])
                lo, hi = state.region[index], state.region[index + 1]
                intersects &= (cells[side + 1] < hi and lo < cells[side + 2]) or lo == hi
            bound, cell = min(bound, cells[start + 1]) if intersects else bound, cell + 1
        total += to_grid(bound, grid.value_unit)
        require_that(abs(total) <= grid.max_sum, "overflow")
    return total >= -to_grid(-state.region[GOAL], grid.value_unit)


def compute_max_penalty(grid: Grid) -> int:
    """At most the penalty at the radius."""
    return multiply_pair(grid.radius, grid.penalty_slope) // (2 if grid.norm == L2 else 1)


def compute_radius(grid: Grid, state: Traversal, capped_cost: int) -> int:
    """What the capped rows leave of the objective limit bounds the penalty, and so the norm."""
    if state.region[MAX_OBJECTIVE] == math.inf:
        return grid.radius
    remainder = -to_grid(-state.region[MAX_OBJECTIVE], grid.value_unit) - capped_cost
    max_penalty = compute_max_penalty(grid)
    if remainder >= max_penalty:
        return grid.radius
    radius = -multiply_divide(-remainder, grid.radius, max_penalty)
    return compute_geometric_mean(radius, grid.radius) if grid.norm == L2 else radius


def compute_conjugate(grid: Grid, gamma: Any, radius: int) -> int:
    """An upper bound on <gamma, w> minus the penalty, if there is one, within the radius."""
    size = compute_norm(gamma, DUAL_NORMS[grid.norm])
    if grid.is_bounded:
        return multiply_pair(radius, size)
    if grid.norm == L2:
        maximiser = -multiply_divide(-size, grid.radius, grid.penalty_slope)  # the norm of w
        return (multiply_pair(size, maximiser) + 1) // 2
    return multiply_pair(radius, max(0, size - grid.penalty_slope))


def compute_margin_range(grid: Grid, work: Workspace, i: int, radius: int) -> tuple[int, int]:
    """Bounds on t_i from the box, and from the ball of this radius around work.nearest."""
    normal, d = grid.normals[i], len(work.nearest)
    middle, width = compute_dot(work.sums, normal), compute_dot(grid.abs_normals[i], work.widths)
    centre = compute_dot(work.nearest, normal) if grid.norm == L1 else 0
    extent = multiply_pair(radius, grid.dual_norms[i])
    low, high = max((middle - width) // 2, centre - extent), (middle + width) // 2
    if grid.is_bounded:
        high = min(high, centre + extent)
    first, second = multiply_pair(normal[d], work.lo[d]), multiply_pair(normal[d], work.hi[d])
    return low + min(first, second) - grid.error, high + max(first, second) + grid.error


def compute_neighbour_distance(grid: Grid, state: Traversal, work: Workspace, i: int) -> int:
    """The distance from row i to the nearest UNCAPPED row with its label, or -1 if none is."""
    minimum = 0
    for position in range(int(state.region[FIXED_COUNT])):
        k = state.fixed_rows[position]
        if state.region[state.row_base + 2 * k] == UNCAPPED and grid.labels[k] == grid.labels[i]:
            key = k * state.row_count + i
            if grid.distances[key] == 0:
                for j in range(state.d):
                    work.vector[j] = grid.rows[i][j] - grid.rows[k][j]
                grid.distances[key] = 1 + compute_norm(work.vector, DUAL_NORMS[grid.norm])
            minimum = min(minimum, grid.distances[key]) if minimum else grid.distances[key]
    return minimum - 1


def narrow_margin_range(
    grid: Grid, state: Traversal, work: Workspace, i: int, low: int, high: int, radius: int
) -> tuple[int, int]:
    """Narrow [low, high] by row i's probe and its fixing, or by its nearest UNCAPPED row."""
    fixing, level = state.region[state.row_base + 2 * i], state.region[state.row_base + 2 * i + 1]
    if fixing == BELOW_LEVEL:
        return low, min(high, -to_grid(-level, grid.one))
    if level > -math.inf:
        low = max(low, to_grid(level, grid.one))
    if fixing == UNCAPPED:
        return max(low, grid.threshold), high
    if fixing == CAPPED:
        return low, min(high, grid.threshold + grid.error)
    if low < grid.threshold and state.row_count <= MAX_NEIGHBOUR_ROWS:
        distance = compute_neighbour_distance(grid, state, work, i)
        if distance >= 0:
            low = max(low, grid.threshold - multiply_pair(radius, distance) - grid.error)
    return low, high


def compute_chord(grid: Grid, cost: int, low: int, high: int) -> tuple[int, int]:
    """(alpha, phi) with phi - alpha t <= cost * loss(t) on [low, high], for a flagged row."""
    one, threshold = grid.one, grid.threshold
    if grid.is_hard:  # a line through (one, 0) that is at most the cap at low
        alpha = multiply_divide(cost, one, max(one - low, (one >> 10) + 1)) if low < one else 0
        return alpha, multiply_pair(alpha, one)
    end = min(high, one)  # a line through the loss at `end`, no steeper than the chord from low
    alpha = cost if low >= threshold else multiply_divide(cost, end - threshold, end - low)
    return alpha, multiply_pair(cost, one - end) + multiply_pair(alpha, end)


def compute_phi(grid: Grid, cost: int, alpha: int, low: int, high: int, is_capped: bool) -> int:
    """The minimum of cost * loss(t) + alpha t on [low, high]: at an end or a breakpoint."""
    phi = multiply_pair(cost, grid.cap) + multiply_pair(alpha, low)
    for point in (low, high, grid.threshold, grid.one):
        t = min(max(low, point), high)
        loss = min(grid.cap, max(0, grid.one - t))
        if grid.is_hard:
            loss = grid.cap if t < grid.one or is_capped else 0
        phi = min(phi, multiply_pair(cost, loss) + multiply_pair(alpha, t))
    return phi


def get_leaf_layout(state: Traversal, kind: int) -> tuple[int, int]:
    """The size in bytes of a leaf's flags, and of each of its multipliers."""
    return (0, 16) if kind == PRECISE_LEAF else ((state.row_count + 7) // 8, 8)


def read_multiplier(data: bytes, offset: int, size: int, unit: Any) -> int:
    """The sum of the one or two doubles in `size` bytes. Any value gives a valid bound."""
    value = to_grid(read_double(data, offset), unit)
    if size == 16:
        value += to_grid(read_double(data, offset + 8), unit)
    return value


def check_box_leaf(grid: Grid, state: Traversal, work: Workspace, data: bytes, offset: int) -> bool:
    """Row i costs at least phi_i - alpha_i t_i, and the penalty at least <gamma, w> minus its
    conjugate. Their sum is linear in z, so its minimum is at a vertex of the box."""
    region, d, marks = state.region, state.d, state.marks
    flag_bytes, number_bytes = get_leaf_layout(state, data[offset])
    for i in range(state.row_count):
        marks[i] = data[offset + 1 + (i >> 3)] >> (i & 7) & 1 if flag_bytes else 0
    offset += 1 + flag_bytes  # of gamma
    for position in range(read_integer(data, offset + number_bytes * d, 4)):
        start = offset + number_bytes * d + 4 + (4 + number_bytes) * position
        i = read_integer(data, start, 4)
        require_that(i < state.row_count, "a multiplier's row is unknown")
        marks[i] = start + 4

    costs = work.group_costs if region[MODE] == GROUP_CELL_TREE else grid.costs
    goal, capped_cost = -to_grid(-region[GOAL], grid.value_unit), 0
    for position in range(int(region[FIXED_COUNT])):
        i = state.fixed_rows[position]
        if region[state.row_base + 2 * i] >= CAPPED:
            capped_cost += multiply_pair(costs[i], grid.cap)
    if capped_cost >= goal:
        return True
    load_box(grid, state, work)
    local_radius = radius = compute_radius(grid, state, capped_cost)
    if grid.norm == L1 and grid.is_diagonal:  # from the point of least norm, each |w_j| only grows
        for _, k, value in grid.axes:
            work.nearest[k] = min(max(0, work.lo[k]), work.hi[k])
            local_radius -= multiply_pair(value, abs(work.nearest[k]))
        if local_radius < 0:
            return True  # the box does not intersect the ball

    slopes, abs_sum = work.slopes, 0
    for j in range(d):
        gamma = read_multiplier(data, offset + number_bytes * j, number_bytes, grid.gamma_unit)
        work.gamma[j], abs_sum = gamma, abs_sum + abs(gamma)
        require_that(abs_sum <= grid.max_sum, "overflow")
    multiply_by_axes(grid.axes, work.gamma, slopes)
    bound = -compute_conjugate(grid, work.gamma, radius) - 16 * grid.error
    for i in range(state.row_count):
        if marks[i] == 0:
            continue
        fixing, cost = region[state.row_base + 2 * i], costs[i]
        low, high = compute_margin_range(grid, work, i, local_radius)
        is_below = fixing == UNFIXED and high <= grid.threshold and high < grid.one
        if marks[i] == 1 and (fixing >= CAPPED or is_below):
            bound += multiply_pair(cost, grid.cap)
            continue
        low, high = narrow_margin_range(grid, state, work, i, low, high, radius)
        if low > high:
            return True  # the region is empty
        if marks[i] == 1:
            alpha, phi = compute_chord(grid, cost, low, high)
        else:
            alpha = read_multiplier(data, marks[i], number_bytes, grid.cost_unit)
            phi = compute_phi(grid, cost, alpha, low, high, fixing >= CAPPED)
        abs_sum += abs(alpha)
        require_that(abs_sum <= grid.max_sum, "overflow")
        bound, normal = bound + phi - grid.error, grid.normals[i]
        for k in range(d + 1):
            slopes[k] -= multiply_pair(alpha, normal[k])
    for k in range(d + 1):
        bound += multiply_pair(slopes[k], work.lo[k] if slopes[k] > 0 else work.hi[k])
    return bound >= goal


# ---- Projective cells
#
# A cell is a box in (u, q), where z = u / q. A *form* is an affine function on it, as d + 3
# integers: its change along each of the d + 2 sides, then its value at the lower corner. Rounding
# these down lowers it on the whole cell.

CHUNK_ROWS = 256
MAX_TABLE_SUM = (1 << 31) - (1 << 13)  # leaves room in 32 bits for the rounding of a chunk
MAX_RAMP_ALPHA, MAX_HARD_ALPHA = 127 << 23, (187 << 23) - 1  # as bits of an f32: 1; below 2**60


class CellWorkspace(NamedTuple):
    """Integer arrays in a grid's units. All but `dropped` and `cost_step` are scratch space."""

    q: Any  # these six are forms
    r: Any  # at least q
    one_q: Any  # margin * q
    cap_r: Any
    form: Any
    linear: Any
    dropped: Any  # per level: see `update_dropped_sums`
    cost_step: Any  # see `update_cost_step`
    sides: Any  # the coordinates of non-zero width
    chunk: Any  # chunk[k][j] is entry k of the j-th form
    linear_values: Any  # these two have one entry per vertex
    concave_values: Any
    steps: Any  # these three have 32-bit entries, with one column per form of `chunk`
    first_table: Any
    second_table: Any


def create_cell_workspace(d: int) -> CellWorkspace:
    size, side_count = min(d, MAX_SIDES + 1) + 3, min(d + 1, MAX_SIDES)
    return CellWorkspace(
        **{name: [0] * size for name in ("q", "r", "one_q", "cap_r", "form", "linear")},
        dropped=[[0] * (size + 1) for _ in range(MAX_LEVELS)],
        cost_step=[0, 0],
        sides=[0] * size,
        chunk=[[0] * CHUNK_ROWS for _ in range(size)],
        linear_values=[0] * (1 << side_count),
        concave_values=[0] * (1 << side_count),
        steps=[0] * CHUNK_ROWS,
        first_table=[[0] * CHUNK_ROWS for _ in range(1 << side_count // 2)],
        second_table=[[0] * CHUNK_ROWS for _ in range(1 << (side_count + 1) // 2)],
    )


def read_float(data: bytes, offset: int) -> float:
    bits = read_integer(data, offset, 4)
    exponent, mantissa = bits >> 23 & 255, bits & 0x7FFFFF
    require_that(exponent < 255, "a number is not a finite f32")
    value = math.ldexp(float(mantissa + (min(exponent, 1) << 23)), max(exponent, 1) - 150)
    return -value if bits >> 31 else value


def get_active_rows(state: Traversal) -> Any:
    """4 * i for each active row i of the cell."""
    level = 4 * int(state.region[LEVEL])
    return state.level_rows[state.levels[level] : state.levels[level] + state.levels[level + 1]]


def get_multiplier_bytes(state: Traversal, kind: int) -> int:
    """The size of gamma, kappa, beta and the secant in a DROP or a vertex leaf."""
    if state.region[MODE] == SPHERE:
        return 4 * state.d
    secant_bytes = 16 if kind in RADIAL_LEAVES else 0
    return 0 if kind == DROP else 4 + (8 if state.has_beta else 4) * state.d + secant_bytes


def compute_form_range(form: Any) -> tuple[int, int]:
    low = high = form[len(form) - 1]
    for k in range(len(form) - 1):
        low, high = low + min(0, form[k]), high + max(0, form[k])
    return low, high


def read_fraction(grid: Grid, data: bytes, offset: int) -> int:
    """An f32 in [0, 1], rounded down to the unit of q."""
    value = read_float(data, offset)
    require_that(0 <= value <= 1, "kappa or a radius is not in [0, 1]")
    return to_grid(value, grid.q_unit)


def load_norm_tangent(grid: Grid, work: Workspace, form: Any, data: bytes, offset: int) -> int:
    """Set `form` to at most <gamma, W(u)>, for the gamma at `offset`, and return at least radius *
    dual(gamma). Their quotient is at most norm(W(u)) / radius."""
    d, size = len(work.gamma), 0.0
    for j in range(d):
        size = max(size, abs(read_float(data, offset + 4 * j)))
    require_that(size > 0, "gamma is zero")
    for j in range(d):  # any gamma is valid, so this division need not be exact
        work.gamma[j] = to_grid(read_float(data, offset + 4 * j) / size, grid.q_unit >> 4)
    multiply_by_axes(grid.axes, work.gamma, work.slopes)
    for k in range(d + 2):
        form[k] = multiply_pair(work.slopes[k], work.widths[k]) if k < d else 0
    form[d + 2] = compute_dot(work.slopes, work.lo) - 16 * grid.error
    return multiply_pair(grid.radius, compute_norm(work.gamma, DUAL_NORMS[grid.norm])) + grid.error


def load_cell(
    grid: Grid, state: Traversal, work: Workspace, cell: CellWorkspace, data: bytes, offset: int
) -> None:
    """Set the forms q, r, one_q and cap_r for the node at `offset`. On the sphere, q is at most
    norm(W(u)) / radius. In a radial leaf, r is at most that over the inner radius."""
    load_box(grid, state, work)
    d, q, r, kind, offset = state.d, cell.q, cell.r, data[offset], offset + 1
    for k in range(d + 1):
        q[k] = 0
    q[d + 1], q[d + 2] = work.widths[d + 1], work.lo[d + 1]
    if state.region[MODE] == SPHERE:
        divisor = load_norm_tangent(grid, work, q, data, offset)
        for k in range(d + 3):
            q[k] = multiply_divide(q[k], grid.q_unit, divisor)
    for k in range(d + 3):
        r[k] = q[k]
    if kind in RADIAL_LEAVES:
        inner_radius = read_fraction(grid, data, offset + 4 * d)
        require_that(inner_radius > 0 and not grid.is_bounded, "a radial leaf is not allowed")
        divisor = load_norm_tangent(grid, work, r, data, offset)
        divisor = (multiply_pair(divisor, inner_radius) >> grid.q_shift) + 1 + grid.error
        low, high = compute_form_range(r)
        require_that(low > 0 and high <= divisor, "r is not in (0, 1]")
        for k in range(d + 3):
            r[k] = multiply_divide(r[k], grid.q_unit, divisor)
        require_that(compute_form_range(r)[0] >= work.hi[d + 1], "r is below q")
    elif state.region[MODE] == PROJECTIVE and kind != DROP:
        kappa = read_fraction(grid, data, offset + 4 * d)
        increase = multiply_pair(kappa, q[d + 1]) >> grid.q_shift
        r[d + 1], r[d + 2] = q[d + 1] - increase, q[d + 2] + increase
    for k in range(d + 3):
        cell.one_q[k] = multiply_pair(grid.one, q[k]) >> grid.q_shift
        cell.cap_r[k] = multiply_pair(grid.cap, r[k]) >> grid.q_shift


def load_shortfall(grid: Grid, work: Workspace, cell: CellWorkspace, i: int) -> None:
    """Set cell.form to S_i = q - <a_i, u>."""
    normal, last = grid.normals[i], len(cell.form) - 1
    for k in range(last - 1):
        cell.form[k] = cell.one_q[k] - multiply_pair(normal[k], work.widths[k])
    cell.form[last - 1] = cell.one_q[last - 1]
    cell.form[last] = cell.one_q[last] - compute_dot(normal, work.lo)


def check_drop(
    grid: Grid, state: Traversal, work: Workspace, cell: CellWorkspace, data: bytes, offset: int
) -> None:
    """A capped row must be capped on the whole cell, and a sloped row nowhere beyond its cap."""
    load_cell(grid, state, work, cell, data, offset)
    offset, rows = offset + 1 + get_multiplier_bytes(state, DROP), get_active_rows(state)
    allows_slopes = not grid.is_hard and (state.region[MODE] != SPHERE or grid.cap == grid.one)
    for position in range(len(rows)):
        code = data[offset + position]
        if code in (DROPPED_CAPPED, DROPPED_SLOPED):
            load_shortfall(grid, work, cell, rows[position] >> 2)
            for k in range(0 if grid.is_hard else len(cell.form)):
                cell.form[k] -= cell.cap_r[k]
            low, high = compute_form_range(cell.form)
            low, high = low - 3 * grid.error, high + 3 * grid.error
            if code == DROPPED_CAPPED:
                require_that(low > 0 if grid.is_hard else low >= 0, "a dropped row is not capped")
            else:
                require_that(allows_slopes and high <= 0, "a dropped row is not sloped")


def add_level(state: Traversal, data: bytes, codes_offset: int) -> None:
    """Apply a DROP's codes to the active rows; or, if `codes_offset` is -1, restore all rows."""
    level, rows = 4 * int(state.region[LEVEL]) + 4, get_active_rows(state)
    start, count, end = 0, state.row_count, state.levels[level - 2]
    require_that(level < len(state.levels), "the tree is too deep")
    if codes_offset >= 0:
        start, count, end = end, 0, end + len(rows)
        require_that(end <= len(state.level_rows), "the tree is too deep")
        for position in range(len(rows)):
            code = read_integer(data, codes_offset + position, 1)
            require_that(code <= DROPPED_SLOPED, "a row's code is unknown")
            index = start + count if code == KEPT else end - 1 - (position - count)
            state.level_rows[index], count = rows[position] + code, count + (code == KEPT)
    state.counters[SERIAL] += 1
    state.levels[level], state.levels[level + 1] = start, count
    state.levels[level + 2], state.levels[level + 3] = end, state.counters[SERIAL]
    set_region(state, LEVEL, level // 4)


def update_dropped_sums(grid: Grid, state: Traversal, cell: CellWorkspace) -> None:
    """For the rows dropped since the last RESTORE, cell.dropped[level] has the sum of c_i a_i over
    the sloped ones, their cost, the cost of the capped ones, and the level's serial number."""
    d, levels = state.d, state.levels
    for level in range(1, int(state.region[LEVEL]) + 1):
        sums, start = cell.dropped[level], levels[4 * level]
        if sums[d + 3] != levels[4 * level + 3]:
            for k in range(d + 3):
                sums[k] = cell.dropped[level - 1][k] if start else 0  # a RESTORE starts at 0
            for index in range(
                start + levels[4 * level + 1], levels[4 * level + 2] if start else 0
            ):
                i, code = state.level_rows[index] >> 2, state.level_rows[index] & 3
                if code == DROPPED_CAPPED:
                    sums[d + 2] += grid.costs[i]
                elif code == DROPPED_SLOPED:
                    sums[d + 1] += grid.costs[i]
                    for k in range(d + 1):
                        sums[k] += multiply_pair(grid.costs[i], grid.normals[i][k])
            sums[d + 3] = levels[4 * level + 3]


def update_cost_step(grid: Grid, cell: CellWorkspace) -> None:
    """Set cell.cost_step, once, to the least cost of an error, and to a bound on the distance of
    any sum of such costs from a multiple of it."""
    if cell.cost_step[0] == 0:
        step = deviation = 0
        for cost in grid.costs:
            value = multiply_pair(cost, grid.cap)
            step = value if value > 0 and (step == 0 or value < step) else step
        require_that(step > 0, "no row has a cost")
        for cost in grid.costs:
            remainder = multiply_pair(cost, grid.cap) % step
            deviation += min(remainder, step - remainder) + grid.error
        cell.cost_step[0], cell.cost_step[1] = step, deviation


def compute_secant(
    grid: Grid, cell: CellWorkspace, data: bytes, offset: int, inner_radius: int, goal: int
) -> tuple[int, int]:
    """The coefficients of r and q in a radial leaf's term for the penalty less its goal, which is
    at least `goal`. The secant is at `offset`."""
    lower, upper = read_fraction(grid, data, offset), read_fraction(grid, data, offset + 4)
    goal = max(goal, -to_grid(-read_double(data, offset + 8), grid.value_unit))
    unit, shift = compute_max_penalty(grid), grid.q_shift
    low, high = multiply_pair(unit, lower) >> shift, multiply_pair(unit, upper) >> shift
    intercept, slope, factor = low + high, low, upper
    if grid.norm == L2:
        slope, factor = multiply_pair(low, upper) >> shift, lower + upper
        low, high = multiply_pair(low, lower) >> shift, multiply_pair(high, upper) >> shift
        intercept = low + slope + high
    error = 2 + grid.error  # of the penalties `low` and `high`, and of `slope`
    if lower != upper:
        require_that(grid.is_hard and lower < upper, "a secant is not allowed")
        update_cost_step(grid, cell)
        step, distance = cell.cost_step[0], cell.cost_step[1] + error
        above = (goal - high - distance - 1) % step + 1  # the level above `high` + `distance`
        require_that(above + high - low + 2 * distance < step, "a secant passes above a level")
    require_that(2 * abs(intercept - goal) <= grid.max_sum, "overflow")
    return intercept - goal, multiply_divide(-slope - error, factor, inner_radius)


def load_linear_form(
    grid: Grid, state: Traversal, work: Workspace, cell: CellWorkspace, data: bytes, offset: int
) -> None:
    """Set cell.linear to the dropped rows' terms plus P(u, q) - r L for the leaf at `offset`."""
    update_dropped_sums(grid, state, cell)
    sums = cell.dropped[int(state.region[LEVEL])]
    d, is_sphere, kind, offset = state.d, state.region[MODE] == SPHERE, data[offset], offset + 1
    r_slope, q_slope = to_grid(-state.region[GOAL], grid.value_unit), 0
    if kind in RADIAL_LEAVES:
        inner_radius = read_fraction(grid, data, offset + 4 * d)
        secant_offset = offset + get_multiplier_bytes(state, kind) - 16
        r_slope, q_slope = compute_secant(grid, cell, data, secant_offset, inner_radius, -r_slope)
    r_slope += multiply_pair(sums[d + 2], grid.cap)
    q_slope += multiply_pair(sums[d + 1], grid.one)
    size, abs_sum = 0.0, 0
    for j in range(d):
        size = math.hypot(size, read_float(data, offset + 4 * j))
    factor = grid.max_gamma / size if size > grid.max_gamma else 1.0  # any gamma is valid
    for j in range(d):
        gamma = beta = 0
        if not is_sphere and kind not in RADIAL_LEAVES:
            gamma = to_grid(factor * read_float(data, offset + 4 * j), grid.gamma_unit)
        if not is_sphere and state.has_beta:
            beta = to_grid(read_float(data, offset + 4 * (d + 1 + j)), grid.gamma_unit)
        work.gamma[j], work.vector[j] = gamma, gamma + beta
        abs_sum += abs(gamma) + abs(beta)
        require_that(abs_sum <= grid.max_sum, "overflow")
        q_slope += multiply_pair(-beta, grid.bounds[j][1 if beta > 0 else 0])
    q_slope -= compute_conjugate(grid, work.gamma, grid.radius)
    require_that(abs(q_slope) <= grid.max_sum, "overflow")
    multiply_by_axes(grid.axes, work.vector, work.slopes)
    for k in range(d + 3):
        change = multiply_pair(q_slope, cell.q[k]) + multiply_pair(r_slope, cell.r[k])
        cell.linear[k] = change >> grid.q_shift
    for k in range(d + 1):
        cell.linear[k] += multiply_pair(work.slopes[k] - sums[k], work.widths[k])
        cell.linear[d + 2] += multiply_pair(work.slopes[k] - sums[k], work.lo[k])
    cell.linear[d + 2] -= (state.row_count + 16) * grid.error


def add_concave_values(cell: CellWorkspace, side_count: int, count: int, total_range: int) -> None:
    """Add to each vertex's value the sum of min(0, G) over the first `count` forms G of the chunk.

    Each G takes both signs on the cell, and their ranges add up to `total_range`. With G = U - V,
    where U and V each depend on half of the sides, min(0, G) = min(U, V) - V. Neither exceeds G's
    range by more than the 15 roundings, so the shifted entries and their sums fit 32 bits.
    """
    shift, half = 0, side_count // 2
    while total_range >> shift > MAX_TABLE_SUM:
        shift += 1
    steps, corner_values = cell.steps, cell.chunk[len(cell.chunk) - 1]
    for j in range(count):
        cell.first_table[0][j] = corner_values[j] >> shift
    for side in range(side_count):
        table = cell.first_table if side < half else cell.second_table
        changes = cell.chunk[cell.sides[side]]
        for j in range(count):
            steps[j] = changes[j] >> shift if side < half else -(changes[j] >> shift)
        size = 1 << (side if side < half else side - half)
        for vertex in range(size):
            source, target = table[vertex], table[size + vertex]
            for j in range(count):
                target[j] = source[j] + steps[j]
    for second in range(1 << (side_count - half)):
        v = cell.second_table[second][:count]
        v_sum = sum_minima(v, v)
        for first in range(1 << half):
            total = sum_minima(v, cell.first_table[first]) - v_sum
            cell.concave_values[(second << half) + first] += total << shift


def add_concave_term(
    cell: CellWorkspace, low: int, high: int, side_count: int, count: int, total_range: int
) -> tuple[int, int]:
    """Add min(0, G) for G = cell.form, whose range is [low, high]: to cell.linear if it is linear,
    else to the chunk. Return the chunk's new `count` and `total_range`."""
    if high <= 0:
        for k in range(len(cell.form)):
            cell.linear[k] += cell.form[k]
    elif low < 0:
        for k in range(len(cell.form)):
            cell.chunk[k][count] = cell.form[k]
        count, total_range = count + 1, total_range + high - low
    if count == CHUNK_ROWS:
        add_concave_values(cell, side_count, count, total_range)
        count = total_range = 0
    return count, total_range


def read_alphas(state: Traversal, data: bytes, offset: int) -> int:
    """Put the leaf's alphas in state.marks, each as the bits of an f32, and return the largest."""
    kind, max_bits = data[offset], 0
    offset += 1 + get_multiplier_bytes(state, kind)
    for position in range(len(get_active_rows(state))):
        if kind in FLOAT_LEAVES:
            bits = read_integer(data, offset + 4 * position, 4)
            bits = 0 if bits >> 31 else bits
        else:
            code = read_integer(data, offset + 2 + position, 1)
            bits = (code + read_integer(data, offset, 2)) << 19 if code else 0
        state.marks[position], max_bits = bits, max(max_bits, bits)
    return max_bits


def check_vertex_leaf(
    grid: Grid, state: Traversal, work: Workspace, cell: CellWorkspace, data: bytes, offset: int
) -> bool:
    """Whether linear + the sum of c_i min(cap r, alpha_i S_i), which is concave, is non-negative at
    every vertex. Each term is c_i cap r + min(0, G_i), with G_i = c_i (alpha_i S_i - cap r)."""
    rows, alphas, last = get_active_rows(state), state.marks, state.d + 2
    form, linear, side_count = cell.form, cell.linear, 0
    load_cell(grid, state, work, cell, data, offset)
    if state.region[MODE] == SPHERE:
        require_that(compute_form_range(cell.q)[0] > 0, "q is not positive")
    load_linear_form(grid, state, work, cell, data, offset)
    for k in range(last):
        cell.sides[side_count], side_count = k, side_count + (work.widths[k] != 0)
    require_that(1 << side_count <= len(cell.concave_values), "a cell has too many sides")
    for vertex in range(1 << side_count):
        cell.concave_values[vertex] = 0

    max_bits = read_alphas(state, data, offset)
    max_alpha = MAX_HARD_ALPHA if grid.is_hard else MAX_RAMP_ALPHA
    require_that(max_bits <= max_alpha, "alpha is too large")
    shift = max(0, (max_bits >> 23) - 126)  # dividing the inequality by 2**shift makes alpha < 1
    for k in range(last + 1):
        linear[k], cell.cap_r[k] = linear[k] >> shift, cell.cap_r[k] >> shift

    count = total_range = total_cost = 0
    for position in range(len(rows)):
        i, exponent = rows[position] >> 2, alphas[position] >> 23
        if exponent == 0:
            continue
        mantissa, cost = (alphas[position] & 0x7FFFFF) + (1 << 23), grid.costs[i]
        alpha = (mantissa * (grid.q_unit >> 24)) >> min(62, shift + 126 - exponent)
        weight, total_cost = multiply_pair(cost, alpha) >> grid.q_shift, total_cost + cost
        load_shortfall(grid, work, cell, i)
        for k in range(last + 1):
            form[k] = multiply_pair(weight, form[k]) - multiply_pair(cost, cell.cap_r[k])
        low, high = compute_form_range(form)
        count, total_range = add_concave_term(cell, low, high, side_count, count, total_range)
    add_concave_values(cell, side_count, count, total_range)

    for k in range(last + 1):
        linear[k] += multiply_pair(total_cost, cell.cap_r[k])
    return is_nonnegative_at_vertices(cell, side_count, linear[last] - len(rows) * grid.error)


def is_nonnegative_at_vertices(cell: CellWorkspace, side_count: int, corner_value: int) -> bool:
    """Of the concave values plus cell.linear, with this value at the lower corner."""
    values, linear = cell.linear_values, cell.linear
    values[0] = corner_value
    for side in range(side_count):
        for vertex in range(1 << side):
            values[(1 << side) + vertex] = values[vertex] + linear[cell.sides[side]]
    minimum = 0
    for vertex in range(1 << side_count):
        minimum = min(minimum, values[vertex] + cell.concave_values[vertex])
    return minimum >= 0


def bound_norm_on_box(grid: Grid, half_widths: Sequence[int]) -> int:
    """At least norm(W(u)) for every u with abs(u[k]) <= half_widths[k]."""
    columns: dict[int, list[int]] = defaultdict(list)
    for _, k, value in grid.axes:
        columns[k].append(value * half_widths[k])
    return sum(compute_norm(column, grid.norm) for column in columns.values())


# ---- The traversal


def get_node_size(state: Traversal, data: bytes) -> int:
    """The size of the next node, or 0 if the tree has ended or `data` does not hold all of it."""
    offset = state.counters[OFFSET]
    if offset == len(data) or state.counters[PENDING_COUNT] < 0:
        return 0
    kind = read_integer(data, offset, 1)
    require_that(kind < len(NODE_SIZES), "unknown node kind")
    require_that(ALLOWED_KINDS[int(state.region[MODE])] >> kind & 1, "a node kind is misplaced")
    size, (flag_bytes, number_bytes) = NODE_SIZES[kind], get_leaf_layout(state, kind)
    if kind in (LEAF, PRECISE_LEAF):
        size += flag_bytes + number_bytes * state.d
    elif kind in (FACETS, ENCLOSE):
        size += 16 * state.coordinate_count
    elif kind in (DROP, BYTE_LEAF, FLOAT_LEAF) or kind in RADIAL_LEAVES:
        row_bytes = 4 if kind in FLOAT_LEAVES else 1
        size += get_multiplier_bytes(state, kind) + row_bytes * len(get_active_rows(state))
    if kind in (LEAF, PRECISE_LEAF, GROUP, SUBSET) and offset + size <= len(data):
        count = read_integer(data, offset + size - 4, 4)
        require_that(count <= state.row_count, "a node lists too many rows")
        size += (4 + number_bytes) * count
    return size if offset + size <= len(data) else 0


def add_fixed_row(state: Traversal, i: int) -> None:
    count = int(state.region[FIXED_COUNT])
    require_that(i < state.row_count, "a branching row is unknown")
    require_that(state.region[state.row_base + 2 * i] == UNFIXED, "a row is fixed twice")
    require_that(count < MAX_FIXED_ROWS, "the tree is too deep")
    state.fixed_rows[count] = i
    set_region(state, FIXED_COUNT, count + 1)


def split_box(state: Traversal, k: int, cut: float, is_upper_first: int) -> None:
    index = BOX + 2 * k
    require_that(
        state.region[index] <= cut <= state.region[index + 1], "a split is outside its box"
    )
    push_child(state, index + is_upper_first, cut)
    set_region(state, index + 1 - is_upper_first, cut)


def is_assigned(state: Traversal, counter: int) -> bool:
    """Whether this worker checks the node that `counter` counts next."""
    return state.counters[counter] % state.worker_count == state.worker_index


def visit_box_node(grid: Grid, state: Traversal, work: Workspace, data: bytes, size: int) -> None:
    """Check the next node and move on. Each region is built from its parent, so the leaves cover
    the root by construction. A leaf that is rejected leaves `state` as it was."""
    offset, region = state.counters[OFFSET], state.region
    kind = read_integer(data, offset, 1)
    if kind in (LOWER_FIRST, UPPER_FIRST):
        k, cut = read_integer(data, offset + 1, 2), read_double(data, offset + 3)
        require_that(k < state.coordinate_count, "a split's coordinate is unknown")
        split_box(state, k, cut, kind)
    elif kind == ROW_SPLIT:
        i = read_integer(data, offset + 1, 4)
        add_fixed_row(state, i)
        push_child(state, state.row_base + 2 * i, CAPPED)
        set_region(state, state.row_base + 2 * i, UNCAPPED)
    elif kind == OBJECTIVE_LIMIT:
        limit = read_double(data, offset + 1)
        require_that(not grid.is_bounded and limit >= region[GOAL], "invalid objective limit")
        set_region(state, MAX_OBJECTIVE, limit)
    else:
        require_that(kind not in RARE_KINDS, "TreeChecker visits these kinds")
        if is_assigned(state, LEAF_COUNT):
            if kind in (LEAF, PRECISE_LEAF):
                is_valid = check_box_leaf(grid, state, work, data, offset)
            elif kind == GROUP_SUM:
                is_valid = check_group_sum(grid, state)
            else:
                require_that(grid.has_sphere_rule, "the sphere rule does not apply")
                is_valid = is_inside_sphere(grid, state, work)
            require_that(is_valid, "it does not prove the lower bound")
        state.counters[LEAF_COUNT] += 1
        pop_child(state)
    state.counters[OFFSET] += size


def visit_cell_node(
    grid: Grid, state: Traversal, work: Workspace, cell: CellWorkspace, data: bytes, size: int
) -> None:
    """Like `visit_box_node`, for the nodes of a projective cell."""
    offset, region = state.counters[OFFSET], state.region
    kind = read_integer(data, offset, 1)
    if kind == BISECT:
        byte = read_integer(data, offset + 1, 1)
        k = byte & 127
        is_q = k == state.coordinate_count and region[MODE] == PROJECTIVE
        require_that(is_q or k < state.coordinate_count, "a split's coordinate is unknown")
        k = state.d + 1 if is_q else k
        # Both halves share the cut, so it may be rounded.
        split_box(state, k, region[BOX + 2 * k] / 2 + region[BOX + 2 * k + 1] / 2, byte >> 7)
    elif kind in (RESTORE, DROP):
        if kind == DROP and is_assigned(state, SERIAL):
            check_drop(grid, state, work, cell, data, offset)
        codes_offset = offset + 1 + get_multiplier_bytes(state, DROP) if kind == DROP else -1
        add_level(state, data, codes_offset)
    else:
        require_that(kind not in RARE_KINDS, "TreeChecker visits these kinds")
        if is_assigned(state, LEAF_COUNT):
            is_valid = check_vertex_leaf(grid, state, work, cell, data, offset)
            require_that(is_valid, "it does not prove the lower bound")
        state.counters[LEAF_COUNT] += 1
        pop_child(state)
    state.counters[OFFSET] += size


def round_goal(grid: Grid, goal: float) -> float:
    """With no penalty, the hard-margin objective is a multiple of the costs' greatest common
    divisor. So a bound just above the last multiple below `goal` proves `goal`."""
    if not (grid.is_hard and grid.is_bounded and any(grid.costs)):
        return goal
    step = Fraction(math.gcd(*grid.costs) * grid.cap, grid.value_unit)
    multiple = (math.ceil(Fraction(goal) / step) - 1) * step
    rounded = float(multiple + step / 2**30)
    return rounded if multiple < rounded < goal else goal


class TreeChecker:
    """Checks a tree block by block. Of the leaves, DROPs and ENCLOSEs, it checks those whose index
    is `worker_index` modulo `worker_count`, which is none if `worker_index` is -1. The tree of a
    subset or shell has its own TreeChecker, whose `grid` has only those rows, or that radius."""

    def __init__(self, claim: Claim, grid: Grid, worker_index: int, worker_count: int) -> None:
        m, d, header = len(grid.rows), claim.d, claim.header
        row_base, goal = BOX + 2 * (d + 2), round_goal(grid, float(claim.lower_bound))
        self.claim, self.grid, self.remainder = claim, grid, b""
        self.root_box = [
            float(x) for ends in zip(header["lo"], header["hi"], strict=True) for x in ends
        ]
        self.unassigned_costs, self.unassigned_penalty = list(grid.costs), Fraction(1)
        self.min_penalty = Fraction(0)  # outside the shells so far
        self.subset: TreeChecker | None = None  # or shell, while its tree is being visited
        self.is_subset, self.subset_leaf_count = False, 0
        self.facet_box: list[float] = []
        self.work = Workspace(*([0] * n for n in [m, *[d + 2] * 3, d + 1, *[d] * 4]))
        has_beta = any([*claim.lower, *claim.upper])
        self.state = state = Traversal(
            *(m, d, d + claim.has_intercept, has_beta, row_base, worker_index, worker_count),
            counters=allocate_array("q", SERIAL + 1),
            region=allocate_array("d", row_base + 2 * m),
            trail=allocate_array("d", 2 * (MAX_PATH_CHANGES + m)),
            pending=allocate_array("d", 3 * MAX_PENDING_NODES),
            fixed_rows=allocate_array("q", MAX_FIXED_ROWS),
            levels=allocate_array("q", 4 * MAX_LEVELS),
            level_rows=allocate_array("q", 1),
            group_cells=allocate_array("d", GROUP_CELL_SIZE * MAX_GROUP_CELLS),
            marks=allocate_array("q", m),
        )
        for index, value in enumerate([MAIN_TREE, goal, math.inf, 0, 0, *self.root_box]):
            state.region[index] = value
        for i in range(m):
            state.region[row_base + 2 * i + 1] = -math.inf

    @cached_property
    def cell(self) -> CellWorkspace:
        return create_cell_workspace(self.claim.d)

    @property
    def leaf_count(self) -> int:
        count = self.state.counters[LEAF_COUNT] + self.subset_leaf_count
        return count + (self.subset.leaf_count if self.subset else 0)

    @property
    def is_complete(self) -> bool:
        return self.state.counters[PENDING_COUNT] < 0 and self.subset is None

    def check_block(self, block: bytes) -> None:
        """Visit the nodes that end in `block`, the next bytes of the tree."""
        data = self.remainder + block
        try:
            self.remainder = data[self.visit_nodes(data, 0) :]
        except Rejected as error:
            raise Rejected(f"at leaf {self.leaf_count + 1}, {error}") from None
        require_that(not (self.is_complete and self.remainder), "bytes follow the tree")

    def visit_nodes(self, data: bytes, offset: int) -> int:
        """Visit nodes from `offset` until `data` or the tree ends, and return the next offset."""
        counters = self.state.counters
        visitors = (
            *(self.open_group, self.open_group_cell, self.apply_probe, self.open_facets),
            *(self.enclose_cell, self.open_subset, self.uncap_rows, self.open_shell),
        )
        counters[OFFSET] = offset
        while self.finish_subset(data) and (size := self.find_next_node(data)):
            offset = counters[OFFSET]
            if data[offset] in RARE_KINDS:
                visitors[RARE_KINDS.index(data[offset])](data[offset : offset + size])
                counters[OFFSET] += size
            elif data[offset] < FACETS:
                visit_box_node(self.grid, self.state, self.work, data, size)
            else:
                visit_cell_node(self.grid, self.state, self.work, self.cell, data, size)
        if len(self.grid.distances) > 1 << 21:
            self.grid.distances.clear()
        return counters[OFFSET]

    def finish_subset(self, data: bytes) -> bool:
        """Continue the tree of the current subset, if any. Return False if it outlasts `data`."""
        if self.subset:
            self.state.counters[OFFSET] = self.subset.visit_nodes(data, self.state.counters[OFFSET])
            if self.subset.is_complete:
                self.subset_leaf_count += self.subset.leaf_count
                self.subset = None
        return self.subset is None

    def require_complete(self) -> None:
        require_that(self.is_complete, "the tree is truncated")

    def find_next_node(self, data: bytes) -> int:
        """Return the size of the next node to visit. A subclass may visit some nodes itself."""
        return get_node_size(self.state, data)

    def apply_probe(self, node: bytes) -> None:
        """First the row is below the level, and so capped; then it is at or above the level."""
        state, i, level = self.state, read_integer(node, 1, 4), read_double(node, 5)
        index, max_level = state.row_base + 2 * i, 1 if self.claim.is_hard else 1 - self.claim.cap
        require_that(state.counters[PENDING_COUNT] == 0, "a probe is misplaced")
        require_that(level <= max_level, "a probe's level is above the cap threshold")
        push_child(state, index + 1, level)
        add_fixed_row(state, i)
        set_region(state, index, BELOW_LEVEL)
        set_region(state, index + 1, level)

    def uncap_rows(self, _node: bytes) -> None:
        """A predictor below the goal caps no row whose cap alone costs the goal."""
        state, grid = self.state, self.grid
        require_that(state.counters[PENDING_COUNT] == 0, "an uncapping is misplaced")
        goal = -to_grid(-state.region[GOAL], grid.value_unit)
        for i, cost in enumerate(grid.costs):
            if cost * grid.cap >= goal:
                set_region(state, state.row_base + 2 * i, UNCAPPED)

    def assign_cost(self, i: int, part: int) -> None:
        require_that(0 <= part <= self.unassigned_costs[i], "the groups exceed a row's cost")
        self.unassigned_costs[i] -= part

    def add_group_cell(self, bound: float, sides: list[float]) -> None:
        counters = self.state.counters
        require_that(counters[CELL_COUNT] < MAX_GROUP_CELLS, "the groups have too many cells")
        cell = [counters[GROUP_COUNT] - 1, bound, len(sides) // 3, *sides]
        for index, value in enumerate(cell, GROUP_CELL_SIZE * counters[CELL_COUNT]):
            self.state.group_cells[index] = value
        counters[CELL_COUNT] += 1

    def create_subset_checker(self, grid: Grid) -> "TreeChecker":
        return TreeChecker(self.claim, grid, self.state.worker_index, self.state.worker_count)

    def open_subset(self, node: bytes) -> None:
        """Start the tree of a problem on some of the rows. Its objective times a weight is a group
        with one cell, which takes that weight of the penalty too."""
        grid, weight, goal = self.grid, read_double(node, 1), read_double(node, 9)
        is_allowed = self.state.counters[PENDING_COUNT] == 0 and not self.is_subset
        require_that(is_allowed, "a subset is misplaced")
        members = list(struct.iter_unpack("<Id", node[21:]))
        require_that(members and weight > 0, "a subset has no rows or no weight")
        self.unassigned_penalty -= 0 if grid.is_bounded else Fraction(weight)
        require_that(self.unassigned_penalty >= 0, "the subsets exceed the penalty")
        costs = [to_grid(factor, grid.costs[i]) for i, factor in members]
        for (i, _), cost in zip(members, costs, strict=True):
            require_that(cost >= 0, "a subset has a negative cost")
            self.assign_cost(i, -to_grid(-weight, cost))
        bound = weight * goal
        if bound > Fraction(weight) * Fraction(goal):
            bound = math.nextafter(bound, -math.inf)
        self.state.counters[GROUP_COUNT] += 1
        self.add_group_cell(bound, [])
        names = "labels", "rows", "normals", "abs_normals", "dual_norms"
        tables: Any = {name: [getattr(grid, name)[i] for i, _ in members] for name in names}
        grid = grid._replace(costs=costs, distances=defaultdict(int), **tables)
        self.subset = self.create_subset_checker(grid)
        self.subset.is_subset, self.subset.state.region[GOAL] = True, round_goal(grid, goal)

    def open_shell(self, node: bytes) -> None:
        """Start a tree that bounds the rows' cost, with no penalty, within a radius. The main tree
        continues outside that radius, or ends if the root has nothing there."""
        state, grid, power = self.state, self.grid, self.claim.power
        radius, goal = Fraction(read_double(node, 1)), read_double(node, 9)
        is_allowed = state.counters[PENDING_COUNT] == 0 and not (self.is_subset or grid.is_bounded)
        require_that(is_allowed and radius >= 0, "a shell is misplaced")
        require_that(self.min_penalty + Fraction(goal) >= state.region[GOAL], "a shell is too low")
        self.min_penalty, w_unit = radius**power / power, grid.value_unit // grid.gamma_unit
        size = -to_grid(-radius, w_unit)
        bounds = [[min(max(-size, end), size) for end in ends] for ends in grid.bounds]
        grid = grid._replace(is_bounded=True, radius=size, inner_radius=0, bounds=bounds)
        self.subset = self.create_subset_checker(grid)
        self.subset.state.region[GOAL] = round_goal(grid, goal)
        if radius >= self.claim.header["radius"]:
            pop_child(state)

    def open_group(self, node: bytes) -> None:
        """Start the tree of a group, which takes a part of the costs that no other group has."""
        state, costs = self.state, [0] * self.state.row_count
        is_allowed = state.counters[PENDING_COUNT] == 0 and self.claim.is_bounded
        require_that(is_allowed, "a group is misplaced")
        for i, fraction in struct.iter_unpack("<Id", node[5:]):
            part = to_grid(fraction, self.grid.costs[i])
            self.assign_cost(i, part)
            costs[i] += part
        self.work = self.work._replace(group_costs=costs)
        state.counters[GROUP_COUNT] += 1
        push_child(state, MODE, MAIN_TREE)
        set_region(state, MODE, GROUP_TREE)

    def open_group_cell(self, node: bytes) -> None:
        """Record a box of the latest group, and start the subtree that proves its bound."""
        state, bound, sides = self.state, read_double(node, 1), []
        for k in range(state.coordinate_count):
            ends = state.region[BOX + 2 * k : BOX + 2 * k + 2].tolist()
            sides += [k, *ends] if ends != self.root_box[2 * k : 2 * k + 2] else []
        require_that(len(sides) <= 3 * MAX_GROUP_SIDES, "a cell is split in too many coordinates")
        self.add_group_cell(bound, sides)
        set_region(state, MODE, GROUP_CELL_TREE)
        set_region(state, GOAL, bound)

    def set_box(self, lo: Sequence[float], hi: Sequence[float], q_range: Sequence[float]) -> None:
        """Replace the region's box. With no intercept, that coordinate is fixed at 0."""
        ends = [end for pair in zip(lo, hi, strict=True) for end in pair]
        ends += [] if self.claim.has_intercept else [0.0, 0.0]
        for index, end in enumerate([*ends, *q_range]):
            set_region(self.state, BOX + index, end)

    def open_facets(self, node: bytes) -> None:
        """Start the root cells, one of which the ray through any predictor intersects."""
        claim, grid, counters, d = self.claim, self.grid, self.state.counters, self.claim.d
        n, m, is_sphere = self.state.coordinate_count, self.state.row_count, node[1] == 1
        require_that(counters[PENDING_COUNT] == counters[LEAF_COUNT] == 0, "facets are misplaced")
        require_that(node[1] <= 1 and n - is_sphere <= MAX_SIDES, "invalid mode or size of facets")
        ends = [read_double(node, offset) for offset in range(2, len(node), 8)]
        require_that(ends[n] == 0 < ends[-1], "invalid range of q")
        # Only the ratio of u to q matters. The conditions are checked on the rounded quotients.
        lo, hi = ([end / ends[-1] for end in part] for part in (ends[:n], ends[n + 1 : -1]))
        self.set_box(lo, hi, [0.0, 0.0 if is_sphere else 1.0])
        self.facet_box = self.state.region[BOX : self.state.row_base].tolist()
        for sign, box_ends, bounds in ((-1, lo, claim.lower), (1, hi, claim.upper)):
            for end, bound in zip(box_ends, bounds, strict=False):
                has_sign = grid.is_diagonal and bound is not None and sign * bound <= 0
                is_covered = sign * end > 0 or (end == 0 and has_sign)
                require_that(is_covered, "the facets miss a direction")
        load_box(grid, self.state, self.work)
        sizes = [max(-x, y) for x, y in zip(self.work.lo, self.work.hi, strict=True)]
        if claim.has_intercept:
            max_margin = max(compute_dot(normal, sizes) for normal in grid.abs_normals)
            check_intercept_range(grid, Fraction(min(-lo[d], hi[d])), max_margin)
        if is_sphere:
            require_that(grid.has_sphere_rule, "the sphere rule does not apply")
            require_that(bound_norm_on_box(grid, sizes) <= self.exact_radius, "Q is too small")

        level_rows = allocate_array("q", m + min(MAX_LEVELS * m, MAX_LEVEL_ROWS))
        self.state = state = self.state._replace(level_rows=level_rows)
        for i in range(m):
            level_rows[i] = 4 * i
        state.levels[1] = state.levels[2] = m
        set_region(state, MODE, SPHERE if is_sphere else PROJECTIVE)
        children = [
            (BOX + 2 * j + upper, end)
            for j in range(d)
            for upper, end in ((1, lo[j]), (0, hi[j]))
            if end
        ]
        for index, end in reversed(children + [(BOX + 2 * (d + 1), 1.0)] * (not is_sphere)):
            push_child(state, index, end)
        pop_child(state)

    def enclose_cell(self, node: bytes) -> None:
        """Start a subtree for a box that contains every z = u / q of the cell in the root box."""
        state, n = self.state, self.state.coordinate_count
        ends = [read_double(node, offset) for offset in range(1, len(node), 8)]
        if is_assigned(state, SERIAL):
            load_box(self.grid, state, self.work)
            q_min, q_max = self.compute_q_range()
            is_covered, is_empty = True, False
            for k, (u_min, u_max) in enumerate(zip(self.work.lo[:n], self.work.hi, strict=False)):
                low = u_min / q_max if u_min >= 0 else u_min / q_min if q_min else -math.inf
                high = u_max / q_max if u_max <= 0 else u_max / q_min if q_min else math.inf
                low, high = max(low, self.root_box[2 * k]), min(high, self.root_box[2 * k + 1])
                is_covered &= ends[k] <= low and high <= ends[n + k]
                is_empty |= low > high
            require_that(is_covered or is_empty, "a box does not enclose its cell")
        state.counters[SERIAL] += 1
        self.set_box(ends[:n], ends[n:], [0.0, 0.0])
        set_region(state, MODE, ENCLOSED_TREE)

    def compute_q_range(self) -> tuple[Fraction, Fraction]:
        """Bounds on a predictor's q in the loaded cell, in the unit of u."""
        grid, work = self.grid, self.work
        if self.state.region[MODE] == PROJECTIVE:
            return Fraction(work.lo[-1]), Fraction(work.hi[-1])
        centre = [0] * self.claim.d  # W(lo + hi)
        for j, k, value in grid.axes:
            centre[j] += value * work.sums[k]
        size, spread = compute_norm(centre, grid.norm), bound_norm_on_box(grid, work.widths)
        scale = grid.q_unit / (2 * self.exact_radius)
        return max(0, size - 1 - spread) * scale, (size + spread) * scale

    @property
    def exact_radius(self) -> Fraction:
        """The radius of the bounded form in the unit of w, not rounded."""
        return self.claim.strength * self.grid.value_unit / self.grid.gamma_unit


# ---- The zero-one loss
#
# The same integers serve the interpreter and compiled code, and fit 64 bits. The costs add up to at
# most 2**61. A coordinate u[k] has the unit 2**24 and is below 2 in size; a normal's entry has the
# unit 2**32, is at most 1 in size, and is rounded down.

FRAME, ERROR_SPLIT, PACKING, REFERENCE = range(32, 36)
MAX_FRAME_ROWS, MAX_PACKING_BYTES, MAX_TERM = 1 << 17, 1 << 26, 1 << 44
# A cone is a record of integers: the span of its active rows in `entries`, the cost of its known
# errors, the same three for its frame, the end of the used entries, its frame's first slot and
# rank, and then the lower and upper end of each coordinate.
START, COUNT, ERRORS, FRAME_START, FRAME_COUNT, FRAME_ERRORS, ENTRY_END, SLOT, RANK, ENDS = range(
    10
)
CONE_SIZE = ENDS + 2 * MAX_SIDES


class Cones(NamedTuple):
    """A position in a tree for the zero-one loss. A row has one *slot* per frame."""

    goals: Any  # by the cone's rank
    worker_index: int
    worker_count: int
    counters: Any
    stack: Any  # the pending cones, and then the current one
    entries: Any  # lists of slots
    costs: Any  # per slot
    normals: Any  # MAX_SIDES per slot


def get_cone(cones: Cones) -> Any:
    start = CONE_SIZE * cones.counters[PENDING_COUNT]
    return cones.stack[start : start + CONE_SIZE]


def duplicate_cone(cones: Cones) -> Any:
    """Leave the current cone pending, and return a copy that is the current one."""
    require_that(cones.counters[PENDING_COUNT] < MAX_PENDING_NODES, "the tree is too deep")
    cone = get_cone(cones)
    cones.counters[PENDING_COUNT] += 1
    child = get_cone(cones)
    for k in range(CONE_SIZE):
        child[k] = cone[k]
    return child


def claim_node(cones: Cones, counter: int) -> bool:
    """Count a node, and return whether this worker checks it."""
    cones.counters[counter] += 1
    return (cones.counters[counter] - 1) % cones.worker_count == cones.worker_index


def load_negated_margin(cones: Cones, cone: Any, slot: int, form: Any) -> None:
    """Set `form` to at most -<a, u> in the unit 2**30: its change along each of the cone's
    coordinates, and at the end its value at the lower corner."""
    value = -(cone[RANK] << 25)  # covers the rounding of the normal
    for k in range(cone[RANK]):
        normal, lo, hi = (
            cones.normals[MAX_SIDES * slot + k],
            cone[ENDS + 2 * k],
            cone[ENDS + 2 * k + 1],
        )
        form[k], value = normal * (lo - hi) >> 26, value - normal * lo
    for k in range(cone[RANK], len(form) - 1):
        form[k] = 0
    form[len(form) - 1] = value >> 26


def drop_cone_rows(cones: Cones, cell: CellWorkspace, data: bytes, offset: int) -> None:
    """Apply the codes at `offset`. A capped row must be an error on the whole cone."""
    cone, is_checked = get_cone(cones), claim_node(cones, SERIAL)
    start, end = cone[ENTRY_END], cone[ENTRY_END]
    require_that(start + cone[COUNT] <= len(cones.entries), "the tree is too deep")
    errors = cone[ERRORS]
    for position in range(cone[COUNT]):
        slot, code = cones.entries[cone[START] + position], data[offset + position]
        require_that(code <= DROPPED_CAPPED, "a row's code is unknown")
        if code == KEPT:
            cones.entries[end], end = slot, end + 1
        elif code == DROPPED_CAPPED:
            errors += cones.costs[slot]
            if is_checked:
                load_negated_margin(cones, cone, slot, cell.form)
                require_that(compute_form_range(cell.form)[0] > 0, "a dropped row is not an error")
    cone[START], cone[COUNT], cone[ERRORS], cone[ENTRY_END] = start, end - start, errors, end


def check_cone_leaf(cones: Cones, cell: CellWorkspace, data: bytes, offset: int) -> bool:
    """Whether the known errors plus the sum of min(c_i, -c_i alpha_i t_i), which is concave, reach
    the goal at every vertex. Any alpha_i >= 0 is valid, so each is changed to one that fits."""
    cone, form, linear, last = get_cone(cones), cell.form, cell.linear, len(cell.form) - 1
    side_count = total_cost = cost_shift = count = total_range = 0
    for k in range(cone[RANK]):
        cell.sides[side_count] = k
        side_count += cone[ENDS + 2 * k] < cone[ENDS + 2 * k + 1]
    for vertex in range(1 << side_count):
        cell.concave_values[vertex] = 0
    for position in range(cone[COUNT]):
        if data[offset + 3 + position]:
            total_cost += cones.costs[cones.entries[cone[START] + position]]
    while total_cost >> cost_shift >> 32:
        cost_shift += 1
    for k in range(last):
        linear[k] = 0
    linear[last] = (cone[ERRORS] - cones.goals[cone[RANK]]) >> cost_shift
    for position in range(cone[COUNT]):
        slot, code = (
            cones.entries[cone[START] + position],
            read_integer(data, offset + 3 + position, 1),
        )
        if code == 0:
            continue
        cost, code = cones.costs[slot] >> cost_shift, code + read_integer(data, offset + 1, 2)
        fraction, exponent = math.frexp(float(cost * (16 + (code & 15))))
        weight, shift = int(fraction * (1 << 24)), min(max(185 - exponent - (code >> 4), 0), 62)
        load_negated_margin(cones, cone, slot, form)
        for k in range(last + 1):
            form[k] = weight * form[k] >> shift
        form[last] -= cost
        low, high = compute_form_range(form)
        if low < 0 and max(-low, high) > MAX_TERM:
            continue
        linear[last] += cost
        count, total_range = add_concave_term(cell, low, high, side_count, count, total_range)
    add_concave_values(cell, side_count, count, total_range)
    return is_nonnegative_at_vertices(cell, side_count, linear[last])


def visit_cones(cones: Cones, cell: CellWorkspace, data: bytes) -> None:
    """Visit the common nodes, until `data` or the tree ends or a node of another kind is next."""
    counters = cones.counters
    while counters[PENDING_COUNT] >= 0 and counters[OFFSET] < len(data):
        offset, cone = counters[OFFSET], get_cone(cones)
        kind = read_integer(data, offset, 1)
        if kind < BISECT or kind > BYTE_LEAF:
            return
        size = NODE_SIZES[kind] + cone[COUNT] * (kind >= DROP)
        if offset + size > len(data):
            return
        if kind == BISECT:
            k, is_upper_first = data[offset + 1] & 127, read_integer(data, offset + 1, 1) >> 7
            require_that(k < cone[RANK], "a split's coordinate is unknown")
            child, index = duplicate_cone(cones), ENDS + 2 * int(k)
            cut = (cone[index] + cone[index + 1]) >> 1
            child[index + 1 - is_upper_first] = cone[index + is_upper_first] = cut
        elif kind == RESTORE:
            cone[START], cone[COUNT] = cone[FRAME_START], cone[FRAME_COUNT]
            cone[ERRORS] = cone[FRAME_ERRORS]
        elif kind == DROP:
            drop_cone_rows(cones, cell, data, offset + 1)
        else:
            require_that(cone[RANK] > 0, "a vertex leaf has no frame")
            is_valid = not claim_node(cones, LEAF_COUNT) or check_cone_leaf(
                cones, cell, data, offset
            )
            require_that(is_valid, "it does not prove the lower bound")
            counters[PENDING_COUNT] -= 1
        counters[OFFSET] += size


def compute_rank(rows: Sequence[Sequence[int]]) -> int:
    """By elimination. Each row of `echelon` is 0 at the pivots of those before it."""
    echelon: list[tuple[int, Sequence[int]]] = []
    for row in rows:
        if len(echelon) == len(row):
            break
        for k, other in echelon:
            if row[k]:
                row = [x * other[k] - y * row[k] for x, y in zip(row, other, strict=True)]
        if divisor := math.gcd(*row):
            echelon.append((next(k for k, x in enumerate(row) if x), [x // divisor for x in row]))
    return len(echelon)


def create_signed_rows(claim: Claim) -> tuple[list[tuple[int, ...]], list[int], int, int]:
    """The rows a_i and their costs, what opposite rows cost every predictor, and the goal: a cost
    that exceeds every sum of weights below the claimed bound."""
    bounds, size = list(zip(claim.lower, claim.upper, strict=True)), claim.d + claim.has_intercept
    weight_unit = max(weight.denominator for weight in claim.weights)
    weights: dict[tuple[int, ...], int] = defaultdict(int)
    for row, weight in zip(claim.rows, claim.weights, strict=True):
        pairs = zip(row[:size], [*bounds, None], strict=False)
        key = tuple(0 if ends == (0, 0) else to_grid(x, claim.denominator) for x, ends in pairs)
        weights[key] += to_grid(weight, weight_unit)
    rows, total, step = sorted(weights), sum(weights.values()), math.gcd(*weights.values())
    shared = [min(weights[row], weights.get(tuple(-x for x in row), 0)) for row in rows]
    costs = [weights[row] - part for row, part in zip(rows, shared, strict=True)]
    constant = (sum(shared) + weights.get((0,) * size, 0)) // 2
    for j, (lower, upper) in enumerate(bounds):
        if sign := (lower == 0) - (upper == 0):
            rows.append(tuple(sign * claim.denominator * (k == j) for k in range(size)))
            costs.append(total)
    unit = Fraction(1 << 61, total * (1 + len(rows) - len(weights)))
    threshold = (math.ceil(max(claim.lower_bound, Fraction(0)) * total / step) - 1) * step
    goal = max(0, to_grid(unit, threshold) + 1)
    return rows, [to_grid(unit, cost) for cost in costs], to_grid(unit, constant), goal


class ZeroOneChecker:
    """Like `TreeChecker`, for the zero-one loss. Frames are assigned to workers too."""

    def __init__(self, claim: Claim, worker_index: int, worker_count: int) -> None:
        self.rows, costs, constant, goal = create_signed_rows(claim)
        m, self.data_shift = len(costs), claim.denominator.bit_length() - 1
        slot_count = m + (MAX_SIDES + 2) * min(m, MAX_FRAME_ROWS)
        self.cones = cones = Cones(
            *(allocate_array("q", MAX_SIDES + 1), worker_index, worker_count),
            counters=allocate_array("q", SERIAL + 1),
            stack=allocate_array("q", CONE_SIZE * (MAX_PENDING_NODES + 1)),
            entries=allocate_array("q", m + min(MAX_LEVELS * m, MAX_LEVEL_ROWS)),
            costs=allocate_array("q", slot_count),
            normals=allocate_array("q", MAX_SIDES * slot_count),
        )
        # Each lower rank proves this much more, so a REFERENCE may have as much less in errors.
        self.tolerance = (goal >> 40) + m if goal else 0
        for rank in range(MAX_SIDES + 1):
            cones.goals[rank] = goal + self.tolerance * (rank and MAX_SIDES - rank)
        for i, cost in enumerate(costs):
            cones.entries[i], cones.costs[i] = i, cost
        for field, value in enumerate([0, m, constant, 0, m, constant, m]):
            cones.stack[field] = value
        self.cell, self.remainder = create_cell_workspace(min(claim.d, MAX_SIDES - 1)), b""
        self.slot_rows = list(range(m))
        self.axes: dict[int, list[list[int]]] = {}  # by the frame's first slot
        # The least cost of the errors, by the hash of the active rows and the rank.
        self.frames: dict[tuple[bytes, int], int] = {}
        self.references: dict[tuple[bytes, int], int] = {}
        # Below an ERROR_SPLIT, the pending paths and then the current one: (row, is_error) pairs.
        self.paths: list[tuple[tuple[int, bool], ...]] = []

    def check_block(self, block: bytes) -> None:
        """Visit the nodes that end in `block`, the next bytes of the tree."""
        data, counters = self.remainder + block, self.cones.counters
        visitors = {
            FRAME: self.open_frame,
            ERROR_SPLIT: self.split_row,
            PACKING: self.check_packing,
            REFERENCE: self.add_reference,
        }
        counters[OFFSET] = 0
        try:
            while True:
                if not self.paths:
                    self.visit_common_nodes(data)
                if not (size := self.get_rare_node_size(data)):
                    break
                visitors[data[counters[OFFSET]]](data[counters[OFFSET] : counters[OFFSET] + size])
                counters[OFFSET] += size
        except Rejected as error:
            raise Rejected(f"near leaf {counters[LEAF_COUNT]}, {error}") from None
        self.remainder = data[counters[OFFSET] :]
        require_that(counters[PENDING_COUNT] >= 0 or not self.remainder, "bytes follow the tree")

    def require_complete(self) -> None:
        """Also, each REFERENCE needs a frame. That has a lower rank, so there is no cycle."""
        require_that(self.cones.counters[PENDING_COUNT] < 0, "the tree is truncated")
        for (digest, rank), errors in self.references.items():
            costs = [self.frames.get((digest, lower), math.inf) for lower in range(rank)]
            is_dominated = min(costs, default=math.inf) <= errors + self.tolerance
            is_valid = is_dominated or errors >= self.cones.goals[rank]
            require_that(is_valid, "a reference has no frame with as few errors")

    def visit_common_nodes(self, data: bytes) -> None:
        visit_cones(self.cones, self.cell, data)

    def get_rare_node_size(self, data: bytes) -> int:
        """Like `get_node_size`, but 0 for a node that `visit_cones` visits."""
        offset = self.cones.counters[OFFSET]
        if self.cones.counters[PENDING_COUNT] < 0 or offset == len(data):
            return 0
        kind, size = data[offset], 5
        if kind == REFERENCE and not self.paths:
            return 1
        if offset + size > len(data):
            return 0
        if kind == PACKING:
            size += read_integer(data, offset + 1, 4)
            require_that(size <= MAX_PACKING_BYTES, "a packing is too long")
        elif kind != ERROR_SPLIT:
            is_allowed = kind == FRAME or BISECT <= kind <= BYTE_LEAF
            require_that(is_allowed and not self.paths, "a node kind is unknown or misplaced")
            size = 2 + data[offset + 1] * (4 + 8 * len(self.rows[0])) + 2 * len(self.list_slots())
        return size if offset + size <= len(data) and kind >= FRAME else 0

    def list_slots(self) -> list[int]:
        cone = get_cone(self.cones)
        return self.cones.entries[cone[START] : cone[START] + cone[COUNT]].tolist()

    def record_rows(self, table: dict[tuple[bytes, int], int], rank: int) -> None:
        rows = [self.slot_rows[slot] for slot in self.list_slots()]
        key = hashlib.sha256(struct.pack(f"<{len(rows)}I", *rows)).digest(), rank
        errors = get_cone(self.cones)[ERRORS]
        table[key] = min(errors, table.get(key, errors))

    def add_reference(self, _node: bytes) -> None:
        if claim_node(self.cones, LEAF_COUNT):
            self.record_rows(self.references, get_cone(self.cones)[RANK])
        self.cones.counters[PENDING_COUNT] -= 1

    def open_frame(self, node: bytes) -> None:
        """Forget the cone, and start the facets of new axes that give the active rows all the
        margins that any predictor gives them."""
        cones, cone, slots, rank = self.cones, get_cone(self.cones), self.list_slots(), node[1]
        first, start, size = cone[SLOT] + cone[FRAME_COUNT], cone[ENTRY_END], len(self.rows[0])
        max_rank = cone[RANK] - 1 if cone[RANK] else min(size, MAX_SIDES)
        require_that(0 < rank <= max_rank, "a frame's rank is invalid")
        self.record_rows(self.frames, rank)
        require_that(len(slots) <= MAX_FRAME_ROWS, "a frame has too many rows")
        records = list(struct.iter_unpack(f"<i{size}d", node[2 : len(node) - 2 * len(slots)]))
        require_that(all(abs(each[0]) < 1 << 24 for each in records), "a box misses the origin")
        unit = max(x.as_integer_ratio()[1] for each in records for x in each)
        self.axes[first] = axes = [[to_grid(x, unit) for x in each[1:]] for each in records]
        self.slot_rows[first:] = [self.slot_rows[slot] for slot in slots]
        rows = [self.rows[i] for i in self.slot_rows[first:]] if cones.worker_index >= 0 else []
        normals = [[compute_dot(row, axis) for axis in axes] for row in rows]
        if claim_node(cones, SERIAL):
            require_that(compute_rank(rows) == compute_rank(normals), "a frame misses a direction")
        exponents = struct.unpack_from(f"<{len(slots)}h", node, len(node) - 2 * len(slots))
        for slot, (normal, exponent) in enumerate(zip(normals, exponents, strict=False), first):
            shift = exponent + 33 - self.data_shift - unit.bit_length()
            for k, x in enumerate(normal):
                x = x << shift if shift > 0 else x >> -shift
                require_that(abs(x) <= 1 << 32, "a row's exponent is too large")
                cones.normals[MAX_SIDES * slot + k] = x
        for position, slot in enumerate(slots):
            cones.entries[start + position] = first + position
            cones.costs[first + position] = cones.costs[slot]
        ends = [each[0] + end for each in records for end in (-1 << 24, 1 << 24)]
        fields = [start, len(slots), cone[ERRORS]] * 2 + [start + len(slots), first, rank]
        for facet in reversed(range(2 * rank)):
            cone = cone if facet == 2 * rank - 1 else duplicate_cone(cones)
            for field, value in enumerate(fields + ends):
                cone[field] = value
            cone[ENDS + (facet ^ 1)] = ends[facet]

    def split_row(self, node: bytes) -> None:
        """First the row is an error; then it is correct."""
        path, i = self.paths.pop() if self.paths else (), read_integer(node, 1, 4)
        require_that(len(path) < MAX_FIXED_ROWS, "the tree is too deep")
        self.paths += [(*path, (i, False)), (*path, (i, True))]

    def check_packing(self, node: bytes) -> None:
        """Each conflict has an error, so the least cost left in its rows moves to the bound."""
        cones, cone, path = self.cones, get_cone(self.cones), self.paths.pop() if self.paths else ()
        if claim_node(cones, LEAF_COUNT):
            goal = cones.goals[cone[RANK]]
            costs = {self.slot_rows[slot]: cones.costs[slot] for slot in self.list_slots()}
            require_that(len(dict(path)) == len(path), "a row is fixed twice")
            bound, offset = cone[ERRORS] + sum(costs[i] for i, is_error in path if is_error), 5
            costs |= {i: 0 if is_error else math.inf for i, is_error in path}
            while offset < len(node) and bound < goal:
                count, size = struct.unpack_from("<II", node, offset)
                start, offset = offset + 8, offset + 8 + count * (4 + size)
                require_that(offset <= len(node), "a conflict is truncated")
                conflict = dict(struct.iter_unpack(f"<I{size}s", node[start:offset]))
                self.check_conflict({i: int.from_bytes(x, "little") for i, x in conflict.items()})
                cost = min(costs[i] for i in conflict)
                costs |= {i: costs[i] - cost for i in conflict if costs[i] < math.inf}
                bound += cost
            require_that(bound >= goal, "it does not prove the lower bound")
        cones.counters[PENDING_COUNT] -= not self.paths

    def check_conflict(self, multipliers: dict[int, int]) -> None:
        """The weighted sum of the rows' margins must be positive nowhere in the cone."""
        cone, factors = get_cone(self.cones), list(multipliers.values())
        columns = zip(*(self.rows[i] for i in multipliers), strict=True)
        total = [compute_dot(factors, column) for column in columns]
        maximum = int(any(total))
        if cone[RANK]:
            slopes = [compute_dot(total, axis) for axis in self.axes[cone[SLOT]]]
            maximum = sum(x * cone[ENDS + 2 * k + (x > 0)] for k, x in enumerate(slopes))
        require_that(any(factors) and maximum <= 0, "a conflict's rows can all be correct")


# ---- The file


def decompress_block(method: int, payload: bytes) -> bytes:
    decompressor: Any = zlib.decompressobj()
    if method == ZSTD:
        if sys.version_info < (3, 14):
            raise OSError("this certificate is compressed with zstd, which needs Python 3.14")
        from compression import zstd

        decompressor = zstd.ZstdDecompressor()
    limit = min(MAX_BLOCK_BYTES, MAX_COMPRESSION_RATIO * len(payload))
    try:
        block = decompressor.decompress(payload, limit + 1)
    except Exception as error:  # each method has its own class
        raise Rejected(f"a compressed block is corrupt: {error}") from error
    require_that(len(block) <= limit, "a compressed block expands beyond the limit")
    require_that(decompressor.eof and not decompressor.unused_data, "a compressed block is corrupt")
    return block


def read_tree(file: BinaryIO, version: int, end: float = math.inf) -> Iterator[bytes]:
    """The tree's bytes in blocks, from the current position of `file` to the offset `end`."""
    while file.tell() < end and (first_byte := file.read(1)):
        if version == 1:
            yield first_byte + file.read(MAX_BLOCK_BYTES - 1)
        else:
            method, size = first_byte[0], int.from_bytes(read_bytes(file, 4), "little")
            require_that(method <= ZSTD and size <= 2 * MAX_BLOCK_BYTES, "invalid block header")
            yield decompress_block(method, read_bytes(file, size))


def check_tree(claim: Claim, grid: Grid, blocks: Iterator[bytes], check_leaves: bool) -> None:
    worker = 0 if check_leaves else -1, 1
    tree = (
        ZeroOneChecker(claim, *worker) if claim.is_zero_one else TreeChecker(claim, grid, *worker)
    )
    for block in blocks:
        tree.check_block(block)
    tree.require_complete()


def read_parts(file: BinaryIO, offset: int) -> Iterator[tuple[Any, int]]:
    """The header of each part from `offset` on, and its end, with `file` at the part's tree."""
    while file.seek(offset) != os.fstat(file.fileno()).st_size:
        header = read_header(file)
        require_that(type(header["bytes"]) is int and header["bytes"] > 0, "invalid size of a part")
        offset = file.tell() + header["bytes"]
        yield header, offset


def check_cover(families: set[tuple[int, ...]], candidate_count: int, free_count: int) -> None:
    """Every set of `free_count` positions below `candidate_count` must lie in one of `families`.
    A family lists the positions that its sets share, and then the first of those that they may
    add. It splits into the sets without that position and those with it."""
    pending: list[tuple[int, ...]] = [(0 if free_count else candidate_count,)]
    while pending:
        *chosen, first = family = pending.pop()
        missing_count = free_count - len(chosen)
        if family not in families and first + missing_count <= candidate_count:
            require_that(missing_count > 0, "the parts miss a set of features")
            next_first = first + 1 if missing_count > 1 else candidate_count
            pending += [(*chosen, first + 1), (*chosen, first, next_first)]


def check_parts(claim: Claim, file: BinaryIO, check_tree: Callable[..., None]) -> None:
    """Check a proof for each family of features, and that every feasible predictor is in one."""
    order, offset = claim.header["feature_order"], file.tell()
    bounds = list(zip(claim.lower, claim.upper, strict=True))
    required = [j for j, (lo, hi) in enumerate(bounds) if (lo or 0) > 0 or (hi or 0) < 0]
    optional = {j for j in range(claim.d) if bounds[j] != (0, 0)} - set(required)
    require_that(claim.version > 1 and sorted(order) == sorted(optional), "invalid feature_order")
    free_count = min(claim.max_features - len(required), len(order))
    for check_trees in (False, True):  # the first pass rejects a truncated file quickly
        families = set()
        for header, end in read_parts(file, offset):
            *chosen, first = family = tuple(header["family"])
            is_ascending = [-1, *family] == sorted({-1, *family})
            require_that(is_ascending and first <= len(order), "invalid family")
            families.add(family)
            if check_trees:
                features = required + [order[k] for k in chosen] + order[first:]
                part = claim.select_features(features, header)
                check_tree(part, create_grid(part), read_tree(file, claim.version, end), True)
        if claim.lower_bound > 0:  # no objective is negative
            check_cover(families, len(order), free_count)


def check_certificate(
    file: BinaryIO,
    check_claim: Callable[[Claim], object] = bool,
    check_tree: Callable[[Claim, Grid, Iterator[bytes], bool], None] = check_tree,
) -> Claim:
    """Return the claim that `file` proves, or raise Rejected.

    Args:
        file: The certificate, open for binary reading.
        check_claim: Called before the proof is read; it may raise Rejected.
        check_tree: A replacement for the function of that name.
    """
    try:
        claim = Claim(file)
        check_claim(claim)
        if "feature_order" in claim.header:
            check_parts(claim, file, check_tree)
            return claim
        grid, tree_offset = create_grid(claim), file.tell()
        for check_leaves in (False, True):  # the first pass rejects a corrupt file quickly
            file.seek(tree_offset)
            check_tree(claim, grid, read_tree(file, claim.version), check_leaves)
    except MemoryError as error:
        raise Rejected("there is not enough memory to check it") from error
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise Rejected(f"the file is malformed ({type(error).__name__}: {error})") from error
    return claim


if __name__ == "__main__":
    try:
        require_that(len(sys.argv) == 2, "usage: python checker.py CERTIFICATE")
        with open(sys.argv[1], "rb") as certificate:  # noqa: PTH123
            print("Verified exactly:", *check_certificate(certificate).format_lines(), sep="\n  ")
    except (Rejected, OSError) as reason:
        is_rejected = isinstance(reason, Rejected)
        print(f"{'Rejected' if is_rejected else 'Error'}: {reason}", file=sys.stderr)
        sys.exit(4 if is_rejected else 2)
