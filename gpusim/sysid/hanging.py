"""The robot as it is measured: held by its base, and touching nothing."""

import mujoco
import numpy as np

from gpusim.config import Point
from gpusim.errors import GpusimError
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import at_pose, joint_positions
from gpusim.robots.robot import Robot


class HangingRobot:
    """Each array has an entry for each position servo on a joint. Other servos hold still."""

    def __init__(self, robot: Robot, timestep: float | None, gravity: Point | None) -> None:
        self.robot, self.spec = robot, _hung(robot)
        option = self.spec.option
        option.timestep = self.timestep = timestep or option.timestep
        option.gravity = option.gravity if gravity is None else gravity
        self.model = model = self.spec.compile()
        pose = joint_positions(robot.model, robot.qpos)
        data = at_pose(model, {joint.name: pose[joint.name] for joint in self.spec.joints})
        mujoco.mj_forward(model, data)
        self.qpos = data.qpos.copy()

        kp, kd = 0.0 - model.actuator_biasprm[:, 1:3].T
        self.servos = servos = np.flatnonzero((robot.joints >= 0) & (kp > 0))
        if not len(servos):
            raise GpusimError("fit needs joints with position servos, and this robot has none.")
        self.names = [robot.driven[i] for i in servos]
        self.joints = model.actuator_trnid[servos, 0]
        self.places, self.dofs = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self.kp, self.kd, self.limits = kp[servos], kd[servos], robot.target_limits[:, servos]
        self.inertia = mass_matrix(model, data).diagonal()[self.dofs]  # with the armature
        self.load = data.qfrc_bias[self.dofs] - data.qfrc_gravcomp[self.dofs]  # of gravity


def mass_matrix(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    matrix = np.zeros((model.nv, model.nv))
    for unit, row in zip(np.eye(model.nv), matrix, strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return matrix


def _hung(robot: Robot) -> mujoco.MjSpec:
    spec = robot.spec.copy()
    for element in (*spec.keys, *spec.sensors):
        spec.delete(element)
    spec.nkey = 0
    if robot.base_joint is not None:
        spec.delete(spec.joints[robot.base_joint])
        set_pose(spec.body(robot.properties.base), robot.qpos[:3], robot.qpos[3:7])
    for body in robot.objects:
        spec.delete(spec.body(robot.model.body(body).name))
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    return spec
