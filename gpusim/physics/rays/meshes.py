"""Rays against triangle meshes."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.codegen import Cell, Index, Mask, Scalar, minimum, where
from gpusim.codegen.tree import leaves
from gpusim.physics.algebra import Mat3, Quat, Vec3, Z
from gpusim.physics.rays.bvh import Bvh, Items
from gpusim.physics.rays.shapes import MISS, Hit, Ray

# A signed distance field comes with a mesh of its surface.
MESHES = (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_SDF))
_OVERLAP = 1e-6  # of the mesh's size: triangles grow by it, so that no ray slips between two


@dataclass(frozen=True)
class _Affine:
    slope: Vec3 = Vec3()
    offset: Scalar = 0.0

    def __call__(self, point: Vec3) -> Scalar:
        return self.slope.dot(point) + self.offset


@dataclass(frozen=True)
class _Triangle:
    """A point's height above the triangle, and two of its barycentric coordinates."""

    height: _Affine = _Affine()
    u: _Affine = _Affine()
    v: _Affine = _Affine()


def assets(model: mujoco.MjModel, geoms: list[int]) -> list[int]:
    return sorted({int(model.geom_dataid[g]) for g in geoms if model.geom_type[g] in MESHES})


def vertices_and_faces(model: mujoco.MjModel, asset: int) -> tuple[np.ndarray, np.ndarray]:
    vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
    return vertices, model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]


@dataclass(frozen=True)
class Mesh:
    root: Index
    to_file: Mat3  # from the geom's axes to those of the mesh's file


class Meshes:
    """Each mesh is held once, however many geoms use it.

    MuJoCo turns a mesh to its principal axes. Turned back, a CAD part's faces have tighter boxes.
    """

    def __init__(self, model: mujoco.MjModel, assets: list[int]) -> None:
        turns, sets = [Quat(*model.mesh_quat[asset].tolist()).matrix() for asset in assets], []
        for asset, turn in zip(assets, turns, strict=True):
            vertices, faces = vertices_and_faces(model, asset)
            sets.append(_triangles(vertices @ np.reshape(leaves(turn), (3, 3)), faces))
        self._tree = Bvh(_Triangle(), sets)
        self.by_asset = dict(zip(assets, map(Mesh, self._tree.roots, turns), strict=True))

    def cast(self, mesh: Mesh, ray: Ray, near: Scalar, far: Scalar, one_sided: Mask) -> Hit:
        """The normal points out of the mesh. With `one_sided`, a triangle's back is not seen."""
        # Measured from beside the mesh, a small triangle is as precise far away as it is near.
        shift = -ray.origin.dot(ray.direction) / ray.direction.dot(ray.direction)
        direction = mesh.to_file @ ray.direction
        ray, near, far = Ray(mesh.to_file @ ray.at(shift), direction), near - shift, far - shift
        steepest = where(one_sided, 0.0, MISS)
        found = Cell(Hit(far, Z))
        for triangle in self._tree.candidates(mesh.root, ray, near, lambda: found.value.distance):
            normal, before = triangle.height.slope, found.value
            rate = normal.dot(direction)
            distance = -triangle.height(ray.origin) / rate
            u, v = triangle.u(ray.at(distance)), triangle.v(ray.at(distance))
            inside = (minimum(u, v) >= 0.0) & (u + v <= 1.0) & (rate < steepest)
            nearer = (distance >= near) & (distance < before.distance)
            found.value = where(inside & nearer, Hit(distance, normal), before)
        hit = found.value
        return Hit(
            where(hit.distance < far, hit.distance + shift, MISS),
            mesh.to_file.transpose() @ hit.normal,
        )


def _triangles(vertices: np.ndarray, faces: np.ndarray) -> Items:
    """Those with no area are left out."""
    a, b, c = vertices[faces.T]
    normal = np.cross(b - a, c - a)
    area = np.linalg.norm(normal, axis=1, keepdims=True)  # twice it
    size = float(abs(vertices).max())
    a, b, c, normal, area = (x[area[:, 0] > (1e-8 * size) ** 2] for x in (a, b, c, normal, area))
    normal /= area
    u, v = np.cross(c - a, normal) / area, np.cross(normal, b - a) / area
    # A coordinate's slope is one over an altitude. A needle mustn't grow much longer.
    slope = np.linalg.norm(abs(u) + abs(v), axis=1, keepdims=True)
    margin = np.minimum(_OVERLAP * size * slope, 0.01)
    columns = [normal, -np.vecdot(normal, a)[:, None]]
    for coordinate in (u, v):
        columns.append(np.hstack([coordinate, margin - np.vecdot(coordinate, a)[:, None]]))
        columns[-1] /= 1 + 3 * margin
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    return Items(np.hstack(columns), low, high)
