"""Seeded synthetic data sets.

Each kind is a clean distribution that the seed does not change, and a way to corrupt a fraction of
its rows. So another seed with `share=0` gives a matching test set.
"""

from collections.abc import Callable
from numbers import Integral, Real

import numpy as np
lazy import pandas as pd

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.model import validation

type Sample = tuple[Floats, Floats]  # X, and labels -1 and +1
type Generator = Callable[[np.random.Generator, Floats, int, int], Sample]


def _create_unit_diagonal(feature_count: int) -> Floats:
    return np.full(feature_count, feature_count**-0.5)


def _sample_gaussians(rng: np.random.Generator, y: Floats, feature_count: int, _: int) -> Sample:
    """Unit Gaussians whose means are 2 apart: class +1 at the origin, -1 along the diagonal."""
    return rng.normal(size=(len(y), feature_count)) + np.outer(
        1.0 - y, _create_unit_diagonal(feature_count)
    ), y


def _sample_brooks_a(
    rng: np.random.Generator, y: Floats, feature_count: int, outlier_count: int
) -> Sample:
    """A tight cluster labelled +1, far beyond class -1."""
    X, y = _sample_gaussians(rng, y, feature_count, 0)
    X[:outlier_count] = rng.normal(
        10.0 * _create_unit_diagonal(feature_count), 0.1, (outlier_count, feature_count)
    )
    y[:outlier_count] = 1.0
    return X, y


def _sample_brooks_b(
    rng: np.random.Generator, y: Floats, feature_count: int, outlier_count: int
) -> Sample:
    """Rows of both classes with ten times the deviation."""
    X, y = _sample_gaussians(rng, y, feature_count, 0)
    X[:outlier_count] += rng.normal(0.0, np.sqrt(99.0), (outlier_count, feature_count))
    return X, y


def _sample_separable(rng: np.random.Generator, y: Floats, feature_count: int, _: int) -> Sample:
    """A Gaussian cut across the diagonal and pulled apart: w = 2 * diagonal has margins >= 1."""
    X, normal = rng.normal(size=(len(y), feature_count)), _create_unit_diagonal(feature_count)
    projections = X @ normal
    return X + np.outer(y * (np.abs(projections) + 0.5) - projections, normal), y


def _sample_flips(
    rng: np.random.Generator, y: Floats, feature_count: int, outlier_count: int
) -> Sample:
    """Separable rows, some with the wrong label."""
    X, y = _sample_separable(rng, y, feature_count, 0)
    y[:outlier_count] *= -1.0
    return X, y


def _sample_leverage(
    rng: np.random.Generator, y: Floats, feature_count: int, outlier_count: int
) -> Sample:
    """Separable rows, and a far cluster on the wrong side that turns a convex fit towards it."""
    X, y = _sample_separable(rng, y, feature_count, 0)
    normal = _create_unit_diagonal(feature_count)
    orthogonal = np.eye(feature_count)[0] - normal[0] * normal
    orthogonal /= np.linalg.norm(orthogonal) or 1.0
    X[:outlier_count] = rng.normal(
        20.0 * orthogonal - 20.0 * normal, 0.5, (outlier_count, feature_count)
    )
    y[:outlier_count] = 1.0
    return X, y


GENERATORS: dict[str, Generator] = {
    "brooks-a": _sample_brooks_a,
    "brooks-b": _sample_brooks_b,
    "flips": _sample_flips,
    "leverage": _sample_leverage,
    "separable": _sample_separable,
}


def generate(kind: str, rows: int, features: int, seed: int = 0, share: float = 0.1) -> Sample:
    """Sample a data set (X, y), with labels -1 and +1.

    Args:
        kind: A key of `GENERATORS`.
        rows, features: The shape of X.
        seed: Of the random number generator.
        share: The fraction of rows that are outliers, at most 0.5. `separable` has none.
    """
    validation.require_choice("kind", kind, list(GENERATORS))
    validation.require_size(
        validation.require_positive_integer("rows", rows),
        validation.require_positive_integer("features", features),
    )
    if rows < 2:
        raise InputError("rows must be at least 2, one for each class")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be an integer of at least 0, not {seed!r}")
    if not isinstance(share, Real) or not 0.0 <= share <= 0.5:
        raise InputError(
            f"share, the fraction of outliers, must lie between 0 and 0.5, not {share!r}"
        )
    rng = np.random.default_rng(seed)
    outlier_count = min(round(share * rows), rows - 2)  # the last two rows keep both classes
    X, y = GENERATORS[kind](rng, np.resize([1.0, -1.0], rows), features, outlier_count)
    order = rng.permutation(rows)
    return X[order], y[order]


def to_dataframe(X: Floats, y: Floats) -> pd.DataFrame:
    """Columns x1, x2, ... and label, as `rampmip solve` reads them."""
    columns = [f"x{j + 1}" for j in range(X.shape[1])]
    return pd.DataFrame(X, columns=columns).assign(label=y.astype(int))
