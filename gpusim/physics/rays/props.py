"""Fixed primitives of which there are many, such as a terrain of boxes. They share one BVH."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.codegen import Scalar
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.rays.bvh import Bvh, Items
from gpusim.physics.rays.colours import rgba
from gpusim.physics.rays.shapes import SOLIDS, Ray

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


def scenery(
    model: mujoco.MjModel, geoms: Sequence[int], varying: Mapping[str, list[int]]
) -> dict[int, list[int]]:
    """Those of `geoms` that are props, by their type. `varying` is a simulator's."""
    ids = np.array(geoms, int)
    bodies, own = (
        model.geom_bodyid[ids],
        [*varying.get("geom_size", ()), *varying.get("geom_pos", ())],
    )
    moved = np.isin(model.body_rootid[bodies], model.body_rootid[varying.get("body_pos", [])])
    fixed = ids[(model.body_weldid[bodies] == 0) & ~moved & ~np.isin(ids, own)]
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
