"""Cameras as observation groups."""

from collections.abc import Collection, Mapping

import mujoco
import torch
from torch import Tensor

from gpusim.backends.devices import resolve_threads
from gpusim.config.camera import CameraConfig
from gpusim.env.base import Observations, State, Transition
from gpusim.env.state.memory import Memory
from gpusim.errors import GpusimError
from gpusim.render.camera import require_image_memory
from gpusim.render.factory import camera_class
from gpusim.render.frame_stack import FrameStack
from gpusim.render.view import resolve_view

_STACK_COPIES = 5  # the history, and two steps' observations and final observations


class CameraGroups:
    """A task's cameras. Each gives the observation group that has its name."""

    @torch.inference_mode(False)
    def __init__(
        self,
        model: mujoco.MjModel,
        spec: mujoco.MjSpec | None,
        configs: Mapping[str, CameraConfig | None],
        taken: Collection[str],
        qpos: Tensor,
        memory: Memory,
        threads: int | None,
    ) -> None:
        self._memory = memory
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
        appearance = self._draw_appearance()
        for stack in self._stacks.values():
            stack.restart(qpos, appearance)

    def _draw_appearance(self) -> Tensor | None:
        """One for all cameras, so that they agree on an env's colours and light."""
        for camera in self.cameras.values():
            if camera.appearance is not None:
                return self._memory.uniform(camera.appearance.shape[1], 0.0, 1.0)
        return None

    def step(
        self, transition: Transition, final_qpos: Tensor, qpos: Tensor, done: Tensor
    ) -> Transition:
        """Add the images to a step that ended in `final_qpos`, and after its resets in `qpos`."""
        obs, *_, info = transition
        appearance = self._draw_appearance()
        for name, stack in self._stacks.items():
            info["final_obs"][name], obs[name] = stack.step(
                final_qpos, qpos, done, info["diverged"], appearance
            )
        return transition

    def observe(self) -> Observations:
        return {name: stack.current() for name, stack in self._stacks.items()}

    def state_dict(self) -> State:
        return {f"camera/{name}": stack.state_dict() for name, stack in self._stacks.items()}

    def load_state_dict(self, state: State) -> None:
        for name, stack in self._stacks.items():
            stack.load_state_dict(state[f"camera/{name}"])
