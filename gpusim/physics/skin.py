"""Points spread over a geom, to find where uneven ground pokes in between its tips."""

import math
from itertools import product

import mujoco
import numpy as np

from gpusim.physics.algebra import Vec3
from gpusim.physics.hull import faces_by_vertex
from gpusim.physics.model import Model

_CYLINDER_LINES = 8


def skin(m: Model, geom: int, cell_size: float) -> list[Vec3]:
    """In the geom's frame. For a capsule they are the centres of balls of its radius."""
    kind, (a, b, c) = m.geom_type[geom], m.geom_size[geom]
    points: list[tuple[float, ...]] = []
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        return list(faces_by_vertex(m, m.geom_dataid[geom]))
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        points = [(0.0, 0.0, z) for z in _spread(b, cell_size / 2)[1:-1]]
    elif kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
        angles = [2 * math.pi * k / _CYLINDER_LINES for k in range(_CYLINDER_LINES)]
        heights = _spread(b, cell_size)
        points = [(a * math.cos(t), a * math.sin(t), z) for t, z in product(angles, heights)]
    elif kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        cube = np.array([corner for corner in product((-1, 0, 1), repeat=3) if any(corner)])
        points = (cube / np.linalg.norm(cube, axis=1, keepdims=True) * (a, b, c)).tolist()
    elif kind == mujoco.mjtGeom.mjGEOM_BOX:  # its faces, without the corners, which are tips
        lattice = product(*(_spread(half, cell_size) for half in (a, b, c)))
        points = [p for p in lattice if 0 < np.sum(np.abs(p) == (a, b, c)) < 3]
    return [Vec3(*point) for point in points]


def _spread(half: float, spacing: float) -> list[float]:
    """From -half to half, at most `spacing` apart, with at least one point in between."""
    return np.linspace(-half, half, max(math.ceil(2 * half / spacing), 2) + 1).tolist()
