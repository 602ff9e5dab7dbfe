"""No tree proves more than the optimum: each forgery claims one error too many."""

import struct
from contextlib import suppress

import numpy as np
import pytest

import rampmip
from rampmip import Problem
from rampmip.certificate import checker, parallel
from rampmip.certificate.writer import encode_claim, write_certificate
from rampmip.convex.separation import Conflict
from rampmip.model.problem import Predictor
from rampmip.tree.proof.zero_one_nodes import FRAME_TAG, encode_error_branching, encode_packing

# The rows y (x, 1) are sorted as 0: (-2, -1), 1: (0, -1), 2: (1, 1). The optimum is one error.
ALTERNATING = Problem([[0], [1], [2]], [0, 1, 0], loss="zero-one")
EMPTY_LEAF = encode_packing([])
CONFLICT = Conflict([0, 1, 2], [1, 1, 2])


def check_tree(path, problem, error_count, tree):
    """The zero predictor has every row wrong, so any claim is below its objective."""
    predictor = Predictor(np.zeros(len(problem.features)), 0.0)
    claim = (error_count - 0.5) / len(problem.y)
    write_certificate(path, encode_claim(problem, predictor, claim, {}), [tree])
    parallel.check_file(path, 1)


def encode_frame(axes, exponent, leaf=EMPTY_LEAF):
    records = b"".join(struct.pack("<i2d", 0, *axis) for axis in axes)
    frame = bytes([FRAME_TAG, len(axes)]) + records + struct.pack("<3h", *[exponent] * 3)
    return frame + leaf * 2 * len(axes)


def test_conflict_and_branching_prove_one_error(tmp_path):
    tree = encode_error_branching(1) + encode_packing([]) + encode_packing([CONFLICT])
    check_tree(tmp_path / "proof", ALTERNATING, 1, tree)
    with pytest.raises(checker.Rejected, match="does not prove"):
        check_tree(tmp_path / "proof", ALTERNATING, 2, tree)


@pytest.mark.parametrize(
    ("tree", "reason"),
    [
        (encode_packing([CONFLICT, CONFLICT]), "does not prove"),
        (encode_packing([Conflict([0, 2], [1, 2])]), "can all be correct"),
        (encode_error_branching(1) * 2 + encode_packing([]) * 3, "fixed twice"),
        (encode_frame([(1, 0)], -2), "misses a direction"),
        (encode_frame([(1, 1), (2, 2)], -3), "misses a direction"),
        (encode_frame([(1, 0), (0, 1)], 40), "exponent is too large"),
        (bytes([checker.DROP, 2, 2, 2]) + encode_packing([]), "not an error"),
        (bytes([checker.REFERENCE]), "has no frame"),
        (encode_frame([(1, 0), (0, 1)], -2, bytes([checker.REFERENCE])), "has no frame"),
        (encode_error_branching(1) + bytes([checker.RESTORE]) * 5, "misplaced"),
    ],
)
def test_forged_tree_is_rejected(tree, reason, tmp_path):
    with pytest.raises(checker.Rejected, match=reason):
        check_tree(tmp_path / "proof", ALTERNATING, 2, tree)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_no_mutation_of_a_real_tree_proves_another_error(is_compiled, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel.ParallelChecker, "is_compiled", is_compiled)
    rng, path = np.random.default_rng(1), tmp_path / "proof"
    problem = Problem(rng.integers(0, 4, (24, 2)), rng.integers(0, 2, 24), loss="zero-one")
    error_count = len(rampmip.solve(problem, certificate=path, threads=1).capped_rows)
    with path.open("rb") as file:
        tree = b"".join(checker.read_tree(file, checker.Claim(file).version))
    check_tree(path, problem, error_count, tree)
    for mutation_count in range(60):
        mutated = np.frombuffer(tree, np.uint8).copy()
        mutated[rng.integers(len(tree), size=mutation_count % 3)] = rng.choice([0, 1, 2, 15, 255])
        with suppress(checker.Rejected):
            check_tree(path, problem, error_count + 1, mutated.tobytes())
            pytest.fail("a false claim was accepted")
