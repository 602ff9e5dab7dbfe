import json
import math
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import rampmip
from rampmip import InputError, Problem
from rampmip.supports import engine
from rampmip.supports.policy import WORK_LIMITS, Method
from tests.supports.enumeration import (
    create_budget_problem,
    solve_each_subset,
    solve_without_budget,
)
from tests.switches import force_screening

FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint-v2-supports"


def create_table(row_count, feature_count, **options):
    """Three informative columns, and noise."""
    rng = np.random.default_rng(5)
    X = rng.normal(size=(row_count, feature_count)).round(2)
    return Problem(X, X[:, -3:].sum(axis=1) + rng.normal(size=row_count) > 0, **options)


@pytest.fixture(scope="module")
def table():
    problem = create_table(40, 7, radius=2.0, max_features=3)
    return problem, solve_each_subset(problem, solve_without_budget)


def assert_certified(problem, result, optimum, certificate):
    assert np.count_nonzero(result.coef) <= problem.max_features
    assert result.lower_bound <= optimum * (1 + 1e-7) + 1e-9
    assert result.objective >= optimum * (1 - 1e-7) - 1e-9
    verification = rampmip.verify(certificate, problem, threads=1)
    assert verification.valid, verification.reason
    assert verification.lower_bound == pytest.approx(result.lower_bound, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
@pytest.mark.parametrize("loss", ["ramp", "hard-margin"])
@pytest.mark.parametrize("form", ["radius", "C"])
def test_both_engines_agree_with_brute_force(norm, loss, form, tmp_path):
    seed = sum(map(ord, norm + loss + form))
    problem = create_budget_problem(seed, 5, 3, norm=norm, loss=loss, **{form: 1.5})
    optimum = solve_each_subset(problem)
    result = rampmip.solve(problem, threads=1, certificate=tmp_path / "proof")
    assert_certified(problem, result, optimum, tmp_path / "proof")
    for each in (result, rampmip.solve(problem, engine="mip")):
        assert (each.status, each.objective) == ("optimal", pytest.approx(optimum, 2e-6, 1e-9))
        assert problem.is_feasible(each.coef)


@pytest.mark.parametrize("method", Method)
@pytest.mark.parametrize("seed", range(4))
def test_each_screening_method_agrees_with_a_loop_over_subsets(method, seed, tmp_path):
    problem = create_budget_problem(seed, 24, 4, 2 + seed % 2)
    with force_screening(method):
        result = rampmip.solve(problem, threads=2, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    optimum = solve_each_subset(problem, solve_without_budget)
    assert_certified(problem, result, optimum, tmp_path / "proof")


def test_families_of_noise_features_are_pruned_whole(tmp_path):
    problem = create_table(30, 20, C=0.3, cap=4.0, norm="l1", max_features=4)
    result = rampmip.solve(problem, threads=1, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    assert (tmp_path / "proof").read_bytes().count(b'{"family"') < math.comb(20, 4) / 2
    assert_certified(problem, result, result.objective, tmp_path / "proof")


def test_large_budget_gives_a_feasible_predictor():
    problem = create_table(60, 50, radius=1.0, max_features=20)
    result = rampmip.solve(problem, threads=1, work_limit=0.02)
    assert np.count_nonzero(result.coef) == 20
    assert result.objective < rampmip.solve(problem.select_features([47, 48, 49])).objective


def test_run_repeats_exactly(table):
    first, second = (rampmip.solve(table[0], threads=2) for _ in range(2))
    assert (first.nodes, first.coef.tolist()) == (second.nodes, second.coef.tolist())


def test_stopped_run_certifies_the_bound_of_the_relaxation(table, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "FIRST_RELAXATION_WORK", 1.0)
    monkeypatch.setattr(engine, "RELAXATION_FRACTION", 8.0)
    problem, optimum = table
    result = rampmip.solve(problem, threads=1, work_limit=0.02, certificate=tmp_path / "proof")
    assert result.status == "node_limit"
    assert result.lower_bound > 0
    assert_certified(problem, result, optimum, tmp_path / "proof")


@pytest.mark.parametrize("node_limit", [1, 7, 300])
def test_node_limit_holds(table, node_limit, tmp_path):
    problem, optimum = table
    result = rampmip.solve(problem, node_limit=node_limit, certificate=tmp_path / "proof")
    assert (result.status, result.nodes) == ("node_limit", node_limit)
    assert_certified(problem, result, optimum, tmp_path / "proof")


def test_short_runs_resume_inside_a_support_and_end_with_a_certificate(tmp_path):
    problem = create_table(40, 4, radius=2.0, max_features=3)
    optimum = solve_each_subset(problem, solve_without_budget)
    files = {"checkpoint": tmp_path / "run.ckpt", "certificate": tmp_path / "proof"}
    bounds, has_nested_checkpoint = [], False
    for _ in range(100):
        result = rampmip.solve(problem, threads=1, node_limit=150, **files)
        bounds.append(result.lower_bound)
        has_nested_checkpoint |= (tmp_path / "run.ckpt.proof/support/search.ckpt").exists()
        if result.status == "optimal":
            break
    assert (result.status, has_nested_checkpoint, bounds) == ("optimal", True, sorted(bounds))
    assert_certified(problem, result, optimum, files["certificate"])
    assert not (tmp_path / "run.ckpt.proof/support").exists()
    assert rampmip.solve(problem, **files).nodes == 0


def test_full_solves_in_slices_leave_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "MIN_SLICE_WORK", 1.0)
    for method in Method:
        monkeypatch.setitem(WORK_LIMITS, method, 1.0)
    problem = create_table(30, 4, radius=2.0, max_features=3)
    result = rampmip.solve(problem, threads=1, certificate=tmp_path / "proof")
    assert (result.status, list(tmp_path.iterdir())) == ("optimal", [tmp_path / "proof"])
    optimum = solve_each_subset(problem, solve_without_budget)
    assert_certified(problem, result, optimum, tmp_path / "proof")


def test_signal_stops_the_run_and_saves_it(table, tmp_path):
    def interrupt_search(progress):
        if progress.nodes > 200 and progress.phase == "tree":
            signal.raise_signal(signal.SIGINT)

    (problem, optimum), checkpoint = table, tmp_path / "run.ckpt"
    stopped = rampmip.solve(problem, threads=1, checkpoint=checkpoint, progress=interrupt_search)
    resumed = rampmip.solve(problem, threads=1, checkpoint=checkpoint)
    assert (stopped.status, resumed.status) == ("interrupted", "optimal")
    assert stopped.remaining_seconds > resumed.remaining_seconds == 0
    assert resumed.objective == pytest.approx(optimum)


@pytest.fixture
def stored_run(tmp_path):
    """A stopped run of version 2: its problem, and the options that resume it."""
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    problem = rampmip.read_problem(tmp_path / "data.csv", radius=2.0, max_features=2)
    return problem, {"checkpoint": tmp_path / "run.ckpt", "certificate": tmp_path / "proof"}


def test_stored_checkpoint_resumes(stored_run):
    problem, files = stored_run
    result = rampmip.solve(problem, **files)
    assert result.status == "optimal"
    optimum = solve_each_subset(problem, solve_without_budget)
    assert_certified(problem, result, optimum, files["certificate"])


def test_unusable_checkpoint_is_refused(stored_run, tmp_path):
    problem, files = stored_run
    for max_features in (3, None):
        with pytest.raises(InputError, match="another problem"):
            rampmip.solve(problem.replace(max_features=max_features), **files)
    parts = tmp_path / "run.ckpt.proof" / "parts"
    parts.write_bytes(parts.read_bytes()[:-1])
    with pytest.raises(InputError, match="parts is corrupt"):
        rampmip.solve(problem, **files)
    shutil.rmtree(parts.parent)
    with pytest.raises(InputError, match="has no proof of the work so far"):
        rampmip.solve(problem, **files)

    arrays = dict(np.load(files["checkpoint"]))
    header = json.loads(arrays["header"].tobytes())
    header["supports"]["open_families"].append([[], 99])
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with files["checkpoint"].open("wb") as file:
        np.savez(file, **arrays)
    with pytest.raises(InputError, match="a family is out of range"):
        rampmip.solve(problem, **files)


def test_cluster_is_refused_by_name(table):
    with pytest.raises(InputError, match="max_features cannot be searched on a cluster"):
        rampmip.solve(table[0], cluster=object())
