"""Points spread over a geom, to find where uneven ground pokes in between its tips."""

import math
from itertools import pairwise, product

import mujoco
import numpy as np

from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.convex.hulls import polygons
from gpusim.physics.model import Model

_CYLINDER_LINES = 8
_MANY_FACES = 500


def skin(m: Model, geom: int, cell_size: float) -> list[Vec3]:
    """In the geom's frame. For a capsule they are the centres of balls of its radius."""
    kind, (a, b, c) = m.geom_type[geom], m.geom_size[geom]
    points: list[tuple[float, ...]] = []
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        return _hull_points(m, m.geom_dataid[geom], cell_size)
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        points = [(0.0, 0.0, z) for z in _spread(b, cell_size / 2)[1:-1]]
    elif kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
        angles = [2 * math.pi * k / _CYLINDER_LINES for k in range(_CYLINDER_LINES)]
        heights = _spread(b, cell_size)
        points = [(a * math.cos(t), a * math.sin(t), z) for t, z in product(angles, heights)]
        caps = product(_spread(a, cell_size), _spread(a, cell_size), (-b, b))
        points += [(x, y, z) for x, y, z in caps if math.hypot(x, y) < 0.99 * a]
    elif kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        cube = np.array([corner for corner in product((-1, 0, 1), repeat=3) if any(corner)])
        points = (cube / np.linalg.norm(cube, axis=1, keepdims=True) * (a, b, c)).tolist()
    elif kind == mujoco.mjtGeom.mjGEOM_BOX:  # its faces, without the corners, which are tips
        lattice = product(*(_spread(half, cell_size) for half in (a, b, c)))
        points = [p for p in lattice if 0 < np.sum(np.abs(p) == (a, b, c)) < 3]
    return [Vec3(*point) for point in points]


def _hull_points(m: Model, mesh: int, spacing: float) -> list[Vec3]:
    """The vertices, and a lattice on each triangle that is larger than `spacing`.

    Of a fine hull, one vertex is kept in each cube of an eighth of `spacing`.
    """
    points = {}
    fine = m.mesh_polynum[mesh] > _MANY_FACES
    for outline in (face.outline for face in polygons(m.mj, mesh)):
        for a, b, c in ((outline[0], *pair) for pair in pairwise(outline[1:])):
            steps = math.ceil(np.linalg.norm([b - a, c - a, c - b], axis=1).max() / spacing)
            for i, j in product(range(steps + 1), repeat=2):
                point = a + ((b - a) * i + (c - a) * j) / steps
                if (i, j) in ((0, 0), (steps, 0), (0, steps)):
                    key = np.round(8 * point / spacing) + 0.5 if fine else point.round(9)
                    points[tuple(key)] = point
                elif i + j <= steps:  # thin triangles would crowd theirs together
                    points.setdefault(tuple(np.round(2 * point / spacing)), point)
    return [Vec3(*point.tolist()) for point in points.values()]


def _spread(half: float, spacing: float) -> list[float]:
    """From -half to half, at most `spacing` apart, with at least one point in between."""
    return np.linspace(-half, half, max(math.ceil(2 * half / spacing), 2) + 1).tolist()
