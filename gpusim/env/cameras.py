"""Cameras as observation groups."""

from collections.abc import Collection, Mapping

from torch import Tensor

from gpusim.backends.devices import resolve_threads
from gpusim.backends.simulator import Simulator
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

    def __init__(
        self,
        sim: Simulator,
        configs: Mapping[str, CameraConfig | None],
        taken: Collection[str],
        memory: Memory,
        threads: int | None,
    ) -> None:
        self._sim, self._memory = sim, memory
        wanted = {name: config for name, config in configs.items() if config}
        placed = [name for name, config in wanted.items() if config.pos]
        views = [resolve_view(sim.model, sim.spec, *camera, placed) for camera in wanted.items()]
        views = [view.following(sim) for view in views]
        if clash := sorted(set(wanted) & set(taken)):
            raise GpusimError(f"camera {clash[0]} has the name of an observation group. Rename it.")
        needed = sum(camera_class(view).bytes_per_env(view) for view in views) + sum(
            _STACK_COPIES * c.frames * c.channels * c.height * c.width for c in wanted.values()
        )
        if views:
            require_image_memory(views, sim.num_envs, needed, sim.device)
        setup = (sim.num_envs, sim.device, resolve_threads(threads))
        self.cameras = {view.name: camera_class(view)(view, *setup) for view in views}
        self.frame_stacks = {name: config.frames for name, config in wanted.items()}
        self._stacks = {name: FrameStack(camera) for name, camera in self.cameras.items()}
        self.reset()

    def reset(self) -> None:
        appearance = self._draw_appearance()
        for stack in self._stacks.values():
            stack.restart(self._sim.qpos, appearance)

    def _draw_appearance(self) -> Tensor | None:
        """One for all cameras, so that they agree on an env's colours and light."""
        for camera in self.cameras.values():
            if camera.appearance is not None:
                return self._memory.uniform(camera.appearance.shape[1], 0.0, 1.0)
        return None

    def add_to(self, transition: Transition, ended: Mapping[str, Tensor]) -> None:
        """The images of a step that has `ended` with this `qpos` and these mocap poses."""
        qpos, done = self._sim.qpos, self._sim.reset_mask
        obs, *_, info = transition
        appearance = self._draw_appearance()
        for name, stack in self._stacks.items():
            info["final_obs"][name], obs[name] = stack.step(
                ended, qpos, done, info["diverged"], appearance
            )

    def observe(self) -> Observations:
        return {name: stack.current() for name, stack in self._stacks.items()}

    def state_dict(self) -> State:
        return {f"camera/{name}": stack.state_dict() for name, stack in self._stacks.items()}

    def load_state_dict(self, state: State) -> None:
        for name, stack in self._stacks.items():
            stack.load_state_dict(state[f"camera/{name}"])
