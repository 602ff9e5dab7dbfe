import errno
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from rampmip import InputError, Problem, solve, verify
from rampmip.generators import generate
from rampmip.tree.search.checkpoint import CheckpointFile
from rampmip.tree.search.engine import TreeEngine
from rampmip.tree.search.executor import ThreadExecutor
from rampmip.tree.search.proof_log import ProofLog
from rampmip.tree.search.restarts import RestartPolicy, TreeStart
from rampmip.tree.search.rounds import SearchState
from rampmip.tree.tasks.strategy import Strategy
from tests.switches import force_strategies

FIXTURES = Path(__file__).parents[2] / "fixtures"
FIXTURE_OPTIONS = {
    "checkpoint-v2-partition": {"C": 2.0, "cap": 2.0},
    "checkpoint-v2-conflicts": {"C": 0.5, "loss": "hard-margin"},
    "checkpoint-v1": {"norm": "l1", "C": 2},
    "checkpoint-v1-probes": {"norm": "l1", "C": 1, "cap": 2},
    "checkpoint-v1-groups": {"norm": "l1", "radius": 6, "fit_intercept": False},
    "checkpoint-v2": {"norm": "l1", "C": 1, "cap": 2},
    "checkpoint-v2-vertices": {"C": 1, "cap": 2},
}
PROBLEM = Problem(*generate("brooks-b", 120, 5, 0), radius=3)


@pytest.fixture(scope="module")
def optimum():
    return pytest.approx(solve(PROBLEM).objective, rel=2e-6)


@pytest.fixture
def paths(tmp_path):
    return {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}


