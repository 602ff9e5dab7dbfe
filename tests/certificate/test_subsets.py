"""Subsets, shells and uncapping, on t_0 = -w and t_1 = w with |w| <= 2."""

import zlib
from pathlib import Path

import pytest

from rampmip.certificate.checker import SHELL, SUBSET
from tests.forging import (
    GROUP_SUM,
    UNCAP,
    Certificate,
    assert_accepted,
    assert_rejected,
    check_compiled,
    check_interpreted,
    create_three_node_proof,
    encode_block,
    encode_cell,
    encode_facets,
    encode_float_leaf,
    encode_group,
    encode_leaf,
    encode_shell,
    encode_split,
    encode_subset,
)

BOUNDED = create_three_node_proof()  # each row costs 1/2
# With C = 1 each row costs 1. The optimum is 3/2, and either row alone has the optimum 1/2.
PENALISED = BOUNDED.with_options(radius=None, C=1.0)
BOTH_ROWS = (0, 1.0), (1, 1.0)
HALF = encode_subset(0.5, 0.5, *BOTH_ROWS) + BOUNDED.tree
CONFLICT = UNCAP + encode_leaf(alphas=[(0, 0.5), (1, 0.5)])
# For t_1 alone with the hard-margin loss: w^2 / 2 >= w - 1/2 >= 1/2 if the row is uncapped.
HARD = PENALISED.with_options(loss="hard-margin").with_header(lower_bound=0.5)
ONE_ROW = UNCAP + encode_leaf(gamma=1.0, alphas=[(0, 1.0)])
OTHER_ROW = UNCAP + encode_leaf(gamma=-1.0, alphas=[(0, 1.0)])
# Within |w| <= 1/2 both rows are capped, and one is everywhere. The claim is 1 + (1/2)^2 / 2.
SHELLED = HARD.with_header(lower_bound=1.125)
INNER_SHELL = encode_shell(0.5, 2.0) + encode_leaf(0b11, alphas=[(0, 0.0), (1, 0.0)])
OUTER_TREE = UNCAP + encode_leaf(alphas=[(0, 0.5), (1, 0.5)])

PROOFS = {
    "shells": SHELLED.with_tree(INNER_SHELL, encode_shell(2.0, 1.0), OUTER_TREE),
    "two halves": BOUNDED.with_tree(HALF, HALF, GROUP_SUM),
    "rows in another order": BOUNDED.with_tree(
        encode_subset(1.0, 0.5, (1, 1.0), (0, 1.0)),
        *(encode_split(0, 0.0), encode_leaf(0b01), encode_leaf(0b10), GROUP_SUM),
    ),
    "conflict": BOUNDED.with_tree(encode_subset(1.0, 0.5, *BOTH_ROWS), CONFLICT, GROUP_SUM),
    "shared penalty": HARD.with_tree(
        *(encode_subset(0.5, 0.5, (1, 2.0)), ONE_ROW),
        *(encode_subset(0.5, 0.5, (0, 2.0)), OTHER_ROW, GROUP_SUM),
    ),
}
FORGERIES = {
    "shell too low": (
        SHELLED.with_header(lower_bound=1.13).with_tree(INNER_SHELL, encode_shell(2.0, 1.0)),
        "shell is too low",
    ),
    "shell too wide": (
        SHELLED.with_tree(encode_shell(1.0, 2.0), INNER_SHELL[17:], encode_shell(2, 1), OUTER_TREE),
        "at leaf 1, it does not prove",
    ),
    "shells end early": (
        SHELLED.with_tree(INNER_SHELL, encode_shell(1.99, 1.0), OUTER_TREE),
        "truncated",
    ),
    "last shell has no tree": (SHELLED.with_tree(INNER_SHELL, encode_shell(2, 1)), "truncated"),
    "negative radius": (SHELLED.with_tree(encode_shell(-2.0, 2.0)), "misplaced"),
    "shell in a shell": (SHELLED.with_tree(encode_shell(2.0, 2.0), INNER_SHELL), "misplaced"),
    "shell in the bounded form": (BOUNDED.with_tree(INNER_SHELL), "misplaced"),
    "sum too low": (BOUNDED.with_tree(HALF, GROUP_SUM), "at leaf 3, it does not prove"),
    "costs used three times": (BOUNDED.with_tree(HALF * 3, GROUP_SUM), "exceed a row's cost"),
    "costs used by a group": (
        BOUNDED.with_tree(encode_group((0, 0.75)), encode_cell(0.0), encode_leaf(), HALF),
        "exceed a row's cost",
    ),
    "row listed twice": (
        BOUNDED.with_tree(encode_subset(1.0, 0.5, (0, 1.0), (0, 1.0))),
        "exceed a row's cost",
    ),
    "penalty used twice": (
        HARD.with_header(lower_bound=1.0).with_tree(
            *(encode_subset(1.0, 0.5, (1, 1.0)), ONE_ROW),
            *(encode_subset(1.0, 0.5, (0, 1.0)), OTHER_ROW, GROUP_SUM),
        ),
        "exceed the penalty",
    ),
    "goal too high": (
        BOUNDED.with_tree(encode_subset(0.5, 1.0, *BOTH_ROWS), BOUNDED.tree, GROUP_SUM),
        "at leaf 1, it does not prove",
    ),
    "row that is not listed": (
        BOUNDED.with_tree(encode_subset(1.0, 0.5, (0, 1.0)), BOUNDED.tree, GROUP_SUM),
        "does not prove",
    ),
    "uncapping a cheap row": (
        HARD.with_tree(encode_subset(1.0, 0.5, (1, 0.49)), ONE_ROW, GROUP_SUM),
        "at leaf 1, it does not prove",
    ),
    "negative weight": (BOUNDED.with_tree(encode_subset(-1.0, -0.5, *BOTH_ROWS)), "no weight"),
    "negative cost": (BOUNDED.with_tree(encode_subset(1.0, 0.5, (0, -1e-9))), "negative cost"),
    "no rows": (BOUNDED.with_tree(encode_subset(1.0, 0.5)), "no rows"),
    "unknown row": (BOUNDED.with_tree(encode_subset(1.0, 0.5, (2, 1.0))), "malformed"),
    "nested": (BOUNDED.with_tree(encode_subset(1.0, 0.5, *BOTH_ROWS), HALF), "misplaced"),
    "below a split": (BOUNDED.with_tree(encode_split(0, 0.0), HALF), "misplaced"),
    "uncapping below a split": (BOUNDED.with_tree(encode_split(0, 0.0), UNCAP), "misplaced"),
    "no tree of its own": (
        BOUNDED.with_tree(encode_subset(1.0, 0.5, *BOTH_ROWS), GROUP_SUM),
        "truncated",
    ),
    "no main tree": (BOUNDED.with_tree(HALF, HALF), "truncated"),
}


