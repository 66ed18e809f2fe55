"""When to look for terms whose kernels hold a Python value that has changed since."""

import time
from collections.abc import Callable

from gpusim.tracing import Fuser
from gpusim.tracing.python_state import python_state

_TIME_SHARE = 0.02  # the most that goes into checks which nothing prompted


class StalenessCheck:
    """`Fuser.check` traces the users' terms again, which can take longer than an iteration.

    So it runs when a value that `watched` reaches has changed, and otherwise only now and then,
    for what can't be watched, such as a clock or a file.
    """

    def __init__(self, fuser: Fuser, watched: Callable[[], object]) -> None:
        self._fuser, self._watched = fuser, watched
        self._state: list[object] | None = None
        self._due = 0.0

    def __call__(self) -> None:
        state, start = python_state(self._watched()), time.monotonic()
        if state != self._state or start >= self._due:
            self._fuser.check()
            self._state, self._due = state, start + (time.monotonic() - start) / _TIME_SHARE
