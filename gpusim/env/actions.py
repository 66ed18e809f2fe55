"""From actions to the actuators' controls, through each joint group's action term."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gpusim.env.caller import Caller
from gpusim.env.terms import ActionTerm, Drive
from gpusim.errors import GpusimError, notice
from gpusim.robots.names import JOINT_ORDER, is_reordered, match
from gpusim.robots.robot import Robot

if TYPE_CHECKING:
    from gpusim.env.env import Env

F = TypeVar("F", bound=Callable[..., Tensor])

ACTION_LIMIT = 100.0  # far outside any joint's range; keeps a runaway policy's inputs finite


@dataclass(frozen=True)
class Linear:
    """control = offset + scale * action, plus the joint's position if `relative`. All per joint."""

    offset: np.ndarray
    scale: np.ndarray
    range: np.ndarray  # (2, joints): the lowest and highest useful actions
    relative: bool = False


def linear(drive: Drive | None, describe: Callable[..., Linear]) -> Callable[[F], F]:
    """Mark an action term that symmetry and export can follow. `describe` takes its parameters."""

    def mark(term: F) -> F:
        vars(term).update(own_keys={"drive": drive}, describe=describe)
        return term

    return mark


@cache
def _tell_of_order(key: str) -> None:
    notice(f"the order of {key}.joints is ignored. {JOINT_ORDER}")


def claim_actuators(robot: Robot, terms: Mapping[str, ActionTerm]) -> dict[str, list[int]]:
    """The actuators of each term."""
    names = ["" if joint < 0 else robot.model.joint(joint).name for joint in robot.joints]
    claims: dict[str, list[int]] = {}
    owners: dict[int, ActionTerm] = {}
    for name, term in terms.items():
        claims[name] = list(range(len(names)))
        if term.joints is not None:
            claims[name] = match(f"driven joint in {term.key}.joints", term.joints, names)
            if is_reordered(term.joints, [names[i] for i in claims[name]]):
                _tell_of_order(term.key)
        for actuator in claims[name]:
            if owners.setdefault(actuator, term) is not term:
                raise GpusimError(
                    f"{owners[actuator].key} and {term.key} both drive"
                    f" {names[actuator] or f'actuator {actuator}'}. Narrow their `joints`."
                )
    return claims


@dataclass(frozen=True)
class Group:
    term: ActionTerm
    actuators: list[int]
    columns: slice  # of the action


class Actuators:
    """`env.actuators`. A joint that no term drives holds its default pose."""

    def __init__(self, env: "Env", terms: Mapping[str, ActionTerm], most_latency: int) -> None:
        self._env, self._delays = env, most_latency > 0
        memory, joints = env.memory, len(env.parts.joint_names)
        self.groups: list[Group] = []
        self.size = 0
        for name, actuators in claim_actuators(env.robot, terms).items():
            term = terms[name]
            size = 1 if term.choices else term.size or len(actuators)
            if not size:
                raise GpusimError(f"{term.key} has no joint to drive.")
            if term.choices and len(terms) > 1:
                raise GpusimError(f"{term.key} has `choices`, so it must be the only action term.")
            self.groups.append(Group(term, actuators, slice(self.size, self.size + size)))
            self.size += size
        self.choices = self.groups[0].term.choices

        depth = max(2, most_latency + 1)
        self._recent = memory.zeros("actions", depth, self.size, clear=True)  # the newest first
        self._applied = memory.scratch(self.size) if self._delays else self._recent[:, 0]
        self.action, self.previous_action = self._recent[:, 0], self._recent[:, 1]
        # What randomisation draws.
        self.latency = memory.zeros("latency", 1, dtype=torch.long)  # control steps
        self.encoder_offset = memory.zeros("encoder_offset", joints)  # reading less true position
        self.strength = memory.zeros("motor_strength", env.sim.model.nu).fill_(1.0)

    def bind(self, caller: Caller, also: Sequence[Callable[[], None]]) -> None:
        """`also` are calls to make after the action terms."""
        self._caller, self._also, self._calls = caller, also, []
        for group in self.groups:
            call, sample = caller.bind(group.term, self._applied[:, group.columns])
            shape = (self._env.num_envs, len(group.actuators))
            if group.actuators and (not isinstance(sample, Tensor) or sample.shape != shape):
                got = tuple(sample.shape) if isinstance(sample, Tensor) else type(sample).__name__
                raise GpusimError(
                    f"{group.term.key} must return a control for each of its joints: a tensor of"
                    f" shape (num_envs, {shape[1]}), not {got}."
                )
            self._calls.append(call)
        driven = {actuator for group in self.groups for actuator in group.actuators}
        self._idle = [i for i in range(self._env.sim.model.nu) if i not in driven]

    def describe(self, group: Group) -> Linear | None:
        describe: Any = getattr(group.term.function, "describe", None)
        return describe and describe(self._env, **self._caller.values(group.term))

    def range(self) -> np.ndarray:
        """(2, size). A term that doesn't tell its own gets +-1."""
        ranges = np.repeat([[-1.0], [1.0]], self.size, axis=1)
        for group in self.groups:
            if description := self.describe(group):
                ranges[:, group.columns] = description.range
        return ranges

    def resting_control(self) -> np.ndarray:
        """(nu,): the default pose for a position servo, and zero for any other actuator."""
        parts, model = self._env.parts, self._env.sim.model
        ids, control = parts.actuator_ids, np.zeros(model.nu)
        is_servo = model.actuator_biasprm[ids, 1] < 0
        control[ids] = is_servo * parts.default_pose * model.actuator_gear[ids, 0]
        return control

    def apply(self, actions: Tensor) -> None:
        env, recent = self._env, self._recent
        for age in range(recent.shape[1] - 1, 0, -1):
            recent[:, age] = recent[:, age - 1]
        limit = max(ACTION_LIMIT, self.choices or 0)
        self.action.copy_(actions).clamp_(-limit, limit)
        if self._delays:
            self._applied.copy_(recent.take_along_dim(self.latency[:, :, None], dim=1)[:, 0])
        ctrl = env.sim.ctrl
        for group, call in zip(self.groups, self._calls, strict=True):
            control = call()
            if group.actuators:
                ctrl[:, env.parts.index(group.actuators)] = control.to(ctrl.dtype)
        if self._idle:
            rest = env.constant(self.resting_control()[self._idle]).to(ctrl.dtype)
            ctrl[:, env.parts.index(self._idle)] = rest
        for write in self._also:
            write()
