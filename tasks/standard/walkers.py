"""The observations, rewards, terminations and starts of Gymnasium's Ant-v5 and Humanoid-v5.

They read `sim.reported`: MuJoCo's derived fields, which lag `qpos` by one substep there too.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import ClassVar

import torch
from torch import Tensor

from gpusim.backends.simulator import Simulator
from gpusim.env.memory import Memory

SUBSTEPS = 5


class Walker(ABC):
    """A robot that is paid to move along x, and to stay upright."""

    model_file: ClassVar[str]
    report: ClassVar[tuple[str, ...]]
    heights: ClassVar[tuple[float, float]]  # m: an episode ends when the torso leaves this range
    speed_weight: ClassVar[float]
    healthy_reward: ClassVar[float]
    control_weight: ClassVar[float]
    contact_weight: ClassVar[float]
    max_contact_cost: ClassVar[float] = torch.inf
    start_noise: ClassVar[float]  # the half-width in qpos

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim
        self._force_rows = 6 * (sim.model.nbody - 1)  # they end the observation
        # With few envs, making views costs as much as the physics. The fused engine's stay valid.
        self._views = cache(self._find_views) if sim.backend == "fused" else self._find_views

    def observe(self) -> tuple[Tensor, Tensor]:
        """The observation, of shape (envs, n), and the x whose rate is rewarded, in new memory."""
        parts, x = self._views()
        return torch.cat(parts).float().T, x.clone()

    def contact_cost(self, obs: Tensor) -> Tensor:
        """(envs,), before its weight."""
        forces = obs[:, -self._force_rows :]
        return (forces * forces).sum(1).clamp_(max=self.max_contact_cost / self.contact_weight)

    @abstractmethod
    def draw_velocity(self, memory: Memory) -> Tensor:
        """(envs, nv): `qvel` at the start of an episode."""

    @abstractmethod
    def _find_views(self) -> tuple[list[Tensor], Tensor]:
        """The observation's parts as (n, envs), so that rows copy whole; and what gives x."""

    def _of_bodies(self, name: str) -> Tensor:
        return self.sim.reported[name][:, 1:].flatten(1).T


class Ant(Walker):
    model_file = "ant.xml"
    report = ("xpos", "cfrc_ext")
    heights = (0.2, 1.0)
    speed_weight, healthy_reward, control_weight, contact_weight = 1.0, 1.0, 0.5, 5e-4
    start_noise = 0.1

    def observe(self) -> tuple[Tensor, Tensor]:
        obs, x = super().observe()
        obs[:, -self._force_rows :].clamp_(-1.0, 1.0)
        return obs, x

    def draw_velocity(self, memory: Memory) -> Tensor:
        return memory.normal(self.sim.model.nv) * 0.1

    def _find_views(self) -> tuple[list[Tensor], Tensor]:
        sim = self.sim
        parts = [sim.qpos.T[2:], sim.qvel.T, self._of_bodies("cfrc_ext")]
        return parts, sim.reported["xpos"][:, 1, 0]


class Humanoid(Walker):
    model_file = "humanoid.xml"
    report = ("xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")
    heights = (1.0, 2.0)
    speed_weight, healthy_reward, control_weight = 1.25, 5.0, 0.1
    contact_weight, max_contact_cost = 5e-7, 10.0
    start_noise = 0.01

    def __init__(self, sim: Simulator) -> None:
        super().__init__(sim)
        self._mass_shares = sim.qpos.new_tensor(sim.model.body_mass / sim.model.body_mass.sum())

    def observe(self) -> tuple[Tensor, Tensor]:
        obs, x = super().observe()
        return obs, x.mul_(self._mass_shares).sum(1)  # of the centre of mass

    def draw_velocity(self, memory: Memory) -> Tensor:
        return memory.uniform(self.sim.model.nv, -0.01, 0.01)

    def _find_views(self) -> tuple[list[Tensor], Tensor]:
        sim = self.sim
        inertia, velocity, forces = map(self._of_bodies, ("cinert", "cvel", "cfrc_ext"))
        torques = sim.reported["qfrc_actuator"].T[6:]
        parts = [sim.qpos.T[2:], sim.qvel.T, inertia, velocity, torques, forces]
        return parts, sim.reported["xipos"][:, :, 0]
