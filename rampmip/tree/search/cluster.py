"""Running the tree search's tasks on a Dask cluster.

Dask's blocking calls have no timeout, so every request here is a coroutine on the client's event
loop, and the search waits for it only as long as its own limits allow.
"""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

lazy import distributed

from rampmip.errors import InputError
from rampmip.model.state import POLL_INTERVAL, SolveState
from rampmip.tree.search.executor import SearchProblem, ThreadExecutor, create_worker
from rampmip.tree.tasks.task import Task, TaskResult

CONNECT_TIMEOUT, CLOSE_TIMEOUT = 10.0, 0.3  # seconds
TASK_TIMEOUT = 10.0  # seconds, at first; a task takes about one

_logger = logging.getLogger(__name__)
_thread_state = threading.local()


@contextmanager
def connect_to_cluster(cluster: Any) -> Iterator[Any]:
    """Yield a Dask client for `cluster`: a client, a cluster object or a scheduler's address."""
    try:
        is_client = isinstance(cluster, distributed.Client)
    except ImportError as error:
        raise InputError(
            "a cluster needs Dask: install rampmip with the extra [cluster]"
        ) from error
    if is_client:
        yield cluster
        return
    try:
        client = distributed.Client(cluster, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {cluster}: {error}") from error
    try:
        yield client
    finally:
        # With an unresponsive scheduler, closing times out or logs a traceback.
        with suppress(OSError), distributed.utils.silence_logging_cmgr(logging.CRITICAL + 1):
            client.close(timeout=CLOSE_TIMEOUT)


def _share_problem(presolved: SearchProblem) -> SearchProblem:
    """The problem as a task's result, which Dask can recompute if its worker is lost."""
    return presolved


def _run_task(search_id: str, presolved: SearchProblem, task: Task) -> TaskResult:
    if getattr(_thread_state, "search_id", None) != search_id:
        _thread_state.search_id, _thread_state.worker = search_id, create_worker(presolved)
    # The task's arrays may arrive read-only, which would compile the kernels again.
    result: TaskResult = _thread_state.worker.run_task(deepcopy(task))
    return result


class DaskExecutor:
    """One task per worker thread and round.

    A worker whose task times out gets no other until that task ends. A round in which the
    cluster returns nothing runs on this process's threads, and so does every round after the
    cluster has failed.

    Args:
        run: Supplies the limits.
        presolved: The problem.
        client: A connected Dask client.
    """

    max_task_work = 1e9

    def __init__(self, run: SolveState, presolved: SearchProblem, client: Any) -> None:
        self._run, self._presolved, self._client = run, presolved, client
        self._local = ThreadExecutor(run, presolved)
        self.min_task_work = self._local.min_task_work
        self._search_id = uuid.uuid4().hex
        self._shared_problem: Any = None
        self._timeout, self._has_failed = TASK_TIMEOUT, False
        self._thread_counts: dict[str, int] = {}  # by worker address
        self._thread_count_request: Future[Any] | None = None
        self._overdue_requests: dict[Future[Any], str] = {}  # with their workers' addresses

    @contextmanager
    def _catch_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask raises plain Exception too, and so can a worker
            self._has_failed = True
            _logger.warning("the cluster failed (%r); continuing in this process", error)

    def _start_request(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    async def _fetch_thread_counts(self) -> dict[str, int]:
        return await self._client.nthreads()

    async def _fetch_result(self, future: Any) -> TaskResult | None:
        # Waiting in `gather` instead would log a traceback if this request were cancelled.
        if isinstance(await future.exception(), distributed.KilledWorker):
            self._shared_problem = None  # it may be the task that Dask abandoned
            return None
        return await self._client.gather(future)

    def _update_thread_counts(self) -> None:
        """Take the scheduler's latest reply, if there is one, and ask again."""
        if self._thread_count_request is not None:
            if not self._thread_count_request.done():
                return
            self._thread_counts = self._thread_count_request.result()
        self._thread_count_request = self._start_request(self._fetch_thread_counts())

    def _list_idle_threads(self) -> list[str]:
        """A worker's address for each thread that can take a task."""
        self._overdue_requests = {r: a for r, a in self._overdue_requests.items() if not r.done()}
        busy = set(self._overdue_requests.values())
        return [
            a for a, count in self._thread_counts.items() if a not in busy for _ in range(count)
        ]

    @property
    def size(self) -> int:
        return (0 if self._has_failed else len(self._list_idle_threads())) or self._local.size

    def _submit_task(self, task: Task, address: str) -> Future[Any]:
        # Naming a worker for each task stops Dask from queueing them all beside the problem.
        options = {"pure": False, "workers": [address], "allow_other_workers": True}
        problem = self._shared_problem
        if problem is None:
            problem = self._client.submit(_share_problem, self._presolved, **options)
            self._shared_problem = problem
        future = self._client.submit(_run_task, self._search_id, problem, task, **options)
        return self._start_request(self._fetch_result(future))

    def _run_remotely(self, tasks: list[Task]) -> list[TaskResult | None]:
        """Results for the first of `tasks`: as many as there are idle threads."""
        self._update_thread_counts()
        while not (self._thread_counts or self._run.get_stop_status()):
            time.sleep(POLL_INTERVAL)
            self._update_thread_counts()
        requests = {
            self._submit_task(task, address): address
            for task, address in zip(tasks, self._list_idle_threads(), strict=False)
        }
        deadline, pending = time.monotonic() + self._timeout, set(requests)
        while pending and time.monotonic() < deadline and not self._run.get_stop_status():
            pending = wait(pending, POLL_INTERVAL).not_done
        self._overdue_requests |= {request: requests[request] for request in pending}
        if pending and len(pending) == len(requests):
            self._timeout *= 2.0  # the cluster may be slow rather than frozen
            self._shared_problem = None  # its only copy may be on a frozen worker
        return [None if request in pending else request.result() for request in requests]

    def run_tasks(
        self, tasks: list[Task], side_job: Callable[[], object] = bool
    ) -> list[TaskResult | None]:
        side_job()
        results: list[TaskResult | None] = []
        if not self._has_failed:
            with self._catch_failure():
                results = self._run_remotely(tasks)
        if not (any(results) or self._run.get_stop_status()):
            max_work, local_tasks = self._local.max_task_work, tasks[: self._local.size]
            results = self._local.run_tasks(
                [task._replace(work_limit=min(task.work_limit, max_work)) for task in local_tasks]
            )
        return results + [None] * (len(tasks) - len(results))

    def close(self) -> None:
        for request in filter(None, [*self._overdue_requests, self._thread_count_request]):
            request.cancel()
        self._shared_problem = None  # Dask releases a future with its last reference
        self._local.close()
