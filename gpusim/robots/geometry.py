"""Measurements of a robot in a pose. Unless a root is given, the robot is the tree of joint 0."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gpusim.physics.coverage import enum_name
from gpusim.physics.model import FREE, HINGE, SLIDE

Pose = dict[str, Any]  # by joint: a number, or an array for a ball or free joint
Frame = tuple[np.ndarray, np.ndarray]  # a position and a quaternion


def compose(outer: Frame, inner: Frame) -> Frame:
    frame = np.zeros(3), np.zeros(4)
    mujoco.mju_mulPose(*frame, *outer, *inner)
    return frame


def inverse(frame: Frame) -> Frame:
    inverted = np.zeros(3), np.zeros(4)
    mujoco.mju_negPose(*inverted, *frame)
    return inverted


def robot_root(model: mujoco.MjModel) -> int:
    return int(model.body_rootid[model.jnt_bodyid[0]])


def scalar_joints(model: mujoco.MjModel, root: int | None = None) -> list[str]:
    own = model.body_rootid[model.jnt_bodyid] == (root or robot_root(model))
    scalar = np.isin(model.jnt_type, (HINGE, SLIDE))
    return [model.joint(joint).name for joint in np.flatnonzero(own & scalar)]


def body_names(model: mujoco.MjModel) -> list[str]:
    """By id. Those that are not part of the robot are blank, so that no pattern selects them."""
    root = robot_root(model)
    return [model.body(b).name if model.body_rootid[b] == root else "" for b in range(model.nbody)]


def travel(joint: Any) -> float:
    return float(np.ptp(joint.range)) if joint.limited[0] else np.inf


def joint_positions(model: mujoco.MjModel, qpos: np.ndarray) -> Pose:
    parts = np.split(qpos.copy(), model.jnt_qposadr[1:])
    return {model.joint(j).name: p.item() if len(p) == 1 else p for j, p in enumerate(parts)}


def at_pose(model: mujoco.MjModel, pose: Pose) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for name, value in pose.items():
        data.joint(name).qpos = value
    place(model, data)
    return data


def posed(model: mujoco.MjModel, pose: Pose) -> mujoco.MjData:
    """A floating robot, with its base upright at the origin."""
    return at_pose(model, pose | {model.joint(0).name: [0, 0, 0, 1, 0, 0, 0]})


def place(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)


def at_qpos(model: mujoco.MjModel, qpos: np.ndarray) -> mujoco.MjData:
    """With the lengths of tendons and actuators too."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    place(model, data)
    mujoco.mj_tendon(model, data)
    mujoco.mj_transmission(model, data)
    return data


def moments(model: mujoco.MjModel, qpos: np.ndarray) -> np.ndarray:
    """(ntendon, nv): the derivatives of the tendons' lengths."""
    dense, sparse = np.zeros((model.ntendon, model.nv)), at_qpos(model, qpos).ten_J
    mujoco.mju_sparse2dense(
        dense, sparse, model.ten_J_rownnz, model.ten_J_rowadr, model.ten_J_colind
    )
    return dense


def servo_lengths(model: mujoco.MjModel, qpos: np.ndarray) -> np.ndarray:
    """(nu,): the length of each position servo, and zero for any other actuator."""
    return np.where(model.actuator_biasprm[:, 1] < 0, at_qpos(model, qpos).actuator_length, 0)


def solid_geoms(model: mujoco.MjModel, bodies: Iterable[int] | None = None) -> np.ndarray:
    """The geoms that can collide: of `bodies`, or of all the robot's that move."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    if bodies is None:
        own = (model.body_rootid == robot_root(model)) & (model.body_weldid > 0)
        bodies = np.flatnonzero(own).tolist()
    return np.flatnonzero(solid & np.isin(model.geom_bodyid, list(bodies)))


def chain(model: mujoco.MjModel, body: int | np.integer) -> list[int]:
    """The joints from the world out to `body`, without a free one."""
    joints: list[int] = []
    while body:
        first = model.body_jntadr[body]
        joints[:0] = range(first, first + model.body_jntnum[body])
        body = model.body_parentid[body]
    return [joint for joint in joints if model.jnt_type[joint] != FREE]


def lowest(
    model: mujoco.MjModel, data: mujoco.MjData, geoms: Iterable[int], up: ArrayLike = (0, 0, 1)
) -> float:
    """The height of the lowest point of `geoms`, along the unit vector `up`."""
    turns = data.geom_xmat.reshape(-1, 3, 3)
    return float(min(data.geom_xpos[g] @ up - _depth(model, g, up @ turns[g]) for g in geoms))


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
