"""Telling wheels from feet."""

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.model import HINGE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import chain, lowest, scalar_joints, solid_geoms, travel
from gpusim.robots.names import listing, match

_ROUND = 0.9  # the least ratio of a rim's smallest radius to its largest


def make_wheels(
    builder: RobotBuilder, model: mujoco.MjModel, data: mujoco.MjData, feet: list[int]
) -> dict[str, float]:
    """The radius of each wheel, by its joint, which is left unlimited.

    A wheel is a leg's last link, if that is round about a level hinge that can keep turning.
    """
    last = dict.fromkeys(chain(model, foot)[-1] for foot in feet)
    if builder.settings.wheels is None:
        joints = [joint for joint in last if _is_wheel(model, data, joint)]
    else:
        names = scalar_joints(model)
        chosen = match("joint in wheels", builder.settings.wheels, names)
        joints = [model.joint(names[i]).id for i in chosen]
        if wrong := [j for j in joints if j not in last or model.jnt_type[j] != HINGE]:
            raise GpusimError(
                f"{model.joint(wrong[0]).name} in `wheels` is not the last hinge of a leg. Those"
                f" are {listing(model.joint(joint).name for joint in last)}."
            )
    limited = [model.joint(joint).name for joint in joints if model.jnt_limited[joint]]
    for name in limited:
        builder.spec.joint(name).limited = mujoco.mjtLimited.mjLIMITED_FALSE
    if limited:
        builder.changes.append(f"removed the limits of the wheels {listing(limited)}")
    return {model.joint(joint).name: float(_radii(model, data, joint).mean()) for joint in joints}


def _is_wheel(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> bool:
    if model.jnt_type[joint] != HINGE or abs(data.xaxis[joint, 2]) > 0.5:
        return False
    names = model.joint(joint).name + model.body(model.jnt_bodyid[joint]).name
    turns = travel(model.joint(joint)) / (2 * np.pi)
    radii = _radii(model, data, joint)
    return (
        turns > (0.99 if "wheel" in names.lower() else 1.99) and radii.min() > _ROUND * radii.max()
    )


def _radii(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> np.ndarray:
    """How high the axle would be over the ground, at angles all around it."""
    link = np.flatnonzero(model.body_weldid == model.jnt_bodyid[joint])
    _, first, second = np.linalg.svd(data.xaxis[joint][None])[2]
    angles = np.linspace(0, 2 * np.pi, 17, endpoint=False)[:, None]
    ups, geoms = np.cos(angles) * first + np.sin(angles) * second, solid_geoms(model, link)
    return np.array([data.xanchor[joint] @ up - lowest(model, data, geoms, up) for up in ups])
