"""Showing a run's progress on standard error."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.spinner import Spinner
lazy from rich.text import Text

from rampmip.cli.formatting import (
    format_forecast,
    format_gap,
    format_rounded_down,
    format_rounded_up,
)
from rampmip.model.result import Progress

type Callback = Callable[[Progress], None]

COMPILATION_NOTICE = "compiling the solver: a one-off compilation of about a minute"
FIRST_LINE_SECONDS = 2.0
MAX_LINE_INTERVAL = 60.0


def format_progress(progress: Progress) -> str:
    if progress.phase == "compiling":
        return COMPILATION_NOTICE
    remaining = progress.remaining_seconds
    forecast = f"  {format_forecast(remaining)} left" if remaining else ""
    return (
        f"{progress.seconds:.1f} s  bound {format_rounded_down(progress.lower_bound, 7)}  "
        f"best {format_rounded_up(progress.objective, 7)}  gap {format_gap(progress.gap)}  "
        f"{progress.nodes:,} nodes  {progress.phase}{forecast}"
    )


def create_line_printer(stream: TextIO) -> Callback:
    """Return a callback that prints lines to `stream` at growing intervals, for a log file."""
    next_time, phase = FIRST_LINE_SECONDS, ""

    def print_progress(progress: Progress) -> None:
        nonlocal next_time, phase
        is_compiling = progress.phase == "compiling"
        should_print = phase != progress.phase if is_compiling else progress.seconds >= next_time
        phase = progress.phase
        if should_print and not is_compiling:
            next_time = progress.seconds + min(progress.seconds, MAX_LINE_INTERVAL)
        if should_print:
            with suppress(OSError):  # a closed log must not stop the run
                print(format_progress(progress), file=stream, flush=True)

    return print_progress


@contextmanager
def _open_live_display(stream: TextIO) -> Iterator[Callback]:
    spinner, console = Spinner("line", "starting"), Console(file=stream)
    display = Live(
        spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    display.start(refresh=True)
    try:
        yield lambda progress: spinner.update(text=Text(format_progress(progress)))
    finally:
        with suppress(OSError):  # after SIGHUP the terminal is gone, and the result is still saved
            display.stop()


@contextmanager
def show_progress(quiet: bool = False) -> Iterator[Callback | None]:
    """Yield the `progress` option of a solve: None if `quiet`, else a live or plain display."""
    if quiet:
        yield None
        return
    # A stream of our own, so that a failed write leaves nothing in the buffer of sys.stderr.
    stream = os.fdopen(os.dup(2), "w")
    try:
        if stream.isatty():
            with _open_live_display(stream) as callback:
                yield callback
        else:
            yield create_line_printer(stream)
    finally:
        with suppress(OSError):
            stream.close()
