"""The feet: where they are, whether they are on the ground, and for how long they have been."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import per_env
from gpusim.env.env import Env
from gpusim.env.sensors import Sensor
from gpusim.env.state.frames import to_world
from gpusim.env.state.readings import CONTACT_THRESHOLD, Readings
from gpusim.tasks.locomotion.soles import Soles

_MOVING = 0.1  # m/s or rad/s: a smaller command asks the robot to stand


class FootReadings(Readings):
    _env: Env

    @cached_property
    def foot_loaded(self) -> Tensor:
        """Whether the ground pushed each foot with over 1 N in the last substep, (envs, feet)."""
        force = self.ground_force[:, self._env.parts.feet]
        return (force * force).sum(2) > CONTACT_THRESHOLD**2

    @cached_property
    def foot_contact(self) -> Tensor:
        """(envs, feet): 1.0 for a foot that is on the ground, or that tapped it in this step.

        The step in which a foot lifts off doesn't count, or every swing would be a step short.
        """
        env = self._env
        touched = self.touches("ground")[:, env.parts.feet] > 0.0
        return (self.foot_loaded | (touched & ~env.gait.was_loaded)).float()

    @cached_property
    def foot_vel(self) -> Tensor:
        """The velocity of each foot body's origin, in the world's axes, (envs, feet, 3)."""
        return self.bodies_at(self._env.parts.feet).lin_vel

    @cached_property
    def base_height(self) -> Tensor:
        """The base's height, (envs,). On terrain, a gap beneath it doesn't count as ground."""
        ground = self._env.ground.height(self.base_pos[:, :2])
        if self._on_terrain:
            under_feet = self._bridged(self._soles_and_ground[1])
            ground = ground.maximum(under_feet.amin((1, 2)))
        return self.base_pos[:, 2] - ground

    @cached_property
    def foot_height(self) -> Tensor:
        """The height of each foot body's origin above the ground beneath it, (envs, feet)."""
        pos = self.bodies_at(self._env.parts.feet).pos
        return pos[..., 2] - self._bridged(self._env.ground.height(pos[..., :2]))

    @cached_property
    def sole_height(self) -> Tensor:
        """The height of each foot's lowest point above the ground beneath it, (envs, feet)."""
        bottoms, ground = self._soles_and_ground
        return (bottoms - self._bridged(ground)).amin(2)

    @property
    def _on_terrain(self) -> bool:
        return bool(self._env.scene.terrain and self._env.robot.feet)

    @cached_property
    def _soles_and_ground(self) -> tuple[Tensor, Tensor]:
        """(envs, feet, balls): the heights of the soles, and of the ground beneath them."""
        env = self._env
        pos = self.bodies_at(env.parts.feet).pos[:, :, None] + self._sole_arms
        if self._on_terrain:  # an event may have moved the base, which the bodies follow only later
            pos = pos + (self.base_pos - self.base.pos)[:, None, None]
        return pos[..., 2] - env.constant(env.gait.soles.radii), env.ground.height(pos[..., :2])

    @cached_property
    def _footing(self) -> Tensor:
        """(envs,): the height of the lowest sole; or in a jump, of the highest ground under one."""
        bottoms, ground = self._soles_and_ground
        return torch.minimum(bottoms.amin((1, 2)), ground.amax((1, 2)))

    def _bridged(self, ground: Tensor) -> Tensor:
        """A pit that is deeper than the robot is tall counts as level with its footing."""
        if not self._on_terrain:
            return ground
        footing = per_env(self._footing, ground)
        return torch.where(ground < footing - self._env.gait.height, footing, ground)

    @cached_property
    def sole_vel(self) -> Tensor:
        """The velocity of the middle of each sole, in the world's axes, (envs, feet, 3)."""
        feet = self.bodies_at(self._env.parts.feet)
        return feet.lin_vel + feet.ang_vel.cross(self._sole_arms.mean(2), dim=-1)

    @cached_property
    def _sole_arms(self) -> Tensor:
        """(envs, feet, balls, 3): from each foot's origin to the balls of its sole."""
        env = self._env
        rotation = self.bodies_at(env.parts.feet).rotation
        return to_world(rotation[:, :, None], env.constant(env.gait.soles.centres))


class Gait(Sensor):
    """The timing of a legged robot's steps. Each time is in seconds, of shape (envs, feet)."""

    env: Env
    air_time: Tensor  #: The time since each foot left the ground.
    contact_time: Tensor  #: The time since each foot landed.
    last_swing: Tensor  #: In the step in which a foot lands, how long it was in the air. Else zero.

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        feet = len(env.robot.feet)
        times = env.memory.zeros("gait", 3, feet, clear=True)
        # `last_swing` is the length of a swing in the step that ends it, and otherwise zero.
        self.air_time, self.contact_time, self.last_swing = times.unbind(1)
        self.was_loaded = env.memory.zeros("was_loaded", feet, dtype=torch.bool, clear=True)

        self.height = float(env.robot.qpos[2])  # m, standing
        self.time_unit = math.sqrt(self.height / 9.81)  # s
        self.weight = 9.81 * float(env.robot.model.body_subtreemass[env.robot.base])  # N
        self.soles = Soles.of(env.robot)
        self.stepping = [foot for foot, rolls in enumerate(env.robot.rolling) if not rolls]
        ahead, left = self.soles.places.T
        # Each foot's side, and how many feet are ahead of it on that side.
        self.on_left: list[bool] = (left > left.mean()).tolist()
        same_side = np.equal.outer(self.on_left, self.on_left)
        self.row: list[int] = (same_side & np.less.outer(ahead, ahead)).sum(1).tolist()
        # 0 or 1: the two sets of feet that take turns, as a trot's diagonals do.
        self.alternating = [
            (row + on_left) % 2 for row, on_left in zip(self.row, self.on_left, strict=True)
        ]

    def before_step(self) -> None:
        self.was_loaded.copy_(self.env.state.foot_loaded)

    def after_step(self) -> None:
        contact, dt = self.env.state.foot_contact, self.env.dt
        self.last_swing.copy_(self.air_time).mul_(contact)
        self.air_time.add_(dt).mul_(1.0 - contact)
        self.contact_time.add_(dt).mul_(contact)


def is_moving(env: Env) -> Tensor:
    """(envs,): 1.0 under a command to move, else 0.0."""
    if "velocity" not in env.commands:
        return torch.zeros_like(env.steps, dtype=torch.float32)
    return ((env.command * env.command).sum(1) > _MOVING**2).float()


def speeds_along_command(env: Env) -> tuple[Tensor, Tensor]:
    """Each (envs,): the commanded planar speed, and the base's speed in that direction."""
    wanted = env.command[:, :2]
    asked = (wanted * wanted).sum(1).sqrt()
    return asked, (env.state.base_lin_vel[:, :2] * wanted).sum(1) / asked.clamp(min=1e-6)


def over_feet(env: Env, values: Tensor) -> Tensor:
    """The sum of (envs, feet) over the feet that step, which a wheel doesn't."""
    return values[:, env.parts.index(env.gait.stepping)].float().sum(1)
