"""Proofs written by hand and forgeries, checked by the interpreted and the compiled checker."""

import math
import zlib
from compression import zstd
from dataclasses import replace
from pathlib import Path

import pytest

from rampmip.certificate import checker
from tests.forging import (
    GROUP_SUM,
    INSIDE,
    Certificate,
    assert_accepted,
    assert_rejected,
    check_compiled,
    check_interpreted,
    create_three_node_proof,
    encode_block,
    encode_cell,
    encode_group,
    encode_leaf,
    encode_objective_limit,
    encode_precise_leaf,
    encode_probe,
    encode_row_split,
    encode_split,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
MAGIC = b"rampmip certificate 2\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.proof"


@pytest.mark.parametrize("check", [check_interpreted, check_compiled])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("certificate_v1", checker.LEAF),
        ("certificate_v1_probes", checker.PROBE),
        ("certificate_v1_groups", checker.GROUP_SUM),
        ("certificate_v2_precise_leaf", checker.PRECISE_LEAF),
        ("certificate_v2_sphere", checker.ENCLOSE),
        ("certificate_v2_bounds", checker.BYTE_LEAF),
        ("certificate_v2_radial", checker.RADIAL_BYTE_LEAF),
    ],
)
def test_a_stored_certificate_is_accepted(name, kind, check, path):
    stored = FIXTURES / f"{name}.proof"
    assert 0 < check(stored).gap < 1e-6
    assert kind in {node[0] for node in Certificate.from_file(stored).list_nodes(path)}


PROOF = create_three_node_proof()
# With a poor predictor a false bound is below U, so only the proof can be rejected.
POOR = PROOF.with_header(coef=[0.0])
FALSE = POOR.with_header(lower_bound=0.75)
PENALISED = POOR.with_options(radius=None, C=1.0).with_header(
    lower_bound=1.75
)  # the optimum is 3/2
WITH_INTERCEPT = FALSE.with_options(fit_intercept=True).with_header(lo=[-2.0, -4.0], hi=[2.0, 4.0])
# With a cap of 3 the optimum is 1, and the sphere has no objective below 3/2.
HIGH_CAP = PROOF.with_options(cap=3.0).with_header(coef=[2.0], lower_bound=1.25)
LEFT, RIGHT = encode_leaf(0b10), encode_leaf(0b01)
ANY, BOTH = encode_leaf(0b11), [(0, 1.0), (1, 1.0)]


def encode_cells(left, right):
    return encode_split(0, 0.0) + encode_cell(left) + LEFT + encode_cell(right) + RIGHT


HALF = encode_group((0, 0.5), (1, 0.5)) + encode_cells(0.25, 0.25)
# Alone, row 1 costs 1/2 on the left and row 0 costs 1/2 on the right.
SINGLES = (
    encode_group((1, 1.0))
    + encode_cells(0.5, 0.0)
    + encode_group((0, 1.0))
    + encode_cells(0.0, 0.5)
)


PROOFS = {
    "the manual's": PROOF,
    "version 1": replace(PROOF, version=1),
    "one leaf": PROOF.with_tree(ANY).with_header(lower_bound=0.333),
    "groups with shared rows": POOR.with_tree(HALF, HALF, GROUP_SUM),
    "groups of one row": POOR.with_tree(SINGLES, encode_split(0, 0.0), GROUP_SUM, GROUP_SUM),
    "unused group": POOR.with_tree(HALF, PROOF.tree),
    # One capped row costs 1/2, so both margins are at least -1/2; their chords then sum to 2/3.
    "probes": POOR.with_tree(
        encode_probe(0, -0.5), encode_leaf(), encode_probe(1, -0.5), encode_leaf(), ANY
    ),
}


@pytest.mark.parametrize("name", PROOFS)
def test_a_proof_is_accepted(name, path):
    assert_accepted(PROOFS[name], path)


def test_a_precise_leaf_adds_both_parts_of_each_multiplier(path):
    """Uncapped, w <= -2**-60 and 3 w >= 2**-60. The multipliers must be in the ratio 3 to 1."""
    rows = POOR.with_rows((1, -1, 1), (3, 1, 1))
    hard = rows.with_options(loss="hard-margin", margin=2.0**-60)

    def create_proof(low_part):
        alphas = [(0, 3 * 2.0**60, low_part), (1, 2.0**60, 1.0)]
        leaf = encode_precise_leaf(alphas=alphas)
        return hard.with_tree(encode_row_split(0), encode_row_split(1), leaf, *[encode_leaf()] * 2)

    assert_accepted(create_proof(3.0), path)
    assert_rejected(create_proof(20.0), "leaf 1", path)


