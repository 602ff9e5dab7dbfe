"""The constraint that at most `max_features` coefficients are non-zero."""

from dataclasses import dataclass

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.errors import InputError


@dataclass(frozen=True, eq=False)
class FeatureBudget:
    """A limit that excludes some predictor. A *support* is a set of `max_features` features.

    Attributes:
        max_features: The maximum number of non-zero coefficients.
        required: The features whose bounds exclude 0, which are in every support.
        optional: The other features, except those whose bounds fix them at 0.
        spreads: For each feature, the mean absolute deviation of its column.
    """

    max_features: int
    required: Ints
    optional: Ints
    spreads: Floats

    @property
    def free_count(self) -> int:
        """The number of optional features in a support."""
        return self.max_features - len(self.required)

    def select_support(self, coef: Floats) -> Ints:
        """Return the support on which `coef` moves the margins most, in ascending order."""
        magnitudes = np.abs(coef[self.optional])
        ranking = np.lexsort((-magnitudes, -magnitudes * self.spreads[self.optional]))
        return np.sort(np.append(self.required, self.optional[ranking[: self.free_count]]))

    def truncate_coef(self, coef: Floats) -> Floats:
        """Return `coef` with 0 outside `select_support(coef)`."""
        truncated, support = np.zeros(len(coef)), self.select_support(coef)
        truncated[support] = coef[support]
        return truncated


def create_feature_budget(
    max_features: int | None, X: Floats, lower: Floats, upper: Floats
) -> FeatureBudget | None:
    """Return the budget `max_features` for the columns of `X`, or None if every vector between
    the bounds `lower` and `upper` satisfies it."""
    can_be_nonzero, is_required = (lower != 0.0) | (upper != 0.0), (lower > 0.0) | (upper < 0.0)
    if max_features is None or np.count_nonzero(can_be_nonzero) <= max_features:
        return None
    if (required_count := np.count_nonzero(is_required)) > max_features:
        raise InputError(
            f"max_features is {max_features}, but the bounds of {required_count} "
            "coefficients exclude 0"
        )
    sample = X[:: 1 + len(X) // 2_000]
    spreads = np.abs(sample - sample.mean(axis=0)).mean(axis=0)
    required, optional = np.flatnonzero(is_required), np.flatnonzero(can_be_nonzero & ~is_required)
    return FeatureBudget(max_features, required, optional, spreads)
