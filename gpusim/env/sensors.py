"""State that several terms share, or that must follow every step. `env.shared` makes it."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from gpusim.env.env import Env


class Sensor:
    """A subclass takes its tensors from `env.memory` as it is made, and changes them in place."""

    def __init__(self, env: "Env") -> None:
        self.env = env

    def before_step(self) -> None:
        """Just before the physics, after the events and actions."""

    def after_step(self) -> None:
        """Just after the physics, before the terminations and rewards."""


class Imu(Sensor):
    """A gyroscope and an accelerometer at a site. Each reading is (envs, 3), in the site's axes."""

    def __init__(self, env: "Env", site: str) -> None:
        super().__init__(env)
        self._site = site
        self._before = env.memory.zeros("lin_vel", 3)
        env.parts.site(site)

    def before_step(self) -> None:
        self._before.copy_(self.env.state.site(self._site).lin_vel)

    @property
    def ang_vel(self) -> Tensor:
        frame = self.env.state.site(self._site)
        return frame.local(frame.ang_vel)

    @property
    def gravity(self) -> Tensor:
        """The downward unit vector."""
        return -self.env.state.site(self._site).rotation[:, 2]

    @property
    def acceleration(self) -> Tensor:
        """Averaged over the control step. At rest, and as an episode starts, it points up."""
        env = self.env
        frame = env.state.site(self._site)
        change = torch.where(env.steps[:, None] > 0, frame.lin_vel - self._before, 0.0)
        return frame.local(change / env.dt - env.constant(env.sim.model.opt.gravity))
