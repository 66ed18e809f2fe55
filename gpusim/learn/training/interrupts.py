"""Ctrl-C and SIGTERM wait for an iteration's end, where all can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gpusim.errors import notice


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        if not stop.is_set():
            stop.set()
            notice("stopping after this iteration. A second Ctrl-C stops at once, without saving.")
        elif number == signal.SIGINT:  # schedulers send SIGTERM more than once
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    before = {s: signal.signal(s, handle) for s in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
