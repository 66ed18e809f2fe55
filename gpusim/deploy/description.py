"""The part of `deploy.json` that a controller needs to drive a robot's joints."""

from typing import Any

import mujoco
import numpy as np

from gpusim.env.actions import ACTION_LIMIT, Group
from gpusim.env.env import Env
from gpusim.env.terms import Term


def description(env: Env) -> dict[str, Any]:
    model, robot, names = env.sim.model, env.robot, env.parts.joint_names
    group = env.observer.groups.get("policy")
    kp, kd = 0.0 - model.actuator_biasprm[:, 1:3].T
    groups = [_action_group(env, each) for each in env.actuators.groups]
    scales = dict(zip(names, robot.action_scale.tolist(), strict=True))
    for each in groups:
        scales.update(zip(each["joints"], each["scale"] or [], strict=False))

    def ranges(limited: np.ndarray, values: np.ndarray) -> list[list[float] | None]:
        return [pair if on else None for on, pair in zip(limited, values.tolist(), strict=True)]

    terms = [
        {
            "name": name,
            "func": function_name(term),
            "size": group.sizes[name],
            "scale": term.scale,
            "params": env.parameters(term),
        }
        for name, term in (group.terms if group else {}).items()
        if group
    ]
    return {
        "joint_names": names,
        "default_pose": env.parts.default_pose.tolist(),
        "action_scale": list(scales.values()),
        "action_limit": ACTION_LIMIT,
        "actions": groups,
        "drive": np.select([kp > 0, kd > 0], ["position", "velocity"], "torque").tolist(),
        "wheels": [names[wheel] for wheel in robot.wheels],
        "kp": kp.tolist(),
        "kd": kd.tolist(),
        "torque_range": ranges(model.actuator_forcelimited, model.actuator_forcerange),
        "target_range": ranges(model.actuator_ctrllimited, model.actuator_ctrlrange),
        "substeps": env.scene.substeps,
        "observation": {"history": group.history if group else 1, "terms": terms},
        "commands": {name: value[0].tolist() for name, value in env.commands.items()},
        "standing_qpos": env.scene.qpos.tolist(),
        "mjcf": _mjcf(env),
    }


def _action_group(env: Env, group: Group) -> dict[str, Any]:
    """A user's term has no `offset` and `scale` that gpusim knows of."""
    linear = env.actuators.describe(group)
    return {
        "func": function_name(group.term),
        "joints": [env.parts.joint_names[joint] for joint in group.actuators],
        "columns": [group.columns.start, group.columns.stop],
        "offset": linear and linear.offset.tolist(),
        "scale": linear and linear.scale.tolist(),
        "relative": bool(linear and linear.relative),
    }


def function_name(term: Term) -> str:
    function = term.function
    return function.__name__ if term.built_in else f"{function.__module__}.{function.__name__}"


def _mjcf(env: Env) -> str:
    """The robot on flat ground as one text that names no file: no actuators, and no decoration."""
    spec = env.scene.spec.copy()
    model = spec.compile()
    paired = {*model.pair_geom1, *model.pair_geom2}
    for body in spec.bodies[1:]:  # so that a mass doesn't leave with the geom that gave it
        own = model.body(body.id)
        body.explicitinertial, body.mass, body.inertia = True, own.mass[0], own.inertia
        body.ipos, body.iquat, body.fullinertia = own.ipos, own.iquat, [np.nan] * 6
    spec.compiler.inertiafromgeom = False
    solid = [g for g in spec.geoms if g.contype or g.conaffinity or g.id in paired]
    hulls = {}
    for geom in solid:
        if (mesh := model.geom_dataid[geom.id]) >= 0:
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            turn = np.zeros(9)
            mujoco.mju_quat2Mat(turn, model.mesh_quat[mesh])
            hulls[geom.meshname] = vertices @ turn.reshape(3, 3).T + model.mesh_pos[mesh]
    decoration = [geom for geom in spec.geoms if geom.id not in {g.id for g in solid}]
    for element in (
        *spec.keys,
        *spec.sensors,
        *spec.actuators,
        *decoration,
        *spec.meshes,
        *spec.textures,
    ):
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for name, vertices in hulls.items():
        spec.add_mesh(name=name, uservert=vertices.ravel().tolist(), scale=[1, 1, 1])
    spec.meshdir = spec.texturedir = ""
    spec.compile()
    return spec.to_xml()
