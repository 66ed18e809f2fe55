"""Fixed primitives of which there are many, such as a terrain of boxes. They share one BVH."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.codegen import Scalar
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.render.bvh import Bvh, Items
from gpusim.render.shapes import SOLIDS, Ray
from gpusim.render.view import View, rgba

_FEW = 16  # of one kind: up to here, each is placed and culled on its own


@dataclass(frozen=True)
class Prop:
    geom: Scalar = 0.0
    colour: Vec3 = Vec3()
    size: Vec3 = Vec3()
    pos: Vec3 = Vec3()
    axes: Mat3 = Mat3()  # noqa: RUF009

    def ray(self, ray: Ray) -> Ray:
        """From the world's frame to its own."""
        inwards = self.axes.transpose()
        return Ray(inwards @ (ray.origin - self.pos), inwards @ ray.direction)


def scenery(view: View) -> dict[int, list[int]]:
    """The geoms, by their type."""
    model, geoms = view.model, np.array(view.geoms, int)
    fixed = geoms[model.body_weldid[model.geom_bodyid[geoms]] == 0]
    moved = model.body_rootid[view.varying.get("body_pos", [])]
    own = [*view.varying.get("geom_size", ()), *view.varying.get("geom_pos", ())]
    fixed = fixed[
        ~np.isin(fixed, own) & ~np.isin(model.body_rootid[model.geom_bodyid[fixed]], moved)
    ]
    kinds = {kind: fixed[model.geom_type[fixed] == kind].tolist() for kind in SOLIDS}
    return {kind: found for kind, found in kinds.items() if len(found) > _FEW}


def props(model: mujoco.MjModel, geoms: list[int]) -> Bvh[Prop]:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    pos, turn = data.geom_xpos[geoms], data.geom_xmat[geoms].reshape(-1, 3, 3)
    colours, axes = [rgba(model, geom)[:3] for geom in geoms], turn.mT.reshape(-1, 9)
    records = np.column_stack([geoms, colours, model.geom_size[geoms], pos, axes])
    reach = np.vecdot(abs(turn), model.geom_aabb[geoms, None, 3:])
    return Bvh(Prop(), [Items(records, pos - reach, pos + reach)])
