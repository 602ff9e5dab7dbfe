"""Detecting Ctrl-C across a series of solves.

A solve catches the signal, and if it closes its gap all the same, its status is `optimal`.
So the status alone cannot tell a loop over solves to stop.
"""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rampmip.model.state import STOP_SIGNALS


@contextmanager
def watch_signals() -> Iterator[Callable[[], list[int]]]:
    """Yield a function that lists the `STOP_SIGNALS` received so far, by any handler."""
    if threading.current_thread() is not threading.main_thread():
        yield list  # signals reach the main thread only
        return
    reader, writer = socket.socketpair()
    received = bytearray()

    def list_signals() -> list[int]:
        with suppress(BlockingIOError):
            received.extend(reader.recv(2**16))
        return [number for number in received if number in STOP_SIGNALS]

    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        previous_descriptor = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield list_signals
        finally:
            signal.set_wakeup_fd(previous_descriptor)


@contextmanager
def forward_signals() -> Iterator[None]:
    """Deliver a signal that a solve in the block caught to the program's own handler."""
    with watch_signals() as list_signals:
        yield
        caught = list_signals()
    if caught:
        signal.raise_signal(caught[0])
