"""Losses as functions of the margin t = y (<w, x> + b). Each takes a number or an array `t`."""

import numpy as np
from numpy.typing import ArrayLike

from rampmip.arrays import Floats


def hinge(t: ArrayLike, margin: float = 1.0) -> Floats:
    """max(0, 1 - t / margin)."""
    return np.maximum(0.0, 1.0 - np.asarray(t, dtype=float) / margin)


def ramp(t: ArrayLike, margin: float = 1.0, cap: float = 1.0) -> Floats:
    """The hinge loss, capped: min(cap, max(0, 1 - t / margin))."""
    return np.minimum(cap, hinge(t, margin))


def hard_margin(t: ArrayLike, margin: float = 1.0) -> Floats:
    """1 if t < margin, else 0."""
    return np.heaviside(margin - np.asarray(t, dtype=float), 0.0)


def zero_one(t: ArrayLike) -> Floats:
    """1 if t <= 0, else 0: a row on the boundary counts as an error."""
    return np.heaviside(-np.asarray(t, dtype=float), 1.0)


def logistic(t: ArrayLike) -> Floats:
    """log2(1 + exp(-t)); base 2 makes it 1 at t = 0."""
    return np.logaddexp(0.0, -np.asarray(t, dtype=float)) / np.log(2.0)


def exponential(t: ArrayLike) -> Floats:
    """exp(-t)."""
    with np.errstate(over="ignore"):  # infinity is the correct value for a very negative t
        return np.exp(-np.asarray(t, dtype=float))


def squared(t: ArrayLike) -> Floats:
    """(1 - t) squared."""
    return (1.0 - np.asarray(t, dtype=float)) ** 2


def perceptron(t: ArrayLike) -> Floats:
    """max(0, -t)."""
    return np.maximum(0.0, -np.asarray(t, dtype=float))
