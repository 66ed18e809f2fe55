"""Events: terms that change the state or the model, at start-up, at resets or at intervals."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.schedules import LiveNumber
from gpusim.env.terms.tables import EventTerm, Interval


class Timer:
    """`mask` marks the envs in which another period has passed since the episode began."""

    def __init__(self, env: EnvCore, term: EventTerm) -> None:
        seconds = term.when.every if isinstance(term.when, Interval) else env.dt
        self._period = max(1, round(seconds / env.dt))
        self._steps = env.steps
        self.mask = env.memory.scratch(dtype=torch.bool)

    def tick(self) -> None:
        self.mask.copy_((self._steps + 1) % self._period == 0)


class Events:
    def __init__(self, env: EnvCore, terms: Sequence[EventTerm], runner: TermRunner) -> None:
        self._env, self._runner = env, runner
        self._startup = [term for term in terms if term.when == "startup"]
        self._at_reset: list[tuple[EventTerm, Callable[[], None]]] = []
        self._timed: list[tuple[Timer, Callable[[], None]]] = []
        for term in terms:  # their trials have an empty mask
            if term.when == "reset":
                self._at_reset.append((term, runner.bind(term, env.sim.reset_mask)[0]))
            elif term.when != "startup":
                timer = Timer(env, term)
                self._timed.append((timer, runner.bind(term, timer.mask)[0]))

    def start(self, changed: Callable[[LiveNumber], bool] | None = None) -> None:
        """Run the startup events: all of them, or again those with a number that has `changed`."""
        env = self._env
        for term in self._startup:
            numbers = self._runner.parameters(term).values()
            if changed is None or any(map(changed, numbers)):
                self._runner.run(term, torch.ones_like(env.terminated))
                env.read_state()

    def before_step(self) -> None:
        for timer, call in self._timed:
            timer.tick()
            call()
            self._env.read_state()

    def reset(self, mask: Tensor) -> None:
        for term, call in self._at_reset:
            # Whether the envs outside the mask run this at all depends on the device.
            with self._env.memory.protected(term.key, mask):
                call()
            self._env.read_state()
