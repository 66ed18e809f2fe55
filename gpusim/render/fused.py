"""The fused ray caster: two kernels that are generated for one model and one camera."""

import mujoco
import torch
from torch import Tensor

from gpusim.errors import GpusimError, notice
from gpusim.render import caster, placement, relief
from gpusim.render.camera import Camera
from gpusim.render.shapes import SOLIDS
from gpusim.render.view import View
from gpusim.runtime import Buffer, Kernel, as_tensor, simd_lanes

_PIXELS_PER_THREAD = 16_384  # with fewer, waking a thread costs more than it saves
_NAMED = 6  # geoms in a message


class FusedCamera(Camera):
    def __init__(self, view: View, num_envs: int, device: torch.device, threads: int) -> None:
        _check_coverage(view)
        super().__init__(view, num_envs, device, threads)
        layout, lanes = placement.Placements(view), simd_lanes(device)
        images = {name: image for name, image in vars(self.frames).items() if image is not None}
        self.buffer = Buffer(layout, num_envs, device)
        place = (self.buffer.arrays | images, num_envs, device)
        self._place = Kernel("placement", placement.generate(view, layout, lanes), *place, threads)
        pixels = num_envs * view.config.width * view.config.height
        threads = max(1, min(threads, pixels // _PIXELS_PER_THREAD))
        source = caster.generate(view, layout, lanes)
        self._cast = Kernel("rays", source, *place, threads, subject=f"camera {view.name}")

    @staticmethod
    def bytes_per_env(view: View) -> int:
        return Camera.bytes_per_env(view) + placement.Placements(view).bytes_per_env

    def _draw(self, qpos: Tensor, mask: Tensor) -> None:
        self._place(as_tensor("qpos", qpos, self.device, torch.float32), mask)
        self._cast(mask)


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
