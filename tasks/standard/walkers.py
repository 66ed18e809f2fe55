"""The observations, rewards, terminations and starts of Gymnasium's Ant-v5 and Humanoid-v5.

They read `sim.reported`: MuJoCo's derived fields, which lag `qpos` by one substep there too.
"""

from abc import ABC, abstractmethod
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
    start_noise: ClassVar[float]  # the half-width in qpos

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim

    @abstractmethod
    def observe(self) -> Tensor:
        """(envs, n), in new memory."""

    @abstractmethod
    def position(self) -> Tensor:
        """(envs,): the x whose rate is rewarded."""

    @abstractmethod
    def contact_cost(self, obs: Tensor) -> Tensor:
        """(envs,), from the contact forces that end the observation."""

    @abstractmethod
    def draw_velocity(self, memory: Memory) -> Tensor:
        """(envs, nv): `qvel` at the start of an episode."""


class Ant(Walker):
    model_file = "ant.xml"
    report = ("xpos", "cfrc_ext")
    heights = (0.2, 1.0)
    speed_weight, healthy_reward, control_weight = 1.0, 1.0, 0.5
    start_noise = 0.1

    def observe(self) -> Tensor:
        sim = self.sim
        forces = sim.reported["cfrc_ext"][:, 1:].clamp(-1.0, 1.0)
        return _joined(sim.qpos[:, 2:], sim.qvel, forces.flatten(1))

    def position(self) -> Tensor:
        return self.sim.reported["xpos"][:, 1, 0]

    def contact_cost(self, obs: Tensor) -> Tensor:
        return 5e-4 * _squared_forces(self.sim, obs)

    def draw_velocity(self, memory: Memory) -> Tensor:
        shape = (self.sim.model.nv, memory.num_envs)
        return (
            torch.empty(shape, device=memory.device).normal_(0, 0.1, generator=memory.generator).T
        )


class Humanoid(Walker):
    model_file = "humanoid.xml"
    report = ("xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")
    heights = (1.0, 2.0)
    speed_weight, healthy_reward, control_weight = 1.25, 5.0, 0.1
    start_noise = 0.01

    def __init__(self, sim: Simulator) -> None:
        super().__init__(sim)
        self._mass_shares = sim.qpos.new_tensor(sim.model.body_mass / sim.model.body_mass.sum())

    def observe(self) -> Tensor:
        sim, reported = self.sim, self.sim.reported
        inertia, velocity, forces = (
            reported[name][:, 1:].flatten(1) for name in ("cinert", "cvel", "cfrc_ext")
        )
        torques = reported["qfrc_actuator"][:, 6:]
        return _joined(sim.qpos[:, 2:], sim.qvel, inertia, velocity, torques, forces)

    def position(self) -> Tensor:
        """Of the centre of mass."""
        return (self.sim.reported["xipos"][:, :, 0] * self._mass_shares).sum(1)

    def contact_cost(self, obs: Tensor) -> Tensor:
        return (5e-7 * _squared_forces(self.sim, obs)).clamp_(max=10.0)

    def draw_velocity(self, memory: Memory) -> Tensor:
        return memory.uniform(self.sim.model.nv, -0.01, 0.01)


def _joined(*parts: Tensor) -> Tensor:
    """Side by side, with envs adjacent in memory as in the fused engine, so rows copy whole."""
    return torch.cat([part.T for part in parts]).T.float()


def _squared_forces(sim: Simulator, obs: Tensor) -> Tensor:
    return obs[:, -6 * (sim.model.nbody - 1) :].square().sum(1)