@pytest.mark.parametrize("form", [{"radius": 3}, {"C": 1, "norm": "linf"}, {"C": 5, "cap": 2}])
def test_runs_in_parts_end_in_one_certificate(form, paths):
    X, y = generate("brooks-b", 80, 4, 1)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    problem = Problem(X, y, **form)
    uninterrupted, parts = solve(problem), []
    while not parts or parts[-1].status != "optimal":
        threads = 1 + len(parts) % 3
        parts.append(solve(problem, node_limit=uninterrupted.nodes // 4, threads=threads, **paths))
        assert verify(paths["certificate"], problem).lower_bound <= uninterrupted.objective
    assert 2 < len(parts) < 20  # a limit may cut short the probing that the whole run had
    verification = verify(paths["certificate"], problem)
    assert verification.lower_bound == pytest.approx(uninterrupted.objective, rel=2e-6)
    assert solve(problem, **paths).nodes == 0


def test_a_run_killed_at_random_times_ends_in_a_certificate(optimum, paths, tmp_path):
    data = tmp_path / "data.csv"
    np.savetxt(data, np.column_stack([PROBLEM.X, PROBLEM.y]), delimiter=",")
    command = [sys.executable, "-m", "rampmip", "solve", data, "--radius", "3", "--json"]
    command += ["--checkpoint", paths["checkpoint"], "--certificate", paths["certificate"]]
    command += ["--checkpoint-interval", "1e-3", "--threads", "1"]
    generator, kill_count = random.Random(0), 0
    for _ in range(4):
        before = paths["checkpoint"].exists() and paths["checkpoint"].stat().st_mtime_ns
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and before == (
                paths["checkpoint"].exists() and paths["checkpoint"].stat().st_mtime_ns
            ):
                time.sleep(0.001)
            time.sleep(generator.uniform(0, 0.03))
            process.kill()
        kill_count += process.returncode < 0
    assert kill_count
    assert json.loads(subprocess.check_output(command))["objective"] == optimum
    assert verify(paths["certificate"], data).lower_bound == optimum


def copy_fixture(name, directory):
    """The fixture's problem, with its files copied to `directory`."""
    shutil.copytree(FIXTURES / name, directory, dirs_exist_ok=True)
    table = np.loadtxt(directory / "data.csv", delimiter=",")
    return Problem(table[:, :-1], table[:, -1], **FIXTURE_OPTIONS[name])


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths}


def flip_bit(path, generator):
    content = bytearray(path.read_bytes())
    content[generator.randrange(len(content))] ^= 1 << generator.randrange(8)
    path.write_bytes(content)


@pytest.mark.parametrize("name", FIXTURE_OPTIONS)
def test_a_stored_checkpoint_resumes_to_a_certificate(name, paths, tmp_path):
    problem = copy_fixture(name, tmp_path)
    first = solve(problem, work_limit=1e-9, **paths)  # searches nothing
    assert (first.nodes, first.status) == (0, "node_limit")
    assert verify(paths["certificate"], problem).lower_bound == pytest.approx(first.lower_bound)
    assert first.lower_bound > 0
    result = solve(problem, **paths)
    assert (result.status, result.write_errors) == ("optimal", ())
    expected = pytest.approx(solve(problem, engine="mip").objective, rel=2e-6)
    assert verify(paths["certificate"], problem).lower_bound == expected


@pytest.mark.parametrize("file_name", ["text", "replacements"])
@pytest.mark.parametrize("fault", ["bit", "truncated", "missing"])
def test_a_corrupt_proof_file_is_refused_by_name(file_name, fault, paths, tmp_path):
    problem, path = copy_fixture("checkpoint-v2", tmp_path), tmp_path / "state.proof" / file_name
    if fault == "bit":
        flip_bit(path, random.Random(0))
    elif fault == "truncated":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        path.unlink()
    before = read_files(tmp_path)
    with pytest.raises(InputError, match=re.escape(str(path))):
        solve(problem, progress=pytest.fail, **paths)
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("file_name", ["text", "replacements"])
def test_a_corrupt_version_1_proof_gives_an_error_or_a_valid_certificate(
    file_name, paths, tmp_path
):
    generator, error_count = random.Random(0), 0
    for _ in range(20):
        problem = copy_fixture("checkpoint-v1", tmp_path)
        paths["certificate"].unlink(missing_ok=True)
        for _ in range(3):
            flip_bit(tmp_path / "state.proof" / file_name, generator)
        try:
            solve(problem, node_limit=1, checkpoint=paths["checkpoint"])  # saves version 2
            errors = solve(problem, **paths).write_errors
        except InputError as error:
            errors = [str(error)]
        if errors:
            error_count += 1
            assert re.search(r"state\.proof\S* is corrupt", errors[0])
            assert not paths["certificate"].exists()
        else:
            assert verify(paths["certificate"], problem).valid
    assert error_count > 5


@pytest.mark.parametrize("name", ["checkpoint-v1-probes", "checkpoint-v2"])
def test_a_flipped_bit_in_a_checkpoint_is_refused_or_harmless(name, tmp_path):
    file, generator = (
        CheckpointFile(tmp_path / "state", copy_fixture(name, tmp_path)),
        random.Random(0),
    )
    expected, content = file.load_checkpoint(), file.path.read_bytes()
    for _ in range(300):
        file.path.write_bytes(content)
        flip_bit(file.path, generator)
        try:
            checkpoint = file.load_checkpoint()
        except InputError as error:
            assert str(file.path) in str(error)
            continue
        if "v1" in name and checkpoint.reductions.probed_lower_bounds is None:
            # An optional array is missing from the ZIP directory, which only weakens the bounds.
            checkpoint = checkpoint._replace(reductions=expected.reductions)
        np.testing.assert_equal(checkpoint, expected)


@pytest.mark.parametrize(
    ("name", "array_name", "corrupt"),
    [
        ("checkpoint-v2", "probed_lower_bounds", lambda array: array[1:]),
        ("checkpoint-v2", "node_data", lambda array: array[:, 1:]),
        ("checkpoint-v2", "fixed_rows", lambda array: array + 21),
        ("checkpoint-v1-groups", "coordinates", lambda array: array + 7),
    ],
)
def test_an_array_that_does_not_fit_is_refused(name, array_name, corrupt, paths, tmp_path):
    problem = copy_fixture(name, tmp_path)
    with np.load(paths["checkpoint"]) as archive:
        arrays = dict(archive) | {array_name: corrupt(archive[array_name])}
    with paths["checkpoint"].open("wb") as file:
        np.savez(file, **arrays)
    with pytest.raises(InputError, match=array_name):
        solve(problem, **paths)


def test_an_unreadable_checkpoint_is_not_taken_for_an_absent_one(paths, tmp_path, monkeypatch):
    problem = copy_fixture("checkpoint-v2", tmp_path)
    before, open_path = read_files(tmp_path), Path.open

    def fail_on_checkpoint(path, *arguments, **keywords):
        if path == paths["checkpoint"]:
            raise OSError(errno.ESTALE, "Stale file handle")
        return open_path(path, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Stale file handle"):
        patch.setattr(Path, "open", fail_on_checkpoint)
        solve(problem, **paths)
    assert read_files(tmp_path) == before


def test_a_proof_that_changes_during_the_run_gives_no_certificate(paths, tmp_path):
    def corrupt_log(progress):
        if progress.phase == "certificate":
            flip_bit(tmp_path / "state.proof" / "replacements", random.Random(0))

    result = solve(PROBLEM, node_limit=200, progress=corrupt_log, **paths)
    assert "replacements is corrupt" in result.write_errors[0]
    assert not paths["certificate"].exists()


def test_the_bound_of_a_discarded_tree_is_kept_and_certified(paths, monkeypatch):
    problem = Problem(*generate("brooks-b", 30, 3, 0), radius=3)
    bounds = []

    def restart_once(policy, search):
        if not bounds:
            bounds.append(search.lower_bound)
            return TreeStart(SearchState(Strategy.BOXES))

    def stop_after_restart(engine):
        return not bounds

    with monkeypatch.context() as patch:
        patch.setattr("rampmip.tree.search.executor.compute_min_task_work", lambda _: 0.0)
        patch.setattr("rampmip.tree.search.rounds.SERIAL_WORK", 2e4)
        patch.setattr(RestartPolicy, "propose_restart", restart_once)
        patch.setattr(TreeEngine, "_should_continue", property(stop_after_restart))
        solve(problem, **paths)
    assert len(np.load(paths["checkpoint"])["node_data"]) == 1
    assert verify(paths["certificate"], problem).lower_bound == pytest.approx(bounds[0])
    result = solve(problem, node_limit=1, **paths)
    assert [progress.lower_bound for progress in result.trace] == bounds * len(result.trace)
    assert verify(paths["certificate"], problem).lower_bound == pytest.approx(bounds[0])
    assert bounds[0] > 0
    result = solve(problem, **paths)
    assert verify(paths["certificate"], problem).lower_bound == pytest.approx(
        result.objective, 2e-6
    )


def test_children_with_weaker_proofs_do_not_lower_the_certified_bound(paths, monkeypatch):
    expected, run_tasks = (
        solve(PROBLEM, node_limit=300, **paths).lower_bound,
        ThreadExecutor.run_tasks,
    )

    def return_weak_children(executor, *arguments):
        results = run_tasks(executor, *arguments)
        for result in results:
            result.open_nodes.bounds[:] = 0.0
            result.proof[:] = 255  # a certificate that used these bytes would be rejected
        return results

    monkeypatch.setattr(ThreadExecutor, "run_tasks", return_weak_children)
    for _ in range(2):
        assert solve(PROBLEM, node_limit=5, **paths).lower_bound == expected > 0
        assert verify(paths["certificate"], PROBLEM).lower_bound == pytest.approx(expected)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (PROBLEM.replace(radius=2), {}, "another problem"),
        (Problem(PROBLEM.X + 1e-9, PROBLEM.y, radius=3), {}, "another problem"),
        (PROBLEM, {"gap": 1e-8}, "pass gap >= 1e-06"),
        (PROBLEM, {"certificate": "proof"}, "no proof of the work so far"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_not_modified(
    problem, options, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    solve(PROBLEM, node_limit=100, checkpoint="state")
    before = Path("state").read_bytes()
    with pytest.raises(InputError, match=message):
        solve(problem, checkpoint="state", **options)
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize("corrupt", [lambda b: b[:-40], lambda b: b"a,b\n1,2\n", lambda b: b""])
def test_another_file_is_not_overwritten(corrupt, tmp_path):
    path = tmp_path / "state"
    solve(PROBLEM, node_limit=100, checkpoint=path)
    path.write_bytes(corrupt_content := corrupt(path.read_bytes()))
    with pytest.raises(InputError, match="not a readable checkpoint"):
        solve(PROBLEM, checkpoint=path)
    assert path.read_bytes() == corrupt_content


def test_with_no_interval_a_checkpoint_is_still_saved_at_the_end(optimum, tmp_path):
    assert solve(PROBLEM, checkpoint=tmp_path / "state", checkpoint_interval=None).nodes > 0
    resumed = solve(PROBLEM, checkpoint=tmp_path / "state")
    assert (resumed.objective, resumed.nodes) == (optimum, 0)


def test_a_checkpoint_serves_one_run_at_a_time(tmp_path):
    def start_second_run(_):
        solve(PROBLEM, checkpoint=tmp_path / "state")

    with pytest.raises(InputError, match="another run is using"):
        solve(PROBLEM, checkpoint=tmp_path / "state", progress=start_second_run)


@pytest.mark.parametrize("option", ["checkpoint", "certificate"])
def test_an_unwritable_path_is_refused_before_the_search(option, tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        solve(PROBLEM, progress=pytest.fail, **{option: tmp_path / "absent" / "file"})


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_keeps_the_result_and_the_last_checkpoint(optimum, paths, monkeypatch):
    solve(PROBLEM, node_limit=500, **paths)
    before, append = [path.read_bytes() for path in paths.values()], ProofLog.append_result
    with Path("/dev/full").open("wb", buffering=0) as full, monkeypatch.context() as patch:

        def append_to_full_disk(log, *arguments):
            log._files[1] = full
            return append(log, *arguments)

        patch.setattr(ProofLog, "append_result", append_to_full_disk)
        result = solve(PROBLEM, **paths)
    assert result.status == "interrupted"
    assert result.lower_bound <= optimum.expected
    assert all(os.strerror(errno.ENOSPC) in message for message in result.write_errors)
    assert len(result.write_errors) == 2
    assert [path.read_bytes() for path in paths.values()] == before
    solve(PROBLEM, **paths)
    assert verify(paths["certificate"], PROBLEM).lower_bound == optimum


@pytest.mark.parametrize("form", [{"radius": 3}, {"C": 1, "cap": 2, "norm": "l1"}])
@pytest.mark.parametrize("factor", [1 - 1e-15, 1 + 1e-15])
def test_a_vertex_tree_resumes_with_other_rounding_errors(form, factor, paths, monkeypatch):
    """Another machine's LAPACK derives a slightly different root box from the same axes."""
    problem, invert_matrix = Problem(*generate("brooks-b", 60, 3, 0), **form), np.linalg.inv
    with force_strategies("vertices"):
        assert solve(problem, node_limit=100, **paths).status == "node_limit"
        monkeypatch.setattr(np.linalg, "inv", lambda matrix: factor * invert_matrix(matrix))
        result = solve(problem, **paths)
    verification = verify(paths["certificate"], problem)
    assert verification.valid, verification.reason
    assert verification.lower_bound == pytest.approx(result.objective, rel=2e-6)
