"""Running many calls, in threads of this process or on a Dask cluster, by the same code."""

import queue
import secrets
import sys
import threading
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np

from rampmip.bench.calls import Call, MethodReference, MethodSource
from rampmip.bench.method_results import MethodResult
from rampmip.bench.worker import WorkerProcess
from rampmip.errors import InputError
from rampmip.model.problem import Problem

WARM_UP_ROW_COUNT = 6  # of each class
WARM_UP_TIME_LIMIT = 0.1  # seconds, for methods that run until their time_limit


def _create_warm_up_call(call: Call, timeout: float) -> Call:
    problem = call.problem
    rows = np.concatenate(
        [np.flatnonzero(problem.y == sign)[:WARM_UP_ROW_COUNT] for sign in (-1, 1)]
    )
    small = Problem(problem.X[rows], problem.y[rows], features=problem.features, **problem.settings)
    time_limit = min(call.time_limit, WARM_UP_TIME_LIMIT)
    return call._replace(problem=small, time_limit=time_limit, warm_up_timeout=timeout)


class _WorkerPool:
    """A session's worker processes under this process: one for each thread and each directory
    of methods, since two directories may hold different modules of the same name."""

    def __init__(self) -> None:
        self._workers: dict[tuple[int, str | None], WorkerProcess] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self._failed_warm_ups: set[MethodSource] = set()

    def _get_worker(self, source: MethodSource, search_path: list[str]) -> WorkerProcess:
        directory = source.directory if isinstance(source, MethodReference) else None
        key = threading.get_ident(), directory
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if key not in self._workers or not self._workers[key].is_alive:
                self._workers[key] = WorkerProcess(list(dict.fromkeys(sys.path + search_path)))
            return self._workers[key]

    def run_call(self, call: Call, warm_up_limit: float, search_path: list[str]) -> MethodResult:
        """An untimed call on a few rows comes first, to absorb imports and compilation."""
        worker, problem = self._get_worker(call.source, search_path), call.problem
        has_budget = problem.feature_budget is not None
        key = (call.source, problem.loss, problem.norm, problem.C is None, has_budget)
        if key not in worker.warm_up_keys and call.source not in self._failed_warm_ups:
            worker.warm_up_keys.add(key)
            worker.send_request(_create_warm_up_call(call, warm_up_limit))
            if not worker.is_alive:
                self._failed_warm_ups.add(call.source)
        return self._get_worker(call.source, search_path).send_request(call)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._workers:
                self._workers.popitem()[1].kill_process()


# A Dask task can find the processes of earlier tasks only through its worker's globals.
_POOLS: defaultdict[str, _WorkerPool] = defaultdict(_WorkerPool)
_POOLS_LOCK = threading.Lock()


def _get_pool(session_id: str) -> _WorkerPool:
    with _POOLS_LOCK:
        return _POOLS[session_id]


def _run_call(session_id: str, call: Call, *arguments: Any) -> MethodResult:
    return _get_pool(session_id).run_call(call, *arguments)


def _close_pool(session_id: str) -> None:
    _get_pool(session_id).close()


def _close_remote_pools(client: Any, session_id: str) -> None:
    with suppress(Exception):  # a lost cluster must not mask the error that reports it
        client.run(_close_pool, session_id, callback_timeout=10)


def run_calls(
    calls: Sequence[Call], warm_up_limit: float, jobs: int, client: Any
) -> Generator[tuple[int, MethodResult]]:
    """Yield each call's index and result, as they finish. Closing the generator cancels the rest.

    Args:
        calls: The timed calls.
        warm_up_limit: The timeout of each untimed first call, in seconds.
        jobs: The number of concurrent calls, if `client` is None.
        client: A Dask client, or None to run locally.
    """
    session_id = secrets.token_hex(8)
    completed: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
    with ExitStack() as cleanup:
        if client is None:
            submit = cleanup.enter_context(ThreadPoolExecutor(jobs)).submit
            cleanup.callback(_close_pool, session_id)
        else:
            submit = partial(client.submit, pure=False)
            cleanup.callback(_close_remote_pools, client, session_id)
        for index, call in enumerate(calls):
            future = submit(_run_call, session_id, call, warm_up_limit, sys.path)
            future.add_done_callback(lambda done, index=index: completed.put((index, done)))  # type: ignore[misc]
            cleanup.callback(_cancel_future, future)
        for _ in calls:
            index, future = completed.get()
            yield index, _get_result(future, is_remote=client is not None)


def _cancel_future(future: Any) -> None:
    if not future.done():
        future.cancel()


def _get_result(future: Any, is_remote: bool) -> MethodResult:
    try:
        return future.result()
    except Exception as error:  # Dask has many types for a lost scheduler or worker
        if not is_remote:
            raise
        raise InputError(
            f"the Dask cluster failed ({type(error).__name__}: {error}); "
            "--resume continues from the recorded runs"
        ) from error
