"""The state that every phase of a solve shares: incumbent, bound, limits and progress."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.files import PathLike, report_write_errors
from rampmip.model.options import Options
from rampmip.model.problem import Predictor, Problem
from rampmip.model.result import Progress, Result, Status
from rampmip.model.tolerances import BOUND_CONFLICT_TOLERANCE, compute_absolute_gap

WORK_PER_UNIT = 1e9  # kernels count work in rough nanoseconds
STOP_SIGNALS = tuple(
    each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")
)
LARGE_CELL_COUNT = 200_000  # from here on, one step of a solve can take a noticeable time
POLL_INTERVAL = 0.05  # seconds between checks of the limits while waiting
GRACE_PERIOD = 0.2  # seconds past the time limit after which a step is abandoned


def create_constant_classifier(problem: Problem) -> Predictor:
    """Return a feasible predictor of the majority class of `problem`: a run's first incumbent."""
    sign = 1.0 if problem.weights @ problem.y >= 0.0 else -1.0
    intercept = sign * problem.margin if problem.fit_intercept else 0.0
    return Predictor(problem.regulariser.min_norm_coef, intercept)


def _call_in_daemon_thread[T](function: Callable[[], T]) -> Future[T]:
    """Start `function`. Unlike an executor's thread, its thread does not delay the exit."""
    future: Future[T] = Future()

    def set_outcome() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=set_outcome, daemon=True).start()
    return future


