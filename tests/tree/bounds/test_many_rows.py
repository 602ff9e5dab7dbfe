"""Scans of non-resident rows, tested on small data by lowering MAX_RESIDENT_ROWS."""

import numpy as np
import pytest

from rampmip import Problem, solve, verify
from rampmip.generators import generate
from rampmip.tree.nodes import workspace
from tests.switches import switch_off_heuristic

NORMS = ["l2", "l1", "linf"]
FORMS = [
    {"radius": 3.0},
    {"radius": 1.5, "cap": 2.0, "fit_intercept": False},
    {"C": 0.1, "cap": 2.0},
    {"C": 1.0, "lower": 0.0},
    {"C": 1.0, "loss": "hard-margin"},
]


@pytest.fixture
def set_max_resident_rows(monkeypatch):
    return lambda row_count: monkeypatch.setattr(workspace, "MAX_RESIDENT_ROWS", row_count)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("norm", NORMS)
def test_scanned_and_resident_rows_agree(norm, form, set_max_resident_rows, tmp_path, monkeypatch):
    seed = NORMS.index(norm) + 3 * FORMS.index(form)
    row_count = (101 if "loss" in form else 1_301) + seed
    weights = np.random.default_rng(seed).integers(1, 3, row_count)
    problem = Problem(
        *generate("brooks-b", row_count, 2, seed), norm=norm, sample_weight=weights, **form
    )
    resident = solve(problem).objective
    set_max_resident_rows(16)
    switch_off_heuristic(monkeypatch)
    result = solve(problem, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    proved = verify(tmp_path / "proof", problem, threads=1).lower_bound
    assert [result.objective, proved] == pytest.approx([resident] * 2, rel=3e-6)


def test_a_resumed_run_with_row_scans_is_certified(set_max_resident_rows, tmp_path):
    problem = Problem(*generate("flips", 1_205, 2, 3), radius=3)
    uninterrupted, results = solve(problem), []
    set_max_resident_rows(16)
    paths = {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}
    while not results or results[-1].status != "optimal":
        results.append(solve(problem, node_limit=uninterrupted.nodes // 3, **paths))
        proved = verify(paths["certificate"], problem, threads=1).lower_bound
        assert proved <= uninterrupted.objective
    assert len(results) > 1
    assert proved == pytest.approx(uninterrupted.objective, rel=3e-6)


def test_rows_sorted_by_class_at_the_real_threshold(set_max_resident_rows):
    X, y = generate("leverage", workspace.MAX_RESIDENT_ROWS + 3_001, 2, 0)
    order = np.argsort(y)
    problem = Problem(X[order], y[order], radius=3)
    scanned = solve(problem)
    set_max_resident_rows(10**6)
    assert scanned.status == "optimal"
    assert scanned.objective == pytest.approx(solve(problem).objective, rel=2e-6)
