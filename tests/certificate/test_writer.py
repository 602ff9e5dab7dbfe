"""The certificates that the solver writes, and their compression."""

import io

import numpy as np
import pytest

import rampmip
from rampmip import Problem
from rampmip.certificate import checker, writer
from tests.brute_force import solve_by_enumeration
from tests.forging import Certificate
from tests.random_problems import create_tiny_problem
from tests.switches import force_strategies

GAP = 1e-6
NORMS = ["l2", "l1", "linf"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.proof"


def solve_and_verify(problem, path, threads=1, **options):
    result = rampmip.solve(problem, certificate=path, threads=threads, **options)
    verdict = rampmip.verify(path, problem, threads=1)
    assert verdict.valid, verdict.reason
    assert verdict.objective == pytest.approx(result.objective, rel=1e-9, abs=1e-12)
    return verdict


def is_tight(verdict):
    return 0 <= verdict.objective - verdict.lower_bound <= 2 * GAP * max(verdict.objective, 1e-4)


def create_noisy_problem(rows=40, features=2, correlation=0.0, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    y = np.sign(X[:, 0] + rng.normal(size=rows))
    X[:, 1:] = correlation * X[:, :1] + (1 - correlation) * X[:, 1:]
    return Problem(X, y, **options)


def list_node_kinds(path):
    return {node[0] for node in Certificate.from_file(path).list_nodes(path)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["radius", "C"])
@pytest.mark.parametrize("loss", ["ramp", "hard-margin"])
@pytest.mark.parametrize("norm", NORMS)
def test_the_interval_is_tight_and_contains_the_optimum(norm, loss, form, seed, path):
    seed += 10 * NORMS.index(norm) + 30 * (loss == "ramp")
    problem = create_tiny_problem(seed, norm=norm, loss=loss, **{form: 2.5})
    verdict, optimum = solve_and_verify(problem, path), solve_by_enumeration(problem)
    assert is_tight(verdict)
    assert verdict.lower_bound - 1e-7 <= optimum <= verdict.objective + 1e-7


@pytest.mark.parametrize(
    "options",
    [{"cap": 1e-3}, {"cap": 1e4}, {"lower": 0.25, "upper": 0.25}, {"lower": 0.0, "upper": 0.0}],
    ids=str,
)
@pytest.mark.parametrize("form", ["radius", "C"])
def test_degenerate_options_are_certified(form, options, path):
    assert is_tight(
        solve_and_verify(create_tiny_problem(1, loss="ramp", **{form: 2.0}, **options), path)
    )


@pytest.mark.parametrize("form", ["radius", "C"])
@pytest.mark.parametrize("norm", NORMS)
def test_box_splits_along_rotated_axes(norm, form, path):
    problem = create_noisy_problem(correlation=0.99, norm=norm, **{form: 3.0})
    with force_strategies("boxes"):
        assert is_tight(solve_and_verify(problem, path))
    assert len(Certificate.from_file(path).header["axes"]) == 4
    assert list_node_kinds(path) & {checker.LOWER_FIRST, checker.UPPER_FIRST}


@pytest.mark.parametrize("resident_rows", [8_000, 8])
def test_hard_margin_ranges_that_end_at_the_margin(resident_rows, path, monkeypatch):
    """Round data put a range's end at 1 but for rounding, where a flagged row's line jumps."""
    monkeypatch.setattr("rampmip.tree.nodes.workspace.MAX_RESIDENT_ROWS", resident_rows)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(-8, 9, (12, 3)) / 10, np.resize([1, -1], 12)
        options = {"norm": "l1", "radius": 2.5, "fit_intercept": seed % 4 == 0}
        solve_and_verify(Problem(X, y, loss="hard-margin", **options), path, node_limit=500)


@pytest.mark.parametrize("seed", [773, 1573, 1865])
def test_a_box_outside_the_l1_ball_is_certified(seed, path):
    rng = np.random.default_rng(seed)
    rows, features = rng.choice([4, 6, 10, 20, 60]), rng.integers(2, 4)
    X, y = rng.integers(-8, 9, (rows, features)) / 10, rng.choice([-1, 1], rows)
    y[:2] = 1, -1
    solve_and_verify(
        Problem(X, y, loss="hard-margin", norm="l1", radius=10), path, node_limit=3_000
    )


def test_boxes_inside_the_sphere_are_pruned(path):
    assert is_tight(solve_and_verify(create_noisy_problem(100, 3, radius=3), path))
    assert checker.INSIDE in list_node_kinds(path)


def test_wide_data_are_certified_by_row_splits(path):
    assert is_tight(solve_and_verify(create_noisy_problem(14, 20, C=0.3), path))
    assert checker.ROW_SPLIT in list_node_kinds(path)


def test_two_threads_write_one_proof(path):
    assert is_tight(solve_and_verify(create_noisy_problem(100, 4, radius=3), path, threads=2))


@pytest.mark.parametrize("form", ["radius", "C"])
def test_a_run_stopped_early_proves_its_wider_interval(form, path):
    problem = create_noisy_problem(100, 3, **{form: 3.0})
    optimum = rampmip.solve(problem, threads=1).objective
    for node_limit in (1, 10, 60):
        verdict = solve_and_verify(problem, path, node_limit=node_limit)
        assert not is_tight(verdict)
        assert verdict.lower_bound <= optimum <= verdict.objective * (1 + GAP)


@pytest.mark.parametrize(
    ("size", "symbol_count", "expected_methods"),
    [
        (1_000, 16, [checker.ZLIB]),
        (checker.MAX_BLOCK_BYTES, 16, [checker.ZSTD]),
        (checker.MAX_BLOCK_BYTES + 10**6, 256, [checker.ZSTD] * 2),
        (checker.MAX_BLOCK_BYTES + 10**6, 1, [checker.ZLIB] * 2),  # zstd exceeds the ratio limit
    ],
)
def test_the_checker_decompresses_what_is_written(size, symbol_count, expected_methods):
    tree = np.random.default_rng(0).integers(symbol_count, size=size, dtype=np.uint8)
    parts = list(writer.compress_tree((chunk.data for chunk in np.array_split(tree, 7)), 2))
    assert [block[0] for block in parts] == expected_methods
    assert b"".join(checker.read_tree(io.BytesIO(b"".join(parts)), 2)) == tree.tobytes()
