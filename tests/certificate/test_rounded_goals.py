"""With no penalty, the checker rounds a bound on the hard-margin loss up to a sum of costs."""

import math

import pytest

from tests.forging import (
    GROUP_SUM,
    assert_accepted,
    assert_rejected,
    create_three_node_proof,
    encode_leaf,
    encode_shell,
    encode_split,
    encode_subset,
)

# t_0 = -w and t_1 = w with |w| <= 2. The costs are 3/8 and 5/8, so the optimum is 3/8.
COSTS = 0.375, 0.625
BOUNDED = (
    create_three_node_proof()
    .with_rows((1, -1, 3), (1, 1, 5))
    .with_options(loss="hard-margin")
    .with_header(coef=[0.0])
)
PENALISED = BOUNDED.with_options(radius=None, C=0.125)


def encode_tree(bound):
    """Each leaf proves `bound` and no more: its capped row's cost less twice the multiplier."""
    leaves = (encode_leaf(alphas=[(i, (COSTS[i] - bound) / 2)]) for i in (1, 0))
    return encode_split(0, 0.0) + b"".join(leaves)


def create_certificate(context, goal, bound):
    tree = encode_tree(bound)
    return {
        "main tree": BOUNDED.with_tree(tree),
        "subset": BOUNDED.with_tree(encode_subset(1.0, goal, (0, 1.0), (1, 1.0)), tree, GROUP_SUM),
        "shell": PENALISED.with_tree(encode_shell(2.0, goal), tree),
    }[context].with_header(lower_bound=goal)


@pytest.mark.parametrize("context", ["main tree", "subset", "shell"])
@pytest.mark.parametrize("multiple", [0.0, 0.125, 0.25])
def test_a_bound_proves_the_next_multiple_and_no_more(context, multiple, tmp_path):
    goal, path = multiple + 0.125, tmp_path / "proof"
    assert_accepted(create_certificate(context, goal, multiple + 1e-9), path)
    assert_rejected(create_certificate(context, goal, multiple), "leaf 1, it does not", path)
    assert_rejected(create_certificate(context, math.nextafter(goal, 1), goal), "leaf 1, it", path)


UNROUNDED = {
    "ramp loss": BOUNDED.with_options(loss="ramp").with_tree(encode_tree(0.3)),
    "penalty": PENALISED.with_tree(encode_tree(0.3)),
    "penalised subset": PENALISED.with_tree(
        encode_subset(1.0, 0.375, (0, 1.0), (1, 1.0)), encode_tree(0.3), GROUP_SUM
    ),
    "weights with a tiny divisor": BOUNDED.with_rows((1, -1, 3), (1, 1, 5 + 2.0**-40)).with_tree(
        encode_tree(0.3)
    ),
    "subset with a smaller divisor": BOUNDED.with_tree(
        encode_subset(1.0, 0.375, (0, 0.875), (1, 1.0)), encode_tree(0.3), GROUP_SUM
    ),
    "subset with no cost": BOUNDED.with_tree(
        encode_subset(1.0, 0.375, (0, 0.0)), encode_leaf(), GROUP_SUM
    ),
}


@pytest.mark.parametrize("name", UNROUNDED)
def test_another_objective_is_not_rounded_to_the_costs(name, tmp_path):
    forgery = UNROUNDED[name].with_header(lower_bound=0.375)
    assert_rejected(forgery, "leaf 1, it does not prove", tmp_path / "proof")
