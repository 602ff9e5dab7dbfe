"""The overheads of a long search, as ratios to the plain search in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

lazy from distributed import Client, LocalCluster

from rampmip.bench.table_writer import write_table
from rampmip.generators import generate, to_dataframe
from rampmip.model.problem import Problem
from rampmip.model.result import Progress
from rampmip.solver.pipeline import solve
from rampmip.verification.verifier import verify

SEED = 7


def _create_problem(row_count: int, feature_count: int) -> Problem:
    return Problem(*generate("brooks-b", row_count, feature_count, SEED), radius=3.0)


def _time_solve(problem: Problem, **options: Any) -> float:
    result = solve(problem, **options)
    if result.status != "optimal":
        raise RuntimeError("the solve that was to be timed did not finish")
    return result.seconds


def _measure_verify_megabytes(certificate: Path, problem: Problem) -> float:
    """Return the peak resident memory of `rampmip verify`. Needs Linux."""
    data = certificate.with_suffix(".csv")
    write_table(data, to_dataframe(problem.X, problem.y))
    script = (
        "import sys, rampmip; rampmip.verify(*sys.argv[1:]);"
        "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, certificate, data])) / 1e3


def measure_certificates() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "proof")
        _time_solve(warm_up := _create_problem(200, 6), certificate=path)
        verify(path, warm_up)
        for size in ((500, 5), (2000, 7), (800, 8), (300, 9)):
            problem = _create_problem(*size)
            plain, writing = _time_solve(problem), _time_solve(problem, certificate=path)
            start_time = time.perf_counter()
            is_valid = verify(path, problem).valid
            checking = time.perf_counter() - start_time
            yield (
                f"{size}: solve {plain:.2f} s, writing adds {writing / plain - 1:.0%}, "
                f"{path.stat().st_size / 1e6:.1f} MB, valid {is_valid} in {checking:.1f} s "
                f"({checking / plain:.1f} solves) and "
                f"{_measure_verify_megabytes(path, problem):.0f} MB"
            )


def measure_threads() -> Iterator[str]:
    one, two = (_time_solve(_create_problem(500, 8), threads=count) for count in (1, 2))
    yield f"one thread {one:.1f} s, two {two:.1f} s, {one / two:.2f} times as fast"


def measure_checkpoints() -> Iterator[str]:
    """The same work on an unsolved problem, saved six times as often as by default."""
    problem = _create_problem(500, 12)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "checkpoint")
        plain = solve(problem, work_limit=40).seconds
        saving = solve(problem, work_limit=40, checkpoint=path, checkpoint_interval=10).seconds
        yield (
            f"plain {plain:.1f} s, with checkpoints {saving:.1f} s ({saving / plain - 1:+.1%}), "
            f"{path.stat().st_size / 1e6:.0f} MB"
        )


def measure_cluster() -> Iterator[str]:
    seconds = []
    for worker_count in (1, 2):
        local = LocalCluster(
            n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with local, Client(local) as client:
            _time_solve(_create_problem(100, 5), cluster=client)  # loads the kernels on the workers
            seconds.append(_time_solve(_create_problem(500, 8), cluster=client))
    one, two = seconds
    yield f"one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f} times as fast"


def measure_memory() -> Iterator[str]:
    """Resident memory, minute by minute, over five minutes on one thread. Needs Linux."""
    peaks: dict[int, float] = {}

    def record_memory(progress: Progress) -> None:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        minute = int(progress.seconds // 60)
        peaks[minute] = max(peaks.get(minute, 0.0), pages * os.sysconf("SC_PAGE_SIZE") / 1e6)

    result = solve(_create_problem(500, 12), time_limit=300, threads=1, progress=record_memory)
    yield f"{result.status} after {result.nodes:,} nodes, gap {result.gap:.0%}"
    yield "MB by minute: " + " ".join(f"{peak:.0f}" for peak in peaks.values())


MEASUREMENTS: dict[str, Callable[[], Iterator[str]]] = {
    "certificates": measure_certificates,
    "threads": measure_threads,
    "checkpoints": measure_checkpoints,
    "cluster": measure_cluster,
    "memory": measure_memory,
}
