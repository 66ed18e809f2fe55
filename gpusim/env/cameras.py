"""Cameras as observation groups."""

from collections.abc import Collection, Mapping
from typing import Any

import mujoco
import torch
from torch import Tensor

from gpusim.backends.devices import resolve_threads
from gpusim.env.base import Observations, State, Transition
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.env.terms import Terms
from gpusim.errors import GpusimError
from gpusim.render.camera import require_image_memory
from gpusim.render.config import CameraConfig
from gpusim.render.factory import camera_class
from gpusim.render.frame_stack import FrameStack
from gpusim.render.view import resolve_view

_STACK_COPIES = 5  # the history, and two steps' observations and final observations


class Rig:
    """A task's cameras. Each gives the observation group that has its name."""

    @torch.inference_mode(False)
    def __init__(
        self,
        model: mujoco.MjModel,
        spec: mujoco.MjSpec | None,
        configs: Mapping[str, CameraConfig | None],
        taken: Collection[str],
        qpos: Tensor,
        threads: int | None,
    ) -> None:
        wanted = {name: config for name, config in configs.items() if config}
        placed = [name for name, config in wanted.items() if config.pos]
        views = [resolve_view(model, spec, name, config, placed) for name, config in wanted.items()]
        if clash := sorted(set(wanted) & set(taken)):
            raise GpusimError(f"camera {clash[0]} has the name of an observation group. Rename it.")
        needed = sum(camera_class(view).bytes_per_env(view) for view in views) + sum(
            _STACK_COPIES * c.frames * c.channels * c.height * c.width for c in wanted.values()
        )
        require_image_memory(views, len(qpos), needed, qpos.device)
        setup = (len(qpos), qpos.device, resolve_threads(threads))
        self.cameras = {view.name: camera_class(view)(view, *setup) for view in views}
        self.frame_stacks = {name: config.frames for name, config in wanted.items()}
        self._stacks = {name: FrameStack(camera) for name, camera in self.cameras.items()}
        self.reset(qpos)

    def reset(self, qpos: Tensor) -> None:
        for stack in self._stacks.values():
            stack.restart(qpos)

    def step(self, transition: Transition, final_qpos: Tensor, qpos: Tensor) -> Transition:
        """Add the images to a step that ended in `final_qpos`, and after its resets in `qpos`."""
        obs, reward, terminated, truncated, info = transition
        done, diverged = terminated | truncated, info["diverged"]
        for name, stack in self._stacks.items():
            info["final_obs"][name], obs[name] = stack.step(final_qpos, qpos, done, diverged)
        return obs, reward, terminated, truncated, info

    def observe(self) -> Observations:
        return {name: stack.current() for name, stack in self._stacks.items()}

    def state_dict(self) -> State:
        return {f"camera/{name}": stack.state_dict() for name, stack in self._stacks.items()}

    def load_state_dict(self, state: State) -> None:
        for name, stack in self._stacks.items():
            stack.load_state_dict(state[f"camera/{name}"])


class CameraEnv(Env):
    """The legged env with cameras. `cameras[name].frames` has the newest frame's metric depth."""

    def __init__(
        self,
        config: TaskConfig,
        terms: Terms,
        num_envs: int,
        seed: int = 0,
        backend: str = "auto",
        device: str | torch.device = "auto",
        threads: int | None = None,
    ) -> None:
        self._rig: Rig | None = None  # the env resets itself before it has a model to draw
        super().__init__(config, terms, num_envs, seed, backend, device, threads)
        sim = self.sim
        self._rig = Rig(sim.model, sim.spec, config.cameras, terms.observations, sim.qpos, threads)
        self.cameras, self.frame_stacks = self._rig.cameras, self._rig.frame_stacks

    @torch.inference_mode(False)
    def reset(self, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        _, info = super().reset(seed)
        if self._rig:
            self._rig.reset(self.sim.qpos)
        return self.observe(), info

    @torch.inference_mode(False)
    def step(self, actions: Any) -> Transition:
        transition = super().step(actions)
        assert self._rig and self.final_qpos is not None
        return self._rig.step(transition, self.final_qpos, self.sim.qpos)

    def observe(self) -> Observations:
        return super().observe() | (self._rig.observe() if self._rig else {})

    def state_dict(self) -> State:
        assert self._rig
        return super().state_dict() | self._rig.state_dict()

    def load_state_dict(self, state: State) -> None:
        assert self._rig
        super().load_state_dict(state)
        self._rig.load_state_dict(state)
