"""Trees that start from probed lower bounds, and their certificates."""

import pytest

from rampmip import Problem, solve, verify
from rampmip.certificate import checker
from rampmip.generators import generate
from rampmip.tree.reductions import probing
from tests.forging import Certificate
from tests.switches import force_probing, switch_off_heuristic

NORMS = ["l2", "l1", "linf"]
FORMS = [
    {"radius": 2.0},
    {"radius": 1.0, "cap": 2.0, "fit_intercept": False},
    {"radius": 4.0, "loss": "hard-margin"},
    {"C": 1.0, "cap": 2.0},
    {"C": 2.0, "lower": 0.0},
    {"C": 3.0, "loss": "hard-margin"},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof"


def has_probes(path):
    return Certificate.from_file(path).tree[0] == checker.PROBE


@pytest.mark.parametrize(("has_heuristic", "threads"), [(True, 1), (True, 3), (False, 2)])
@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("norm", NORMS)
def test_probed_and_unprobed_trees_agree(norm, form, has_heuristic, threads, path, monkeypatch):
    seed = NORMS.index(norm) + 3 * FORMS.index(form) + 20 * has_heuristic
    X, y = generate("brooks-b", 30, 4, seed)
    X[:, 1] += seed % 2 * 5.0 * X[:, 0]  # for rotated axes
    problem = Problem(X, y, norm=norm, **form)
    with force_probing(0):
        expected = solve(problem).objective
    if not has_heuristic:
        switch_off_heuristic(monkeypatch)
    with force_probing(4):
        result = solve(problem, certificate=path, threads=threads)
    assert has_probes(path) or not has_heuristic  # no probe may succeed against a poor incumbent
    for value in (result.objective, result.lower_bound, verify(path, problem).lower_bound):
        assert value == pytest.approx(expected, rel=3e-6)


@pytest.fixture
def wide_problem():
    return Problem(*generate("brooks-b", 50, 8, 3), norm="l1", C=1.0, cap=2.0)


@pytest.mark.parametrize("threads", [1, 2])
def test_probes_with_subtrees_repeat_and_verify(wide_problem, threads, path, monkeypatch):
    subtree_node_counts, probe_rows = [], probing.Prober.probe_rows

    def count_nodes(prober, run, *arguments):
        start_node_count, result = run.node_count, probe_rows(prober, run, *arguments)
        subtree_node_counts.append(run.node_count - start_node_count)
        return result

    monkeypatch.setattr(probing.Prober, "probe_rows", count_nodes)
    with force_probing(3):
        expected = solve(wide_problem, threads=threads)
    with force_probing(3):
        result = solve(wide_problem, certificate=path, threads=threads)
    assert subtree_node_counts[0] == 0 < subtree_node_counts[1] < subtree_node_counts[2]
    assert (result.status, result.nodes) == ("optimal", expected.nodes)
    assert verify(path, wide_problem).lower_bound == pytest.approx(result.objective, rel=3e-6)


def test_abandoned_subtrees_leave_no_proof(wide_problem, path, monkeypatch):
    monkeypatch.setattr(probing, "MAX_SUBTREE_WORK", 1e4)
    with force_probing(4):
        result = solve(wide_problem, certificate=path, threads=1)
    assert verify(path, wide_problem).lower_bound == pytest.approx(result.objective, rel=3e-6)


@pytest.mark.parametrize("node_limit", [60, 300])
def test_subtrees_respect_the_node_limit(wide_problem, node_limit, path):
    with force_probing(10):
        result = solve(wide_problem, certificate=path, threads=2, node_limit=node_limit)
    assert result.status == "node_limit"
    assert result.nodes <= node_limit
    assert verify(path, wide_problem).lower_bound == pytest.approx(result.lower_bound, rel=3e-6)
