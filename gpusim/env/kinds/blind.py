"""`task.blind`: the policy sees nothing of where the robot is, or of how fast it travels."""

from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.sensors import SharedObjects, is_on_board
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import ObservationTerm
from gpusim.errors import GpusimError, notice

_SHIFTS = (0.1, -0.1, 5.0, -5.0)  # m and m/s: within a term's clip, and beyond its thresholds
_DIRECTION = (1.0, 0.7, 1.3)
_TOLERANCE = 2e-3  # above the rounding of what cancels, as a foot's place from the base does
_STEPS = 3


def measurable(
    env: EnvCore, terms: Mapping[str, ObservationTerm], runner: TermRunner, shared: SharedObjects
) -> dict[str, ObservationTerm]:
    """A term that doesn't declare `measured` is tried with the whole scene moved, and moving."""
    kept = {}
    for name, term in terms.items():
        measured = term.measured(env)
        if measured is None and env.device.type != "meta":
            measured = _MovedScene(env, term, runner, shared).is_measured()
        if measured is not False:
            kept[name] = term
    if terms and not kept:
        raise GpusimError("task.blind leaves no term in task.observations.policy. Add one.")
    return kept


@dataclass(frozen=True)
class _Outcome:
    value: Tensor
    memory: list[Tensor]
    read_hidden: bool


@dataclass(frozen=True)
class _MovedScene:
    env: EnvCore
    term: ObservationTerm
    runner: TermRunner
    shared: SharedObjects

    def is_measured(self) -> bool:
        still = self._run(0.0)
        moved = [self._run(shift) for shift in _SHIFTS]
        columns = torch.stack([_differ(other.value, still.value) for other in moved]).any(0)
        if columns.all():
            notice(
                f"task.blind leaves {self.term.key} out, as it depends on the base's position or"
                " velocity in the world."
            )
            return False
        pairs = [pair for other in moved for pair in zip(other.memory, still.memory, strict=True)]
        if columns.any() or still.read_hidden or any(_differ(*pair).any() for pair in pairs):
            raise GpusimError(
                f"task.blind can't tell if a robot can measure {self.term.key}: a part of it reads"
                " the base's position or velocity in the world. Split the term, or declare it with"
                ' @gpusim.term("observation", measured=True), or with measured=False.'
            )
        return True

    def _run(self, shift: float) -> _Outcome:
        """A few steps with no physics, which leave the env as it was."""
        env, sim = self.env, self.env.sim
        moving = [sim.qpos, sim.qvel, sim.bodies.pos, sim.bodies.lin_vel]
        before = [(tensor, tensor.clone()) for tensor in [*moving, *env.memory.per_env]]
        earlier, env.sensors_read = env.sensors_read, set()
        self.runner.require_values(self.term, self.runner.run(self.term), columns=True)
        env.steps.fill_(100)  # a term may hide its reading early in an episode
        change = shift * env.constant(_DIRECTION)
        self._move(change, sim.qvel, sim.model.jnt_dofadr, sim.bodies.lin_vel)
        env.previous_qvel.copy_(sim.qvel)
        for _ in range(_STEPS):
            self._move(change, sim.qpos, sim.model.jnt_qposadr, sim.bodies.pos)
            env.read_state()
            self.shared.update_sensors()
            env.read_state()
            value = self.runner.run(self.term).clone()
        memory = [tensor.clone() for tensor in env.memory.of(self.term.key).values()]
        read_hidden = not vars(env.state).keys().isdisjoint(["base_lin_vel", "base_height"])
        read_hidden |= not all(is_on_board(env, name) for name in env.sensors_read)
        env.sensors_read |= earlier
        for tensor, old in before:  # the env's trial clears what the term has added
            tensor.copy_(old)
        env.read_state()
        return _Outcome(value, memory, read_hidden)

    def _move(self, change: Tensor, joints: Tensor, addresses: np.ndarray, bodies: Tensor) -> None:
        model = self.env.sim.model
        is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
        for first in addresses[is_free].tolist():
            joints[:, first : first + 3] += change
        for body, root in enumerate(model.body_rootid):
            if root in model.jnt_bodyid[is_free]:
                bodies[:, body] += change


def _differ(first: Tensor, second: Tensor) -> Tensor:
    """By column."""
    same = first.float().isclose(second.float(), rtol=1e-4, atol=_TOLERANCE, equal_nan=True)
    return ~same.reshape(len(same), -1).all(0)
