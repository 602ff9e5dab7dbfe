"""The process in which methods run, so that a crash or a hang costs one run.

The harness pickles each request to standard input: a `Call`, or a `MethodReference` that is only
loaded. The replies are lines of JSON, `[kind, payload]`: "started" with the timeout, an
"incumbent" for each improvement that a generator yields, and "result" last.
"""

import faulthandler
import json
import math
import os
import pickle
import random
import sys
import traceback
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from rampmip.bench.calls import Call, MethodReference, bind_call, load_method
from rampmip.bench.method_results import MethodResult, Outcome, parse_return_value
from rampmip.bench.scoring import find_violation
from rampmip.heuristics import baseline
from rampmip.model.problem import Problem
lazy from rampmip.solver.pipeline import solve

ORPHAN_SECONDS = 5.0  # this long after a timeout, a live harness would have killed the process

type Send = Callable[[str, Any], None]


@cache
def _load_kernels() -> None:
    """Compile the package's own kernels, which no method's time should include."""
    problem = Problem([[0.0], [1.0], [2.0], [3.0]], [1, -1, 1, -1])
    baseline("hinge")(problem, 0)
    solve(problem, threads=1)


def _describe_exception(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _include_return_value(values: Iterator[Any]) -> Iterator[Any]:
    last_value = yield from values  # type: ignore[func-returns-value]
    if last_value is not None:
        yield last_value


def _stream_incumbents(
    values: Iterator[Any], problem: Problem, time_limit: float, start_time: float, send: Send
) -> MethodResult:
    """Send each feasible improvement. The return value describes the first rejected value, and is
    the run's result only if nothing was sent."""
    best_objective, previous, rejection, outcome = math.inf, None, None, Outcome.INVALID
    for value in _include_return_value(values):
        seconds = perf_counter() - start_time
        if seconds > time_limit:
            outcome = Outcome.TIMEOUT
            break
        result = parse_return_value(value, seconds)
        if previous == (previous := (result.coef, result.intercept)):
            continue
        if violation := find_violation(problem, result):
            rejection = rejection or violation
            continue
        coef = problem.round_inward(np.array(result.coef))
        objective = problem.objective(coef, result.intercept or 0.0)
        if objective < best_objective:
            best_objective = objective
            send("incumbent", vars(replace(result, trace=[[seconds, objective]])))
    seconds = min(perf_counter() - start_time, time_limit)
    if rejection:
        return MethodResult(rejection[0], seconds, f"a yielded value was rejected: {rejection[1]}")
    message = "" if best_objective < math.inf else f"nothing was yielded within {time_limit:g} s"
    return MethodResult(outcome, seconds, message)


def _execute_call(call: Call, send: Send) -> MethodResult:
    _load_kernels()
    start_time = None
    try:
        problem = deepcopy(call.problem)  # the method may modify call.problem
        function, timeout = bind_call(call)
        random.seed(call.seed)
        np.random.seed(call.seed % 2**32)  # noqa: NPY002 (for methods that use the global generator)
        faulthandler.dump_traceback_later(timeout + ORPHAN_SECONDS, exit=True, file=2)
        send("started", timeout)
        start_time = perf_counter()
        value = function()
        if isinstance(value, Iterator):
            return _stream_incumbents(value, problem, call.time_limit, start_time, send)
        return parse_return_value(value, perf_counter() - start_time)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        seconds = start_time and perf_counter() - start_time
        return MethodResult(Outcome.CRASHED, seconds, _describe_exception(error))
    finally:
        faulthandler.cancel_dump_traceback_later()


def _check_reference(reference: MethodReference) -> MethodResult:
    try:
        load_method(reference)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        return MethodResult(Outcome.CRASHED, message=f"{type(error).__name__}: {error}")
    return MethodResult(Outcome.OK)


def main() -> None:
    # The pipes are duplicated, so that a method which prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, 0)
    os.dup2(null_descriptor, 1)
    # Cached bytecode would hide an edit that keeps a module's size and second of modification.
    sys.dont_write_bytecode = True

    def send_reply(kind: str, payload: Any) -> None:
        print(json.dumps([kind, payload]), file=replies, flush=True)

    while requests.peek(1):
        request = pickle.load(requests)
        if isinstance(request, Call):
            send_reply("result", vars(_execute_call(request, send_reply)))
        else:
            send_reply("result", vars(_check_reference(request)))


if __name__ == "__main__":
    main()
