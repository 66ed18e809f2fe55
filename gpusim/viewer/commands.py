"""A task's command terms, as things that a person can steer."""

import math
from collections.abc import Mapping, Sequence

import torch

from gpusim.env.declaration import Channel
from gpusim.env.env import Env
from gpusim.errors import GpusimError, notice, unknown

Given = list[float] | dict[str, float | list[float]] | None
_MOST_CHANNELS = 12  # more make a trajectory, which nobody sets by hand
_DRAWS = 200  # to find the range of a term that doesn't state it


class SteeredCommand:
    """Making one may reset the env."""

    def __init__(self, env: Env, name: str) -> None:
        self._env, self.name, self._term = env, name, env.terms.commands[name]
        self._display = self._term.declared.display
        self._sampled = [] if self._display.channels else self._sample()
        if len(self.measured() or self.values()) != len(self.values()):
            raise GpusimError(f"{self._term.key}.measured must have as many values as the command.")

    def channels(self) -> list[Channel]:
        """With the ranges that schedules and curricula have come to."""
        env, term = self._env, self._term
        if self._display.channels is None:
            stated = self._sampled
        else:
            stated = self._display.channels(env, **term.values | env.parameters(term))
        names = [f"value {k + 1}" for k in range(len(stated))] if len(stated) > 1 else ["value"]
        return [
            Channel(channel.name or name, channel.unit or term.unit, channel.range)
            for name, channel in zip(names, stated, strict=True)
        ]

    def values(self) -> list[float]:
        return self._env.commands[self.name][0].tolist()

    def measured(self) -> list[float]:
        """Empty if the term doesn't say what follows it."""
        env, reading = self._env, self._term.measured
        if reading is None:
            return self._display.measured(env)[0].tolist() if self._display.measured else []
        value = getattr(env.state, reading, None)
        if not isinstance(value, torch.Tensor):
            names = [name for name in dir(env.state) if not name.startswith("_")]
            raise unknown(f"reading at {self._term.key}.measured:", reading, names)
        return value[0].flatten().tolist()

    def hold(self, values: Sequence[float] | None) -> None:
        self._env.commands.hold(values, self.name)

    def hold_given(self, values: Sequence[float], limited: bool) -> None:
        """From `command=`. A video may go outside the range, and the viewer is `limited` to it."""
        for value, channel in zip(values, self.channels(), strict=True):
            low, high = channel.range
            if not low <= value <= high:
                notice(
                    f"command {self.name}: {channel.name} {value:g} is outside the task's range,"
                    f" {low:g} to {high:g}{', and is limited to it' * limited}."
                )
        self.hold(values)

    def _sample(self) -> list[Channel]:
        draws = []
        for _ in range(_DRAWS):
            self._env.reset()
            draws.append(self.values())
        return [Channel("", "", _rounded(min(x), max(x))) for x in zip(*draws, strict=True)]


def _rounded(low: float, high: float) -> tuple[float, float]:
    """To two digits of the width."""
    digits = 1 - math.floor(math.log10(high - low)) if high > low else 3
    return round(low, digits), round(high, digits)


def steerable(env: Env) -> list[str]:
    return [
        name
        for name, term in env.terms.commands.items()
        if env.commands[name].shape[1] <= _MOST_CHANNELS and not term.declared.display.ghost
    ]


def by_name(env: Env, given: Given) -> dict[str, list[float]]:
    """The values of `command=`. A plain list is for the task's first command."""
    names = steerable(env)
    if given is None:
        return {}
    if not names:
        raise GpusimError(f"{env.config.name} has no command to set. Leave command= out.")
    chosen = {}
    for name, values in (given if isinstance(given, Mapping) else {names[0]: given}).items():
        if name not in names:
            raise unknown("command", name, names)
        chosen[name] = values if isinstance(values, list) else [values]
        if len(chosen[name]) != (size := env.commands[name].shape[1]):
            raise GpusimError(f"the command {name} has {size} values, not {len(chosen[name])}.")
    return chosen
