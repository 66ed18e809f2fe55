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
    """The current state, in float32. "Joints" are the driven ones."""

    def __init__(self, env: Simulated) -> None:
        self._env = env
        self._cached: dict[Callable[..., Any], Any] = {}

    def cached(self, compute: Callable[[Any], T]) -> T:
        """Call `compute(env)` once for this state, however many terms ask for it."""
        if compute not in self._cached:
            self._cached[compute] = compute(self._env)
        return self._cached[compute]

    if TYPE_CHECKING:  # a kind of task may add readings, in a subclass

        def __getattr__(self, name: str) -> Any: ...

    @cached_property
    def qpos(self) -> Tensor:
        """MuJoCo's positions, of shape (envs, nq)."""
        return self._env.sim.qpos.float()

    @cached_property
    def qvel(self) -> Tensor:
        """MuJoCo's velocities, of shape (envs, nv)."""
        return self._env.sim.qvel.float()

    def bodies(self, patterns: list[str]) -> Frame:
        """The frames of the bodies that match these names or patterns, in the model's order."""
        return self.bodies_at(self._env.parts.bodies(patterns))

    def bodies_at(self, index: Index | int) -> Frame:
        if not self._env.kinematics:
            raise GpusimError("this task doesn't compute its bodies' poses. Read state.qpos.")
        own = self._env.sim.bodies
        fields = (own.pos, own.quat, own.lin_vel, own.ang_vel)
        return Frame(*(field[:, index].float() for field in fields))

    def body(self, name: str) -> Frame:
        """The frame of a body. This also finds a link that import has merged into its parent."""
        parts = self._env.parts
        if name in parts.body_names:
            return self.bodies_at(parts.body_names.index(name))
        if name in parts.site_names:
            return self.site(name)
        raise unknown("body", name, filter(None, parts.body_names))

    def site(self, name: str) -> Frame:
        """The frame of a site."""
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
        """The base's position in the world, (envs, 3)."""
        first = self._env.parts.base_qpos
        return self.base.pos if first is None else self.qpos[:, first : first + 3]

    @cached_property
    def base_quat(self) -> Tensor:
        """The base's attitude, (envs, 4), with w first."""
        first = self._env.parts.base_qpos
        return self.base.quat if first is None else self.qpos[:, first + 3 : first + 7]

    @cached_property
    def base_rotation(self) -> Tensor:
        """The matrix from the base's axes to the world's, (envs, 3, 3)."""
        return rotation_matrix(self.base_quat)

    def in_base(self, vector: Tensor) -> Tensor:
        """Turn (envs, 3) vectors from the world's axes into the base's."""
        return to_local(self.base_rotation, vector)

    @cached_property
    def base_lin_vel(self) -> Tensor:
        """The base's linear velocity in its own axes, (envs, 3)."""
        first = self._env.parts.base_qvel
        return self.in_base(self.base.lin_vel if first is None else self.qvel[:, first : first + 3])

    @cached_property
    def base_ang_vel(self) -> Tensor:
        """The base's angular velocity in its own axes, (envs, 3)."""
        first = self._env.parts.base_qvel
        if first is None:
            return self.in_base(self.base.ang_vel)
        return self.qvel[:, first + 3 : first + 6]

    @cached_property
    def gravity(self) -> Tensor:
        """The downward unit vector in the base's axes, (envs, 3)."""
        return -self.base_rotation[:, 2]

    @cached_property
    def world_gravity(self) -> Tensor:
        """(3,), or (envs, 3) if it is per env: the acceleration of gravity (m/s²)."""
        sim = self._env.sim
        if "gravity" in sim.params:
            return sim.params["gravity"].float()
        return self._env.constant(sim.model.opt.gravity)

    @cached_property
    def heading(self) -> Tensor:
        """The base's yaw angle, (envs,)."""
        return torch.atan2(self.base_rotation[:, 1, 0], self.base_rotation[:, 0, 0])

    @cached_property
    def base_height(self) -> Tensor:
        """The base's height above the ground beneath it, (envs,)."""
        return self.base_pos[:, 2] - self._env.ground.height(self.base_pos[:, :2])

    @cached_property
    def joint_pos(self) -> Tensor:
        """The joints' true positions, (envs, joints)."""
        return self.qpos[:, self._env.parts.qpos]

    @cached_property
    def tendon_joint_pos(self) -> Tensor:
        """(envs, n): the joints that only a tendon's servo moves, such as a gripper's fingers."""
        return self.qpos[:, self._env.parts.index(self._env.robot.tendon_qpos)]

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
        """The joints' velocities, (envs, joints)."""
        return self.qvel[:, self._env.parts.qvel]

    @cached_property
    def torque(self) -> Tensor:
        """The torque that each joint's actuator exerted on it, (envs, joints)."""
        env = self._env
        force = env.sim.actuator_force[:, env.parts.actuators].float()
        gear = env.sim.model.actuator_gear[env.parts.actuator_ids, 0]
        return force if (gear == 1).all() else force * env.constant(gear)

    @cached_property
    def contact_force(self) -> Tensor:
        """The net contact force in the last substep, in the world's axes, (envs, nbody, 3)."""
        return self._env.sim.contact_force.float()

    @cached_property
    def ground_force(self) -> Tensor:
        """The part of `contact_force` that comes from the ground and other fixed things."""
        return self._contacts("ground_force").float()

    @cached_property
    def peak_force(self) -> Tensor:
        """The largest force (N) in any substep, (envs, nbody, 3).

        Its three columns are the forces from the ground, the robot itself, and objects.
        """
        return self._contacts("peak_contact").float()

    def _contacts(self, name: str) -> Tensor:
        if name not in self._env.sim.state:
            raise GpusimError("it reads contacts, and task.contacts is false. Set it to true.")
        return self._env.sim.state[name]

    def touches(self, against: Against, newtons: float = CONTACT_THRESHOLD) -> Tensor:
        """1.0 for a body on which the force passed `newtons` in any substep, else 0.0.

        The shape is (envs, nbody). `against` is "ground", "self", "objects" or "any".
        """
        peak = self.peak_force
        force = peak.amax(2) if against == "any" else peak[..., _SOURCES[against]]
        return (force > newtons).float()

    @cached_property
    def touching(self) -> Tensor:
        """Short for `touches("any")`."""
        return self.touches("any")
