"""What a body can be touched by: the ground, its own robot, or something else that moves."""

import mujoco
import numpy as np

GROUND, SELF, OTHER = SOURCES = range(3)
_TERRAIN = [int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD)]


def owners(model: mujoco.MjModel) -> np.ndarray:
    """The root of each body's robot. A body with a plane or a height field belongs to none."""
    roots = model.body_rootid.copy()
    floors = model.geom_bodyid[np.isin(model.geom_type, _TERRAIN)]
    roots[floors[model.body_treeid[floors] < 0]] = 0
    return roots


def contact_sources(model: mujoco.MjModel) -> np.ndarray:
    """(nbody, nbody): what the column's body is to the row's. A robot's fixed base is `SELF`."""
    roots = owners(model)
    foreign = np.where(model.body_treeid < 0, GROUND, OTHER)
    return np.where(roots[:, None] == roots, SELF, foreign)
