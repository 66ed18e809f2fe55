"""Measurements of a floating robot in a pose."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from gpusim.physics.coverage import enum_name
from gpusim.physics.model import HINGE, SLIDE


def scalar_joints(model: mujoco.MjModel) -> list[str]:
    return [model.joint(j).name for j in np.flatnonzero(np.isin(model.jnt_type, (HINGE, SLIDE)))]


def body_names(model: mujoco.MjModel) -> list[str]:
    """By id. Those that are not part of the robot are blank, so that no pattern selects them."""
    base = model.jnt_bodyid[0]
    return [model.body(b).name if model.body_rootid[b] == base else "" for b in range(model.nbody)]


def posed(model: mujoco.MjModel, pose: Mapping[str, float | np.ndarray]) -> mujoco.MjData:
    """The robot with its base upright at the origin."""
    data = mujoco.MjData(model)
    for name, value in pose.items():
        data.joint(name).qpos = value
    data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
    place(model, data)
    return data


def place(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)


def solid_geoms(model: mujoco.MjModel, bodies: Iterable[int] | None = None) -> np.ndarray:
    """The geoms of `bodies`, or of the whole robot, that can collide."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    if bodies is None:
        return np.flatnonzero(solid & (model.body_weldid[model.geom_bodyid] > 0))
    return np.flatnonzero(solid & np.isin(model.geom_bodyid, list(bodies)))


def chain(model: mujoco.MjModel, body: int) -> list[int]:
    """The joints from the base out to `body`, without the free one."""
    joints: list[int] = []
    while model.body_parentid[body]:
        first = model.body_jntadr[body]
        joints[:0] = range(first, first + model.body_jntnum[body])
        body = model.body_parentid[body]
    return joints


def lowest(model: mujoco.MjModel, data: mujoco.MjData, geoms: Iterable[int]) -> float:
    """The height of the lowest point of `geoms`."""
    return float(min(data.geom_xpos[g, 2] - _depth(model, g, data.geom_xmat[g, 6:]) for g in geoms))


def _depth(model: mujoco.MjModel, geom: int, up: np.ndarray) -> float:
    """How far a geom reaches from its centre against `up`, which is in its own frame."""
    size = model.geom_size[geom]
    match enum_name(mujoco.mjtGeom, model.geom_type[geom]):
        case "sphere":
            return size[0]
        case "capsule":
            return size[0] + size[1] * abs(up[2])
        case "cylinder":
            return size[0] * np.hypot(up[0], up[1]) + size[1] * abs(up[2])
        case "ellipsoid":
            return float(np.linalg.norm(size * up))
        case "mesh" | "sdf":
            mesh = model.geom_dataid[geom]
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            return -(vertices @ up).min()
        case _:
            return size @ np.abs(up)
