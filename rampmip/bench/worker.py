"""The harness's end of a worker process: start it, time it, and kill it."""

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from rampmip.bench.calls import Call, MethodReference
from rampmip.bench.method_results import MethodResult, Outcome

STARTUP_TIMEOUT = 900.0  # seconds, for imports and the one-off compilation of the kernels
REPLY_LATENCY = 0.25  # seconds, for a result that was in time to reach the harness
TRACE_RESOLUTION = 1.01  # a trace keeps about one incumbent for each such factor in time
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class WorkerProcess:
    """One child process. `subprocess` starts it because Dask's workers, being daemons, may not
    use `multiprocessing`, and because users' scripts then need no `__main__` guard.

    Args:
        search_path: The child's module search path.
    """

    def __init__(self, search_path: list[str]) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "rampmip.bench.worker_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(search_path)},
            start_new_session=True,  # its own process group, so that a kill reaches its children
        )
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read_replies, daemon=True).start()
        self.is_alive = True
        self.warm_up_keys: set[tuple[Any, ...]] = set()

    def _read_replies(self) -> None:
        with self._process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):  # a kill may truncate the last line
                    self._replies.put(json.loads(line))
        self._replies.put(("exited", None))

    def send_request(self, request: Call | MethodReference) -> MethodResult:
        """Run a call, or load a reference. A generator's best incumbent is the result, even if
        the generator then hangs or crashes."""
        with suppress(OSError, ValueError):  # a dead child shows as the reply "exited"
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
        timeout, start_time = STARTUP_TIMEOUT, monotonic()
        incumbent: dict[str, Any] | None = None
        trace: list[list[float]] = []
        while True:
            kind, payload = self._receive_reply(start_time + timeout + REPLY_LATENCY)
            if kind == "started":
                timeout, start_time = payload, monotonic()
            elif kind == "incumbent":
                incumbent = payload
                if len(trace) > 1 and trace[-1][0] < TRACE_RESOLUTION * trace[-2][0]:
                    trace.pop()
                trace += payload["trace"]
            else:
                break
        result = self._create_result(kind, payload)
        if not isinstance(request, Call):
            return result
        if incumbent is not None:
            seconds = min(result.seconds or monotonic() - start_time, request.time_limit)
            best = MethodResult(**incumbent)
            return replace(best, seconds=seconds, message=result.message, trace=trace)
        if kind == "timeout" or (result.seconds or 0.0) > timeout:
            message = f"no result within {request.time_limit:g} s"
            return MethodResult(Outcome.TIMEOUT, request.time_limit, message)
        return result

    def _receive_reply(self, deadline: float) -> tuple[str, Any]:
        try:
            return self._replies.get(timeout=max(0.0, deadline - monotonic()))
        except queue.Empty:
            return "timeout", None

    def _create_result(self, kind: str, payload: Any) -> MethodResult:
        if kind == "result":
            return MethodResult(**payload)
        self.kill_process()
        if kind == "timeout":
            return MethodResult(Outcome.TIMEOUT)
        code = self._process.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return MethodResult(Outcome.CRASHED, message=f"the process died: {cause}")

    def kill_process(self) -> None:
        if not self.is_alive:
            return
        self.is_alive = False
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
