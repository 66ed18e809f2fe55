"""A clip, and what follows from its poses: velocities, the bodies' motion, and its faults."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from gpusim.robots.geometry import scalar_joints
from gpusim.robots.robot import GROUND, Robot


@dataclass(frozen=True)
class Clip:
    name: str
    fps: float
    qpos: np.ndarray  # (frames, nq) of the robot's model
    lift: float = 0.0  # m by which it has been raised from its file's height

    @property
    def seconds(self) -> float:
        return (len(self.qpos) - 1) / self.fps

    def raised(self, height: float) -> "Clip":
        qpos = self.qpos.copy()
        qpos[:, 2:3] += height
        return replace(self, qpos=qpos, lift=self.lift + height)

    def resampled(self, model: mujoco.MjModel, fps: float) -> "Clip":
        places = np.arange(max(2, int(self.seconds * fps + 1e-6) + 1)) * (self.fps / fps)
        return replace(self, fps=fps, qpos=self.at(model, places))

    def at(self, model: mujoco.MjModel, places: np.ndarray) -> np.ndarray:
        """The poses at fractional frames: linear, and along the shortest arc for rotations."""
        before = places.astype(int).clip(max=len(self.qpos) - 2)
        qpos, change = self.qpos[before], np.zeros(model.nv)
        for pose, frame, share in zip(qpos, before, (places - before).clip(max=1), strict=True):
            mujoco.mj_differentiatePos(model, change, 1.0, pose, self.qpos[frame + 1])
            mujoco.mj_integratePos(model, pose, change, share)
        return qpos

    def qvel(self, model: mujoco.MjModel) -> np.ndarray:
        """By central differences, and one-sided ones at the ends."""
        qvel, last = np.zeros((len(self.qpos), model.nv)), len(self.qpos) - 1
        for frame, velocity in enumerate(qvel):
            a, b = max(frame - 1, 0), min(frame + 1, last)
            mujoco.mj_differentiatePos(model, velocity, (b - a) / self.fps, *self.qpos[[a, b]])
        return qvel


def robot_size(robot: Robot) -> float:
    """Its standing height, or the length of its longest chain of links (m)."""
    if robot.feet:
        return float(robot.qpos[2])
    model, reach = robot.model, {robot.base: 0.0}
    for body in robot.bodies[1:]:
        reach[body] = reach[model.body_parentid[body]] + np.linalg.norm(model.body_pos[body])
    return float(max(reach.values()) or model.stat.meansize)


def body_motion(
    model: mujoco.MjModel, qpos: np.ndarray, qvel: np.ndarray, bodies: list[int]
) -> list[np.ndarray]:
    """The bodies' `pos`, `quat`, `lin_vel` and `ang_vel` in the world: each (frames, bodies, n)."""
    data, ids = mujoco.MjData(model), np.array(bodies)
    pos, quat, cvel, centre = (np.zeros((len(qpos), len(ids), n)) for n in (3, 4, 6, 3))
    for frame in range(len(qpos)):
        data.qpos, data.qvel = qpos[frame], qvel[frame]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        pos[frame], quat[frame], cvel[frame] = data.xpos[ids], data.xquat[ids], data.cvel[ids]
        centre[frame] = data.subtree_com[model.body_rootid[ids]]
    ang_vel = cvel[..., :3]
    return [pos, quat, cvel[..., 3:] + np.cross(ang_vel, pos - centre), ang_vel]


def penetration(robot: Robot, qpos: np.ndarray) -> np.ndarray:
    """(frames,): how far the robot's collision shapes reach into the ground (m)."""
    model, depths = robot.model, np.zeros(len(qpos))
    data, ground = mujoco.MjData(model), model.geom(GROUND).id
    for frame, pose in enumerate(qpos):
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        geoms = data.contact.geom
        own = (model.body_rootid[model.geom_bodyid[geoms]] == robot.base).any(1)
        depths[frame] -= data.contact.dist[own & (geoms == ground).any(1)].min(initial=0.0)
    return depths


def beyond_limits(robot: Robot, qpos: np.ndarray) -> dict[str, np.ndarray]:
    """For each joint that leaves its range, (frames,): by how much (rad or m)."""
    found = {}
    for joint in map(robot.model.joint, scalar_joints(robot.model)):
        values, (low, high) = qpos[:, joint.qposadr[0]], joint.range
        excess = abs(values - values.clip(low, high))
        if joint.limited[0] and excess.max() > 1e-6:
            found[joint.name] = excess
    return found
