"""The fused ray caster: two kernels that are generated for one model and one camera."""

import mujoco
import torch
from torch import Tensor

from gpusim.errors import GpusimError, notice
from gpusim.physics.rays import meshes, relief
from gpusim.physics.rays.bvh import MOST_ITEMS
from gpusim.render import caster, placement
from gpusim.render.camera import Camera
from gpusim.render.view import View
from gpusim.runtime import Buffer, Kernel, as_tensor, simd_lanes

_PIXELS_PER_THREAD = 16_384  # with fewer, waking a thread costs more than it saves
_NAMED = 6  # geoms in a message


class FusedCamera(Camera):
    def __init__(self, view: View, num_envs: int, device: torch.device, threads: int) -> None:
        check_sizes(view, f"camera {view.name}")
        if not view.free:
            _check_look(view)
        super().__init__(view, num_envs, device, threads)
        layout, lanes = placement.Placements(view), simd_lanes(device)
        images = {name: image for name, image in vars(self.frames).items() if image is not None}
        self.buffer = Buffer(layout, num_envs, device)
        if view.config.randomized:
            self.appearance = drawn = self.buffer["appearance"]
            drawn.copy_(torch.rand(drawn.shape, generator=torch.Generator().manual_seed(0)))
        place = (self.buffer.arrays | images, num_envs, device)
        self._place = Kernel("placement", placement.generate(view, layout, lanes), *place, threads)
        pixels = num_envs * view.config.width * view.config.height
        threads = max(1, min(threads, pixels // _PIXELS_PER_THREAD))
        source = caster.generate(view, layout, lanes)
        self._cast = Kernel(
            "rays",
            source,
            *place,
            threads,
            subject="pictures" if view.free else f"camera {view.name}",
        )

    @staticmethod
    def bytes_per_env(view: View) -> int:
        return Camera.bytes_per_env(view) + placement.Placements(view).bytes_per_env

    def _draw(self, qpos: Tensor, mask: Tensor, geometry: dict[str, Tensor]) -> None:
        fields = [field.flatten(1).float() for field in geometry.values()]
        self._place(as_tensor("qpos", qpos, self.device, torch.float32), *fields, mask)
        self._cast(mask)


def check_sizes(view: View, label: str) -> None:
    model = view.model
    if (faces := sum(model.mesh_facenum[meshes.assets(model, view.geoms)].tolist())) > MOST_ITEMS:
        raise GpusimError(
            f"{label}: the meshes have {faces:,} triangles, and renderer=fused takes 16"
            " million. Use coarser meshes."
        )
    for geom in view.geoms:
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD and not relief.fits(model, geom):
            raise GpusimError(
                f"{label}: renderer=fused can't draw geom {_labels(model, [geom])}. It"
                " takes height fields from 2x2 to 16 million samples. Use a coarser grid."
            )


def _check_look(view: View) -> None:
    """What only the other renderer draws."""
    model = view.model
    for flex in range(model.nflex):
        if model.flex_group[flex] in view.config.groups:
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
