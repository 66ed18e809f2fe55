"""What terms read about the scene: `env.state`. Each value is computed at its first use."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

import torch
from torch import Tensor

from gpusim.backends.simulator import GROUND, OTHER, SELF, Simulator
from gpusim.env.state.frames import Frame, rotation_matrix, to_local
from gpusim.env.state.ground import Ground
from gpusim.env.state.indices import Index, ModelIndices
from gpusim.errors import GpusimError, unknown
from gpusim.robots.robot import Robot

T = TypeVar("T")

CONTACT_THRESHOLD = 1.0  # N
Against = Literal["any", "ground", "self", "objects"]
_SOURCES = {"ground": GROUND, "self": SELF, "objects": OTHER}


class Simulated(Protocol):
    """What readings are made from."""

    sim: Simulator
    robot: Robot
    parts: ModelIndices
    ground: Ground
    kinematics: bool

    def constant(self, values: Any) -> Tensor: ...


class Readings:
    """The current state, in float32. Joints are the driven ones."""

    def __init__(self, env: Simulated) -> None:
        self._env = env
        self._cached: dict[Callable[..., Any], Any] = {}

    def cached(self, compute: Callable[[Any], T]) -> T:
        """`compute(env)`, once for all the terms that ask about this state."""
        if compute not in self._cached:
            self._cached[compute] = compute(self._env)
        return self._cached[compute]

    if TYPE_CHECKING:  # a kind of task may add readings, in a subclass

        def __getattr__(self, name: str) -> Any: ...

    @cached_property
    def qpos(self) -> Tensor:
        return self._env.sim.qpos.float()

    @cached_property
    def qvel(self) -> Tensor:
        return self._env.sim.qvel.float()

    def bodies(self, patterns: list[str]) -> Frame:
        """(envs, bodies, ...), by name or regular expression, in the model's order."""
        return self.bodies_at(self._env.parts.bodies(patterns))

    def bodies_at(self, index: Index | int) -> Frame:
        if not self._env.kinematics:
            raise GpusimError("this task doesn't compute its bodies' poses. Read state.qpos.")
        own = self._env.sim.bodies
        fields = (own.pos, own.quat, own.lin_vel, own.ang_vel)
        return Frame(*(field[:, index].float() for field in fields))

    def body(self, name: str) -> Frame:
        """A link that import has merged into its parent is found too, as it leaves a site."""
        parts = self._env.parts
        if name in parts.body_names:
            return self.bodies_at(parts.body_names.index(name))
        if name in parts.site_names:
            return self.site(name)
        raise unknown("body", name, filter(None, parts.body_names))

    def site(self, name: str) -> Frame:
        env = self._env
        site = env.sim.model.site(env.parts.site(name))
        body = self.bodies_at(int(site.bodyid[0]))
        return body.moved(env.constant(site.pos), env.constant(site.quat))

    @cached_property
    def base(self) -> Frame:
        return self.bodies_at(self._env.robot.base)

    # A floating base is read from qpos and qvel, which on some backends saves the kinematics.

    @cached_property
    def base_pos(self) -> Tensor:
        first = self._env.parts.base_qpos
        return self.base.pos if first is None else self.qpos[:, first : first + 3]

    @cached_property
    def base_quat(self) -> Tensor:
        first = self._env.parts.base_qpos
        return self.base.quat if first is None else self.qpos[:, first + 3 : first + 7]

    @cached_property
    def base_rotation(self) -> Tensor:
        """(envs, 3, 3), from the base's axes to the world's."""
        return rotation_matrix(self.base_quat)

    def in_base(self, vector: Tensor) -> Tensor:
        """(envs, 3) in the world's axes, turned into the base's."""
        return to_local(self.base_rotation, vector)

    @cached_property
    def base_lin_vel(self) -> Tensor:
        """(envs, 3), in the base's axes."""
        first = self._env.parts.base_qvel
        return self.in_base(self.base.lin_vel if first is None else self.qvel[:, first : first + 3])

    @cached_property
    def base_ang_vel(self) -> Tensor:
        """(envs, 3), in the base's axes, as a free joint's is."""
        first = self._env.parts.base_qvel
        if first is None:
            return self.in_base(self.base.ang_vel)
        return self.qvel[:, first + 3 : first + 6]

    @cached_property
    def gravity(self) -> Tensor:
        """(envs, 3): the downward unit vector in the base's axes."""
        return -self.base_rotation[:, 2]

    @cached_property
    def heading(self) -> Tensor:
        """(envs,): the base's yaw angle."""
        return torch.atan2(self.base_rotation[:, 1, 0], self.base_rotation[:, 0, 0])

    @cached_property
    def base_height(self) -> Tensor:
        """(envs,), above the ground beneath the base."""
        return self.base_pos[:, 2] - self._env.ground.height(self.base_pos[:, :2])

    @cached_property
    def joint_pos(self) -> Tensor:
        return self.qpos[:, self._env.parts.qpos]

    @cached_property
    def joint_offset(self) -> Tensor:
        """`joint_pos` less the default pose. It is zero for a wheel, whose angle has no meaning."""
        env = self._env
        offset = self.joint_pos - env.parts.standing
        if env.robot.wheels:
            offset[:, env.parts.index(env.robot.wheels)] = 0.0
        return offset

    @cached_property
    def joint_vel(self) -> Tensor:
        return self.qvel[:, self._env.parts.qvel]

    @cached_property
    def torque(self) -> Tensor:
        """(envs, joints): what each joint's actuator exerted on it."""
        env = self._env
        force = env.sim.actuator_force[:, env.parts.actuators].float()
        gear = env.sim.model.actuator_gear[env.parts.actuator_ids, 0]
        return force if (gear == 1).all() else force * env.constant(gear)

    @cached_property
    def contact_force(self) -> Tensor:
        """(envs, nbody, 3), in the world's axes, in the last substep."""
        return self._env.sim.contact_force.float()

    @cached_property
    def ground_force(self) -> Tensor:
        """The part of `contact_force` that comes from the ground and other fixed things."""
        return self._contacts("ground_force").float()

    @cached_property
    def peak_force(self) -> Tensor:
        """(envs, nbody, 3): the most newtons in any substep from ground, robot and objects."""
        return self._contacts("peak_contact").float()

    def _contacts(self, name: str) -> Tensor:
        if name not in self._env.sim.state:
            raise GpusimError("it reads contacts, and task.contacts is false. Set it to true.")
        return self._env.sim.state[name]

    def touches(self, against: Against, newtons: float = CONTACT_THRESHOLD) -> Tensor:
        """(envs, nbody): 1.0 for a body that had over `newtons` from there in any substep."""
        peak = self.peak_force
        force = peak.amax(2) if against == "any" else peak[..., _SOURCES[against]]
        return (force > newtons).float()

    @cached_property
    def touching(self) -> Tensor:
        return self.touches("any")
