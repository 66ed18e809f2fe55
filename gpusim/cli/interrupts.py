"""Ctrl-C stops a verb wherever it lands."""

import _thread
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_lost_interrupts() -> Iterator[None]:
    """Python drops an exception raised in a finaliser, such as a tensor's. Send Ctrl-C again."""
    before = sys.unraisablehook

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            return before(dropped)
        # From a thread, so that it lands after this hook. `threading` takes locks, and waits.
        _thread.start_new_thread(_thread.interrupt_main, ())

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = before
