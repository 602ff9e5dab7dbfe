"""Families of supports, which form a binary tree. The checker builds the same tree."""

import math
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Ints
from rampmip.model.feature_budget import FeatureBudget

MAX_SUPPORT_COUNT = 10**30  # keeps estimates of work within the range of doubles


class Family(NamedTuple):
    """The supports that have the required features and the `chosen` ones, and take the rest from
    `first_candidate` on. Both are positions in the order of the optional features."""

    chosen: tuple[int, ...]
    first_candidate: int


class FamilyTree:
    """The families of `budget`, whose optional features are branched on in this `order`."""

    def __init__(self, budget: FeatureBudget, order: Ints) -> None:
        self.order, self._budget = order, budget
        self._required, self._order = budget.required.tolist(), order.tolist()

    def create_family(self, chosen: tuple[int, ...], first_candidate: int) -> Family:
        """Return the family, with no candidates if `chosen` is a complete support."""
        is_complete = len(chosen) == self._budget.free_count
        return Family(chosen, len(self._order) if is_complete else first_candidate)

    def split_family(self, family: Family) -> tuple[Family, Family]:
        """Return the supports of `family` without its first candidate, and those with it."""
        chosen, first = family
        return Family(chosen, first + 1), self.create_family((*chosen, first), first + 1)

    def count_supports(self, family: Family) -> int:
        """Return the number of supports in `family`, or `MAX_SUPPORT_COUNT` if that is less."""
        candidate_count = len(self._order) - family.first_candidate
        missing_count = self._budget.free_count - len(family.chosen)
        return min(math.comb(candidate_count, missing_count), MAX_SUPPORT_COUNT)

    def count_features(self, family: Family) -> int:
        """Return the length of `list_features(family)`."""
        return len(self._required) + len(family.chosen) + len(self._order) - family.first_candidate

    def list_features(self, family: Family) -> Ints:
        """Return the union of the supports in `family`. The problem on these features with no
        budget is a relaxation of each of them."""
        chosen = [self._order[position] for position in family.chosen]
        return np.array([*self._required, *chosen, *self._order[family.first_candidate :]])

    def is_valid(self, family: Family) -> bool:
        """Return whether `family` is a node of the tree."""
        chosen, first = family
        positions = [-1, *chosen, first, len(self._order) + 1]
        return (
            all(type(position) is int for position in positions)
            and positions == sorted(set(positions))
            and len(chosen) <= self._budget.free_count
            and family == self.create_family(chosen, first)
            and self.count_supports(family) > 0
        )
