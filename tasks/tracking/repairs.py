"""What retargeting leaves wrong with a clip: its height, and jumps between two frames."""

from dataclasses import replace

import mujoco
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpusim.config.task import Jumps
from gpusim.errors import GpusimError, notice
from gpusim.physics.model import FREE, SLIDE
from gpusim.robots.geometry import lowest, solid_geoms
from gpusim.robots.robot import GROUND, Robot
from gpusim.tasks.tracking.clip import Clip, robot_size

_ON_GROUND = 0.01  # m: a clip that floats or sinks by less stays as it is
_STANCE = 0.05  # standing heights: frames this close to the lowest ones are on the ground too
_HEIGHT_FRAMES = 300  # from which a clip's height is told

# A jump is all of these. Half the robot's size counts as a radian.
_JUMP_SIZE, _JUMP_SPEED = 0.5, 15.0  # rad, rad/s
_JUMP_RATIO = 5.0  # to the median step of the five around it


def set_on_ground(clip: Clip, robot: Robot) -> Clip:
    """One shift for all frames, so that leaps stay. Neither flight nor a glitch decides it."""
    if not (robot.floating and robot.feet):
        return clip
    model, data, heights = robot.model, mujoco.MjData(robot.model), []
    geoms = solid_geoms(model)
    for data.qpos in clip.qpos[:: -(-len(clip.qpos) // _HEIGHT_FRAMES)]:
        mujoco.mj_kinematics(model, data)
        heights.append(lowest(model, data, geoms) - data.geom(GROUND).xpos[2])
    top = np.percentile(heights, 10) + _STANCE * robot.qpos[2]
    level = float(np.median([height for height in heights if height <= top]))
    if abs(level) <= _ON_GROUND:
        return clip
    notice(
        f"the clip {clip.name} is {'lowered' if level > 0 else 'raised'} by {abs(level):.3f} m,"
        " onto the ground. motion_on_ground=false leaves it."
    )
    return clip.raised(-level)


def takes(clip: Clip, robot: Robot, jumps: Jumps | None) -> list[Clip]:
    """A jump may be a cut between two takes, a retargeter's flip, or meant: the user says."""
    if jumps == "keep" or not (found := _jumps(clip, robot)):
        return [clip]
    if jumps is None:
        frame = min(found)
        more = f", and there are {len(found) - 1} more jumps" if len(found) > 1 else ""
        raise GpusimError(
            f"{found[frame]} from frame {frame - 1} to {frame}{more}. Set motion_jumps (in a task,"
            " task.motion_jumps) to `split`, for a clip of each part, or to `keep`."
        )
    parts = [qpos for qpos in np.split(clip.qpos, sorted(found)) if len(qpos) > 1]
    return [replace(clip, name=f"{clip.name}_{k}", qpos=qpos) for k, qpos in enumerate(parts)]


def _jumps(clip: Clip, robot: Robot) -> dict[int, str]:
    """By the frame that comes after each."""
    model, steps = robot.model, np.zeros((len(clip.qpos) - 1, robot.model.nv))
    for step, before, after in zip(steps, clip.qpos, clip.qpos[1:], strict=False):
        mujoco.mj_differentiatePos(model, step, 1.0, before, after)
    kinds, axes = model.jnt_type[model.dof_jntid], np.arange(model.nv)
    axes -= model.jnt_dofadr[model.dof_jntid]
    linear = (kinds == SLIDE) | ((kinds == FREE) & (axes < 3))
    angles = abs(steps) * np.where(linear, 2 / robot_size(robot), 1.0)
    around = sliding_window_view(np.pad(angles, ((2, 2), (0, 0)), "median"), 5, axis=0)
    least = np.maximum(_JUMP_RATIO * np.median(around, 2), max(_JUMP_SIZE, _JUMP_SPEED / clip.fps))
    return {
        int(frame) + 1: (
            f"{'the base' if kinds[dof] == FREE else model.joint(model.dof_jntid[dof]).name} jumps"
            f" by {abs(steps[frame, dof]):.2f} {'m' if linear[dof] else 'rad'}"
        )
        for frame, dof in np.argwhere(angles > least)
    }
