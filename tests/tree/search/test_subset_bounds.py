"""Runs that are stopped with a bound from a partition or from conflicts."""

import numpy as np
import pytest

from rampmip import InputError, Problem, solve, verify
from rampmip.certificate import checker
from rampmip.generators import generate
from tests.forging import Certificate, check_interpreted
from tests.random_problems import create_noisy_problem
from tests.switches import force_strategies, force_subset_bound

METHODS = ["partition", "conflicts"]
WORK_LIMIT = 0.06
WIDE = Problem(*generate("flips", 120, 8, 1, 0.3), C=1.0, loss="hard-margin")


def starts_with_subset(path):
    return Certificate.from_file(path).tree[0] in (checker.SUBSET, checker.SHELL)


@pytest.mark.parametrize("seed", range(12))
def test_bounds_are_certified_and_below_a_good_predictor(seed, tmp_path):
    problem, path = create_noisy_problem(seed), tmp_path / "proof"
    objective = solve(problem, threads=1, work_limit=0.2).objective
    for method in METHODS:
        with force_subset_bound(method):
            result = solve(problem, work_limit=WORK_LIMIT, threads=1 + seed % 2, certificate=path)
        assert result.lower_bound <= objective
        assert result.lower_bound > 0.0 or method == "partition"  # tiny subsets may be separable
        assert verify(path, problem).lower_bound == pytest.approx(result.lower_bound, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_contradictory_pairs_are_counted(method):
    """Each point has both labels, so half of the rows are capped."""
    X = np.tile(np.random.default_rng(0).normal(size=(10, 3)), (2, 1))
    problem = Problem(X, np.repeat([0, 1], 10), loss="hard-margin", radius=100.0)
    with force_subset_bound(method):
        result = solve(problem, work_limit=1.0, gap=0.35, threads=1)
    assert (result.status, result.objective) == ("optimal", 0.5)


@pytest.mark.parametrize("weight", [1.0, 2.0, 0.7])
@pytest.mark.parametrize(
    ("method", "form"), [("conflicts", {"C": 0.3}), ("partition", {"radius": 3})]
)
def test_rounded_counts_are_certified_and_below_the_optimum(method, form, weight, tmp_path):
    X, y = generate("flips", 50, 3, 1, 0.3)
    weights, path = np.resize([1.0, weight], 50), tmp_path / "proof"
    problem = Problem(X, y, loss="hard-margin", sample_weight=weights, **form)
    with force_subset_bound(method):
        result = solve(problem, work_limit=WORK_LIMIT, threads=1, certificate=path)
    assert starts_with_subset(path)
    assert result.lower_bound <= solve(problem, threads=1).objective
    assert verify(path, problem).lower_bound == pytest.approx(result.lower_bound, rel=1e-6)


def test_subsets_may_use_the_vertex_bound(tmp_path, monkeypatch):
    problem, path = Problem(*generate("flips", 150, 3, 1, 0.3), radius=3.0), tmp_path / "proof"
    monkeypatch.setattr("rampmip.tree.search.partition.INITIAL_ROWS_PER_COORDINATE", 6.0)
    with force_subset_bound("partition"), force_strategies("vertices"):
        result = solve(problem, work_limit=0.08, threads=1, certificate=path)
    assert starts_with_subset(path)
    assert verify(path, problem).lower_bound == pytest.approx(result.lower_bound, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_repeats_exactly(method):
    with force_subset_bound(method):
        first, second = (solve(WIDE, work_limit=0.1, threads=3) for _ in range(2))
    assert (first.lower_bound, first.nodes) == (second.lower_bound, second.nodes)


@pytest.mark.parametrize("method", METHODS)
def test_short_runs_progress_through_a_checkpoint(method, tmp_path):
    files = {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}
    with force_subset_bound(method):
        bounds = [solve(WIDE, work_limit=0.05, threads=1, **files).lower_bound for _ in range(4)]
    assert bounds == sorted(bounds)
    assert bounds[-1] > 1.05 * bounds[0]
    # A run that does nothing else must certify the stored bound.
    assert solve(WIDE, node_limit=1, **files).lower_bound == bounds[-1]
    assert starts_with_subset(files["certificate"])
    assert check_interpreted(files["certificate"]).lower_bound == pytest.approx(bounds[-1])


@pytest.mark.parametrize(
    ("method", "key", "change"),
    [
        ("partition", "partition_rows", lambda rows: np.minimum(rows, 100)),
        ("partition", "partition_spans", lambda spans: spans + 10**9),
        ("partition", "partition_subset_count", lambda _: np.array(1)),
        ("conflicts", "conflict_rows", lambda rows: np.where(rows >= 0, rows + 120, rows)),
        ("conflicts", "conflict_multipliers", np.negative),
    ],
)
def test_a_corrupt_array_is_refused(method, key, change, tmp_path):
    files = {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}
    with force_subset_bound(method):
        solve(WIDE, work_limit=0.05, threads=1, **files)
    with np.load(files["checkpoint"]) as archive:
        arrays = dict(archive)
    if method == "partition":  # its first subset is solved, whatever the work limit allowed
        arrays |= {"partition_bounds": np.zeros(1), "partition_spans": np.array([[0, 1]])}
    with files["checkpoint"].open("wb") as file:
        np.savez(file, **arrays | {key: change(arrays[key])})
    with pytest.raises(InputError, match=r"corrupt|not a readable checkpoint"):
        solve(WIDE, **files)


def test_an_intractable_run_is_bounded_by_subsets_without_being_asked(tmp_path):
    problem, path = Problem(*generate("flips", 300, 16, 1, 0.15), radius=3.0), tmp_path / "proof"
    result = solve(problem, work_limit=0.6, threads=1, certificate=path)
    assert starts_with_subset(path)
    assert verify(path, problem).lower_bound > 0.3 * result.objective
