"""The feet: where they are, whether they are on the ground, and for how long they have been."""

from functools import cached_property

import torch
from torch import Tensor

from gpusim.env.env import Env
from gpusim.env.readings import CONTACT_THRESHOLD, Readings
from gpusim.env.sensors import Sensor


class FootReadings(Readings):
    @cached_property
    def foot_loaded(self) -> Tensor:
        """(envs, feet) booleans: the ground pushed with over 1 N in the last substep."""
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
        """(envs, feet, 3), in the world's axes."""
        return self.bodies_at(self._env.parts.feet).lin_vel

    @cached_property
    def foot_height(self) -> Tensor:
        """(envs, feet): of each foot body's origin, above the ground beneath it."""
        pos = self.bodies_at(self._env.parts.feet).pos
        return pos[..., 2] - self._env.ground.height(pos[..., :2])


class Gait(Sensor):
    """`env.gait`. The times are (envs, feet), in seconds."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        feet = len(env.robot.feet)
        times = env.memory.zeros("gait", 3, feet, clear=True)
        # `last_swing` is the length of a swing in the step that ends it, and otherwise zero.
        self.air_time, self.contact_time, self.last_swing = times.unbind(1)
        self.was_loaded = env.memory.zeros("was_loaded", feet, dtype=torch.bool, clear=True)

    def before_step(self) -> None:
        self.was_loaded.copy_(self.env.state.foot_loaded)

    def after_step(self) -> None:
        contact, dt = self.env.state.foot_contact, self.env.dt
        self.last_swing.copy_(self.air_time).mul_(contact)
        self.air_time.add_(dt).mul_(1.0 - contact)
        self.contact_time.add_(dt).mul_(contact)
