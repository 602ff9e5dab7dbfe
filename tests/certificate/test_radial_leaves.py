"""Radial leaves, on t_0 = -w and t_1 = w with the hard-margin loss, C = 1 and R = 2.

The optimum is 3/2, at |w| = 1. The first leaf of each tree has the cell u = -1/2, q <= 1/2, which
is w <= -1. There row 1 is capped and row 0 has no loss.
"""

import math
import random

import pytest

from tests.forging import (
    GROUP_SUM,
    NodeProbe,
    assert_accepted,
    assert_rejected,
    convert_to_radial_leaf,
    create_three_node_proof,
    encode_bisection,
    encode_byte_leaf,
    encode_facets,
    encode_float_leaf,
    encode_shell,
    encode_subset,
)

BOUNDED = create_three_node_proof().with_options(loss="hard-margin").with_header(coef=[0.0])
GOAL = 1.5 - 2.0**-10
TRUE = BOUNDED.with_options(radius=None, C=1.0).with_header(lower_bound=GOAL)
FALSE = TRUE.with_header(lower_bound=1.75)  # its levels are 1.75, 0.75 and -0.25
FACETS, BISECT_Q = encode_facets([-0.5, 0], [0.5, 1]), encode_bisection(1)
BOTH_ROWS = (0, 1.0), (1, 1.0)


def encode_radial_leaf(
    lower=0.5, upper=0.5, cutoff=0.0, inner_radius=0.375, gamma=-1.0, alphas=(0, 2)
):
    """By default r = 2/3, and the tangent touches the penalty at |w| = 1."""
    leaf = encode_float_leaf([gamma, inner_radius], alphas)
    return convert_to_radial_leaf(leaf, 2, lower, upper, cutoff)


def encode_tree(first_leaf):
    """Every leaf but `first_leaf` proves GOAL."""
    return b"".join(
        [
            *(FACETS, BISECT_Q, first_leaf, encode_float_leaf([-1, 0], [2, 1])),
            *(BISECT_Q, encode_radial_leaf(gamma=1.0, alphas=(2, 0))),
            *(encode_float_leaf([1, 0], [1, 2]), encode_float_leaf([0, 0], [2, 2])),
        ]
    )


SECANT = encode_radial_leaf(0.5, 0.75)  # between the penalties 0.5 and 1.125
CONSTANT = encode_radial_leaf(0.0, 0.625)  # 0.78 everywhere, which would prove FALSE's claim
PROOFS = {
    "tangent": (TRUE, encode_radial_leaf()),
    "bytes": (
        TRUE,
        convert_to_radial_leaf(encode_byte_leaf([-1, 0.375], 127 << 4, [0, 16]), 2, 0.5, 0.5),
    ),
    "secant": (TRUE, SECANT),
    "secant for a higher cutoff": (
        TRUE.with_header(lower_bound=1.0),
        encode_radial_leaf(0.5, 0.75, cutoff=GOAL),
    ),
    "negative cutoff": (TRUE, encode_radial_leaf(cutoff=-1e308)),
    "subnormal gamma": (TRUE, encode_radial_leaf(gamma=-1e-45)),
    "r near 1": (TRUE, encode_radial_leaf(inner_radius=0.25 + 2.0**-24)),
    "r near q": (TRUE, encode_radial_leaf(inner_radius=0.5 - 2.0**-24)),
    "secant with integer weights": (TRUE.with_rows((1, -1, 3), (1, 1, 1)), SECANT),
}


@pytest.mark.parametrize("name", PROOFS)
def test_a_radial_proof_is_accepted(name, tmp_path):
    claim, leaf = PROOFS[name]
    assert_accepted(claim.with_tree(encode_tree(leaf)), tmp_path / "proof")


