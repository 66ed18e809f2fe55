"""A camera's last frames as one observation."""

from collections.abc import Mapping

import torch
from torch import Tensor

from gpusim.backends.simulator import assign, per_env
from gpusim.render.camera import Camera


class FrameStack:
    """The oldest frame comes first. Between two renderings, each step repeats the newest.

    All its state is on the device, so a CUDA graph can replay a step.
    """

    def __init__(self, camera: Camera) -> None:
        self.camera, self._config = camera, camera.config
        self._newest = image = camera.frames.image[:, None]
        self._frames = image.new_zeros(len(image), self._config.frames, *image.shape[2:])
        self._age = torch.zeros(len(image), dtype=torch.int32, device=image.device)

    def restart(self, qpos: Tensor, appearance: Tensor | None) -> None:
        """Start an episode in every env."""
        if self.camera.appearance is not None and appearance is not None:
            self.camera.appearance.copy_(appearance)
        self._draw(qpos, None)
        self._age.zero_()
        self._frames.copy_(self._newest)

    def step(
        self,
        ended: Mapping[str, Tensor],
        qpos: Tensor,
        done: Tensor,
        diverged: Tensor,
        appearance: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """The observations of a step that has `ended`, and after its resets in `qpos`.

        `ended` has `qpos` and any mocap poses.
        The envs that are `done` take on the new `appearance`.
        """
        due = None
        if self._config.interval > 1:
            due = (self._age.add_(1) >= self._config.interval).logical_or_(done)
            self._age.masked_fill_(due, 0)
        mocap = dict(ended)
        self._draw(mocap.pop("qpos"), due, mocap)
        final = torch.cat([self._frames[:, 1:], self._newest], 1)
        if self.camera.appearance is not None and appearance is not None:
            assign(self.camera.appearance, appearance, done)
        self._draw(qpos, done)
        if done.is_cpu:  # it picks out the envs for free, where a GPU would have to be waited for
            envs = done.numpy().nonzero()[0]
            self._frames.copy_(final).numpy()[envs] = self._newest.numpy()[envs]
            final.numpy()[diverged.numpy().nonzero()[0]] = 0
        else:
            torch.where(per_env(done, final), self._newest, final, out=self._frames)
            final.masked_fill_(per_env(diverged, final), 0)
        return final.flatten(1, 2), self.current()

    def current(self) -> Tensor:
        return self._frames.flatten(1, 2).clone()

    def _draw(
        self, qpos: Tensor, mask: Tensor | None, mocap: Mapping[str, Tensor] | None = None
    ) -> None:
        if not self._config.blank:
            self.camera.render(qpos, mask, mocap)

    def state_dict(self) -> dict[str, Tensor]:
        state = {"frames": self.current().cpu(), "age": self._age.to("cpu", copy=True)}
        if self.camera.appearance is not None:
            state["appearance"] = self.camera.appearance.to("cpu", copy=True)
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._frames.copy_(state["frames"].view_as(self._frames))
        self._newest.copy_(self._frames[:, -1:])
        self._age.copy_(state["age"])
        if self.camera.appearance is not None:
            self.camera.appearance.copy_(state["appearance"])
