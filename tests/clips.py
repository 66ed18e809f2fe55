"""Clips that the tests make: smooth, and with nothing symmetric about them."""

import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.robots.load import load_robot


def built_in(name):
    return load_robot(RobotSpec(source=name))


def sway(robot, times, height=0.006):
    """(times, nq): the robot turns and drifts on the ground, as its joints swing."""
    times = np.asarray(times)[:, None]
    qpos, first = np.tile(robot.qpos, (len(times), 1)), 7 * robot.floating
    qpos[:, first:] += 0.1 * np.sin(3 * times + np.arange(robot.model.nq - first))
    if robot.floating:
        qpos[:, :3] += [1.0, -2.0, height] + times * [0.3, 0.1, 0.0]
        half_yaw = 0.2 + 0.25 * times
        qpos[:, 3:7] = np.cos(half_yaw) * [1, 0, 0, 0] + np.sin(half_yaw) * [0, 0, 0, 1]
    return qpos


def write_clip(path, robot, seconds=1.0, **keys):
    qpos = sway(robot, np.arange(round(30 * seconds) + 1) / 30, **keys)
    np.savetxt(path, qpos, delimiter=",")
    return qpos
