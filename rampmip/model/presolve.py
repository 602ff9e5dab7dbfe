"""The engines' form of a problem: rows merged, centred and scaled, and a box with an optimum.

A predictor is a point z, with w = axes @ z[:d] and b = intercept_unit * z[d] - <centre, w>.
Row i has the margin t_i = <a_i, z>, in units of the problem's margin, and costs c_i loss(t_i).
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.model.compensated_arithmetic import compute_compensated_scores, compute_exact_score
from rampmip.model.problem import Predictor, Problem
from rampmip.model.regulariser import compute_norm
from rampmip.model.tolerances import OUTWARD_FACTOR, ZERO_COEF_TOLERANCE

SAMPLE_ROW_COUNT = 2_000  # for estimating centres and scales, which do not affect correctness
MAX_ROTATED_FEATURES = 12  # with more, spatial branching is rare
# In z, the ball is at least this wide along each axis, even if a column is tiny or mostly
# near-duplicates: the convex solver cannot resolve a box as small as its perturbation of 1e-11.
MIN_BOX_WIDTH = 1e-4
# Under l2 all columns share one scale, which keeps the ball isotropic in z. A column this many
# times larger than the smallest, such as a timestamp, would then make the rows numerically
# dependent. It gets its own scale, and the convex solver leaves its negligible coefficient out of
# the norm. That is a relaxation, so bounds stay valid.
NEGLIGIBLE_COEF_RATIO = 1e9
# Rotate if boxes along the principal axes need this many times less volume. The l1 and linf
# balls need a larger gain, since they are aligned with the original axes.
MIN_ROTATION_GAIN = {"l2": 2.0, "l1": 4.0, "linf": 16.0}


@dataclass(frozen=True, eq=False)
class PresolvedProblem:
    """A problem in the coordinates z. `presolve` creates it."""

    problem: Problem
    columns: Floats  # a_i is columns[:, i]
    costs: Floats  # c_i, in units of the objective
    source_rows: Ints  # for each row, the index of one of the problem's rows merged into it
    dual_norms: Floats  # |t_i| <= norm(w) * dual_norms[i], apart from the intercept's part
    centre: Floats
    axes: Floats
    intercept_unit: float
    radius: float  # some optimum has norm(w) <= radius

    @property
    def cap_threshold(self) -> float:
        return self.problem.loss_function.cap_threshold

    @cached_property
    def is_rotated(self) -> bool:
        """Whether `axes` is anything but a positive diagonal matrix."""
        return bool(np.count_nonzero(self.axes) > np.count_nonzero(self.axes.diagonal() > 0.0))

    @cached_property
    def negligible_features(self) -> Ints:
        """The features that the convex solver leaves out of the l2 norm."""
        scales = self.axes.diagonal()
        has_shared_scale = self.problem.norm == "l2" and not self.is_rotated
        return (has_shared_scale & (scales < scales.max())).nonzero()[0]

    @property
    def has_optimum_on_sphere(self) -> bool:
        """Whether scaling (w, b) up to the sphere is feasible and increases no loss."""
        problem = self.problem
        return (
            problem.regulariser.allows_scaling_to_sphere
            and problem.loss_function.is_monotone_in_scale
        )

    @cached_property
    def start(self) -> Floats:
        """A feasible z."""
        coef = self._inverse_axes @ self.problem.regulariser.min_norm_coef
        return np.concatenate([coef, [0.0] * self.problem.fit_intercept])

    @cached_property
    def _inverse_axes(self) -> Floats:
        if self.is_rotated:
            return np.linalg.inv(self.axes).astype(float)
        return np.diag(1.0 / self.axes.diagonal())

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """Bounds on z that some optimum satisfies."""
        problem = self.problem
        # Covers the inverse's rounding error; and a bound tangent to the l2 ball is degenerate.
        padding = 1.001 if self.is_rotated or problem.norm == "l2" else 1.0
        upper = (
            padding * self.radius * compute_norm(self._inverse_axes, problem.regulariser.dual_norm)
        )
        lower = -upper
        if not self.is_rotated:
            lower = np.maximum(lower, problem.lower / self.axes.diagonal())
            upper = np.minimum(upper, problem.upper / self.axes.diagonal())
        if not problem.fit_intercept:
            return lower, upper
        max_intercept = self.compute_max_intercept(self.dual_norms.max())
        return np.concatenate([lower, [-max_intercept]]), np.concatenate([upper, [max_intercept]])

    def replace_box(self, lower: Floats, upper: Floats) -> PresolvedProblem:
        """Return a copy whose `box` has the corners `lower` and `upper`. A resumed proof needs the
        box that it started with, and another machine may derive one that differs by rounding."""
        copy = replace(self)
        vars(copy)["box"] = lower, upper
        return copy

    def compute_max_intercept(self, max_dual_norm: float) -> float:
        """Return the |z[d]| beyond which, for every w, one class has no loss and the other is
        capped, if no row's dual norm exceeds `max_dual_norm`."""
        problem = self.problem
        max_intercept = self.radius * max_dual_norm + problem.loss_function.saturation_margin
        return max_intercept * (OUTWARD_FACTOR * problem.margin / self.intercept_unit)

    def restrict_to_objective(self, objective: float) -> PresolvedProblem:
        """Return this problem with the ball of just the predictors that can attain `objective`."""
        radius = self.problem.regulariser.compute_max_norm(objective)
        return replace(self, radius=radius) if radius < self.radius else self

    @property
    def can_rotate(self) -> bool:
        """Whether the axes may be rotated. Coefficient bounds must stay parallel to them, and with
        extreme scales the rounding errors in the rotated rows and the inverse would matter."""
        problem = self.problem
        return bool(
            2 <= len(self.axes) <= min(MAX_ROTATED_FEATURES, len(self.costs) // 8)
            and not problem.regulariser.has_bounds
            and np.ptp(np.log(self.axes.diagonal())) < 12.0
            and len(self.negligible_features) == 0
            and self.radius * np.abs(problem.X).max() < 1e12 * problem.margin
        )

    def compute_principal_axes(self) -> Floats:
        """Return axes for spatial branching. Correlated columns give elongated level sets, which
        boxes along the principal axes cover far better; other data keep their axes."""
        problem, d = self.problem, len(self.axes)
        if not self.can_rotate:
            return self.axes
        sample = self.columns[:d, :: 1 + len(self.costs) // SAMPLE_ROW_COUNT]
        lengths = compute_norm(sample.T, "l2")
        sample = sample / np.maximum(lengths, np.sort(lengths)[len(lengths) * 3 // 4] + 1e-300)
        moments = sample @ sample.T
        eigenvalues, directions = np.linalg.eigh(moments)
        ridge = 1e-12 * eigenvalues[-1] + 1e-300
        log_gain = (
            np.log(moments.diagonal() + ridge).sum() - np.log(np.abs(eigenvalues) + ridge).sum()
        )
        has_gain = log_gain / 2.0 > math.log(MIN_ROTATION_GAIN[problem.norm])
        return self.axes @ directions if has_gain else self.axes

    def change_axes(self, axes: Floats) -> PresolvedProblem:
        """Return the same problem with w = `axes` @ z[:d]."""
        if np.array_equal(axes, self.axes):
            return self
        problem, columns = self.problem, self.columns.copy()
        X, signs = problem.X[self.source_rows], problem.y[self.source_rows]
        for k, axis in enumerate(axes.T):
            # The centre's term is a sum of two doubles, so each entry has a small relative error.
            shift = compute_exact_score(self.centre, -axis, 0.0)
            shift_error = float(shift - Fraction(float(shift)))
            columns[k] = (
                signs
                * (compute_compensated_scores(X, axis, float(shift)) + shift_error)
                / problem.margin
            )
        return replace(self, columns=columns, axes=axes)

    def sample_rows(self, draw_count: int) -> PresolvedProblem:
        """Return `draw_count` rows drawn in proportion to their costs, with the same total cost."""
        cumulative_costs = np.cumsum(self.costs)
        draws = np.random.default_rng(0).random(draw_count) * cumulative_costs[-1]
        chosen, counts = np.unique(np.searchsorted(cumulative_costs, draws), return_counts=True)
        return replace(
            self,
            columns=self.columns[:, chosen],
            costs=counts * cumulative_costs[-1] / draw_count,
            source_rows=self.source_rows[chosen],
            dual_norms=self.dual_norms[chosen],
        )

    @cached_property
    def _max_deviations(self) -> Floats:
        """For each feature, the maximum of |x_ij - centre_j| / margin."""
        X = self.problem.X
        deviations = np.maximum(X.max(axis=0) - self.centre, self.centre - X.min(axis=0))
        return deviations / self.problem.margin

    def to_predictor(self, z: Floats, is_sparse: bool = True) -> Predictor:
        """Return the predictor of the point `z`, rounded to be feasible. If `is_sparse` and the
        norm is l1, the coefficients that are only rounding error are set to 0."""
        d = len(self.axes)
        coef = self.axes @ z[:d]
        if is_sparse and self.problem.norm == "l1":
            coef[np.abs(coef) * self._max_deviations <= ZERO_COEF_TOLERANCE] = 0.0
        coef = self.problem.round_inward(coef)
        if not self.problem.fit_intercept:
            return Predictor(coef, 0.0)
        at_centre = self.intercept_unit * z[d]
        if np.abs(self.centre) @ np.abs(coef) < 1e3 * self.problem.margin:
            return Predictor(coef, float(at_centre - self.centre @ coef))
        return Predictor(
            coef, float(compute_compensated_scores(-self.centre[None], coef, at_centre)[0])
        )

    def to_point(self, coef: Floats, intercept: float) -> Floats:
        """Return the point z of the predictor (`coef`, `intercept`)."""
        z = self._inverse_axes @ coef
        if not self.problem.fit_intercept:
            return z
        return np.append(z, (intercept + self.centre @ coef) / self.intercept_unit)


def _merge_rows(problem: Problem) -> tuple[Ints, Floats]:
    """Return the rows of positive weight, sorted by (y x, y) and merged, and their costs.

    The order makes the result independent of the order of the rows, and certificates use it.
    """
    weighted_rows = problem.weights.nonzero()[0]
    signs = problem.y[weighted_rows]
    first = signs * problem.X[weighted_rows, 0]
    order = np.argsort(first)
    starts = np.arange(len(weighted_rows))
    if not np.diff(first[order]).all():
        keys = signs * problem.X[weighted_rows].T
        if problem.fit_intercept:
            keys = np.vstack([keys, signs])
        order = np.lexsort(keys[::-1])
        starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    weights = np.add.reduceat(problem.weights[weighted_rows[order]], starts)
    costs = weights / weights.sum() if problem.C is None else problem.C * weights
    return weighted_rows[order[starts]], costs


def _round_to_power_of_two(x: Floats) -> Floats:
    """Return the power of two at or below each x. Scaling by a power of two is exact."""
    return np.ldexp(0.5, np.frexp(x)[1])


def _estimate_spreads(sample: Floats, radius: float) -> Floats:
    """Return each column's upper quartile of magnitudes, or its maximum if that is 0. A
    spread is at least `MIN_BOX_WIDTH` / `radius`."""
    magnitudes = np.sort(np.abs(sample), axis=0)
    quartiles = magnitudes[len(magnitudes) * 3 // 4]
    spreads = np.where(quartiles > 0, quartiles, magnitudes[-1])
    spreads[spreads == 0] = min(spreads[spreads > 0], default=1.0)
    return np.maximum(spreads, MIN_BOX_WIDTH / radius if radius else 1.0)


def presolve(problem: Problem, objective: float, centre: Floats | None = None) -> PresolvedProblem:
    """Merge, centre and scale the rows of a problem.

    Args:
        problem: The problem.
        objective: The objective of any feasible predictor, which bounds the penalty.
        centre: The point to subtract from each row; by default the columns' medians.
    """
    source_rows, costs = _merge_rows(problem)
    X, signs = problem.X[source_rows], problem.y[source_rows]
    stride = 1 + len(X) // SAMPLE_ROW_COUNT
    if centre is None:
        sample = np.sort(X[::stride], axis=0)
        centre = sample[len(sample) // 2] * problem.fit_intercept
    X -= centre
    X /= problem.margin
    radius = problem.regulariser.compute_max_norm(objective)
    spreads = _estimate_spreads(X[::stride], radius)
    if problem.norm == "l2":
        reference = max(1.0, 1.0 / (radius or 1.0), spreads.min())
        is_shared = spreads < NEGLIGIBLE_COEF_RATIO * reference
        spreads[is_shared] = np.exp(np.log(spreads[is_shared]).mean())
    scales = 1.0 / _round_to_power_of_two(spreads)

    intercept_unit = float(_round_to_power_of_two(np.array(problem.margin)))
    columns = np.empty((X.shape[1] + problem.fit_intercept, len(X)))
    np.multiply(X.T, scales[:, None], out=columns[: X.shape[1]])
    columns[X.shape[1] :] = intercept_unit / problem.margin
    columns *= signs
    return PresolvedProblem(
        problem=problem,
        columns=columns,
        costs=costs,
        source_rows=source_rows,
        dual_norms=compute_norm(X, problem.regulariser.dual_norm),
        centre=centre,
        axes=np.diag(scales),
        intercept_unit=intercept_unit,
        radius=radius,
    )
