"""The regulariser: a norm of the coefficients, as a constraint or a penalty, and their bounds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.optimize import brentq

from rampmip.arrays import Floats
from rampmip.model.tolerances import OUTWARD_FACTOR

DUAL_NORMS = {"l2": "l2", "l1": "linf", "linf": "l1"}
NORMS = tuple(DUAL_NORMS)


def compute_norm(vectors: Floats, norm: str) -> Floats:
    """Return the `norm` (one of `NORMS`) of a vector, or of each row of a matrix."""
    if norm == "l2":
        return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))
    magnitudes = np.abs(vectors)
    return magnitudes.sum(axis=-1) if norm == "l1" else magnitudes.max(axis=-1)


def is_in_ball(coef: Floats, norm: str, radius: float) -> bool:
    """Return whether norm(coef) <= radius holds both exactly and in floating point."""
    rounded_norm = float(compute_norm(coef, norm))
    if norm == "linf" or not 0.0 <= radius - rounded_norm <= 4e-16 * len(coef) * radius:
        return rounded_norm <= radius
    power = 2 if norm == "l2" else 1
    # Every denominator is a power of two, so the largest is a common one.
    ratios = [x.as_integer_ratio() for x in (radius, *np.abs(coef).tolist())]
    common_denominator = max(denominator for _, denominator in ratios)
    limit, *terms = ((n * (common_denominator // d)) ** power for n, d in ratios)
    return sum(terms) <= limit


@dataclass(frozen=True, eq=False)
class Regulariser:
    """The part of a problem that depends on the coefficients w alone.

    Attributes:
        norm: One of `NORMS`.
        radius: In the bounded form, norm(w) <= radius. None in the penalised form, whose
            objective includes P(w): half the squared l2 norm, or the l1 or linf norm.
        lower: A lower bound for each coefficient, or -inf.
        upper: An upper bound for each coefficient, or inf.
    """

    norm: str
    radius: float | None
    lower: Floats
    upper: Floats

    @property
    def is_penalised(self) -> bool:
        return self.radius is None

    @property
    def dual_norm(self) -> str:
        return DUAL_NORMS[self.norm]

    @cached_property
    def has_bounds(self) -> bool:
        """Whether any coefficient has a finite bound."""
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @property
    def allows_scaling_to_sphere(self) -> bool:
        """Whether a feasible w can be scaled up to the sphere at no cost: the form is bounded,
        and the bounds define a cone other than {0}."""
        if self.is_penalised or not self.has_bounds:
            return not self.is_penalised
        bounds = np.array([self.lower, self.upper])
        return bool(((bounds == 0) | np.isinf(bounds)).all() and (self.lower < self.upper).any())

    @property
    def min_norm_coef(self) -> Floats:
        """The coefficients of minimum norm within the bounds."""
        return self._clip_to_bounds(0.0)

    def _clip_to_bounds(self, coef: Floats | float) -> Floats:
        return np.minimum(np.maximum(coef, self.lower), self.upper)  # less overhead than np.clip

    def compute_penalty(self, coef: Floats) -> float:
        """Return P(coef), or 0 in the bounded form."""
        if not self.is_penalised:
            return 0.0
        return float(coef @ coef / 2.0 if self.norm == "l2" else compute_norm(coef, self.norm))

    def compute_subgradient(self, coef: Floats) -> Floats:
        """Return a subgradient of `compute_penalty` at `coef`."""
        if not self.is_penalised:
            return np.zeros(len(coef))
        if self.norm == "linf":
            return np.sign(coef) * (np.arange(len(coef)) == np.abs(coef).argmax())
        return coef if self.norm == "l2" else np.sign(coef)

    def compute_max_norm(self, objective: float) -> float:
        """Return an upper bound on the norm of any feasible w whose objective is at most
        `objective`. In the penalised form it follows from P(w) <= objective."""
        if self.radius is not None:
            return self.radius
        return OUTWARD_FACTOR * (math.sqrt(2.0 * objective) if self.norm == "l2" else objective)

    def is_feasible(self, coef: Floats) -> bool:
        """Return whether `coef` satisfies the bounds and the ball exactly."""
        if not (np.isfinite(coef) & (self.lower <= coef) & (coef <= self.upper)).all():
            return False
        return self.radius is None or is_in_ball(coef, self.norm, self.radius)

    def round_inward(self, coef: Floats) -> Floats:
        """Return `coef` if it is feasible, else an exactly feasible point, which is near `coef`
        if that is nearly feasible."""
        coef = self._clip_to_bounds(coef) + 0.0  # adding zero turns -0.0 into 0.0
        norm, radius = self.norm, self.radius
        if radius is None or is_in_ball(coef, norm, radius):
            return coef
        if norm == "linf":
            return np.clip(coef, -radius, radius)
        # The norm is convex, so this fraction of the segment is in the ball, up to rounding.
        anchor = self.min_norm_coef
        start, end = float(compute_norm(anchor, norm)), float(compute_norm(coef, norm))
        fraction = min(1.0, (radius - start) / (end - start)) if end > start else 0.0
        shrinkage = 2.0**-52 * len(coef)
        while shrinkage < 1.0:
            candidate = anchor + fraction * (1.0 - shrinkage) * (coef - anchor)
            if is_in_ball(candidate, norm, radius):
                return candidate
            shrinkage *= 4.0
        return anchor

    def project_coef(self, coef: Floats) -> Floats:
        """Return the Euclidean projection of `coef` onto the feasible set, up to rounding."""
        radius, clipped = self.radius, self._clip_to_bounds(coef)
        if radius is None or compute_norm(clipped, self.norm) <= radius:
            return clipped
        if self.norm == "linf":
            return np.clip(clipped, -radius, radius)

        # For a fixed multiplier of the ball, the coordinates are independent.
        def shrink_coef(fraction: float) -> Floats:
            threshold = fraction * (np.abs(coef).max() if self.norm == "l1" else np.abs(coef))
            return self._clip_to_bounds(coef - np.clip(coef, -threshold, threshold))

        return shrink_coef(
            brentq(lambda fraction: compute_norm(shrink_coef(fraction), self.norm) - radius, 0, 1)
        )

    def format_term(self) -> str:
        """Return the constraint or the penalty as a formula in w, for a report."""
        norm = f"||w||_{self.norm[1:]}"
        if self.radius is not None:
            return f"{norm} <= {self.radius:.15g}"
        return f"{norm}^2 / 2" if self.norm == "l2" else norm
