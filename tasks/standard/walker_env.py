"""The env around a `Walker`. On a GPU its step never reads a value back from the device."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpusim.backends.devices import require_memory, resolve_device
from gpusim.backends.factory import make_sim
from gpusim.backends.simulator import Simulator, assign
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.env import EXPLODED_SPEED
from gpusim.env.graph import GraphedStep
from gpusim.env.memory import Memory
from gpusim.errors import import_extra
from gpusim.tasks.standard.checks import fitted
from gpusim.tasks.standard.config import StandardConfig
from gpusim.tasks.standard.episodes import TOTALS, episode_log
from gpusim.tasks.standard.walkers import SUBSTEPS, Walker

_BYTES_PER_ENV = 12_000  # the simulator and a step's copies of the observation, for Humanoid
_SEED_SPACING = 2_654_435_761  # 2^32 over the golden ratio, which keeps its multiples apart


class WalkerEnv(VectorEnv):
    config: StandardConfig
    sim: Simulator

    @torch.inference_mode(False)
    def __init__(
        self,
        config: StandardConfig,
        walker: type[Walker],
        num_envs: int,
        seed: int,
        backend: str,
        device: str | torch.device,
        threads: int | None,
    ) -> None:
        require_memory(num_envs, _BYTES_PER_ENV, resolve_device(device, backend))
        package = import_extra("gymnasium", "gym", f"task={config.kind}")
        path = Path(package.__path__[0], "envs/mujoco/assets", walker.model_file)
        self.sim = sim = make_sim(path, num_envs, backend, device, threads, report=walker.report)
        self.config, self.num_envs, self.num_actions = config, num_envs, sim.model.nu
        self.device, self.backend = sim.device, sim.backend
        self.dt, self.max_episode_steps = SUBSTEPS * sim.model.opt.timestep, config.episode_steps
        self._walker = walker(sim)
        self._on_cpu = self.device.type == "cpu"

        self._memory = memory = Memory(num_envs, self.device, seed)
        self.action_range = memory.constant(sim.model.actuator_ctrlrange.T)
        self._qpos0 = memory.constant(sim.model.qpos0)
        self._obs = memory.zeros("obs", self._walker.observe()[0].shape[1])
        self._height = self._obs[:, 0]
        self._position = memory.zeros("position", dtype=sim.qpos.dtype)
        self._speed, self._return = memory.zeros("speed"), memory.zeros("return")
        self._steps = memory.zeros("steps", dtype=torch.int32)
        self._totals = memory.constant([0.0] * len(TOTALS), torch.float64)
        # As tensors, since PyTorch would make one of each number at every step.
        self._period, self._max_speed = memory.constant([self.dt, EXPLODED_SPEED])
        self._one, self._last_step = memory.constant([1, self.max_episode_steps], torch.int32)
        self._stepper: Callable[[Tensor], Transition] = self._step
        if self.device.type == "cuda" and sim.capturable:
            self._stepper = GraphedStep(self._step, sim)
        self.reset(seed)

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is None:
            self._clock += 1
        else:
            self._memory.seed(seed)
            self._clock: int = seed * _SEED_SPACING % 2**32
        self._restart(torch.ones_like(self._steps, dtype=torch.bool))
        return self.observe(), {}

    def step(self, actions: Any) -> Transition:
        self._clock += 1
        return self._stepper(self._checked(actions).detach())

    def _step(self, actions: Tensor) -> Transition:
        walker, sim = self._walker, self.sim
        sim.step(actions, SUBSTEPS)
        final_obs, position = walker.observe()
        torch.div(position - self._position, self._period, out=self._speed)
        self._position.copy_(position)
        self._obs.copy_(final_obs)
        self._steps.add_(self._one)

        healthy = self._height.clamp(*walker.heights) == self._height
        reward = self._speed * walker.speed_weight
        reward.add_(healthy, alpha=walker.healthy_reward)
        reward.sub_((actions * actions).sum(1), alpha=walker.control_weight)
        reward.sub_(walker.contact_cost(final_obs), alpha=walker.contact_weight)
        # Zero times NaN or infinity is NaN, which fails the comparison.
        diverged = ~(sim.qvel.abs().amax(1).add_(reward, alpha=0.0) < self._max_speed)
        terminated = diverged | ~healthy
        done = terminated | (self._steps >= self._last_step)

        if self._on_cpu and not done.any():
            self._return += reward
        else:
            self._return += reward.masked_fill_(diverged, 0.0)
            final_obs.masked_fill_(diverged[:, None], 0.0)
            counts = torch.stack([done, terminated, diverged, self._return, self._steps])
            self._totals += (counts * done).sum(1)
            self._restart(done)
        info = {"final_obs": {"policy": final_obs}, "diverged": diverged}
        return self.observe(), reward, terminated, done ^ terminated, info

    def _restart(self, mask: Tensor) -> None:
        memory, noise = self._memory, self._walker.start_noise
        if self._on_cpu:  # steps that end no episode draw nothing, which mustn't shift later draws
            memory.seed(self._clock)
        qpos = memory.uniform(self.sim.model.nq, -noise, noise).add_(self._qpos0)
        self._place(qpos, self._walker.draw_velocity(memory), mask)
        self._steps.masked_fill_(mask, 0)
        self._return.masked_fill_(mask, 0.0)

    def _place(self, qpos: Any, qvel: Any, mask: Tensor) -> None:
        self.sim.reset(qpos, qvel, mask)
        obs, position = self._walker.observe()
        assign(self._obs, obs, mask)
        assign(self._position, position, mask)
        self._speed.masked_fill_(mask, 0.0)

    def set_state(self, qpos: Any, qvel: Any) -> None:
        """Put the envs in this state, as Gymnasium's `set_state` does. Their episodes go on."""
        self._place(qpos, qvel, torch.ones_like(self._steps, dtype=torch.bool))

    def observe(self) -> Observations:
        return {"policy": self._obs.clone()}

    def metrics(self) -> dict[str, Tensor]:
        return {"forward_speed": self._speed.clone()}

    def stagger(self) -> None:
        self._steps.copy_(self._memory.uniform(1, 0, self.max_episode_steps)[:, 0])

    def pop_log(self) -> dict[str, float]:
        self.sim.check()
        log = episode_log(self._totals.tolist(), self.dt)
        self._totals.zero_()
        return log | {"metric/forward_speed": self._speed.mean().item()}

    def state_dict(self) -> State:
        own = self._memory.state_dict() | {"clock": torch.tensor(self._clock)}
        return {
            part: {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
            for part, tensors in {"env": own, "sim": self.sim.state}.items()
        }

    def load_state_dict(self, state: State) -> None:
        fitted("the saved observation", state["env"]["obs"], self._obs)
        self.sim.load_state(state["sim"])
        self._memory.load_state_dict(state["env"])
        self._clock = int(state["env"]["clock"])
