"""Numbers that may change during a run, by a schedule or by `env.set`, with no recompiling."""

import copy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config import NonNegative, Spec, build
from gpusim.env.state.clock import Clock
from gpusim.env.state.memory import Memory
from gpusim.errors import GpusimError


class Schedule(Spec):
    """Linear between its points, and level before the first and after the last."""

    steps: list[NonNegative] | None = None  # of `env.total_steps`
    # Of each env. `steps` goes first, so that it can override a task's `seconds` in a merge.
    seconds: list[NonNegative] | None = None
    values: list[Any]

    @property
    def unit(self) -> str:
        return "seconds" if self.steps is None and self.seconds is not None else "steps"

    @property
    def times(self) -> list[float]:
        return getattr(self, self.unit) or []


def read_value(kind: Any, value: Any, key: str) -> Any:
    """`value` as the annotated type `kind`, or as a `Schedule` of such values."""
    if not _is_schedule(kind, value):
        return build(kind, value, key)
    schedule = build(Schedule, value, key)
    unit, times = schedule.unit, schedule.times
    if not times or len(times) != len(schedule.values):
        raise GpusimError(
            f"{key} has {len(times)} {unit} and {len(schedule.values)} values. A schedule needs"
            " one value for each of its `steps` or `seconds`, and at least one."
        )
    if any(first >= second for first, second in pairwise(times)):
        raise GpusimError(f"{key}.{unit} must rise, and {value[unit]} doesn't.")
    values = [read_number(kind, item, f"{key}.values") for item in schedule.values]
    if len({np.shape(item) for item in values}) > 1:
        raise GpusimError(f"{key}.values must all have one shape, not {value['values']}.")
    return schedule.replace(values=values)


def _is_schedule(kind: Any, value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() & Schedule.model_fields.keys():
        return False
    if kind is Any:
        return len(value) > 1 and "values" in value and value.keys() <= set(Schedule.model_fields)
    try:
        build(kind, value)
    except GpusimError:
        return True
    return False  # the function asks for a dict like this


def read_number(kind: Any, value: Any, key: str) -> Any:
    """`value` as a float, or as a range or a list of floats."""
    if kind is Any:
        kind = list[float] if isinstance(value, list | tuple) else float
    number = build(kind, value, key)
    if not is_number(number):
        raise GpusimError(f"{key} can't change during a run: only floats and ranges of them can.")
    return number


def is_number(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_number, value))
    return isinstance(value, float | Schedule)


def points(value: Any) -> list[Any]:
    """The values that a setting passes through."""
    return value.values if isinstance(value, Schedule) else [value]


class LiveNumber:
    """A float, a range or a list of floats, in a tensor that kernels read at run time."""

    def __init__(self, key: str, kind: Any, value: Any, memory: Memory, clock: Clock) -> None:
        self.key, self._kind, self._clock = key, kind, clock
        self._times = value.times if isinstance(value, Schedule) else [0.0]
        self._in_seconds = isinstance(value, Schedule) and value.unit == "seconds"
        self._form = points(value)[0]
        self._configured = np.array([_flat(point) for point in points(value)])
        self._table = memory.constant(self._configured)
        self._entries = self._table[0].unbind()
        self.override: list[float] | None = None  # what `set` has put in the config's place

    @property
    def scheduled(self) -> bool:
        return len(self._times) > 1

    @property
    def changes(self) -> bool:
        return self.scheduled or self.override is not None

    def _now(self) -> Tensor:
        return self._clock.seconds if self._in_seconds else self._clock.total_steps

    def tensors(self) -> Any:
        """The present value, with a 0-d tensor for each float. It doesn't wait for the device."""
        if not self.scheduled:
            return _shaped(self._form, list(self._entries))
        now, value = self._now().float(), self._table[0]
        for point, (start, end) in enumerate(pairwise(self._times), 1):
            share = ((now - start) / (end - start)).clamp(0.0, 1.0)
            value = torch.lerp(value, self._table[point], share)
        return _shaped(self._form, list(value.unbind()))

    def copy(self) -> "LiveNumber":
        twin = copy.copy(self)
        twin._table = self._table.clone()
        twin._entries = twin._table[0].unbind()
        return twin

    @property
    def was_written(self) -> bool:
        """Whether a tensor of a `copy` has been changed in place, as by `x *= 2`."""
        return self._table._version > 0

    def floats(self) -> list[float]:
        if self.override is not None:
            return list(self.override)
        if not self.scheduled:
            return self._configured[0].astype(float).tolist()
        now = 0 if self._table.is_meta else float(self._now())
        return [float(np.interp(now, self._times, column)) for column in self._configured.T]

    def value(self) -> Any:
        """The present value, in Python's own types."""
        return _shaped(self._form, self.floats())

    def set(self, value: Any) -> None:
        plain = _plain(value)
        floats = _flat(read_number(self._kind, plain, self.key))
        if len(floats) != len(self._entries):
            raise GpusimError(f"{self.key} must have the form of {self._form}, not {plain}.")
        self.replace(floats)

    def replace(self, floats: list[float] | None) -> None:
        """Hold these floats from now on; or with None, go back to the config."""
        self.override = floats
        self._table.copy_(torch.tensor(self._configured if floats is None else floats))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _flat(value: Any) -> list[float]:
    if isinstance(value, list | tuple):
        return [entry for item in value for entry in _flat(item)]
    return [value]


def _shaped(form: Any, entries: list[Any]) -> Any:
    """`form` with its floats replaced by `entries`, which it uses up."""
    if isinstance(form, list | tuple):
        return type(form)([_shaped(item, entries) for item in form])
    return entries.pop(0)