@pytest.mark.parametrize("name", PROOFS)
def test_a_proof_with_subsets_is_accepted(name, tmp_path):
    assert_accepted(PROOFS[name], tmp_path / "proof")


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_with_subsets_is_rejected(name, tmp_path):
    assert_rejected(*FORGERIES[name], tmp_path / "proof")


@pytest.mark.parametrize("check", [check_interpreted, check_compiled])
@pytest.mark.parametrize(("name", "kind"), [("partition", SUBSET), ("conflicts", SHELL)])
def test_a_stored_certificate_is_accepted(name, kind, check):
    path = Path(__file__).parents[1] / "fixtures" / f"certificate_v2_{name}.proof"
    assert Certificate.from_file(path).tree[0] == kind
    assert 0 < check(path).gap < 0.9


def test_a_subset_may_span_blocks(tmp_path):
    proof, path = PROOFS["two halves"], tmp_path / "proof"
    blocks = (encode_block(zlib.compress(bytes([byte]))) for byte in proof.tree)
    path.write_bytes(proof.encode_prefix() + b"".join(blocks))
    assert check_interpreted(path).lower_bound == check_compiled(path).lower_bound == 0.5


@pytest.mark.parametrize("radius", [2.0, 30.0, 70.0, 1e30])
@pytest.mark.parametrize("has_cells", [False, True])
def test_a_shell_may_be_far_smaller_than_the_ball(radius, has_cells, tmp_path):
    """The 64-bit grid of a shell is scaled to its own radius and box, not to the ball."""
    proof, tree = PENALISED.with_header(radius=radius, lo=[-radius], hi=[radius]), BOUNDED.tree
    if has_cells:
        leaves = (encode_float_leaf([0.0, 0.0], alphas) for alphas in ((0, 1), (1, 0), (1, 1)))
        tree = encode_facets([-1.0, 0.0], [1.0, 1.0]) + b"".join(leaves)
    else:
        proof = proof.with_options(lower=[-1.0], upper=[1.0]).with_header(lo=[-1.0], hi=[1.0])
    shells = encode_shell(1.0, 0.5), tree, encode_shell(radius, 0.0), encode_leaf()
    assert_accepted(proof.with_tree(*shells), tmp_path / "a.proof")