LEAF_FORGERIES = {
    "raised claim": (TRUE.with_header(lower_bound=1.5 + 2.0**-50), encode_radial_leaf(), "it does"),
    "tangent at 0": (TRUE, encode_radial_leaf(0.0, 0.0), "it does"),
    "tangent at R": (FALSE, encode_radial_leaf(1.0, 1.0), "it does"),
    "subnormal tangent": (TRUE, encode_radial_leaf(1e-45, 1e-45), "it does"),
    "secant over a level": (FALSE, CONSTANT, "a secant passes"),
    "secant over every level": (FALSE, encode_radial_leaf(0.0, 1.0), "a secant passes"),
    "level at the lower end": (TRUE.with_header(lower_bound=1.5), SECANT, "a secant passes"),
    "level at the upper end": (TRUE.with_header(lower_bound=1.125), SECANT, "a secant passes"),
    "levels of a lower cutoff": (FALSE, encode_radial_leaf(0.0, 0.625, 0.9), "a secant passes"),
    "levels of a higher cutoff": (FALSE, encode_radial_leaf(0.0, 0.625, 1.9), "it does"),
    # The cell's minimum is 1.75. The level 0.625 is no multiple of the least cost below the goal.
    "level of an unequal weight": (
        TRUE.with_rows((1, -1, 1), (1, 1, 1.25)).with_header(lower_bound=1.875),
        encode_radial_leaf(0.0, 0.59375),
        "a secant passes",
    ),
    "secant under the ramp loss": (
        TRUE.with_options(loss="ramp"),
        encode_radial_leaf(0.5, 0.75, alphas=(0, 1)),
        "a secant is not allowed",
    ),
    "unsorted secant": (FALSE, encode_radial_leaf(0.625, 0.0), "a secant is not allowed"),
    "negative radius": (FALSE, encode_radial_leaf(-0.5, 0.5), "kappa or a radius"),
    "radius above 1": (FALSE, encode_radial_leaf(0.0, 2.0**62), "kappa or a radius"),
    "NaN radius": (FALSE, encode_radial_leaf(0.5, math.nan), "a number is not a finite"),
    "huge cutoff": (FALSE, encode_radial_leaf(cutoff=1e308), "it does"),
    "cutoff of 2**64": (FALSE, encode_radial_leaf(cutoff=2.0**64), "it does"),
    "infinite cutoff": (FALSE, encode_radial_leaf(cutoff=-math.inf), "a number is not a finite"),
    "negative cutoff": (FALSE, encode_radial_leaf(cutoff=-1e308), "it does"),
    "inner radius of 0": (FALSE, encode_radial_leaf(inner_radius=0.0), "a radial leaf is not"),
    "subnormal inner radius": (FALSE, encode_radial_leaf(inner_radius=1e-45), "a radial leaf is"),
    "negative inner radius": (FALSE, encode_radial_leaf(inner_radius=-0.375), "kappa or a radius"),
    "r above 1": (FALSE, encode_radial_leaf(inner_radius=0.25 - 2.0**-24), "r is not in"),
    "r below q": (FALSE, encode_radial_leaf(inner_radius=0.5 + 2.0**-24), "r is below q"),
    "inner radius of 1": (FALSE, encode_radial_leaf(inner_radius=1.0), "r is below q"),
    "reversed gamma": (FALSE, encode_radial_leaf(gamma=1.0), "r is not in"),
    "zero gamma": (FALSE, encode_radial_leaf(gamma=0.0), "gamma is zero"),
    "huge gamma": (FALSE, encode_radial_leaf(gamma=-3e38), "it does"),
    "huge alphas": (FALSE, encode_radial_leaf(alphas=(2.0**59, 2.0**59)), "it does"),
    "bounded form": (BOUNDED.with_header(lower_bound=1.0), encode_radial_leaf(), "a radial leaf"),
}


@pytest.mark.parametrize("name", LEAF_FORGERIES)
def test_a_forged_radial_leaf_is_rejected(name, tmp_path):
    claim, leaf, reason = LEAF_FORGERIES[name]
    assert_rejected(claim.with_tree(encode_tree(leaf)), f"leaf 1, {reason}", tmp_path / "proof")


SUBSET = encode_subset(0.25, GOAL, *BOTH_ROWS) + encode_tree(SECANT)
TREE_FORGERIES = {
    "in a box": (FALSE.with_tree(SECANT), "misplaced"),
    "on the sphere": (BOUNDED.with_tree(encode_facets([-1, 0], [1, 1], True), SECANT), "misplaced"),
    "in a shell": (
        TRUE.with_tree(encode_shell(2.0, GOAL), encode_tree(SECANT)),
        "leaf 1, a radial leaf is not allowed",
    ),
    "subset with no cost": (
        TRUE.with_tree(encode_subset(1.0, 0.1, (0, 0.0), (1, 0.0)), encode_tree(SECANT), GROUP_SUM),
        "leaf 1, no row has a cost",
    ),
    "cost step of an earlier subset": (
        TRUE.with_tree(
            *(SUBSET, encode_subset(0.25, 1.875, (0, 1.0), (1, 1.25))),
            *(encode_tree(encode_radial_leaf(0.0, 0.59375)), GROUP_SUM),
        ),
        "leaf 6, a secant passes",
    ),
}


@pytest.mark.parametrize("name", TREE_FORGERIES)
def test_a_radial_leaf_is_rejected_in_the_wrong_context(name, tmp_path):
    assert_rejected(*TREE_FORGERIES[name], tmp_path / "proof")


def test_subsets_may_have_secants(tmp_path):
    assert_accepted(TRUE.with_tree(SUBSET * 4, GROUP_SUM), tmp_path / "proof")


@pytest.mark.parametrize("norm", ["l2", "l1"])
@pytest.mark.parametrize("precision", [4, 5, 7, 12, 80])
def test_no_random_leaf_exceeds_the_minimum_of_its_cell(norm, precision, tmp_path):
    rng, accepted_count = random.Random(precision), 0
    for weights in [(1, 1), (1, 2), (2, 1), (1, 1.25), (0.3, 0.7)]:
        claim = TRUE.with_rows((1, -1, weights[0]), (1, 1, weights[1])).with_options(norm=norm)
        claim = claim.with_header(lower_bound=0.5, precision=precision, radius=1.9)
        probe = NodeProbe(claim.with_tree(FACETS, BISECT_Q), tmp_path / "proof")
        minimum = weights[1] + (0.5 if norm == "l2" else 1.0)
        for _ in range(100):
            upper, goal = rng.uniform(0.3, 0.8), minimum + 10 ** rng.uniform(-9, 0)
            lower = rng.choice([0.0, upper, upper * rng.uniform(0.6, 1)])
            cutoff = rng.choice([0.0, goal + rng.uniform(-1, 1)])
            leaf = encode_radial_leaf(lower, upper, cutoff, rng.uniform(0.25, 0.55))
            for is_compiled in (False, True):
                assert not probe.is_accepted(leaf, goal, is_compiled)
                accepted_count += probe.is_accepted(leaf, minimum - 0.2, is_compiled)
    assert accepted_count > 20
