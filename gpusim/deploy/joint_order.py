"""The order of the joints in every file of an export: the training's, or an SDK's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpusim.env.env import Env
from gpusim.errors import GpusimError, unknown
from gpusim.robots.names import listing
from gpusim.tasks.common import observations
from gpusim.tasks.common.actions import joint_position, servo_target


@dataclass(frozen=True)
class JointOrder:
    """For each entry in the files, its index in the env."""

    joints: np.ndarray
    actions: np.ndarray
    obs: np.ndarray

    @staticmethod
    def of(env: Env, names: Sequence[str] | None = None) -> "JointOrder":
        """Actions follow the joints where there is one for each. A user's terms keep theirs."""
        own = env.parts.joint_names
        joints = np.array([own.index(name) for name in _checked(names, own)])
        actions = joints if has_action_per_joint(env) else np.arange(env.actuators.size)
        orders = {
            observations.joint_pos: joints,
            observations.joint_vel: joints,
            observations.last_action: actions,
        }
        obs: list[int] = []
        if group := env.observer.groups.get("policy"):
            for name, term in [*group.terms.items()] * group.history:
                obs += list(len(obs) + orders.get(term.function, np.arange(group.sizes[name])))
        return JointOrder(joints, actions, np.array(obs))

    @property
    def is_the_envs(self) -> bool:
        return bool((np.diff(self.joints) > 0).all())


def has_action_per_joint(env: Env) -> bool:
    """Whether column k of the action is a position target for joint k, as in version 1."""
    groups = env.actuators.groups
    plain = all(is_position_action(group.term.function) for group in groups)
    driven = [joint for group in groups for joint in group.actuators]
    return plain and driven == list(range(len(env.parts.joint_names)))


def is_position_action(function: object) -> bool:
    return function in (servo_target, joint_position)


def _checked(names: Sequence[str] | None, own: Sequence[str]) -> Sequence[str]:
    if names is None:
        return own
    for name in names:
        if name not in own:
            raise unknown("driven joint in joint_order:", name, own)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise GpusimError(f"joint_order has {listing(twice)} more than once.")
    if missing := [name for name in own if name not in names]:
        raise GpusimError(f"joint_order lacks {listing(missing)}. It must name every driven joint.")
    return names
