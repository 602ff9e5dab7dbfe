import itertools

import numpy as np
import pytest

from rampmip import Problem
from rampmip.supports.families import Family, FamilyTree


def create_tree(max_features):
    """Feature 2 is required, and feature 4 is fixed at 0."""
    bounds = {"lower": [None, None, 0.1, 0, 0, None, None], "upper": [*[None] * 4, 0, None, None]}
    problem = Problem(np.eye(7), np.arange(7) % 2, max_features=max_features, **bounds)
    return FamilyTree(problem.feature_budget, np.array([6, 0, 5, 1, 3]))


def list_supports(tree, family):
    assert tree.is_valid(family)
    features = set(tree.list_features(family).tolist())
    assert tree.count_features(family) == len(features)
    if tree.count_supports(family) == 1:
        return [tuple(sorted(features))]
    supports = [each for child in tree.split_family(family) for each in list_supports(tree, child)]
    assert (len(supports), set().union(*supports)) == (tree.count_supports(family), features)
    return supports


@pytest.mark.parametrize("max_features", range(1, 6))
def test_leaves_are_the_feasible_supports_once_each(max_features):
    tree = create_tree(max_features)
    subsets = itertools.combinations([0, 1, 2, 3, 5, 6], max_features)
    expected = [subset for subset in subsets if 2 in subset]
    assert sorted(list_supports(tree, tree.create_family((), 0))) == expected


@pytest.mark.parametrize(
    "family", [((), 4), ((), -1), ((1,), 1), ((2, 1), 5), ((0, 1), 2), ((0, 1, 2), 5), ((0.0,), 2)]
)
def test_family_outside_the_tree_is_invalid(family):
    assert not create_tree(3).is_valid(Family(*family))
