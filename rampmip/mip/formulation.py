"""The arrays that a model is built from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Flags, Floats, Ints
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.problem import Problem
from rampmip.model.regulariser import compute_norm
from rampmip.model.tolerances import OUTWARD_FACTOR

# Tightened ranges are widened by this many margins: a solver with tolerances may report a model
# infeasible if its bounds leave no slack around the optimum.
PADDING = 1e-5
TANGENTS_PER_SIDE = 5


class Conflict(NamedTuple):
    """Every predictor in range has sum(weights * (1 - t[rows])) >= 1."""

    rows: Ints
    weights: Floats


class GroupBound(NamedTuple):
    """sum(costs * loss[rows]) is at least `minimum`, and the bound of each cell that holds z."""

    rows: Ints
    costs: Floats
    minimum: float
    coordinates: Ints
    cells: list[tuple[Flags, float]]  # whether each of `coordinates` is >= 0, else <= 0; the bound


@dataclass(frozen=True, eq=False)
class Formulation:
    """A point z holds the coefficients and then any intercept; row i has the margin
    t_i = <rows[i], z>, in units of the problem's margin.

    The model built from these arrays never charges a row less than its loss, and charges it
    exactly its loss at any point that satisfies `margin_lower` and `margin_upper`.
    """

    problem: Problem
    rows: Floats
    costs: Floats
    source_rows: Ints  # the index in the problem of each row
    scales: Floats  # the norm is that of scales * z[:d]
    radius: float  # of that norm; a constraint only in the bounded form
    penalty_weight: float
    box_lower: Floats  # box_lower <= z <= box_upper
    box_upper: Floats
    margin_lower: Floats  # t_i >= margin_lower[i]
    margin_upper: Floats  # t_i <= margin_upper[i] unless the row is capped
    conflicts: tuple[Conflict, ...] = ()
    group_bounds: tuple[GroupBound, ...] = ()
    # The squares in the l2 norm are exact unless one of these two requests a polyhedron.
    accuracy: float | None = None  # the polyhedron's error, as a fraction of radius**2
    tangents: Floats | None = None  # values of scales * z[:d], one row per point
    # The model's `w` and `b` are z itself unless these are set: then w = units[:d] * z[:d],
    # b = units[d] * z[d] - <center, w>, and norm(w) = norm_unit * norm(scales * z[:d]).
    units: Floats | None = None
    center: Floats | None = None
    norm_unit: float = 1.0

    @property
    def cap_threshold(self) -> float:
        return self.problem.loss_function.cap_threshold

    @property
    def big_m(self) -> Floats:
        """The maximum of 1 - t_i for each row."""
        return np.maximum(1.0 - self.margin_lower, 0.0)

    @cached_property
    def is_capped(self) -> Flags:
        return self.margin_upper < self.cap_threshold

    @cached_property
    def is_unfixed(self) -> Flags:
        """The rows that need a binary variable."""
        return (self.margin_lower < self.cap_threshold) & ~self.is_capped

    @property
    def max_abs_bounds(self) -> Floats:
        """The maximum of |z_j| over the box."""
        return np.maximum(-self.box_lower, self.box_upper)

    def compute_ranges(self, directions: Floats) -> tuple[Floats, Floats]:
        """Bound <a, z> from both sides for each row a of `directions`, by the box and the ball."""
        d = len(self.scales)
        # Widening each corner in proportion covers the rounding error of the inner products.
        corners = np.column_stack([self.box_lower, self.box_upper])
        corners += (OUTWARD_FACTOR - 1.0) * np.abs(corners) * [-1.0, 1.0]

        def bound_by_box(columns: slice) -> Floats:
            part, sides = directions[:, columns], corners[columns]
            return np.maximum(part, 0.0) @ sides + np.minimum(part, 0.0) @ sides[:, ::-1]

        # Hölder's inequality bounds the coefficients' part over the ball.
        dual_norms = compute_norm(
            directions[:, :d] / self.scales, self.problem.regulariser.dual_norm
        )
        ball = OUTWARD_FACTOR * self.radius * dual_norms
        (lower, upper), intercept = bound_by_box(slice(d)).T, bound_by_box(slice(d, None)).T
        return np.maximum(lower, -ball) + intercept[0], np.minimum(upper, ball) + intercept[1]

    def restrict_to_box(self, lower: Floats, upper: Floats) -> Formulation:
        """Intersect the box with [lower, upper], and narrow the margins' ranges to match."""
        padding = PADDING * np.minimum(self.box_upper - self.box_lower, 1.0)
        restricted = replace(
            self,
            box_lower=np.maximum(self.box_lower, lower - padding),
            box_upper=np.minimum(self.box_upper, upper + padding),
        )
        return restricted.restrict_margins(*restricted.compute_ranges(self.rows))

    def restrict_margins(self, lower: Floats, upper: Floats) -> Formulation:
        """Intersect the margins' ranges with [lower, upper]. Padding never unfixes a row."""
        threshold = self.cap_threshold
        breakpoints = np.select([lower >= 1.0, lower >= threshold], [1.0, threshold], -np.inf)
        if not self.problem.loss_function.is_step:  # whose loss at the threshold is 0, not the cap
            upper = np.where(upper <= threshold, -np.inf, upper)
        return replace(
            self,
            margin_lower=np.maximum(self.margin_lower, np.maximum(lower - PADDING, breakpoints)),
            margin_upper=np.minimum(self.margin_upper, upper + PADDING),
        )

    def place_tangents_around(self, point: Floats) -> Formulation:
        """For l2: tangents at `point`, and at doubling distances towards the faces of the box."""
        if self.problem.norm != "l2":
            return self
        steps = 0.5 ** np.arange(1, TANGENTS_PER_SIDE + 1)[:, None]
        sides = [point + steps * (corner - point) for corner in (self.box_lower, self.box_upper)]
        return replace(self, tangents=None).add_tangents(np.vstack([point, *sides]))

    def add_tangents(self, points: Floats) -> Formulation:
        """Append a tangent at each row of `points`."""
        tangents = self.scales * points[:, : len(self.scales)]
        if self.tangents is not None:
            tangents = np.vstack([self.tangents, tangents])
        return replace(self, tangents=tangents)

    def lacks_tangent_at(self, points: Floats) -> bool:
        """Whether tangents at `points` would bring the polyhedron closer to the norm."""
        if self.tangents is None:
            return False
        offsets = self.scales * points[:, None, : len(self.scales)] - self.tangents
        return bool((np.abs(offsets).min(axis=1) > 1e-7 * self.radius).any())


