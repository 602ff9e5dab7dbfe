"""What runs the tasks of a round, and its implementation with threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from rampmip.model.presolve import PresolvedProblem
from rampmip.model.signed_rows import SignedRows
from rampmip.model.state import SolveState
from rampmip.tree.tasks.task import Task, TaskResult
from rampmip.tree.tasks.worker import Worker
lazy from rampmip.tree.zero_one.worker import ZeroOneWorker

type SearchProblem = PresolvedProblem | SignedRows


def create_worker(presolved: SearchProblem) -> Worker | ZeroOneWorker:
    """Return a worker for the tasks of `presolved`."""
    return ZeroOneWorker(presolved) if isinstance(presolved, SignedRows) else Worker(presolved)


def compute_min_task_work(presolved: SearchProblem) -> float:
    """Resuming a node that a task left open costs a pass over all rows, so the minimum grows
    with the size of `presolved`."""
    return min(300.0 * presolved.columns.size, 2.5e8)


class Executor(Protocol):
    min_task_work: float
    max_task_work: float

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def run_tasks(
        self, tasks: list[Task], side_job: Callable[[], object] = bool
    ) -> list[TaskResult | None]:
        """Return a result for each of `tasks`, or None if it was abandoned, which leaves its
        nodes open. Unless the run is stopping, at least one task has a result. `side_job` is called
        on this thread, before the first task starts; the others may run meanwhile."""

    def close(self) -> None: ...


class ThreadExecutor:
    """Task k of every round goes to worker k, which makes a run deterministic.

    Args:
        run: Supplies the number of threads and the limits.
        presolved: The problem.
    """

    def __init__(self, run: SolveState, presolved: SearchProblem) -> None:
        self._run, self._presolved, self.size = run, presolved, run.options.thread_count
        self.min_task_work = compute_min_task_work(presolved)
        self.max_task_work = max(6e7, self.min_task_work)
        self._workers: dict[int, Worker | ZeroOneWorker] = {}
        self._pool = ThreadPoolExecutor(max(1, self.size - 1))

    def _run_task(self, index: int, task: Task) -> TaskResult:
        if index not in self._workers:
            self._workers[index] = create_worker(self._presolved)
        return self._workers[index].run_task(task)

    def run_tasks(
        self, tasks: list[Task], side_job: Callable[[], object] = bool
    ) -> list[TaskResult | None]:
        futures = [self._pool.submit(self._run_task, k, task) for k, task in enumerate(tasks) if k]
        side_job()

        def collect_results() -> list[TaskResult | None]:
            return [self._run_task(0, tasks[0]), *(future.result() for future in futures)]

        return self._run.call_interruptibly(collect_results) or [None] * len(tasks)

    def close(self) -> None:
        self._pool.shutdown(wait=False)
