"""Random changes to the solver's certificates never yield a proof of a false bound."""

import random
import struct
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import rampmip
from rampmip.certificate import checker
from rampmip.certificate.checker import Rejected
from rampmip.model.regulariser import compute_norm
from tests.brute_force import solve_by_enumeration
from tests.forging import (
    INSIDE,
    RESTORE,
    Certificate,
    NodeProbe,
    check_compiled,
    encode_objective_limit,
)
from tests.random_problems import create_noisy_problem, create_tiny_problem
from tests.switches import force_strategies

FACTORS = [0.0, -1.0, 0.5, 0.99, 1.01, 2.0, 100.0, 2.0**31, -(2.0**62), 2.0**-70]
VERTEX_LEAVES = checker.BYTE_LEAF, checker.FLOAT_LEAF, *checker.RADIAL_LEAVES


def mutate_certificate(certificate, nodes, rng):
    nodes, factor = nodes.copy(), rng.choice(FACTORS)
    i, k, mutation = rng.randrange(len(nodes)), rng.randrange(len(nodes)), rng.randrange(5)
    if mutation == 0:
        name = rng.choice(["lo", "hi", "centre", "radius", "intercept_unit"])
        value = np.multiply(certificate.header[name], factor).tolist()
        return certificate.with_header(**{name: value})
    if mutation == 1:
        return certificate.with_header(precision=rng.randrange(8))
    if mutation == 2:
        nodes[i] = rng.choice(
            [nodes[k], INSIDE, RESTORE + nodes[i], encode_objective_limit(factor) + nodes[i]]
        )
    elif mutation == 3 and len(nodes[i]) > 8:
        (number,) = struct.unpack("<d", nodes[i][-8:])
        nodes[i] = nodes[i][:-8] + struct.pack("<d", number * factor)
    else:
        node = bytearray(nodes[i])
        node[rng.randrange(len(node))] ^= 1 << rng.randrange(8)
        nodes[i] = bytes(node)
    return certificate.with_tree(*nodes)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("strategy", ["rows", "vertices"])
def test_no_accepted_mutant_is_above_the_optimum(strategy, seed, tmp_path):
    """The compiled checker falls back to exact arithmetic, so it accepts what either accepts."""
    problem, rng, path = create_tiny_problem(100 + seed), random.Random(seed), tmp_path / "a.proof"
    with force_strategies(strategy):
        rampmip.solve(problem, certificate=path, threads=1)
    optimum, genuine = solve_by_enumeration(problem), Certificate.from_file(path)
    nodes = genuine.list_nodes(path)
    poor = genuine.with_header(coef=problem.regulariser.min_norm_coef.tolist(), intercept=0.0)
    accepted = []
    for _ in range(80):
        claimed = optimum * rng.choice([0.5, 1, 1.01]) + rng.choice([-1e-5, 1e-5])
        path.write_bytes(
            bytes(mutate_certificate(poor.with_header(lower_bound=claimed), nodes, rng))
        )
        with suppress(Rejected):
            accepted.append(check_compiled(path, thread_count=1).lower_bound)
    assert max(accepted) <= optimum + 1e-7


def read_axes(header):
    axes = np.zeros((header["features"],) * 2)
    for j, k, value in header["axes"]:
        axes[j, k] = value
    return axes


