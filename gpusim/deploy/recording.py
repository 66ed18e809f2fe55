"""The env's own step without its physics, recorded once. All else in an export asks this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.deploy import readings
from gpusim.deploy.tape import Tape, Taped
from gpusim.env.base import State
from gpusim.env.env import Env
from gpusim.env.terms.tables import Term
from gpusim.errors import GpusimError
from gpusim.runtime.onnx_files import NotExportable

FRESH, ACTIONS = "/fresh", "/actions"  # inputs of the tape that aren't readings
# A term may read these only for them to cancel, as a foot's position from the base does.
_MAY_CANCEL = ("base_pos", "base_lin_vel")


@dataclass(frozen=True)
class Carried:
    """A tensor of the env's memory that the step changes."""

    name: str  # as an input of the tape
    before: Taped
    after: Taped


class Recording:
    """From readings and memory to `observation`, and with the actions to `targets` and memory.

    In the first step the memory is that of an episode's start, whatever is given.
    """

    @torch.no_grad()
    def __init__(self, env: Env) -> None:
        self.env, self.tape = env, Tape()
        tape, memory, idle = self.tape, env.memory.per_env, torch.zeros(1, env.actuators.size)
        env.sim.reset_mask.fill_(True)
        env.stages.reset_envs()
        self.start: State = env.state_dict()  # before the first observation
        initial = [(tensor, tensor.clone(), tensor._version) for tensor in memory]
        self._step(readings.measure(env), idle, torch.tensor([True]), [])  # to see what it writes
        written = [(x, first) for x, first, version in initial if x._version != version]
        env.sim.step(env.sim.ctrl, env.scene.substeps)

        given = readings.measure(env)
        names = [f"/memory{k}" for k in range(len(written))]
        with tape:
            for name, (tensor, _) in zip(names, written, strict=True):
                tape.input(name, tensor)
            fresh = tape.input(FRESH, torch.tensor([False]))
            with readings.substituted(env, tape, given):
                self._step(given, tape.input(ACTIONS, idle), fresh, written)
        self.carried = [
            Carried(name, tape.inputs[name], tape.read(tensor))
            for name, (tensor, _) in zip(names, written, strict=True)
        ]
        self.targets, self.observation = tape.read(env.sim.ctrl), None
        self.terms: dict[str, Taped] = {}  # the policy's observations in the newest frame, scaled
        if group := env.observer.groups.get("policy"):
            self.observation = tape.read(group.current())
            parts = group.current().view(group.history, -1)[-1].split([*group.sizes.values()])
            self.terms = dict(zip(group.terms, map(tape.read, parts), strict=True))

        driven = {each.term.key: self.targets[0, each.actuators] for each in env.actuators.groups}
        # The readings that each observation and action term depends on.
        self.needs = {
            name.removeprefix("task.actions."): self._needs(value, list(given))
            for name, value in (self.terms | driven).items()
        }
        self.inputs = [name for name in given if any(name in n for n in self.needs.values())]

    def _step(
        self,
        given: Mapping[str, Tensor],
        actions: Tensor,
        fresh: Tensor,
        initial: list[tuple[Tensor, Tensor]],
    ) -> None:
        """The env's stages, from just after the physics to just before it."""
        env, inputs = self.env, readings.terms_as_inputs(self.env)

        def on_a_robot(term: Term, call: Callable[[], Any]) -> Any:
            if term.key in inputs:
                return given[inputs[term.key]]
            runs = term.table in ("observations", "commands", "actions")
            return call() if runs else torch.zeros(1)

        env.runner.intercept = on_a_robot
        try:
            env.stages.compute_rewards()
            env.sim.reset_mask.copy_(fresh)
            for tensor, first in initial:  # in place of the reset's events
                assign(tensor, first, fresh)
            env.stages.compute_observations()
            env.stages.apply_actions(actions)
        except GpusimError as error:
            key = getattr(error, "__notes__", ["a sensor"])[0]
            raise NotExportable(f"{key} can't go into controller.onnx: {error}") from error
        finally:
            env.runner.intercept = None

    def sources(self, *values: Taped) -> np.ndarray:
        """`Tape.sources`, through any number of steps."""
        ids = np.concatenate([value.ids.ravel() for value in values])
        needed, count = self.tape.sources(ids), -1
        while count != (count := int(needed.sum())):
            earlier = [each.after.ids[needed[each.before.ids]] for each in self.carried]
            needed = self.tape.sources(np.concatenate([ids, *earlier]))
        return needed

    def columns_read(self, value: Taped, *inputs: str) -> list[set[int]]:
        """For each entry of `value`, the columns of these inputs that it depends on."""
        rows = [self.tape.inputs[name].ids[0] for name in inputs]
        entries = (self.sources(value[place]) for place in np.ndindex(value.ids.shape))
        return [{int(k) for ids in rows for k in np.flatnonzero(own[ids])} for own in entries]

    def _needs(self, value: Taped, names: list[str]) -> list[str]:
        needed = self.sources(value)
        watched = [value, *(each.after[needed[each.before.ids]] for each in self.carried)]
        names = [name for name in names if needed[self.tape.inputs[name].ids].any()]
        return [name for name in names if name not in _MAY_CANCEL or self._moves(name, watched)]

    def _moves(self, name: str, values: list[Taped]) -> bool:
        def results(shift: float) -> Tensor:
            moved = self.tape.examples[name] + shift * torch.tensor([1.0, 0.7, 1.3])
            evaluate = self.tape.replay(self.tape.examples | {name: moved})
            return torch.cat([evaluate(value).float().flatten() for value in values])

        still = results(0.0)
        return any(not results(shift).allclose(still, atol=2e-5) for shift in (-5, -0.1, 0.1, 5))
