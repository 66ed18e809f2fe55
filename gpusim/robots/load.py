"""`load_robot`: from a built-in name to a robot that is ready to train."""

import mujoco
import numpy as np

from gpusim.config import build, read_yaml, to_plain
from gpusim.errors import unknown
from gpusim.robots.builtin import builtin_names, builtin_settings, builtin_spec
from gpusim.robots.names import match, per_joint
from gpusim.robots.robot import GROUND, Robot, RobotConfig


def load_robot(config: RobotConfig) -> Robot:
    if config.source not in builtin_names():
        raise unknown("robot", config.source, builtin_names())
    stored = read_yaml(builtin_settings(config.source))
    del stored["version"]
    c = build(RobotConfig, stored | {k: v for k, v in to_plain(config).items() if v is not None})
    spec = builtin_spec(config.source)
    spec.option.timestep, spec.option.tolerance = 0.005, 1e-6
    spec.option.iterations, spec.option.ls_iterations = 10, 20
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(name=GROUND, type=plane, size=[0, 0, 1], contype=1)
    joints = [joint.name for joint in spec.joints[1:]]
    keys = ("kp", "kd", "effort", "armature", "pose", "action_scale")
    kp, kd, effort, armature, pose, scale = (per_joint(k, getattr(c, k), joints) for k in keys)
    for name in joints:
        spec.joint(name).armature = armature[name]
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp[name], kv=kd[name])
        servo.forcerange = [-effort[name], effort[name]]
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[7:] = [pose.get(name, 0.0) for name in joints]
    mujoco.mj_kinematics(model, data)
    bodies = [body.name for body in spec.bodies]
    feet = match("body", c.feet, bodies)
    geoms = np.isin(model.geom_bodyid, feet)
    data.qpos[2] -= (data.geom_xpos[geoms, 2] - model.geom_size[geoms, 0]).min()
    falls, scales = match("body", c.fall_bodies, bodies), np.array([scale[j] for j in joints])
    qpos = data.qpos.copy()
    return Robot(c, spec, model, 1, feet, falls, qpos, scales, c.max_tilt, c.min_height, [])