def mutate_multipliers(leaf, d, rng):
    """A vertex leaf with other values of gamma, or of the bytes after it."""
    leaf = bytearray(leaf)
    if rng.random() < 0.4:
        gamma = np.frombuffer(leaf[1 : 1 + 4 * d], "<f4") * rng.choice(FACTORS)
        leaf[1 : 1 + 4 * d] = gamma.astype("<f4").tobytes()
    for _ in range(rng.choice([0, 1, 3, 20])):
        leaf[rng.randrange(1, len(leaf))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(leaf)


@pytest.mark.parametrize("seed", range(4, 12))
def test_no_mutant_of_a_vertex_leaf_excludes_a_predictor_in_its_cell(seed, tmp_path):
    """A false claim usually fails at many leaves, and one mutation cannot repair them all. So this
    checks the one leaf whose cell contains the solver's predictor."""
    problem, rng, path = create_noisy_problem(seed), random.Random(seed), tmp_path / "a.proof"
    with force_strategies("vertices"):
        result = rampmip.solve(problem, certificate=path, threads=1, gap=0.05)
    genuine = Certificate.from_file(path)
    header, nodes = genuine.header, genuine.list_nodes(path)
    axes = read_axes(header)
    intercept = (result.intercept + result.coef @ header["centre"]) / header["intercept_unit"]
    coef = result.coef
    if nodes[0][1]:  # sphere mode
        scale = problem.radius / compute_norm(coef, problem.norm)
        coef, intercept = scale * coef, scale * intercept
    ray = np.append(np.linalg.solve(axes, coef), [intercept, 1.0])

    probe, d = NodeProbe(genuine.with_tree(nodes[0]), path), len(coef)
    facets = np.reshape(probe.tree.facet_box, (-1, 2))
    ends = np.where(ray[:d] < 0, facets[:d, 0], facets[:d, 1])
    point = ray / max(1.0, *(ray[:d][ends != 0] / ends[ends != 0]))
    sides = slice(d + 2 - nodes[0][1])
    for node in nodes[1:]:
        box = np.reshape(probe.tree.state.region[checker.BOX : probe.tree.state.row_base], (-1, 2))
        distances = np.maximum(box[:, 0] - point, point - box[:, 1])[sides]
        if node[0] in VERTEX_LEAVES and distances.max() < 1e-12:
            break
        probe.skip_node(node)
    else:
        pytest.fail("no vertex leaf contains the predictor")
    mutants = [mutate_multipliers(node, d, rng) for _ in range(100)]
    assert any(probe.is_accepted(leaf, 0.9 * header["lower_bound"], True) for leaf in mutants)
    for leaf, is_compiled in product(mutants, [False, True]):
        assert not probe.is_accepted(leaf, result.objective * (1 + 1e-9), is_compiled)


def mutate_secant(leaf, d, rng):
    """A radial leaf with no beta, in which some of the three radii and the cutoff are scaled."""
    offset, factors = 1 + 4 * d, [1.0] * 12 + [0.9, 1.1, 1.3, *FACTORS]
    values = [value * rng.choice(factors) for value in struct.unpack_from("<3fd", leaf, offset)]
    return leaf[:offset] + struct.pack("<3fd", *values) + leaf[offset + 20 :]


def sample_min_objective(certificate, box, rng):
    """The least objective, for the hard-margin loss and l2, at random points of the cell `box`."""
    header, d = certificate.header, certificate.header["features"]
    data = np.frombuffer(certificate.data).reshape(-1, d + 2)
    points = rng.uniform(*box.T, (2_000, d + 2))
    z = points[:, :-1] / points[:, -1:]
    w = z[:, :d] @ read_axes(header).T
    scores = w @ (data[:, :d] - header["centre"]).T + header["intercept_unit"] * z[:, d:]
    errors = (data[:, d] * scores < header["problem"]["margin"]) @ data[:, d + 1]
    return (np.square(w).sum(axis=1) / 2 + header["problem"]["C"] * errors).min()


def test_no_mutant_of_a_radial_leaf_excludes_a_predictor_in_its_cell(tmp_path):
    rng, path = random.Random(0), tmp_path / "a.proof"
    genuine = Certificate.from_file(
        Path(__file__).parents[1] / "fixtures/certificate_v2_radial.proof"
    )
    nodes, d = genuine.list_nodes(path), genuine.header["features"]
    probe, accepted = NodeProbe(genuine.with_tree(nodes[0]), path), set()
    for index, node in enumerate(nodes[1:]):
        if node[0] in checker.RADIAL_LEAVES:
            state = probe.tree.state
            box = np.reshape(state.region[checker.BOX : state.row_base], (-1, 2))
            objective = sample_min_objective(genuine, box, np.random.default_rng(index))
            for count in range(12):
                leaf = (mutate_secant if count % 3 else mutate_multipliers)(node, d, rng)
                assert not probe.is_accepted(leaf, objective * (1 + 1e-9), is_compiled=count > 1)
                if probe.is_accepted(leaf, genuine.header["lower_bound"], is_compiled=True):
                    lower, upper = struct.unpack_from("<2f", leaf, 5 + 4 * d)
                    accepted.add((leaf[0], lower < upper))
        probe.skip_node(node)
    assert {kind for kind, _ in accepted} == set(checker.RADIAL_LEAVES)
    assert {is_secant for _, is_secant in accepted} == {False, True}
