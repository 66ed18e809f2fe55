"""Finding the terms whose kernels hold a Python value that changes."""

import itertools
import time
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gpusim.tracing.value import Untraceable

_TIME_SHARE = 0.02  # the most that goes into checks which nothing prompted
_DEPTH = 10
_WIDTH = 1000  # entries of a container or an array
_LIBRARIES = ("torch", "numpy", "mujoco", "warp", "jax", "logging", "threading", "gpusim.")


class StalenessCheck:
    """A term is stale if tracing it again gives another kernel.

    That can take longer than an iteration of training. So it is done when a value within the
    terms' reach has changed, and otherwise only now and then, for a clock or a file.
    """

    def __init__(self, reachable: Callable[[], object]) -> None:
        self._reachable = reachable  # gives what holds the terms' Python values
        self._traces: dict[str, tuple[Callable[[], object], object]] = {}
        self._state: list[object] | None = None
        self._due = 0.0

    def __contains__(self, key: str) -> bool:
        return key in self._traces

    def watch(self, key: str, function: object, trace: Callable[[], object]) -> None:
        """Raises `Untraceable` for a function whose own calls change its Python values."""
        first, state = trace(), python_state([function, self._reachable()])
        if trace() != first or python_state([function, self._reachable()]) != state:
            raise Untraceable("depends on a Python value that changes from call to call")
        self._traces[key] = trace, first

    def pop_stale(self) -> list[str]:
        if not self._traces:
            return []
        reachable = self._reachable()
        state, start = python_state(reachable), time.monotonic()
        if reachable is not None and state == self._state and start < self._due:
            return []
        stale = [key for key in self._traces if self._has_changed(key)]
        self._state, self._due = state, start + (time.monotonic() - start) / _TIME_SHARE
        for key in stale:
            del self._traces[key]
        return stale

    def _has_changed(self, key: str) -> bool:
        trace, first = self._traces[key]
        try:
            return trace() != first
        except Untraceable:
            return True


def python_state(function: object) -> list[object]:
    """Numbers and text in its closure, its globals, and the objects and containers in those."""
    state: list[object] = []
    seen: dict[int, object] = {}
    pending = deque([(function, 0)])
    while pending:
        item, depth = pending.popleft()
        if isinstance(item, int | float | str | np.number | itertools.count):
            state.append(repr(item))
        elif isinstance(item, np.ndarray):
            state.append(item.flat[:_WIDTH].tobytes())
        elif id(item) not in seen and depth < _DEPTH:
            seen[id(item)] = item
            pending += [(part, depth + 1) for part in itertools.islice(_parts(item), _WIDTH)]
    return state


def _parts(item: Any) -> Iterable[object]:
    if isinstance(item, dict | list | tuple | set | deque):
        return [
            len(item),
            *itertools.islice(item.values() if isinstance(item, dict) else item, _WIDTH),
        ]
    if isinstance(item, types.FunctionType):
        return _of_function(item)
    if isinstance(item, types.MethodType):
        return item.__func__, item.__self__
    if isinstance(item, partial):
        return item.func, item.args, item.keywords
    module = (item if isinstance(item, type) else type(item)).__module__
    if isinstance(item, types.ModuleType) or str(module).startswith(_LIBRARIES):
        return ()
    own = list(getattr(item, "__dict__", {}).values())
    return own if isinstance(item, type) else [*own, type(item)]


def _of_function(function: types.FunctionType) -> Iterator[object]:
    yield from (function.__dict__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty one
            yield cell.cell_contents
    if not str(function.__module__).startswith(_LIBRARIES):
        names = sorted(_names(function.__code__))
        for value in (function.__globals__.get(name) for name in names):
            yield value
            if isinstance(value, types.ModuleType) and not value.__name__.startswith(_LIBRARIES):
                yield from (vars(value).get(name) for name in names)


def _names(code: types.CodeType) -> set[str]:
    inner = [
        _names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)
    ]
    return set(code.co_names).union(*inner)
