import json
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import distributed
import numpy as np
import pytest

from rampmip import InputError, Problem, solve, verify
from rampmip.generators import generate
from rampmip.tree.search import cluster as cluster_module
from rampmip.tree.search.executor import ThreadExecutor

PROBLEM = Problem(*generate("brooks-b", 100, 4, 0), radius=3)
INTRACTABLE = Problem(*generate("brooks-b", 400, 12, 0), radius=3)
LOOPBACK_FLAGS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def optimum():
    return pytest.approx(solve(PROBLEM).objective, rel=2e-6)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, started by the manual's commands. No client stays open."""
    # With no allowed failures, one lost worker has the effect that four have by default.
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    scheduler_file = tmp_path / "scheduler.json"
    with ExitStack() as resources:

        def start_process(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_FLAGS]
            command += ["--scheduler-file", scheduler_file]
            process = resources.enter_context(subprocess.Popen(command, env=environment))
            resources.callback(process.kill)
            return process

        scheduler = start_process("scheduler", "--port", "0")
        worker_flags = "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = [start_process("worker", *worker_flags) for _ in range(2)]
        while not scheduler_file.exists() and scheduler.poll() is None:
            time.sleep(0.05)
        with distributed.Client(scheduler_file=scheduler_file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def count_executed_tasks(cluster):
    with cluster_module.connect_to_cluster(cluster.address) as client:
        return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def signal_once(process, signal_number):
    """A progress callback that signals `process` after the first round."""
    pending = [signal_number]

    def send_signal(progress):
        if progress.nodes and pending:
            process.send_signal(pending.pop())

    return send_signal


def test_command_line_then_frozen_worker_then_frozen_scheduler(
    cluster, optimum, tmp_path, monkeypatch
):
    data = tmp_path / "data.csv"
    np.savetxt(data, np.column_stack([PROBLEM.X, PROBLEM.y]), delimiter=",")
    command = [sys.executable, "-m", "rampmip", "solve", data, "--radius", "3", "--json", "-q"]
    command += ["--scheduler", cluster.address, "--checkpoint", tmp_path / "first"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (json.loads(process.stdout)["objective"], process.stderr) == (optimum, "")
    assert min(count_executed_tasks(cluster)) > 0

    monkeypatch.setattr(cluster_module, "TASK_TIMEOUT", 0.5)
    for worker in cluster.workers:  # one of them holds the only copy of the problem
        freeze_worker = signal_once(worker, signal.SIGSTOP)
        result = solve(PROBLEM, cluster=cluster.address, progress=freeze_worker)
        worker.send_signal(signal.SIGCONT)
        assert (result.status, result.objective) == ("optimal", optimum)

    monkeypatch.setattr(cluster_module, "TASK_TIMEOUT", float("inf"))
    deadlines, checkpoint = [], tmp_path / "second"

    def freeze_scheduler(progress):
        if progress.nodes and not deadlines:
            cluster.scheduler.send_signal(signal.SIGSTOP)
            deadlines.append(time.monotonic() + 0.3)

    seconds_left = property(lambda _: min(deadlines, default=float("inf")) - time.monotonic())
    monkeypatch.setattr("rampmip.model.state.SolveState.seconds_left", seconds_left)
    result = solve(
        INTRACTABLE, cluster=cluster.address, checkpoint=checkpoint, progress=freeze_scheduler
    )
    monkeypatch.undo()
    assert result.status == "time_limit"
    resumed = solve(INTRACTABLE, checkpoint=checkpoint, work_limit=1e-9)
    assert resumed.lower_bound == result.lower_bound > 0


def test_killed_task_then_dead_scheduler(cluster, optimum, tmp_path, monkeypatch, caplog):
    paths = {"checkpoint": tmp_path / "state", "certificate": tmp_path / "proof"}
    submit_task, local_rounds = cluster_module.DaskExecutor._submit_task, []
    run_tasks = ThreadExecutor.run_tasks

    def submit_fatal_task_first(executor, task, address):
        if local_rounds:
            return submit_task(executor, task, address)
        future = executor._client.submit(os._exit, 1)
        return executor._start_request(executor._fetch_result(future))

    def record_local_round(executor, tasks, *side_job):
        local_rounds.append(tasks)
        return run_tasks(executor, tasks, *side_job)

    monkeypatch.setattr(cluster_module.DaskExecutor, "_submit_task", submit_fatal_task_first)
    monkeypatch.setattr(ThreadExecutor, "run_tasks", record_local_round)
    monkeypatch.setattr(cluster_module, "TASK_TIMEOUT", 120.0)
    caplog.set_level(logging.WARNING, "rampmip")
    assert solve(PROBLEM, cluster=cluster.address).objective == optimum
    assert len(local_rounds) == len(count_executed_tasks(cluster)) == 1
    assert "the cluster failed" not in caplog.text

    kill_scheduler = signal_once(cluster.scheduler, signal.SIGKILL)
    result = solve(PROBLEM, cluster=cluster.address, progress=kill_scheduler, **paths)
    assert (result.status, result.objective) == ("optimal", optimum)
    assert "the cluster failed" in caplog.text
    assert verify(paths["certificate"], PROBLEM).lower_bound == optimum
    assert solve(PROBLEM, **paths).nodes == 0

    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT", 0.2)
    with pytest.raises(InputError, match="cannot reach the Dask scheduler"):
        solve(PROBLEM, cluster=cluster.address)


def test_a_cluster_object_is_used_and_waited_for(optimum, monkeypatch):
    monkeypatch.setattr(ThreadExecutor, "run_tasks", lambda *_: pytest.fail("ran locally"))
    monkeypatch.setattr(cluster_module, "TASK_TIMEOUT", 120.0)
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=2,
        processes=False,
        dashboard_address=None,
        host="127.0.0.1",
        protocol="tcp",
    ) as local:
        result = solve(PROBLEM, cluster=local, time_limit=0.2)
        assert (result.status, result.nodes) == ("time_limit", 0)
        local.scale(1)
        assert solve(PROBLEM, cluster=local).objective == optimum