FORGERIES = {
    "raised claim": (POOR.with_header(lower_bound=math.nextafter(0.5, 1)), "leaf 1"),
    "claim above the objective": (PROOF.with_header(lower_bound=0.75), "above the objective"),
    "one leaf": (PROOF.with_tree(encode_leaf(0b11)), "leaf 1"),
    "dropped subtree": (PROOF.with_tree(encode_split(0, 0.0), LEFT), "truncated"),
    "repeated subtree": (PROOF.with_tree(encode_split(0, 0.0), LEFT, LEFT), "leaf 2"),
    "extra subtree": (PROOF.with_tree(PROOF.tree, LEFT), "bytes follow"),
    "swapped halves": (
        PROOF.with_tree(encode_split(0, 0.0, upper_first=True), LEFT, RIGHT),
        "leaf 1",
    ),
    "moved split": (PROOF.with_tree(encode_split(0, 0.5), LEFT, RIGHT), "leaf 1"),
    "split outside": (FALSE.with_tree(encode_split(0, 3.0), LEFT, RIGHT), "outside its box"),
    "unknown coordinate": (FALSE.with_tree(encode_split(1, 0.0), LEFT, RIGHT), "unknown"),
    "split at NaN": (FALSE.with_tree(encode_split(0, math.nan), LEFT, RIGHT), "finite"),
    "huge multipliers": (FALSE.with_tree(encode_leaf(alphas=[(0, 1e9), (1, 1e9)])), "leaf 1"),
    "negative multipliers": (FALSE.with_tree(encode_leaf(alphas=[(0, -9), (1, -9)])), "leaf 1"),
    "repeated multiplier": (
        FALSE.with_tree(encode_split(0, 0), encode_leaf(2, 0, [(1, 0)] * 2), RIGHT),
        "f 1",
    ),
    "infinite multiplier": (FALSE.with_tree(encode_leaf(alphas=[(0, math.inf)])), "finite"),
    "unknown row": (FALSE.with_tree(encode_leaf(alphas=[(2, 1.0)])), "unknown"),
    "flags past the rows": (
        FALSE.with_tree(encode_split(0, 0.0), encode_leaf(255), encode_leaf(255)),
        "leaf 1",
    ),
    "huge gamma": (FALSE.with_tree(encode_leaf(0b11, gamma=1e9)), "leaf 1"),
    "row split twice": (
        FALSE.with_tree(encode_row_split(0), encode_row_split(0), *[LEFT] * 3),
        "twice",
    ),
    "shrunk box": (FALSE.with_header(lo=[-0.1], hi=[0.1]), "root box"),
    "empty box": (FALSE.with_header(lo=[2.0], hi=[-2.0]), "root box"),
    "shrunk axes": (FALSE.with_header(axes=[[0, 0, 0.01]]), "root box"),
    "zero axes": (FALSE.with_header(axes=[[0, 0, 0.0]]), "dependent"),
    "shrunk ball": (FALSE.with_header(radius=0.1), "wrong radius"),
    "shrunk ball, penalised": (PENALISED.with_header(radius=0.1), "wrong radius"),
    "negative ball": (PENALISED.with_header(radius=-2.0), "wrong radius"),
    "short intercept": (WITH_INTERCEPT.with_header(hi=[2.0, 2.5]), "intercept's range"),
    "tiny intercept unit": (WITH_INTERCEPT.with_header(intercept_unit=0.01), "intercept's range"),
    "centre with no intercept": (FALSE.with_header(centre=[1.0]), "invalid centre"),
    "low objective limit": (
        PENALISED.with_tree(encode_objective_limit(0.0), encode_leaf(0b11)),
        "objective limit",
    ),
    "objective limit, bounded": (
        FALSE.with_tree(encode_objective_limit(1.0), encode_leaf(0b11)),
        "objective limit",
    ),
    "box on the sphere": (FALSE.with_tree(INSIDE), "leaf 1"),
    "sphere, penalised": (PENALISED.with_tree(INSIDE), "does not apply"),
    "sphere, high cap": (HIGH_CAP.with_tree(INSIDE), "does not apply"),
    "sphere, bounds": (FALSE.with_options(upper=[1.0]).with_tree(INSIDE), "does not apply"),
    "sphere, w fixed at zero": (
        FALSE.with_options(lower=[0.0], upper=[0.0]).with_tree(INSIDE),
        "does not apply",
    ),
    "changed cell": (POOR.with_rows((-1, -1, 1), (1, 1, 1)).with_tree(LEFT), "leaf 1"),
    "changed label": (POOR.with_rows((1, 1, 1), (1, 1, 1)), "leaf"),
    "changed weight": (POOR.with_rows((1, -1, 1), (1, 1, 3)), "leaf 2"),
    "negative weight": (POOR.with_rows((1, -1, -1), (1, 1, 3)), "invalid label or weight"),
    "zero label": (POOR.with_rows((1, 0, 1), (1, 1, 1)), "invalid label or weight"),
    "NaN cell": (POOR.with_rows((math.nan, -1, 1), (1, 1, 1)), "not finite"),
    "wrong hash": (PROOF.with_header(data_sha256="0" * 64), "hash"),
    "outside the ball": (PROOF.with_header(coef=[math.nextafter(2, 3)]), "above the radius"),
    "outside a bound": (PROOF.with_options(upper=[0.5]), "above its bound"),
    "forbidden intercept": (PROOF.with_header(intercept=1.0), "no intercept"),
    "NaN claim": (PROOF.with_header(lower_bound=math.nan), "number"),
    "true for a number": (PROOF.with_options(margin=True), "number"),
    "integer that is no double": (PROOF.with_header(hi=[2**53 + 1]), "number"),
    "bound that is no list": (PROOF.with_options(upper=0), "list"),
    "empty list of bounds": (PROOF.with_options(upper=[]), "list"),
    "option that nothing checks": (PROOF.with_options(sparsity=0), "options"),
    "repeated key": (bytes(PROOF).replace(b"{", b'{"lower_bound": 0.9, ', 1), "repeats a key"),
    "repeated axis": (PROOF.with_header(axes=[[0, 0, 0.01], [0, 0, 1.0]]), "invalid axes"),
    "later version": (bytes(PROOF).replace(b"certificate 2", b"certificate 3"), "version"),
    "many rows": (PROOF.with_header(rows=10**15), "size"),
    "many features": (PROOF.with_header(features=10**9), "size"),
    "high precision": (PROOF.with_header(precision=10**12), "precision"),
    "many multipliers": (PROOF.with_tree(LEFT[:-4], b"\xff" * 4), "too many"),
    "deep tree": (PROOF.with_tree(encode_split(0, 0.0) * 20_000), "too deep"),
    "deep header": (MAGIC + b"[" * 100_000 + b"\n", "malformed"),
    "endless header": (MAGIC + b" " * (checker.MAX_HEADER_BYTES + 1), "header"),
    "unknown node": (PROOF.with_tree(b"\x7f"), "unknown node"),
    "long path": (
        PENALISED.with_tree(encode_split(0, 0.0), encode_objective_limit(2.0) * 100_100),
        "too deep",
    ),
    "overflowing multipliers": (
        FALSE.with_tree(encode_leaf(alphas=[(0, 2.0**64), (1, -(2.0**63))])),
        "leaf 1",
    ),
    "overflowing gamma": (FALSE.with_tree(encode_leaf(0b11, gamma=1e308)), "leaf 1"),
    "subnormal claim": (POOR.with_header(lower_bound=5e-324).with_tree(encode_leaf()), "leaf 1"),
    "precise leaf": (
        FALSE.with_tree(encode_precise_leaf(alphas=[(0, 1e17, 1), (1, 1e17, 1)])),
        "leaf 1",
    ),
    "precise leaf, unknown row": (
        FALSE.with_tree(encode_precise_leaf(alphas=[(2, 1, 0)])),
        "unknown",
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_rejected(name, path):
    assert_rejected(*FORGERIES[name], path)


GROUP_FORGERIES = {
    "no group": (POOR.with_tree(GROUP_SUM), "leaf 1"),
    "too few groups": (POOR.with_tree(HALF, GROUP_SUM), "leaf 3"),
    "rows used again": (FALSE.with_tree(HALF * 3, GROUP_SUM), "exceed"),
    "row listed twice": (
        FALSE.with_tree(encode_group((0, 1), (0, 1)), encode_cell(0), encode_leaf(), GROUP_SUM),
        "exceed",
    ),
    "negative fraction": (
        FALSE.with_tree(encode_group((0, -1.0)), encode_cell(0.0), encode_leaf(), GROUP_SUM),
        "exceed",
    ),
    "unknown row": (
        FALSE.with_tree(encode_group((2, 1.0)), encode_cell(0.0), encode_leaf(), GROUP_SUM),
        "malformed",
    ),
    "raised cell bounds": (
        FALSE.with_tree(encode_group(*BOTH), encode_cells(0.75, 0.75), GROUP_SUM),
        "leaf 1",
    ),
    "whole costs": (
        POOR.with_tree(encode_group((0, 0.5), (1, 0.5)), encode_cells(0.5, 0.5), GROUP_SUM),
        "leaf 1",
    ),
    "sign not known": (POOR.with_tree(SINGLES, GROUP_SUM), "leaf 5"),
    "cut beside the cell's": (
        POOR.with_tree(SINGLES, encode_split(0, 0.1), GROUP_SUM, GROUP_SUM),
        "leaf 5",
    ),
    "no cell": (POOR.with_tree(encode_group(*BOTH), POOR.tree, GROUP_SUM), "misplaced"),
    "cell in the main tree": (FALSE.with_tree(encode_cell(0.0), encode_leaf()), "misplaced"),
    "nested cell": (
        FALSE.with_tree(
            encode_group(*BOTH), encode_cell(0.75), encode_cell(0.0), encode_leaf(), GROUP_SUM
        ),
        "misplaced",
    ),
    "cell below a row split": (
        FALSE.with_tree(
            encode_group(*BOTH),
            encode_row_split(0),
            (encode_cell(0.0) + encode_leaf()) * 2,
            GROUP_SUM,
        ),
        "misplaced",
    ),
    "cell proved by itself": (
        FALSE.with_tree(encode_group(*BOTH), encode_cell(0.75), GROUP_SUM, GROUP_SUM),
        "misplaced",
    ),
    "overflowing cell bounds": (
        FALSE.with_tree((encode_group() + encode_cell(-(2.0**60)) + encode_leaf()) * 40, GROUP_SUM),
        "leaf 41",
    ),
    "group below a split": (
        POOR.with_tree(encode_split(0, 0.0), HALF, GROUP_SUM, GROUP_SUM),
        "misplaced",
    ),
    "group, penalised": (
        FALSE.with_options(radius=None, C=1.0).with_tree(HALF, GROUP_SUM),
        "misplaced",
    ),
}


@pytest.mark.parametrize("name", GROUP_FORGERIES)
def test_a_forgery_with_groups_is_rejected(name, path):
    assert_rejected(*GROUP_FORGERIES[name], path)


PROBE_FORGERIES = {
    "capped side unproved": (FALSE.with_tree(encode_probe(0, -0.5), ANY, ANY), "leaf 1"),
    "other side unproved": (POOR.with_tree(encode_probe(0, -1.9), encode_leaf(), ANY), "leaf 2"),
    "level above the cap threshold": (
        POOR.with_tree(encode_probe(0, 2.5), encode_leaf(), ANY),
        "above the cap threshold",
    ),
    "unknown row": (POOR.with_tree(encode_probe(2, -0.5), encode_leaf(), ANY), "unknown"),
    "level of NaN": (POOR.with_tree(encode_probe(0, math.nan), encode_leaf(), ANY), "finite"),
    "below a split": (
        POOR.with_tree(encode_split(0, 0.0), encode_probe(0, -0.5), *[ANY] * 3),
        "misplaced",
    ),
}


@pytest.mark.parametrize("name", PROBE_FORGERIES)
def test_a_forgery_with_probes_is_rejected(name, path):
    assert_rejected(*PROBE_FORGERIES[name], path)


COMPRESSED = zlib.compress(PROOF.tree)
INVALID_BLOCKS = {
    "unknown method": (encode_block(COMPRESSED, 2), "block header"),
    "wrong method": (encode_block(COMPRESSED, checker.ZSTD), "corrupt"),
    "huge payload": (b"\x00\xff\xff\xff\xff", "block header"),
    "empty payload": (encode_block(b""), "corrupt"),
    "changed checksum": (encode_block(COMPRESSED[:-1] + b"\x00"), "corrupt"),
    "incomplete stream": (encode_block(COMPRESSED[:-4]), "corrupt"),
    "bytes after the stream": (encode_block(COMPRESSED + b"\x00"), "corrupt"),
    "block after the tree": (encode_block(COMPRESSED) * 2, "bytes follow"),
    "large block": (encode_block(zlib.compress(bytes(checker.MAX_BLOCK_BYTES + 1), 1)), "limit"),
    "high ratio": (encode_block(zstd.compress(bytes(10**6)), checker.ZSTD), "limit"),
}


@pytest.mark.parametrize("name", INVALID_BLOCKS)
def test_an_invalid_block_is_rejected(name, path):
    blocks, reason = INVALID_BLOCKS[name]
    assert_rejected(PROOF.encode_prefix() + blocks, reason, path)


def test_a_node_may_span_blocks_of_either_method(path):
    blocks = [
        encode_block((zlib, zstd)[offset % 2].compress(bytes([byte])), offset % 2)
        for offset, byte in enumerate(PROOF.tree)
    ]
    path.write_bytes(PROOF.encode_prefix() + b"".join(blocks))
    assert check_interpreted(path).lower_bound == check_compiled(path).lower_bound == 0.5


@pytest.mark.parametrize("version", [1, 2])
def test_every_truncation_is_rejected_before_any_leaf_is_checked(version, path, monkeypatch):
    monkeypatch.setattr(checker, "check_box_leaf", lambda *_: pytest.fail("a leaf was checked"))
    content = bytes(replace(PROOF, version=version))
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(checker.Rejected):
            check_interpreted(path)


def test_the_claim_states_the_gap(path):
    path.write_bytes(bytes(POOR.with_header(lower_bound=1 / 3)))
    assert "gap to the optimum is at most 66.7%" in check_interpreted(path).format_lines()[-1]
