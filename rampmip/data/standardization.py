"""Centring and scaling features, with the same bits on every machine.

Only correctly rounded operations are used, sums included, so neither the order of the rows nor
the processor matters. A certificate is checked against these numbers.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from rampmip.arrays import Floats
from rampmip.model.loss import ZeroOneLoss
from rampmip.model.problem import Predictor

type Estimator = Callable[[Floats, Floats, bool], tuple[float, float]]


class Standardization(NamedTuple):
    """The map from x to (x - center) / scale."""

    center: Floats
    scale: Floats

    @classmethod
    def fit(cls, X: Floats, weights: Floats, centered: bool) -> Self:
        """Use the mean and standard deviation of each column of `X`, under the row `weights`.

        Centring adds an intercept, so unless `centered` the scale is the root mean square.
        """
        return cls._fit_columns(_compute_moments, X, weights, centered)

    @classmethod
    def fit_robust(cls, X: Floats, weights: Floats, centered: bool) -> Self:
        """Use the median and interquartile range of each column of `X`, under the row `weights`.

        If that range is 0, or unless `centered`, the scale is the median non-zero deviation.
        """
        return cls._fit_columns(_compute_median_and_range, X, weights, centered)

    @classmethod
    def fit_as_requested(
        cls,
        source: Mapping[str, Any] | None,
        X: Floats,
        weights: Floats,
        settings: Mapping[str, Any],
    ) -> Self | None:
        """Apply `fit` or `fit_robust`, whichever the options in `source` request, or neither.

        `settings` are the problem's. Rounding a collinear row can change the zero-one optimum, so
        under that loss the center is 0 and each scale is rounded down to a power of two.
        """
        if not (source and (source.get("robust_scale") or source.get("standardize"))):
            return None
        fit = cls.fit_robust if source.get("robust_scale") else cls.fit
        scaling = fit(X, weights, settings.get("fit_intercept", True))
        if settings.get("loss") != ZeroOneLoss.name:
            return scaling
        return cls(np.zeros(X.shape[1]), np.ldexp(0.5, np.frexp(scaling.scale)[1]))

    @classmethod
    def _fit_columns(cls, estimate: Estimator, X: Floats, weights: Floats, centered: bool) -> Self:
        has_weight = weights > 0
        pairs = [estimate(column[has_weight], weights[has_weight], centered) for column in X.T]
        return cls(*np.array(pairs).T)

    @classmethod
    def from_source(cls, source: Mapping[str, Any] | None) -> Self | None:
        """Return the scaling that a problem's `source` records, if any."""
        stored = (source or {}).get("standardization")
        return (
            cls(*(np.array(stored[name], float) for name in ("center", "scale")))
            if stored
            else None
        )

    def to_json(self) -> dict[str, list[float]]:
        return {"center": self.center.tolist(), "scale": self.scale.tolist()}

    def scale_rows(self, X: Floats) -> Floats:
        return (X - self.center) / self.scale

    def to_original_units(self, coef: Floats, intercept: float) -> Predictor:
        original = coef / self.scale
        return Predictor(original, intercept - math.fsum(original * self.center))

    def from_original_units(self, coef: Floats, intercept: float) -> Predictor:
        return Predictor(coef * self.scale, intercept + math.fsum(coef * self.center))


def _compute_moments(column: Floats, weights: Floats, centered: bool) -> tuple[float, float]:
    total = math.fsum(weights.tolist())

    def compute_mean(values: Floats) -> float:
        return math.fsum((weights * values).tolist()) / total

    center = 0.0
    if centered:
        # Clipping makes a constant column's mean exact, so that the column becomes all zeros.
        center = float(np.clip(compute_mean(column), column.min(), column.max())) + 0.0
    deviations = column - center
    max_deviation = float(np.abs(deviations).max())
    if max_deviation == 0.0:
        return center, 1.0
    fractions = deviations / max_deviation  # whose squares cannot all underflow
    return center, max_deviation * math.sqrt(compute_mean(fractions * fractions)) or max_deviation


def _compute_median_and_range(
    column: Floats, weights: Floats, centered: bool
) -> tuple[float, float]:
    center = 0.0
    if centered:
        lower, center, upper = _compute_quantiles(column, weights, (0.25, 0.5, 0.75))
        if upper > lower:
            return center, upper - lower
    deviations = np.abs(column - center)
    is_deviating = deviations > 0
    if not is_deviating.any():
        return center, 1.0
    return center, _compute_quantiles(deviations[is_deviating], weights[is_deviating], [0.5])[0]


def _compute_quantiles(values: Floats, weights: Floats, levels: Sequence[float]) -> list[float]:
    """Interpolate linearly, like `numpy.quantile`. A value counts weight / min(weights) times."""
    counts = weights / weights.min()
    if counts.max() == 1.0:
        values = np.sort(values)
    else:
        order = np.lexsort((counts, values))  # ties too, so that the sums ignore the row order
        values, counts = values[order], counts[order]
    cumulative_counts = np.cumsum(counts)
    fractions, ranks = np.modf(np.array(levels) * (cumulative_counts[-1] - 1.0))
    indices = np.searchsorted(cumulative_counts, [ranks, ranks + 1.0], side="right")
    below, above = values[np.minimum(indices, len(values) - 1)]
    return (below + fractions * (above - below) + 0.0).tolist()
