"""From actions to the actuators' controls, through each joint group's action term."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.terms.runner import TermRunner
from gpusim.env.terms.tables import ActionTerm
from gpusim.errors import GpusimError, notice
from gpusim.robots.names import JOINT_ORDER, is_reordered, match
from gpusim.robots.robot import Robot

ACTION_LIMIT = 100.0  # far outside any joint's range; keeps a runaway policy's inputs finite


@dataclass(frozen=True)
class Linear:
    """control = offset + scale * action, plus the joint's position if `relative`. All per joint."""

    offset: np.ndarray
    scale: np.ndarray
    range: np.ndarray  # (2, joints): the lowest and highest useful actions
    relative: bool = False


@cache
def _tell_of_order(key: str) -> None:
    notice(f"the order of {key}.joints is ignored. {JOINT_ORDER}")


def default_actuators(robot: Robot, terms: Mapping[str, ActionTerm]) -> list[int]:
    """Those of a term that names no `joints`: all, but for a gripper that has its own term."""
    has_term = any(term.gripper for term in terms.values())
    taken = robot.gripper.servos if robot.gripper and has_term else []
    return [i for i in range(len(robot.driven)) if i not in taken]


def claim_actuators(robot: Robot, terms: Mapping[str, ActionTerm]) -> dict[str, list[int]]:
    """The actuators of each term."""
    names = robot.driven
    claims: dict[str, list[int]] = {}
    owners: dict[int, ActionTerm] = {}
    for name, term in terms.items():
        claims[name] = default_actuators(robot, terms)
        if term.gripper:
            if robot.gripper is None:
                raise GpusimError(f"{term.key} needs a gripper. Set task.kind=gripper to find it.")
            claims[name] = robot.gripper.servos
        elif term.joints is not None:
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


def move_limits_to_actuators(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Make a joint's own torque limit its actuator's, in a copy of `robot.spec`.

    The physics is the same, but strength then scales the limit, and `state.torque` obeys it. The
    limit stays where it bounds a sum: of several actuators, or with gravity compensation.
    """
    model, joints = robot.model, robot.joints.tolist()
    on_tendons = model.wrap_objid[model.wrap_type == int(mujoco.mjtWrap.mjWRAP_JOINT)]
    for i, joint in enumerate(joints):
        if joint < 0 or not model.jnt_actfrclimited[joint] or model.jnt_actgravcomp[joint]:
            continue
        if joints.count(joint) > 1 or (-1 in joints and joint in on_tendons):
            continue
        limits = np.sort(model.jnt_actfrcrange[joint] / model.actuator_gear[i, 0])
        if model.actuator_forcelimited[i]:
            limits = model.actuator_forcerange[i].clip(*limits)
        spec.actuators[i].forcelimited, spec.actuators[i].forcerange = True, limits
        spec.joints[joint].actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE


def damping_on_joints(env: EnvCore) -> np.ndarray:
    """(nu,): the part of each position servo's kd that the model has as its joint's damping.

    What `robot.damping` gives is no part of it: the real joint has that damping too.
    """
    model, robot = env.sim.model, env.robot
    is_passive = np.isin(robot.driven, list(robot.properties.damping))
    servos = np.flatnonzero((robot.joints >= 0) & (model.actuator_biasprm[:, 1] < 0) & ~is_passive)
    dofs, damping = model.jnt_dofadr[model.actuator_trnid[servos, 0]], np.zeros(model.nu)
    damping[servos] = model.dof_damping[dofs] / model.actuator_gear[servos, 0] ** 2
    return damping


def servo_gains(env: EnvCore) -> np.ndarray:
    """(2, nu): the kp and kd that a real motor needs, to move as the model's joint does."""
    kp, kd = 0.0 - env.sim.model.actuator_biasprm[:, 1:3].T
    return np.stack([kp, kd + damping_on_joints(env)])


@dataclass(frozen=True)
class ActionGroup:
    term: ActionTerm
    actuators: list[int]
    columns: slice  # of the action


class Actuators:
    """`env.actuators`. A joint that no term drives holds its default pose."""

    def __init__(self, env: EnvCore, terms: Mapping[str, ActionTerm]) -> None:
        self._env = env
        memory, joints = env.memory, len(env.parts.joint_names)
        self.groups: list[ActionGroup] = []
        self.size = 0
        for name, actuators in claim_actuators(env.robot, terms).items():
            term = terms[name]
            size = 1 if term.choices else term.size or len(actuators)
            if not size:
                raise GpusimError(f"{term.key} has no joint to drive.")
            if term.choices and len(terms) > 1:
                raise GpusimError(f"{term.key} has `choices`, so it must be the only action term.")
            self.groups.append(ActionGroup(term, actuators, slice(self.size, self.size + size)))
            self.size += size
        self.choices = self.groups[0].term.choices

        recent = memory.zeros("actions", 2, self.size, clear=True)
        self.action, self.previous_action = recent[:, 0], recent[:, 1]
        # What randomisation draws.
        self.encoder_offset = memory.zeros("encoder_offset", joints)  # reading less true position
        self.strength = memory.zeros("motor_strength", env.sim.model.nu).fill_(1.0)

    def bind(self, runner: TermRunner, also: Sequence[Callable[[], None]]) -> None:
        """`also` are calls to make after the action terms."""
        self._runner, self._also, self._calls = runner, also, []
        for group in self.groups:
            call, sample = runner.bind(group.term, self.action[:, group.columns])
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

    def describe(self, group: ActionGroup) -> Linear | None:
        describe = group.term.declared.linear
        return describe(self._env, **self._runner.values(group.term)) if describe else None

    def range(self) -> np.ndarray:
        """(2, size). A term that doesn't tell its own gets +-1."""
        ranges = np.repeat([[-1.0], [1.0]], self.size, axis=1)
        for group in self.groups:
            if description := self.describe(group):
                ranges[:, group.columns] = description.range
        return ranges

    def resting_control(self) -> np.ndarray:
        """(nu,): the default pose for a position servo, and zero for any other actuator."""
        return (self._env.sim.model.actuator_biasprm[:, 1] < 0) * self._env.robot.targets

    def apply(self, actions: Tensor) -> None:
        env = self._env
        self.previous_action.copy_(self.action)
        limit = max(ACTION_LIMIT, self.choices or 0)
        self.action.copy_(actions).clamp_(-limit, limit)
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
