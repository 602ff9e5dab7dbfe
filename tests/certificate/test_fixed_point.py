"""The 64-bit arithmetic against the checker's exact arithmetic."""

import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import rampmip
from rampmip import Problem
from rampmip.certificate import checker, fixed_point
from rampmip.certificate.fixed_point import ONE
from tests.forging import (
    INSIDE,
    Certificate,
    NodeProbe,
    assert_rejected,
    create_three_node_proof,
    encode_objective_limit,
    encode_row_split,
    encode_split,
)


def draw_integer(rng, limit):
    return rng.choice([-1, 1]) * rng.choice([limit, rng.randrange(limit) >> rng.randrange(62)])


def test_the_primitives_round_in_their_stated_direction():
    rng = random.Random(0)
    for _ in range(3_000):
        a, b = draw_integer(rng, 2 * ONE + 2**29), draw_integer(rng, 2 * ONE + 2**29)
        assert 0 <= Fraction(a * b, ONE) - fixed_point.multiply_pair(a, b) < 3
        assert abs(a >> 30) * max(abs(b >> 30), 2**30) + 2**33 < 2**63  # its largest term fits
        a, b, c = a // 4, abs(b) // 4, abs(b) + 1
        assert 0 <= Fraction(a * b, c) - fixed_point.multiply_divide(a, b, c) <= 2 + abs(a) / 2**38
        assert fixed_point.compute_geometric_mean(abs(a), b) ** 2 >= abs(a) * b
        x = [draw_integer(rng, ONE // 8) for _ in range(5)]
        for norm in (checker.L2, checker.L1, checker.LINF):
            expected = checker.compute_norm(x, norm)
            assert expected <= fixed_point.compute_norm(x, norm) <= expected * (1 + 1e-11) + 1


@pytest.mark.parametrize("number", [-5e-324, 5e-324, -0.0, -0.3, 0.3, 2.0**70])
def test_to_grid_is_the_exact_floor(number):
    assert fixed_point.to_grid(number, 2.0**-10) == math.floor(Fraction(number) / 2**10)


@pytest.mark.parametrize("number", [math.nextafter(2.0**60, math.inf), -1e308, math.nan])
def test_to_grid_refuses_what_does_not_fit(number):
    with pytest.raises(fixed_point.Unconfirmed):
        fixed_point.to_grid(number, 1.0)


def create_random_leaf(seed, path):
    """At a random scale: a certificate whose tree is the path to a leaf, a function that encodes
    the leaf with explicit multipliers times a factor, and a bound on the total loss."""
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.uniform(-30, 30)
    X = (rng.normal(size=(24, 3)) + 5 * (seed % 2) * rng.normal(size=(24, 1)) + 3) * scale
    norm, is_bounded = ["l2", "l1", "linf"][seed % 3], seed // 6 % 2
    form = {"radius": 2 / scale} if is_bounded else {"C": scale ** -(2 if norm == "l2" else 1)}
    loss = {"loss": "hard-margin"} if seed // 12 % 2 else {"cap": rng.uniform(0.3, 3)}
    options = {"norm": norm, "margin": rng.uniform(0.3, 3), "fit_intercept": seed % 5 > 0}
    problem = Problem(X, np.resize([1, -1], 24), **form, **loss, **options)
    objective = rampmip.solve(problem, certificate=path, node_limit=1, threads=1).objective
    certificate, cost = Certificate.from_file(path), problem.costs[0]
    nodes = [] if is_bounded else [encode_objective_limit(objective)]
    for k, hi in enumerate(certificate.header["hi"]):
        nodes += [encode_split(k, 0.002 * hi), encode_split(k, -0.001 * hi, upper_first=True)]
    nodes += [encode_row_split(seed % 24)] * (seed % 4 == 0 and seed < 12)
    gamma, alphas = cost * scale * rng.normal(size=3) / problem.margin, cost * rng.random(24)

    def encode_leaf(factor):
        pairs = (struct.pack("<Id", i, factor * alpha) for i, alpha in enumerate(alphas))
        return struct.pack("<B3x3dI", checker.LEAF, *factor * gamma, 24) + b"".join(pairs)

    return certificate.with_tree(*nodes), encode_leaf, 24 * cost * problem.cap


def find_max_goal(probe, leaf, limit, is_compiled):
    """Bisect for the largest goal in [0, limit] at which `leaf` is accepted."""
    lower, upper = 0.0, limit
    for _ in range(55):
        middle = (lower + upper) / 2
        is_accepted = probe.is_accepted(leaf, middle, is_compiled)
        lower, upper = (middle, upper) if is_accepted else (lower, middle)
    return lower


@pytest.mark.parametrize("seed", range(24))
def test_fixed_point_confirms_almost_the_exact_bound_and_never_more(seed, tmp_path):
    certificate, encode_leaf, limit = create_random_leaf(seed, tmp_path / "a.proof")
    probe = NodeProbe(certificate, tmp_path / "a.proof")

    def compute_loss_of_precision(leaf):
        return find_max_goal(probe, leaf, limit, False) - find_max_goal(probe, leaf, limit, True)

    assert 0 < compute_loss_of_precision(encode_leaf(0.01)) < 1e-8 * limit
    for factor in (60.0, -200.0, 1e4):  # around the limit of 64 bits
        assert compute_loss_of_precision(encode_leaf(factor)) >= 0


@pytest.mark.parametrize("precision", [0, 1, 8])
def test_a_coarse_grid_does_not_make_a_root_box_a_sphere_leaf(precision, tmp_path):
    """The root box is the ball, and w = 1 has no loss, so the lower bound of 1 is false."""
    proof = create_three_node_proof().with_rows((1, 1, 1)).with_options(radius=1.3)
    root = {"radius": 1.3, "lo": [-1.3], "hi": [1.3], "precision": precision}
    forgery = proof.with_header(coef=[0.0], lower_bound=1.0, **root).with_tree(INSIDE)
    assert_rejected(forgery, "does not prove", tmp_path / "a.proof")


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("axes", [[[2.0, 0.0], [0.0, 0.5]], [[1.0, -1.0], [1.0, 1.0]]])
def test_a_sphere_leaf_is_inside_the_ball_at_every_precision(norm, axes, tmp_path):
    """The leaf's box is [0, size] x [0, size], and its largest norm is at a vertex."""
    order, rng = {"l2": 2, "l1": 1, "linf": np.inf}[norm], np.random.default_rng(0)
    max_norm = np.linalg.norm([[0, 1], [1, 0], [1, 1]] @ np.transpose(axes), order, axis=1).max()
    entries = [[j, k, axes[j][k]] for j in range(2) for k in range(2) if axes[j][k]]
    root = {"axes": entries, "centre": [0, 0], "lo": [-16, -16], "hi": [16, 16]}
    proof = create_three_node_proof().with_rows((1, 1, 1, 1))
    proof = proof.with_header(features=2, coef=[0, 0], **root)
    for precision in (0, 1, 2, 8, 30, 80):
        radius = rng.uniform(0.1, 4)
        proof = proof.with_options(norm=norm, radius=radius)
        proof = proof.with_header(radius=radius, precision=precision)
        for fraction in (0.6, 1 + 1e-12) if precision >= 30 else (1 + 1e-12,):
            size = fraction * radius / max_norm
            splits = [encode_split(k, size) + encode_split(k, 0.0, True) for k in range(2)]
            probe = NodeProbe(proof.with_tree(*splits), tmp_path / "a.proof")
            for is_compiled in (False, True):
                assert probe.is_accepted(INSIDE, 0.5, is_compiled) == (fraction < 1)
