"""`mj_ray`, with one env to a lane: the nearest surface of a model's geoms."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from gpusim.codegen import Cell, Mask, Scalar, Shared, Table, absolute, minimum, when, where
from gpusim.physics.algebra import Mat3, Vec3, Z
from gpusim.physics.collision.contact import HFIELD, PLANE
from gpusim.physics.kinematics import Tree
from gpusim.physics.rays.meshes import MESHES, Meshes, assets
from gpusim.physics.rays.props import props, scenery
from gpusim.physics.rays.relief import Relief
from gpusim.physics.rays.shapes import MISS, SOLIDS, Hit, Ray, first_surface, plane


@dataclass(frozen=True)
class _Target:
    body: Scalar
    origin: Vec3  # of its link's tree
    pos: Vec3  # from there
    axes: Mat3
    size: Vec3
    radius: Scalar


class _RaySearch:
    def __init__(self, origin: Vec3, ray: Ray, excluded: Scalar) -> None:
        self._origin, self._ray, self._excluded = origin, ray, excluded
        self.found = Cell(Hit(MISS, Z))

    def reach(self) -> Scalar:
        """Less than MISS, which a BVH takes for a box that the ray doesn't enter."""
        return minimum(self.found.value.distance, 0.5 * MISS)

    def local(self, target: _Target) -> Ray:
        inwards, start = target.axes.transpose(), self._origin - target.origin + self._ray.origin
        return Ray(inwards @ (start - target.pos), inwards @ self._ray.direction)

    def may_hit(self, target: _Target) -> Mask:
        to_centre = target.origin - self._origin + target.pos - self._ray.origin
        along, aside = to_centre.dot(self._ray.direction), to_centre.cross(self._ray.direction)
        reach = 1.001 * target.radius
        between = (along > -reach) & (along - reach < self.found.value.distance)
        return between & (aside.dot(aside) < reach * reach)

    def keep(self, hit: Hit, axes: Mat3, body: Scalar) -> None:
        nearer = (hit.distance >= 0.0) & (hit.distance < self.found.value.distance)
        counts = nearer & (absolute(body - self._excluded) > 0.5)
        self.found.value = where(counts, Hit(hit.distance, axes @ hit.normal), self.found.value)


class RayScene:
    """`geoms`, placed as in `tree`. `varying` has the elements of the fields that are per env."""

    def __init__(self, tree: Tree, geoms: list[int], varying: Mapping[str, list[int]]) -> None:
        m = tree.m
        fixed = scenery(m.mj, geoms, varying)
        self._props = {kind: props(m.mj, own) for kind, own in fixed.items()}
        self._bodies = Shared.of(m.mj.geom_bodyid) if fixed else None
        geoms = sorted(set(geoms).difference(chain(*fixed.values())))

        def of_type(*kinds: int) -> list[int]:
            return [geom for geom in geoms if m.geom_type[geom] in kinds]

        def target(geom: int) -> _Target:
            body = m.geom_bodyid[geom]
            pose = tree.pose[m.link_of[body]] * m.geom_pose(geom)
            place = tree.origin[m.link_of[body]], pose.pos, pose.quat.matrix()
            return _Target(float(body), *place, Vec3(*m.geom_size[geom]), m.geom_radius(geom))

        self._solids = {kind: Table(list(map(target, of_type(kind)))) for kind in SOLIDS}
        self._planes = Table(list(map(target, of_type(PLANE))))
        self._reliefs = [(target(geom), Relief(m.mj, geom)) for geom in of_type(HFIELD)]
        self._meshes = Meshes(m.mj, assets(m.mj, geoms)) if of_type(*MESHES) else None
        if self._meshes:
            by_asset = self._meshes.by_asset
            own = [
                (target(g), by_asset[m.geom_dataid[g]], m.geom_scale(g)) for g in of_type(*MESHES)
            ]
            self._mesh_geoms = Table(own)

    def nearest(self, origin: Vec3, ray: Ray, excluded: Scalar) -> Hit:
        """`ray` starts from `origin`, has a unit direction, and passes through the body `excluded`.

        From inside a geom it meets that geom's surface. The normal points out of the geom.
        """
        search = _RaySearch(origin, ray, excluded)
        for target in self._planes:
            search.keep(plane(search.local(target), target.size), target.axes, target.body)
        for kind, targets in self._solids.items():
            for target in targets:
                for _ in when(search.may_hit(target)):
                    hit = first_surface(kind, search.local(target), target.size)
                    search.keep(hit, target.axes, target.body)
        for target, relief in self._reliefs:
            hit = relief.cast(search.local(target), 0.0, search.reach())
            search.keep(hit, target.axes, target.body)
        if self._meshes:
            for target, mesh, scale in self._mesh_geoms:
                for _ in when(search.may_hit(target)):
                    local = search.local(target)
                    local = Ray(local.origin * (1.0 / scale), local.direction * (1.0 / scale))
                    hit = self._meshes.cast(mesh, local, 0.0, search.reach(), False)
                    search.keep(hit, target.axes, target.body)
        in_world = Ray(origin + ray.origin, ray.direction)
        for kind, tree in self._props.items():
            assert self._bodies
            for prop in tree.candidates(tree.roots[0], in_world, 0.0, search.reach):
                hit = first_surface(kind, prop.ray(in_world), prop.size)
                search.keep(hit, prop.axes, self._bodies.gather(prop.geom))
        return search.found.value