def compute_max_intercept(problem: Problem, radius: float, center: Floats | None = None) -> float:
    """The |b + <center, w>| beyond which one class has zero loss and the other is capped, for
    every w within the coefficient bounds that has norm(w) <= radius."""
    X = problem.X[problem.weights > 0] - (0.0 if center is None else center)
    ball_limits = radius * compute_norm(X, problem.regulariser.dual_norm)
    box_limits = np.abs(X) @ np.minimum(np.maximum(-problem.lower, problem.upper), radius)
    saturation = problem.margin * problem.loss_function.saturation_margin
    return OUTWARD_FACTOR * float(np.minimum(ball_limits, box_limits).max() + saturation)


def create_plain_formulation(
    problem: Problem,
    source_rows: Ints,
    costs: Floats,
    radius: float,
    max_intercept: float,
    center: Floats | None = None,
) -> Formulation:
    """The untightened formulation of `source_rows` with their `costs`, in the data's units, for
    every predictor with norm(w) <= radius and |b + <center, w>| <= max_intercept."""
    X = problem.X[source_rows] - (0.0 if center is None else center)
    lower, upper = np.maximum(problem.lower, -radius), np.minimum(problem.upper, radius)
    if problem.fit_intercept:
        X = np.column_stack([X, np.ones(len(X))])
        lower, upper = np.append(lower, -max_intercept), np.append(upper, max_intercept)
    unbounded = np.full(len(X), np.inf)
    form = Formulation(
        problem=problem,
        rows=problem.y[source_rows, None] * X / problem.margin,
        costs=costs,
        source_rows=source_rows,
        scales=np.ones(len(problem.features)),
        radius=radius,
        penalty_weight=1.0,
        box_lower=lower,
        box_upper=upper,
        margin_lower=-unbounded,
        margin_upper=unbounded,
        center=center,
    )
    # Every row keeps its binary variable, so that users' constraints can refer to it.
    below_threshold = form.cap_threshold - 1e-3 * problem.cap
    margin_lower, _ = form.compute_ranges(form.rows)
    return replace(form, margin_lower=np.minimum(margin_lower, below_threshold))


def create_presolved_formulation(presolved: PresolvedProblem) -> Formulation:
    """The formulation in the coordinates of `presolved`, with the norm measured in radii."""
    problem, radius = presolved.problem, presolved.radius
    unbounded = np.full(len(presolved.costs), np.inf)
    lower, upper = presolved.box
    return Formulation(
        problem=problem,
        rows=presolved.columns.T,
        costs=presolved.costs,
        source_rows=presolved.source_rows,
        scales=np.diag(presolved.axes) / radius,
        radius=1.0,
        penalty_weight=radius**2 if problem.norm == "l2" else radius,
        box_lower=lower,
        box_upper=upper,
        margin_lower=-unbounded,
        margin_upper=unbounded,
    ).restrict_to_box(lower, upper)