class SolveState:
    """Engines submit predictors and bounds here, and the status follows from those.

    Args:
        problem: What is solved.
        options: The limits, which count from this object's creation.
    """

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem = problem
        self.options = options
        self.lower_bound = 0.0
        self.objective_limit = math.inf  # attained elsewhere; see `apply_objective_limit`
        self.node_count = 0
        self.work = 0.0
        self.remaining_work: float | None = None  # a deterministic forecast; None while unknown
        self.remaining_seconds: float | None = None  # for display only: it depends on the clock
        self.stop_status: Status | None = None  # by a signal, a failed write or the memory limit
        self.write_errors: list[str] = []
        self._start_time = time.perf_counter()
        self._checkpoint_seconds = 0.0  # when the last save ended
        self._trace: list[Progress] = []
        self.is_large = problem.X.size >= LARGE_CELL_COUNT
        self.absolute_gap = compute_absolute_gap(options.gap, problem.loss_scale)
        self.incumbent = create_constant_classifier(problem)
        self.objective = problem.objective(*self.incumbent)

    def try_solution(self, coef: Floats, intercept: float) -> float:
        """Return the objective of (`coef`, `intercept`) made feasible; keep it if it is best."""
        if not (np.isfinite(coef).all() and math.isfinite(intercept)):
            return math.inf
        predictor = Predictor(self.problem.round_inward(coef), float(intercept) + 0.0)
        objective = self.problem.objective(*predictor)
        if objective < self.objective:
            self.objective, self.incumbent = objective, predictor
        return objective

    def apply_objective_limit(self) -> None:
        """From now on accept only predictors below `objective_limit`, and prove no more than that.
        `incumbent` remains a hint for the search, and may not attain `objective`."""
        self.objective = min(self.objective, self.objective_limit)

    def update_lower_bound(self, lower_bound: float) -> None:
        """Record a proved `lower_bound`, unless a higher one is known."""
        self.lower_bound = max(self.lower_bound, lower_bound)

    def compute_gap_tolerance(self, objective: float) -> float:
        """How far below `objective` a bound may be and still close the gap."""
        return max(self.options.gap * objective, self.absolute_gap)

    @property
    def is_gap_closed(self) -> bool:
        return self.is_proved_by(self._valid_lower_bound)

    def is_proved_by(self, lower_bound: float) -> bool:
        """Whether `lower_bound` is within the gap of `objective`."""
        return self.objective - lower_bound <= self.compute_gap_tolerance(self.objective)

    @property
    def _valid_lower_bound(self) -> float:
        """A bound that a predictor disproves came from a fault, and then only zero is known."""
        limit = self.objective * (1.0 + BOUND_CONFLICT_TOLERANCE) + self.absolute_gap
        return 0.0 if self.lower_bound > limit else min(self.lower_bound, self.objective)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start_time

    @property
    def seconds_left(self) -> float:
        return (self.options.time_limit or math.inf) - self.seconds

    @property
    def nodes_left(self) -> float:
        return (self.options.node_limit or math.inf) - self.node_count

    @property
    def work_left(self) -> float:
        return (self.options.work_limit or math.inf) * WORK_PER_UNIT - self.work

    def get_stop_status(self) -> Status | None:
        """The limit that has been reached, if any. Phases poll it between slices of work."""
        if self.stop_status:
            return self.stop_status
        if self.nodes_left <= 0 or self.work_left <= 0:
            return Status.NODE_LIMIT
        return Status.TIME_LIMIT if self.seconds_left <= 0 else None

    @property
    def _is_overdue(self) -> bool:
        return self.stop_status is Status.INTERRUPTED or self.seconds_left < -GRACE_PERIOD

    def call_interruptibly[T](self, function: Callable[[], T]) -> T | None:
        """Return `function()`, or None if the time limit or a signal comes first.

        On large data `function` runs in another thread, where it continues even if abandoned. So
        it must not modify this state, and nothing that it modifies may be used after None.
        """
        if not self.is_large:
            return function()
        if self._is_overdue:
            return None
        future = _call_in_daemon_thread(function)
        while not (future.done() or self._is_overdue):
            wait([future], POLL_INTERVAL)
        return future.result() if future.done() else None

    def report_progress(self, phase: str) -> None:
        """Report `phase` to the callback, and extend a trace of logarithmic length."""
        new = self._create_progress(phase)
        last = self._trace[-1] if self._trace else None
        if last is None or new.objective < last.objective or new.seconds > 1.03 * last.seconds:
            self._trace.append(new)
        if self.options.progress:
            self.options.progress(new)

    def _create_progress(self, phase: str) -> Progress:
        bounds = self._valid_lower_bound, self.objective
        remaining_seconds = 0.0 if self.is_gap_closed else self.remaining_seconds
        return Progress(self.seconds, self.node_count, *bounds, phase, remaining_seconds)

    @contextmanager
    def catch_signals(self) -> Iterator[None]:
        """Let each of `STOP_SIGNALS` end the run with its result, not with an exception."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def request_stop(*_: object) -> None:
            self.stop_status = Status.INTERRUPTED

        previous_handlers = {
            each: signal.signal(each, request_stop)
            for each in STOP_SIGNALS
            if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN  # as under nohup
        }
        try:
            yield
        finally:
            for each, handler in previous_handlers.items():
                signal.signal(each, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def record_write_errors(self, path: PathLike) -> Iterator[None]:
        """Let a failure to write `path` stop the run, and keep its result."""
        try:
            with report_write_errors(path):
                yield
        except InputError as error:
            self.stop_status = self.get_stop_status() or Status.INTERRUPTED
            if str(error) not in self.write_errors:
                self.write_errors.append(str(error))

    @property
    def is_checkpoint_due(self) -> bool:
        interval = self.options.checkpoint_interval or math.inf
        return self.seconds - self._checkpoint_seconds >= interval

    @contextmanager
    def record_checkpoint(self, path: PathLike) -> Iterator[None]:
        """Like `record_write_errors`, for a block that saves the checkpoint `path`. The next
        interval starts when the block ends."""
        with self.record_write_errors(path):
            yield
        self._checkpoint_seconds = self.seconds

    def create_result(self, engine: str) -> Result:
        """Return the result so far, attributed to `engine`."""
        problem = self.problem
        margins = problem.margins(*self.incumbent)
        has_weight = problem.weights > 0
        predicts_positive = margins * problem.y > 0
        positive_count = np.count_nonzero(predicts_positive[has_weight])
        is_correct = predicts_positive == (problem.y > 0)
        status = Status.OPTIMAL if self.is_gap_closed else self.get_stop_status()
        end = self._create_progress(engine)
        return Result(
            status=status or Status.NUMERICAL_TROUBLE,
            objective=self.objective,
            lower_bound=end.lower_bound,
            coef=self.incumbent.coef,
            intercept=self.incumbent.intercept,
            features=problem.features,
            classes=problem.classes,
            engine=engine,
            nodes=self.node_count,
            seconds=end.seconds,
            settings=problem.settings,
            accuracy=float(problem.weights[is_correct].sum() / problem.weights.sum()),
            capped_rows=(has_weight & (problem.losses(margins) >= problem.cap)).nonzero()[0],
            is_constant=positive_count in (0, np.count_nonzero(has_weight)),
            trace=(*self._trace, end),
            write_errors=tuple(self.write_errors),
            source=problem.source,
            remaining_seconds=end.remaining_seconds if status else None,
        )
