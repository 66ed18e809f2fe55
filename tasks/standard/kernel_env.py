"""The env around a `System`'s kernel.

The kernel takes nanoseconds per env, so a step's cost is mostly that of the calls around it. It
reads the caller's actions and writes the tensors that the caller gets, which saves all copies.
"""

from typing import Any

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.codegen.program import Program
from gpusim.config.task import TaskSpec
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.env.choices import as_choices, require_choices
from gpusim.errors import GpusimError
from gpusim.runtime import Buffer, Kernel, simd_lanes
from gpusim.runtime.random import Generator
from gpusim.tasks.standard import kernel
from gpusim.tasks.standard.checks import fitted
from gpusim.tasks.standard.classic import System
from gpusim.tasks.standard.episodes import episode_log

_ENVS_PER_THREAD = 32_768  # with fewer, waking a thread costs more than it saves
_SAVED = ("state", "steps", "return")


class KernelEnv(VectorEnv):
    config: TaskSpec
    backend = "fused"
    capturable = True

    @torch.inference_mode(False)
    def __init__(
        self,
        config: TaskSpec,
        system: System,
        num_envs: int,
        seed: int,
        backend: str,
        device: str | torch.device,
        threads: int | None,
    ) -> None:
        if backend not in ("auto", "fused"):
            raise GpusimError(
                f"{config.kind} is a kernel of its own, not a MuJoCo model, so it can't run on"
                f" backend={backend}. Use backend=auto."
            )
        self.config, self.num_envs, self.device = config, num_envs, resolve_device(device)
        self.dt, self.max_episode_steps = system.dt, config.episode_length(system.dt)
        self.num_actions, self.action_range = system.choices or 1, None
        if not system.choices:
            self.action_range = system.max_action * torch.tensor([[-1], [1]], device=self.device)

        layout = kernel.system_layout(system)
        require_memory(num_envs, 3 * layout.bytes_per_env, self.device)
        self._buffer = Buffer(layout, num_envs, self.device)
        self._random = Generator(num_envs, self.device, seed)
        limit = torch.tensor([min(self.max_episode_steps, 2**31 - 1)], device=self.device).int()
        arrays = self._buffer.arrays | self._random.arrays | {"episode_steps": limit}
        threads = max(1, min(resolve_threads(threads), num_envs // _ENVS_PER_THREAD))

        def compiled(name: str, program: Program) -> Kernel:
            source = codegen.render(program, simd_lanes(self.device, num_envs))
            return Kernel(name, source, arrays, num_envs, self.device, threads)

        self._step = compiled(config.kind, kernel.step_program(system, layout))
        self._reset = compiled("reset", kernel.reset_program(system, layout))
        self._observe = compiled("observe", kernel.observe_program(system, layout))
        self._action_type = torch.int64 if system.choices else torch.float32
        self._action_shape = (num_envs,) if system.choices else (num_envs, 1)
        self._check_choices = bool(system.choices) and self.device.type == "cpu"
        self.reset()

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self._random.seed(seed)
        self._reset()
        return self.observe(), {}

    def step(self, actions: Any) -> Transition:
        ready = type(actions) is Tensor and actions.dtype is self._action_type
        if not (ready and actions.shape == self._action_shape and actions.device == self.device):
            actions = self._checked(actions)
            actions = as_choices(actions) if self.discrete else actions
        if self._check_choices:
            require_choices(actions, self.num_actions)
        final_obs, reward, terminated, truncated, diverged, obs = self._step(actions)
        info = {"final_obs": {"policy": final_obs}, "diverged": diverged}
        return {"policy": obs}, reward, terminated, truncated, info

    def observe(self) -> Observations:
        return {"policy": self._observe()[0]}

    def set_state(self, state: Any) -> None:
        """Put the envs in `state`, of shape (envs, variables). Their episodes go on."""
        self._buffer["state"].copy_(fitted("state", state, self._buffer["state"]))

    def stagger(self) -> None:
        self._buffer["steps"].copy_(self._random.uniform(1)[:, 0] * self.max_episode_steps)

    def pop_log(self) -> dict[str, float]:
        totals = self._buffer["totals"].sum(0).tolist()
        self._buffer["totals"].zero_()
        return episode_log(totals, self.dt)

    def _saved(self) -> dict[str, Tensor]:
        return {name: self._buffer[name].view(self.num_envs, -1) for name in _SAVED}

    def state_dict(self) -> State:
        saved = self._saved() | {"generator": self._random.get_state()}
        return {"env": {name: value.to("cpu", copy=True) for name, value in saved.items()}}

    def load_state_dict(self, state: State) -> None:
        for name, field in self._saved().items():
            field.copy_(fitted(f"the saved {name}", state["env"][name], field))
        self._random.set_state(state["env"]["generator"])
