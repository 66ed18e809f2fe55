"""The order of the joints in every file of an export: the training's, or an SDK's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpusim.deploy.readings import PER_JOINT
from gpusim.deploy.recording import ACTIONS, Recording
from gpusim.env.env import Env
from gpusim.errors import GpusimError, unknown
from gpusim.robots.names import listing


@dataclass(frozen=True)
class JointOrder:
    """For each entry in the files, its index in the env."""

    joints: np.ndarray
    servos: np.ndarray  # those of the joints, and then those on tendons
    actions: np.ndarray
    obs: np.ndarray

    @property
    def is_the_envs(self) -> bool:
        return bool((np.diff(self.joints) > 0).all())


def env_order(env: Env) -> JointOrder:
    obs = env.observer.groups.get("policy")
    sizes = len(env.parts.joint_names), env.sim.model.nu, env.actuators.size
    return JointOrder(*map(np.arange, (*sizes, obs.current().shape[1] if obs else 0)))


def named_order(recording: Recording, names: Sequence[str]) -> JointOrder:
    """The actions follow the joints where there is one for each, and so do the observations."""
    env, order = recording.env, env_order(recording.env)
    if list(names) == env.parts.joint_names:
        return order
    joints = _indices(names, env.parts.joint_names)
    servos = np.concatenate([joints, order.servos[len(joints) :]])
    follows = _has_action_per_joint(recording)
    actions, obs = servos if follows else order.actions, list[int]()
    if group := env.observer.groups.get("policy"):
        for name, term in group.terms.items():
            own, declared = np.arange(group.sizes[name]), term.declared.columns
            if declared is None:
                own = _traced_order(recording, name, joints, follows)
            elif declared in ("joints", "actions"):
                block = joints if declared == "joints" else actions
                if len(own) % len(block):
                    raise GpusimError(f"{term.key} has {len(own)} columns, not {len(block)}.")
                own = own.reshape(-1, len(block))[:, block].ravel()
            obs += list(len(obs) + own)
        obs = order.obs.reshape(group.history, -1)[:, obs].ravel().tolist()
    return JointOrder(joints, servos, actions, np.array(obs))


def _has_action_per_joint(recording: Recording) -> bool:
    """Whether column k drives joint k alone, and one entry of deploy.json can describe them all."""
    actuators = recording.env.actuators
    described = [actuators.describe(group) for group in actuators.groups]
    if len(described) > 1 and not all(each and not each.relative for each in described):
        return False
    one_each = [{column} for column in range(actuators.size)]
    return recording.columns_read(recording.targets, ACTIONS) == one_each


def _traced_order(recording: Recording, name: str, joints: np.ndarray, follows: bool) -> np.ndarray:
    """Of a term that doesn't declare its columns: a run of them that reads each joint in turn."""
    value, count, wheels = recording.terms[name], len(joints), recording.env.robot.wheels
    read = recording.columns_read(value, *PER_JOINT, *[ACTIONS] * follows)
    order, rest = list[int](), list[set[int]]()
    while (first := len(order)) < len(read):
        run = [own or {k} & set(wheels) for k, own in enumerate(read[first : first + count])]
        if run == [{k} for k in range(count)]:
            order += list(first + joints)
        else:
            order.append(first)
            rest.append(read[first])
    some_joints = len({min(own) for own in rest if len(own) == 1}) > 1
    # A table that is looked up by the time, such as a clip, may have a column for each joint too.
    unexplained = any(rest) or not (
        recording.needs[name] or any(recording.columns_read(value, ACTIONS))
    )
    if some_joints or (len(rest) >= count and unexplained):
        raise GpusimError(
            f"joint_order can't tell which columns of task.observations.policy.{name} stand for"
            ' which joint. Declare its function with @gpusim.term("observation", columns="joints"),'
            ' or with columns="other" to leave them in their order.'
        )
    return np.array(order)


def _indices(names: Sequence[str], own: Sequence[str]) -> np.ndarray:
    for name in names:
        if name not in own:
            raise unknown("driven joint in joint_order:", name, own)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise GpusimError(f"joint_order has {listing(twice)} more than once.")
    if missing := [name for name in own if name not in names]:
        raise GpusimError(f"joint_order lacks {listing(missing)}. It must name every driven joint.")
    return np.array([own.index(name) for name in names])
