"""A control step without its physics, recorded from the task's own terms."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.deploy import readings
from gpusim.deploy.tape import Tape, Value
from gpusim.env.base import State
from gpusim.env.env import Env
from gpusim.errors import GpusimError

FRESH, ACTIONS = "/fresh", "/actions"  # inputs of the tape that aren't readings
# A term may read these only for them to cancel, as a foot's position from the base does.
_MAY_CANCEL = ("base_pos", "base_lin_vel")


class Unrecordable(GpusimError):
    """A term does what an ONNX file can't."""


@dataclass(frozen=True)
class Kept:
    """A tensor of the env's memory that the step changes."""

    name: str  # as an input of the tape
    before: Value
    after: Value


class Recording:
    """From readings and memory to `observation`, and with the actions to `targets` and memory.

    In the first step the memory is that of an episode's start, whatever is given.
    """

    @torch.no_grad()
    def __init__(self, env: Env) -> None:
        self._env, self._tape = env, Tape()
        memory, self._sensors = env.memory.per_env, readings.sensor_terms(env)
        env.sim.reset_mask.fill_(True)
        env.stages.reset_envs()
        self.start: State = env.state_dict()  # before the first observation
        initial = [tensor.clone() for tensor in memory]

        versions, given = [tensor._version for tensor in memory], readings.measure(env)
        self._step(given, torch.zeros(1, env.actuators.size), torch.tensor([True]), [])
        changed = [k for k, version in enumerate(versions) if memory[k]._version != version]
        env.sim.step(env.sim.ctrl, env.scene.substeps)

        tape, given, _ = self._tape, readings.measure(env), env.sim.bodies
        self._readings = list(given)
        with tape:
            readings.substitute(env, tape, given)
            for k in changed:
                tape.input(f"/memory{k}", memory[k])
            actions = tape.input(ACTIONS, torch.zeros(1, env.actuators.size))
            fresh = tape.input(FRESH, torch.tensor([False]))
            terms = self._step(given, actions, fresh, [(memory[k], initial[k]) for k in changed])
        self.terms = {key: tape.read(value) for key, value in terms.items()}
        group = env.observer.groups.get("policy")
        self.observation = tape.read(group.current()) if group else None
        self.targets = tape.read(env.sim.ctrl)
        self.kept = [
            Kept(f"/memory{k}", tape.inputs[f"/memory{k}"], tape.read(memory[k])) for k in changed
        ]
        self.replay, self.examples = tape.replay, tape.examples

        self.needs = {key: self._needs(value) for key, value in self.terms.items()}
        self.inputs = [name for name in given if any(name in n for n in self.needs.values())]
        outputs = [self.targets, *([self.observation] if self.observation else [])]
        needed = self._sources(np.concatenate([value.ids.ravel() for value in outputs]))
        self.live = [needed[kept.before.ids] for kept in self.kept]  # the entries to carry

    def _step(
        self,
        given: Mapping[str, Tensor],
        actions: Tensor,
        fresh: Tensor,
        initial: list[tuple[Tensor, Tensor]],
    ) -> dict[str, Tensor]:
        """In the order of `env.step`, from just after the physics. Returns each term's value."""
        env, values, terms = self._env, {}, {}
        env.steps.add_(1)
        with _blamed("a sensor"):
            for update in env.stages.after_physics:
                update()
        for tensor, start in initial:
            assign(tensor, start, fresh)
        for name, command in env.terms.commands.items():
            if command.declared.display.ghost:  # no operator gives a pose to imitate
                with _blamed(command.key):
                    env.commands.update(fresh, [name])
        for source in env.observer.sources:
            with _blamed(source.term.key):
                value = given[self._sensors[source]] if source in self._sensors else source.call()
                values[source] = value.to(torch.float32, copy=True).reshape(1, source.size)
        if group := env.observer.groups.get("policy"):
            group.advance(values, fresh)
            terms = {term.key: values[group.sources[name]] for name, term in group.terms.items()}
        env.previous_qvel.copy_(env.sim.qvel)
        with _blamed("a sensor"):
            for update in env.stages.before_physics:
                update()
        with _blamed("an action term"):
            env.actuators.apply(actions)
        return terms | {g.term.key: env.sim.ctrl[:, g.actuators] for g in env.actuators.groups}

    def _sources(self, ids: np.ndarray) -> np.ndarray:
        """`Tape.sources`, through any number of steps."""
        needed, count = self._tape.sources(ids), -1
        while count != (count := int(needed.sum())):
            earlier = [kept.after.ids[needed[kept.before.ids]] for kept in self.kept]
            needed = self._tape.sources(np.concatenate([ids.ravel(), *earlier]))
        return needed

    def _needs(self, value: Value) -> list[str]:
        """The readings that `value` depends on."""
        needed = self._sources(value.ids)
        watched = [value, *(kept.after.part(needed[kept.before.ids]) for kept in self.kept)]
        names = [name for name in self._readings if needed[self._tape.inputs[name].ids].any()]
        return [name for name in names if name not in _MAY_CANCEL or self._moves(name, watched)]

    def _moves(self, name: str, values: list[Value]) -> bool:
        def results(shift: float) -> Tensor:
            moved = self.examples[name] + shift * torch.tensor([1.0, 0.7, 1.3])
            evaluate = self.replay(self.examples | {name: moved})
            return torch.cat([evaluate(value).float().flatten() for value in values])

        still = results(0.0)
        return any(not results(shift).allclose(still, atol=2e-5) for shift in (-5, -0.1, 0.1, 5))


@contextmanager
def _blamed(culprit: str) -> Iterator[None]:
    try:
        yield
    except GpusimError as error:
        key = next(iter(getattr(error, "__notes__", [])), culprit)
        raise Unrecordable(f"{key} can't go into controller.onnx: {error}") from error
