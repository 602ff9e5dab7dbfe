"""Decomposing several classes into two-class problems, and combining their scores."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats

SCHEMES = ("ovo", "ovr")


class Split(NamedTuple):
    """The class indices of a two-class problem. `negative` is None for all the other classes."""

    negative: int | None
    positive: int


def list_splits(class_count: int, scheme: str) -> list[Split]:
    """The two-class problems of `scheme`, in the order of the rows of `coef_`."""
    if scheme == "ovr" and class_count > 2:
        return [Split(None, index) for index in range(class_count)]
    return [Split(*pair) for pair in combinations(range(class_count), 2)]


def combine_scores(scores: Floats, splits: list[Split]) -> Floats:
    """From one column of `scores` for each of `splits`, compute one for each class.

    For pairs that is the class's number of votes, plus a tie-breaker in (-1/3, 1/3) that
    increases with the sum of its scores.
    """
    if splits[0].negative is None:
        return scores
    votes, sums = np.zeros((2, len(scores), splits[-1].positive + 1))
    for (negative, positive), column in zip(splits, scores.T, strict=True):
        votes[:, positive] += column > 0.0
        votes[:, negative] += column <= 0.0
        sums[:, positive] += column
        sums[:, negative] -= column
    return votes + sums / (3.0 * (np.abs(sums) + 1.0))
