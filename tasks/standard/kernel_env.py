"""The env around a `System`'s kernel.

The kernel takes nanoseconds per env, so a step's cost is mostly that of the calls around it. On a
CPU those go through NumPy, whose calls cost a fraction of PyTorch's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy

from gpusim.backends.devices import require_memory, resolve_device, resolve_threads
from gpusim.backends.fused.occupancy import simd_lanes
from gpusim.env.base import Observations, State, Transition, VectorEnv
from gpusim.errors import GpusimError
from gpusim.tasks.standard.checks import as_choices, fitted, require_choices
from gpusim.tasks.standard.classic import System
from gpusim.tasks.standard.config import StandardConfig
from gpusim.tasks.standard.episodes import episode_log
from gpusim.tasks.standard.kernel import MODULI, Layout, Mode, generate

_ALIGNMENT = 32  # floats: a GPU warp's 128 bytes, and a whole number of SIMD registers
_ENVS_PER_THREAD = 32_768  # with fewer, waking a thread costs more than it saves
_SAVED = ("state", "random", "steps", "return")
_STEP = int(Mode.STEP)


class KernelEnv(VectorEnv):
    config: StandardConfig
    backend = "fused"

    @torch.inference_mode(False)
    def __init__(
        self,
        config: StandardConfig,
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
        self.dt, self.max_episode_steps = system.dt, config.episode_steps
        self.num_actions, self.action_range = system.choices or 1, None
        if not system.choices:
            self.action_range = system.max_action * torch.tensor([[-1], [1]], device=self.device)

        layout = Layout(system)
        require_memory(num_envs, 8 * layout.size, self.device)
        # An odd number of alignment units, or all of an env's rows would share a few cache sets.
        stride = (-(-num_envs // _ALIGNMENT) | 1) * _ALIGNMENT
        buffer = torch.zeros(layout.size, stride, dtype=torch.float32, device=self.device)
        self._fields = {name: buffer[rows, :num_envs].T for name, rows in layout.rows.items()}
        self._launch = self._launcher(system, layout, buffer, resolve_threads(threads))
        action = self._fields["action"][:, 0] if system.choices else self._fields["action"]
        views = (action, *(self._fields[name] for name in ("obs", "final_obs")))
        views += (self._fields["reward"][:, 0], self._fields["flags"].T)
        self._on_cpu = self.device.type == "cpu"
        self._views: tuple[Any, ...] = tuple(v.numpy() for v in views) if self._on_cpu else views
        self._action_type = torch.int64 if system.choices else torch.float32
        self._generator = torch.Generator()
        self.reset(seed)

    def _launcher(
        self, system: System, layout: Layout, buffer: Tensor, threads: int
    ) -> Callable[[int], None]:
        if self.device.type == "meta":
            return lambda mode: None
        from gpusim.backends.fused.warp_launcher import WarpLauncher

        source = generate(system, layout, self.max_episode_steps, simd_lanes(self.device))
        threads = max(1, min(threads, self.num_envs // _ENVS_PER_THREAD))
        return WarpLauncher(source, buffer, self.num_envs, threads)

    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            self._generator.manual_seed(seed)
            shape = self._fields["random"].shape
            self._fields["random"].copy_(
                torch.randint(1, min(MODULI), shape, generator=self._generator)
            )
        self._launch(int(Mode.RESET))
        return self.observe(), {}

    def step(self, actions: Any) -> Transition:
        if not self._on_cpu:
            return self._step_on_device(actions)
        action, obs, final_obs, reward, flags = self._views
        usual = type(actions) is Tensor and actions.dtype is self._action_type and actions.is_cpu
        if not usual or actions.requires_grad or actions.shape != action.shape:
            actions = self._converted(actions)
        values = actions.numpy()
        if self.action_range is None:
            require_choices(values, self.num_actions)
        action[...] = values
        self._launch(_STEP)
        ended = np.not_equal(flags, 0)
        info = {
            "final_obs": {"policy": from_numpy(final_obs.copy("F"))},
            "diverged": from_numpy(ended[2]),
        }
        return (
            {"policy": from_numpy(obs.copy("F"))},
            from_numpy(reward.copy()),
            from_numpy(ended[0]),
            from_numpy(ended[1]),
            info,
        )

    def _step_on_device(self, actions: Any) -> Transition:
        action, _, final_obs, reward, flags = self._views
        action.copy_(self._converted(actions))
        self._launch(_STEP)
        terminated, truncated, diverged = flags.bool()
        info = {"final_obs": {"policy": final_obs.clone()}, "diverged": diverged}
        return self.observe(), reward.clone(), terminated, truncated, info

    def _converted(self, actions: Any) -> Tensor:
        actions = self._checked(actions).detach()
        return as_choices(actions) if self.discrete else actions

    def observe(self) -> Observations:
        return {"policy": self._fields["obs"].clone()}

    def set_state(self, state: Any) -> None:
        """Put the envs in `state`, of shape (envs, variables). Their episodes go on."""
        self._fields["state"].copy_(fitted("state", state, self._fields["state"]))
        self._launch(int(Mode.OBSERVE))

    def stagger(self) -> None:
        shape = self._fields["steps"].shape
        steps = torch.randint(self.max_episode_steps, shape, generator=self._generator)
        self._fields["steps"].copy_(steps)

    def pop_log(self) -> dict[str, float]:
        totals = self._fields["totals"].sum(0, dtype=torch.float64).tolist()
        self._fields["totals"].zero_()
        return episode_log(totals, self.dt)

    def state_dict(self) -> State:
        saved = {name: self._fields[name].to("cpu", copy=True) for name in _SAVED}
        return {"env": saved | {"generator": self._generator.get_state()}}

    def load_state_dict(self, state: State) -> None:
        for name in _SAVED:
            field = self._fields[name]
            field.copy_(fitted(f"the saved {name}", state["env"][name], field))
        self._generator.set_state(state["env"]["generator"].cpu())
        self._launch(int(Mode.OBSERVE))
