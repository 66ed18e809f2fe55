"""An MjModel as the physics reads it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from gpusim.codegen import Scalar
from gpusim.physics.algebra import Pose, Quat, Vec3
from gpusim.physics.spatial import Inertia

FREE, BALL, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE", "HINGE")
)
DEFAULT_NCONMAX = 1500
BOX_FIELD = -1  # sorts before every geom type
_Type = mujoco.mjtGeom
_FEWEST_BOXES = 16  # fewer are tested one by one, unless they belong to a terrain
_SURFACE = (
    *("bodyid", "contype", "conaffinity", "condim", "priority", "friction", "margin", "gap"),
    *("solref", "solimp"),
)


class Model:
    """The fields of an MjModel as Python lists, with symbols for those that differ between envs.

    A *link* is a body that has joints, together with the bodies welded to it. It has that body's
    id, and link 0 is the world with everything static. Dynamics runs on links, so a welded body
    costs nothing. A mocap body is part of link 0, at a pose that differs between envs. An env has
    room for `nconmax` contacts at a time. A step computes the `sensors` that it is given.
    """

    def __init__(
        self,
        mj: mujoco.MjModel,
        per_env: Mapping[str, Any] | None = None,
        nconmax: int = DEFAULT_NCONMAX,
        sensors: Sequence[int] = (),
    ) -> None:
        self.mj, self.nconmax, self.sensors = mj, nconmax, sensors
        self.opt = mj.opt
        self.per_env = dict(per_env or {})
        self.link_of = [0]
        for body in range(1, mj.nbody):
            moves = self.body_jntnum[body] > 0
            self.link_of.append(body if moves else self.link_of[self.body_parentid[body]])
        self.links = sorted(set(self.link_of) - {0})
        self.memo: dict[object, Any] = {}  # what the stages derive from the model, and share

    def __getattr__(self, name: str) -> Any:
        value = self.per_env[name] if name in self.per_env else getattr(self.mj, name)
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "f":  # rounding noise from the compiler would hide a zero
                value = np.where(np.abs(value) < 1e-14, 0.0, value)
            value = value.tolist()
        setattr(self, name, value)
        return value

    def resized(self, geom: int) -> bool:
        return bool(self.geom_size[geom] != self.mj.geom_size[geom].tolist())

    def enabled(self, flag: str) -> bool:
        """Whether a feature with a disable flag, such as "GRAVITY", is on."""
        return not self.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}"))

    @property
    def gravity(self) -> Vec3:
        own = self.per_env.get("gravity") or self.opt.gravity.tolist()
        return Vec3(*own) if self.enabled("GRAVITY") else Vec3()

    def parent_link(self, link: int) -> int:
        return self.link_of[self.body_parentid[link]]

    def ancestors(self, link: int) -> list[int]:
        """The links from the world to `link`, both included."""
        return [*self.ancestors(self.parent_link(link)), link] if link else [0]

    def joints(self, link: int) -> range:
        return range(self.body_jntadr[link], self.body_jntadr[link] + self.body_jntnum[link])

    def last_dof(self, link: int) -> int:
        """The dof whose motion is the link's, in `dof_tree`. The world's is -1."""
        return self.dofs(link)[-1] if link else -1

    def dofs(self, link: int) -> list[int]:
        """A free joint's translations come last here, as their axes are the cheapest."""
        dofs = list(range(self.body_dofadr[link], self.body_dofadr[link] + self.body_dofnum[link]))
        return dofs[3:] + dofs[:3] if self.jnt_type[self.body_jntadr[link]] == FREE else dofs

    @cached_property
    def dof_tree(self) -> dict[int, int]:
        """The parent of each dof, from the roots outwards."""
        parents: dict[int, int] = {}
        for link in self.links:
            dofs = self.dofs(link)
            parents |= dict(zip(dofs, [self.last_dof(self.parent_link(link)), *dofs], strict=False))
        return parents

    def offset(self, body: int) -> Pose:
        """The pose of `body` in its parent's link, before its joints move it."""
        own = Pose(Vec3(*self.body_pos[body]), Quat(*self.body_quat[body]))
        if (mocap := self.body_mocapid[body]) >= 0 and "mocap_pos" in self.per_env:
            own = Pose(Vec3(*self.mocap_pos[mocap]), Quat(*self.mocap_quat[mocap]).unit())
        return self.in_link(self.body_parentid[body]) * own

    def in_link(self, body: int) -> Pose:
        """The pose of `body` in its own link."""
        return Pose() if self.link_of[body] == body else self.offset(body)

    def geom_pose(self, geom: int) -> Pose:
        """The pose of `geom` in its link."""
        own = Pose(Vec3(*self.geom_pos[geom]), Quat(*self.geom_quat[geom]))
        return self.in_link(self.geom_bodyid[geom]) * own

    def geom_scale(self, geom: int) -> Scalar:
        """How much larger than its asset a mesh is. It is 1 for any other geom."""
        if self.geom_type[geom] != _Type.mjGEOM_MESH or not self.resized(geom):
            return 1.0
        return self.geom_size[geom][0] / float(self.mj.geom_size[geom, 0])

    def geom_box(self, geom: int) -> tuple[Vec3, Vec3]:
        """`geom_aabb`: the centre and the half-sizes of a box around a geom, in its frame."""
        aabb, (x, y, z) = self.geom_aabb[geom], self.geom_size[geom]
        if self.resized(geom) and self.geom_type[geom] != _Type.mjGEOM_MESH:
            halves = {
                _Type.mjGEOM_SPHERE: (x, x, x),
                _Type.mjGEOM_CAPSULE: (x, x, x + y),
                _Type.mjGEOM_CYLINDER: (x, x, y),
            }
            return Vec3(), Vec3(*halves.get(_Type(self.geom_type[geom]), (x, y, z)))
        return Vec3(*aabb[:3]) * self.geom_scale(geom), Vec3(*aabb[3:]) * self.geom_scale(geom)

    def geom_radius(self, geom: int) -> Scalar:
        """Of a ball around a geom: `geom_rbound`, or somewhat more."""
        if self.resized(geom) and self.geom_type[geom] != _Type.mjGEOM_MESH:
            return self.geom_box(geom)[1].norm()
        return self.geom_rbound[geom] * self.geom_scale(geom)

    @cached_property
    def box_fields(self) -> dict[int, list[int]]:
        return _box_fields(self.mj)

    def collision_type(self, geom: int) -> int:
        return BOX_FIELD if geom in self.box_fields else int(self.geom_type[geom])

    def inertia_in_link(self, body: int) -> Inertia:
        frame = Pose(Vec3(*self.body_ipos[body]), Quat(*self.body_iquat[body]))
        own = Inertia.principal(self.body_mass[body], Vec3(*self.body_inertia[body]))
        return own.moved(self.in_link(body) * frame)

    def subtree(self, root: int) -> list[int]:
        """A body and all that hang from it, which MuJoCo numbers right after it."""
        last = root
        while last + 1 < self.nbody and self.body_parentid[last + 1] >= root:
            last += 1
        return list(range(root, last + 1))

    @cached_property
    def link_inertia(self) -> dict[int, Inertia]:
        """Each link's inertia in its own frame."""
        inertias: dict[int, Inertia] = {}
        for body, link in enumerate(self.link_of):
            if link:
                own = self.inertia_in_link(body)
                inertias[link] = inertias[link] + own if link in inertias else own
        return inertias


def _box_fields(mj: mujoco.MjModel) -> dict[int, list[int]]:
    """The geoms of each field, by the first of them, which stands for all in pairs of geoms."""
    scenery = ~np.isin(mj.body_rootid[mj.geom_bodyid], mj.body_rootid[mj.jnt_bodyid])
    scenery &= mj.body_weldid[mj.geom_bodyid] == 0  # which leaves out mocap bodies
    eligible = scenery & (mj.geom_type == _Type.mjGEOM_BOX)
    eligible[mj.pair_geom1] = eligible[mj.pair_geom2] = False
    surfaces = np.column_stack([getattr(mj, f"geom_{name}") for name in _SURFACE])
    groups = defaultdict(list)
    for geom in np.flatnonzero(eligible).tolist():
        groups[surfaces[geom].tobytes()].append(geom)
    terrains = mj.geom_bodyid[mj.geom_type == _Type.mjGEOM_HFIELD]
    return {
        geoms[0]: geoms
        for geoms in groups.values()
        if len(geoms) >= _FEWEST_BOXES or mj.geom_bodyid[geoms[0]] in terrains
    }
