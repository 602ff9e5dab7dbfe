"""`rampmip.verify` against the user's data."""

import math
import subprocess
import sys

import numpy as np
import pytest

import rampmip
from rampmip import Problem
from tests.forging import (
    Certificate,
    assert_rejected,
    create_three_node_proof,
    encode_leaf,
    encode_split,
)

PROOF = create_three_node_proof()
TWO_ROWS = Problem([[1], [1]], [-1, 1], radius=2, fit_intercept=False)
ROWS = ["-2,0.3,1,no", "-1,3,2,no", "1,1.7,1,yes", "2,0,0.3,yes", "9,2,1,no", "1,1.7,1,yes"]
PREPARATIONS = [{}, {"standardize": True}, {"standardize": True, "class_weight": "balanced"}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.proof"


def write_rows(path, rows):
    data_path = path.with_suffix(".csv")
    data_path.write_text("\n".join(["x,z,c,label", *rows]))
    return data_path


def certify_rows(path, **options):
    problem = rampmip.read_problem(write_rows(path, ROWS), weight="c", **options)
    rampmip.solve(problem, certificate=path, threads=1)


def test_the_interval_and_the_gap_are_returned(path):
    path.write_bytes(bytes(PROOF.with_header(lower_bound=0.125)))
    result = rampmip.verify(path, TWO_ROWS)
    assert (result.valid, result.lower_bound, result.objective) == (True, 0.125, 0.5)
    assert result.gap == 0.75


def test_an_objective_beyond_the_doubles_is_rounded_to_infinity(path):
    path.write_bytes(bytes(PROOF.with_options(radius=None, C=1.0).with_header(coef=[1e300])))
    result = rampmip.verify(path, TWO_ROWS.replace(C=1.0))
    assert (result.valid, result.objective) == (True, math.inf)


@pytest.mark.parametrize("options", PREPARATIONS, ids=str)
def test_the_same_rows_in_another_order_are_accepted(options, path):
    certify_rows(path, **options)
    for seed in range(5):
        rows = np.random.default_rng(seed).permutation(ROWS)
        assert rampmip.verify(path, write_rows(path, rows)).valid


@pytest.mark.parametrize("options", PREPARATIONS, ids=str)
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("2,0.5,0.3,yes", "in data row 3, feature 'z' is "),
        ("2,0,0.3,no", "in data row 3, y is -1.0, but the certificate's closest row has 1.0"),
        ("9,2,1,no", "in data row 3, feature 'x' is "),  # only the multiplicities differ
    ],
)
def test_the_changed_cell_is_named_in_reordered_rows(row, expected, options, path):
    certify_rows(path, **options)
    rows = [*ROWS[:3], row, *ROWS[4:]][::-1]
    assert expected in rampmip.verify(path, write_rows(path, rows)).reason


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (
            Problem([[1], [math.nextafter(1, 2)]], [-1, 1], **TWO_ROWS.settings),
            "in data row 2, feature 'x1' is 1.0000000000000002, but",
        ),
        (TWO_ROWS.replace(sample_weight=[3, 1]), "in data row 1, the weight is 3.0, but"),
        (Problem([[1]] * 3, [-1, 1, 1], **TWO_ROWS.settings), "with 2 rows; these have 3"),
        (Problem([[1, 0]] * 2, [-1, 1], **TWO_ROWS.settings), "with 1 features; these have 2"),
        (TWO_ROWS.replace(radius=3), "other options: radius is 2.0, not 3.0"),
    ],
)
def test_the_first_difference_of_a_problem_is_named(problem, expected, path):
    path.write_bytes(bytes(PROOF))
    assert expected in rampmip.verify(path, problem).reason


def test_a_corrupt_source_never_changes_the_claim(path):
    certify_rows(path, standardize=True)
    genuine, data_path = Certificate.from_file(path), path.with_suffix(".csv")
    expected = rampmip.verify(path, data_path).claim
    for name in genuine.header["source"]:
        for value in (-1, 10**30, "\0", [[]], {"a": 1}, 0.5):
            source = genuine.header["source"] | {name: value}
            path.write_bytes(bytes(genuine.with_header(source=source)))
            result = rampmip.verify(path, data_path)
            assert result.reason or result.claim == expected


@pytest.mark.parametrize("forged_index", range(4))
def test_the_threads_check_every_leaf_between_them(forged_index, path):
    leaves = [encode_leaf(flags) for flags in (0b10, 0b10, 0b01, 0b01)]
    leaves[forged_index] = encode_leaf()
    left, right = (
        encode_split(0, -1.0) + b"".join(leaves[:2]),
        encode_split(0, 1.0) + b"".join(leaves[2:]),
    )
    assert_rejected(
        PROOF.with_tree(encode_split(0, 0.0), left, right), f"leaf {forged_index + 1},", path
    )


def test_a_small_certificate_does_not_load_the_compiler(path):
    certify_rows(path)
    script = (
        "import sys, rampmip; print(rampmip.verify(*sys.argv[1:]).valid, 'numba' in sys.modules)"
    )
    command = [sys.executable, "-c", script, path, path.with_suffix(".csv")]
    assert subprocess.check_output(command, text=True).split() == ["True", "False"]
