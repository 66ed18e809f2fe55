"""The fused ray caster: two kernels that are generated for one model and one camera."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import mujoco
import numpy as np
import torch
import warp as wp
from torch import Tensor

from gpusim.backends.fused.occupancy import simd_lanes
from gpusim.backends.fused.warp_launcher import WarpLauncher, _direct_call, _load
from gpusim.backends.team import run_together
from gpusim.backends.warp_runtime import start_warp, torch_stream
from gpusim.codegen import Source
from gpusim.errors import GpusimError, notice
from gpusim.render import caster, placement
from gpusim.render.camera import Camera
from gpusim.render.shapes import SOLIDS
from gpusim.render.view import View, geom_label, refuse_geoms

_ALIGNMENT = 32  # floats: a GPU warp's 128 bytes, and a whole number of SIMD registers
_BLOCK = 128  # pixels in a CUDA thread block
_PIXELS_PER_THREAD = 16_384  # with fewer, waking a thread costs more than it saves
_SLICES_PER_THREAD = 4


class FusedCamera(Camera):
    def __init__(
        self, model: mujoco.MjModel, view: View, num_envs: int, device: torch.device, threads: int
    ) -> None:
        _check_coverage(model, view)
        super().__init__(model, view, num_envs, device, threads)
        if device.type == "meta":
            return
        layout, lanes = placement.Layout(model, view), simd_lanes(device)
        source = caster.generate(model, view, layout, lanes)
        shared = np.concatenate([np.zeros(0, np.float32), *source.shared])
        # An odd number of alignment units, or all of an env's rows would share a few cache sets.
        stride = (-(-num_envs // _ALIGNMENT) | 1) * _ALIGNMENT
        buffer = torch.zeros(
            layout.size + -(-len(shared) // stride), stride, dtype=torch.float32, device=device
        )
        buffer[layout.size :].view(-1)[: len(shared)].copy_(torch.from_numpy(shared))
        self._qpos, self._wanted = buffer[: model.nq, :num_envs].T, buffer[layout.wanted, :num_envs]
        places = placement.generate(model, view, layout, lanes)
        self._place = WarpLauncher(places, buffer, num_envs, threads)
        self._cast = self._launcher(pixel_kernel(replace(source, shared=())), buffer, threads)

    @staticmethod
    def bytes_per_env(model: mujoco.MjModel, view: View) -> int:
        return Camera.bytes_per_env(model, view) + 4 * placement.Layout(model, view).size

    def _draw(self, qpos: Tensor, mask: Tensor) -> None:
        self._qpos.copy_(qpos)
        self._wanted.copy_(mask)
        self._place(0)
        self._cast()

    def _launcher(self, kernel: Any, buffer: Tensor, threads: int) -> Callable[[], None]:
        outputs = (self.frames.image, self.frames.depth, self.frames.segmentation)
        planes = [None if out is None else wp.from_torch(out.flatten(1)) for out in outputs]
        self._arrays = arrays = [wp.from_torch(buffer), *planes]
        device, pixels = wp.device_from_torch(self.device), self.config.width * self.config.height
        block = _BLOCK if device.is_cuda else 1
        _load(kernel, device, block)

        def record(start: int, stop: int) -> Any:
            shape = (stop - start, pixels if device.is_cuda else 1)
            return wp.launch(
                kernel, shape, [*arrays, start], device=device, block_dim=block, record_cmd=True
            )

        if device.is_cuda:
            launch = record(0, self.num_envs)
            return lambda: launch.launch(torch_stream(self.device))
        threads = max(1, min(threads, self.num_envs, self.num_envs * pixels // _PIXELS_PER_THREAD))
        slices = 1 if threads == 1 else min(self.num_envs, threads * _SLICES_PER_THREAD)
        edges = [self.num_envs * k // slices for k in range(slices + 1)]
        calls = [_direct_call(record(start, stop)) for start, stop in pairwise(edges)]
        return partial(run_together, calls, threads)


@cache
def pixel_kernel(source: Source) -> Any:
    start_warp()
    snippet = (
        "const float* data = buffer.data;\nconst long long stride = buffer.shape[1];\n"
        "unsigned char* image = images.data;\nfloat* depth = depths.data;\n"
        "int* segmentation = labels.data;\n" + source.text
    )

    @wp.func_native(snippet)
    def body(  # type: ignore[no-untyped-def]
        buffer: wp.array2d[float],
        images: wp.array2d[wp.uint8],
        depths: wp.array2d[float],
        labels: wp.array2d[int],
        env: int,
        part: int,
    ): ...

    def fused_camera(  # type: ignore[no-untyped-def]
        buffer: wp.array2d[float],
        images: wp.array2d[wp.uint8],
        depths: wp.array2d[float],
        labels: wp.array2d[int],
        first: int,
    ):
        env, part = wp.tid()  # type: ignore[misc]
        body(buffer, images, depths, labels, first + env, part)

    options = {"cpu_compiler_flags": "-march=native -fno-vectorize -fno-slp-vectorize"}
    return wp.kernel(fused_camera, module="unique", enable_backward=False, module_options=options)


def _check_coverage(model: mujoco.MjModel, view: View) -> None:
    others = [g for g in view.geoms if model.geom_type[g] not in (*SOLIDS, *caster.GROUNDS)]
    refuse_geoms(model, view, others, "Use renderer=mjwarp, or set")
    for flex in range(model.nflex):
        if model.flex_group[flex] in view.config.groups:
            name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex)
            raise GpusimError(
                f"camera {view.name}: renderer=fused can't draw flex {name}. Use renderer=mjwarp."
            )
    materials = {geom: model.geom_matid[geom] for geom in view.geoms}
    textured = [g for g, m in materials.items() if m >= 0 and (model.mat_texid[m] >= 0).any()]
    if textured and {"rgb", "grey"} & set(view.config.outputs):
        labels = ", ".join(geom_label(model, geom) for geom in textured[:6])
        notice(
            f"camera {view.name} draws geom {labels} without textures. renderer=mjwarp has them."
        )
