"""The interface that both renderers implement."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gpusim.backends.devices import require_room
from gpusim.errors import GpusimError
from gpusim.render.view import View
from gpusim.runtime import as_tensor

LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey (ITU-R BT.601)


@dataclass(frozen=True)
class Frames:
    """One picture per env, with row 0 at the top. What the camera doesn't output is None."""

    #: All the outputs in their order, as uint8 (envs, channels, H, W). Depth runs from 0 at the
    #: lens to 255 at `far`, and segmentation is the id + 1, modulo 256.
    image: Tensor
    rgb: Tensor | None  #: The colours, as uint8 (envs, 3, H, W). It is a view of `image`.
    #: Metres along the camera's axis, as float32 (envs, H, W). It is `far` where nothing is nearer.
    depth: Tensor | None
    #: The geom's id or -1, as int32 (envs, H, W). A flex has `ngeom` plus its id.
    segmentation: Tensor | None


class Camera(ABC):
    """One camera in each of `num_envs` copies of a model. Made by `gpusim.make_camera`."""

    # (envs, 10) numbers in [0, 1), which decide the random colours and light, if there are any.
    appearance: Tensor | None = None

    def __init__(self, view: View, num_envs: int, device: torch.device, threads: int) -> None:
        self.view, self.num_envs, self.device = view, num_envs, device
        self.config = config = view.config

        def zeros(dtype: torch.dtype, *channels: int) -> Tensor:
            shape = (num_envs, *channels, config.height, config.width)
            return torch.zeros(shape, dtype=dtype, device=device)

        image, outputs = zeros(torch.uint8, config.channels), config.outputs
        self.frames = Frames(
            image,
            image[:, config.planes["rgb"]] if "rgb" in outputs else None,
            zeros(torch.float32) if "depth" in outputs else None,
            zeros(torch.int32) if "segmentation" in outputs else None,
        )
        self._everyone = torch.ones(num_envs, dtype=torch.bool, device=device)

    def render(
        self, qpos: Any, mask: Any = None, geometry: Mapping[str, Tensor] | None = None
    ) -> Frames:
        """Draw `qpos`, of shape (envs, nq). The next call overwrites the frames that it returns.

        With a `mask`, the other envs keep their frames. Sizes and mocap poses are the simulator's
        present ones, unless `geometry` has others.
        """
        qpos = as_tensor("qpos", qpos, self.device)
        mask = self._everyone if mask is None else as_tensor("mask", mask, self.device)
        if qpos.shape != (expected := (self.num_envs, self.view.model.nq)):
            raise GpusimError(f"qpos has shape {tuple(qpos.shape)}, but must have {expected}.")
        if mask.dtype != torch.bool or mask.shape != (self.num_envs,):
            raise GpusimError(f"mask must hold {self.num_envs} booleans, one per env.")
        if self.device.type != "cpu" or mask.any():
            self._draw(qpos, mask, self.view.geometry() | dict(geometry or {}))
        return self.frames

    @staticmethod
    def bytes_per_env(view: View) -> int:
        config = view.config
        wide = len({"depth", "segmentation"} & set(config.outputs))
        return config.width * config.height * (config.channels + 4 * wide)

    @abstractmethod
    def _draw(self, qpos: Tensor, mask: Tensor, geometry: dict[str, Tensor]) -> None: ...


def require_image_memory(
    views: list[View], num_envs: int, bytes_per_env: int, device: torch.device
) -> None:
    def smaller(room: int) -> str:
        fewer = f", or num_envs={room // bytes_per_env} or fewer" * (room >= bytes_per_env)
        return f"a smaller width and height{fewer}"

    sizes = " and ".join(f"{view.config.width}x{view.config.height}" for view in views)
    what = f"num_envs={num_envs:,} with images of {sizes}"
    require_room(what, num_envs * bytes_per_env, device, smaller)
