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
from gpusim.backends.fused.warp_launcher import WarpLauncher, direct_call, load_kernel
from gpusim.backends.warp_runtime import start_warp, torch_stream
from gpusim.codegen import Source
from gpusim.errors import GpusimError, notice
from gpusim.render import caster, placement, relief
from gpusim.render.camera import Camera
from gpusim.render.shapes import SOLIDS
from gpusim.render.view import View
from gpusim.runtime.threads import run_together

_ALIGNMENT = 32  # floats: a GPU warp's 128 bytes, and a whole number of SIMD registers
_BLOCK = 128  # pixels in a CUDA thread block
_PIXELS_PER_THREAD = 16_384  # with fewer, waking a thread costs more than it saves
_SLICES_PER_THREAD = 4
_NAMED = 6  # geoms in a message


class FusedCamera(Camera):
    def __init__(self, view: View, num_envs: int, device: torch.device, threads: int) -> None:
        _check_coverage(view)
        super().__init__(view, num_envs, device, threads)
        if device.type == "meta":
            return
        layout, lanes = placement.Layout(view), simd_lanes(device)
        source = caster.generate(view, layout, lanes)
        shared = np.concatenate([np.zeros(0, np.float32), *source.shared])
        # An odd number of alignment units, or all of an env's rows would share a few cache sets.
        stride = (-(-num_envs // _ALIGNMENT) | 1) * _ALIGNMENT
        buffer = torch.zeros(
            layout.size + -(-len(shared) // stride), stride, dtype=torch.float32, device=device
        )
        buffer[layout.size :].view(-1)[: len(shared)].copy_(torch.from_numpy(shared))
        self._qpos, self._wanted = (
            buffer[: view.model.nq, :num_envs].T,
            buffer[layout.wanted, :num_envs],
        )
        places = placement.generate(view, layout, lanes)
        self._place = WarpLauncher(places, buffer, num_envs, threads)
        self._cast = self._launcher(pixel_kernel(replace(source, shared=())), buffer, threads)

    @staticmethod
    def bytes_per_env(view: View) -> int:
        return Camera.bytes_per_env(view) + 4 * placement.Layout(view).size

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
        load_kernel(kernel, device, block)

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
        calls = [direct_call(record(start, stop)) for start, stop in pairwise(edges)]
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


def _check_coverage(view: View) -> None:
    model, groups = view.model, view.config.groups
    others = [g for g in view.geoms if model.geom_type[g] not in (*SOLIDS, *caster.GROUNDS)]
    if others:
        theirs = sorted({int(model.geom_group[geom]) for geom in others})
        raise GpusimError(
            f"camera {view.name}: renderer=fused can't draw geom {_labels(model, others)}. Use"
            f" renderer=mjwarp, or take {theirs} out of the camera's groups, which are {groups}."
        )
    for geom in view.geoms:
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD and not relief.fits(model, geom):
            raise GpusimError(
                f"camera {view.name}: renderer=fused can't draw geom {_labels(model, [geom])}. It"
                " takes height fields from 2x2 to 16 million samples. Use a coarser grid."
            )
    for flex in range(model.nflex):
        if model.flex_group[flex] in groups:
            name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex)
            raise GpusimError(
                f"camera {view.name}: renderer=fused can't draw flex {name}. Use renderer=mjwarp."
            )
    materials = {geom: model.geom_matid[geom] for geom in view.geoms}
    textured = [g for g, m in materials.items() if m >= 0 and (model.mat_texid[m] >= 0).any()]
    if textured and {"rgb", "grey"} & set(view.config.outputs):
        notice(
            f"camera {view.name} draws geom {_labels(model, textured)} in plain colour. For"
            " textures, use renderer=mjwarp."
        )


def _labels(model: mujoco.MjModel, geoms: list[int]) -> str:
    def label(geom: int) -> str:
        kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
        body = model.body(model.geom_bodyid[geom])
        return f"{model.geom(geom).name or geom} ({kind} on {body.name or f'body {body.id}'})"

    more = f" and {len(geoms) - _NAMED} more" if len(geoms) > _NAMED else ""
    return ", ".join(map(label, geoms[:_NAMED])) + more
