"""MuJoCo's derived fields, for tasks that observe them. The dynamics needs none of these.

MuJoCo measures spatial vectors from the centre of mass of each child of the world, together with
all that hangs from it.
"""

from functools import cached_property

from gpusim.codegen import Scalar, maximum
from gpusim.physics.algebra import TINY, Vec3
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.spatial import Force, Inertia, Motion


class Derived:
    """Each property is the MjData field of its name. `loads` has that on each body."""

    def __init__(
        self, tree: Tree, qvel: Vector, qfrc_actuator: Vector, loads: list[Force] | None = None
    ) -> None:
        self._tree, self._m, self._qvel, self._loads = tree, tree.m, qvel, loads
        self.qfrc_actuator = qfrc_actuator

    @cached_property
    def _inertia(self) -> list[Inertia]:
        """Each body's, measured from its link's origin."""
        return list(map(self._tree.body_inertia, range(self._m.nbody)))

    @cached_property
    def _centre(self) -> list[Vec3]:
        """`subtree_com` of each body's root, measured from the origin of the body's link."""
        m, origins = self._m, self._origins
        centres = {}
        for root in set(m.body_rootid):
            bodies = [body for body in range(m.nbody) if m.body_rootid[body] == root]
            mass: Scalar = 0.0
            moment = Vec3()
            for body in bodies:
                inertia = self._inertia[body]
                mass += inertia.mass
                moment += (origins[body] - origins[root] + inertia.com) * inertia.mass
            centres[root] = moment * (1.0 / maximum(mass, TINY))
        return [centres[r] + (origins[r] - origins[b]) for b, r in enumerate(m.body_rootid)]

    @property
    def _origins(self) -> list[Vec3]:
        return [self._tree.origin[link] for link in self._m.link_of]

    @property
    def xpos(self) -> list[Vec3]:
        return [at + self._tree.body_pose(body).pos for body, at in enumerate(self._origins)]

    @property
    def xipos(self) -> list[Vec3]:
        return [at + inertia.com for at, inertia in zip(self._origins, self._inertia, strict=True)]

    @property
    def cinert(self) -> list[list[Scalar]]:
        rows = []
        for inertia, centre in zip(self._inertia, self._centre, strict=True):
            x, y, z = inertia.rot_about(centre)
            moment = (inertia.com - centre) * inertia.mass
            rows.append([x.x, y.y, z.z, x.y, x.z, y.z, *moment, inertia.mass])
        return rows

    @property
    def cvel(self) -> list[Motion]:
        motion = self._tree.motion(self._qvel)
        bodies = zip(self._m.link_of, self._centre, strict=True)
        return [Motion(motion[link].ang, motion[link].at(centre)) for link, centre in bodies]

    @property
    def cfrc_ext(self) -> list[Force]:
        """Zero for static bodies, and for all before any forces are known."""
        m = self._m
        rows = [Force()] * m.nbody
        xfrc = m.per_env.get("xfrc_applied", [[0.0] * 6] * m.nbody)
        for body, load in enumerate(self._loads or []):
            if m.link_of[body]:
                applied = Vec3(*xfrc[body][:3]), Vec3(*xfrc[body][3:])
                load += Force.at(self._inertia[body].com, *applied)
                rows[body] = Force.at(-self._centre[body], load.lin, load.ang)
        return rows
