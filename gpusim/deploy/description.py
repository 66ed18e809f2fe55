"""What `deploy.json` says of the policy and the robot."""

from typing import Any

import mujoco
import numpy as np

from gpusim.config import to_plain
from gpusim.deploy.joint_order import JointOrder, has_action_per_joint
from gpusim.deploy.onnx_policy import onnx_inputs
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.env.kinds.actions import ACTION_LIMIT, Group
from gpusim.env.terms.tables import Term
from gpusim.tasks.common.commands import uniform

DEPLOY_VERSION = 2


def policy_description(env: VectorEnv) -> dict[str, Any]:
    inputs = {
        name: {"shape": list(x.shape[1:]), "dtype": x.numpy().dtype.name}
        for name, x in onnx_inputs(env, env.observe()).items()
    }
    ranges = None if env.action_range is None else env.action_range.T.tolist()
    return {
        "version": 1,
        "task": env.config.name,
        "control_period": env.dt,
        "inputs": inputs,
        "cameras": to_plain(getattr(env.config, "cameras", {})),
        "num_actions": env.num_actions,
        "action_range": ranges and [[x if np.isfinite(x) else None for x in r] for r in ranges],
    }


def robot_description(env: Env, order: JointOrder) -> dict[str, Any]:
    """What a controller needs to drive the joints."""
    robot, names, group = env.robot, env.parts.joint_names, env.observer.groups.get("policy")
    groups = [_action_group(env, each) for each in env.actuators.groups]
    if has_action_per_joint(env) and not order.is_the_envs:
        groups = [_joined(groups, [names[joint] for joint in order.joints])]
    lists = _per_joint(env, groups)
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
    falls = {
        "feet": [env.parts.body_names[foot] for foot in robot.feet],
        "max_tilt": robot.max_tilt,
        "min_height": robot.min_height,
    }
    ranges = policy_description(env)["action_range"]
    return {
        # Version 1 has a position target for each joint, in order. Its readers can then go on.
        "version": 1 if has_action_per_joint(env) and not robot.wheels else DEPLOY_VERSION,
        **{key: [values[joint] for joint in order.joints] for key, values in lists.items()},
        "action_range": ranges and [ranges[column] for column in order.actions],
        "action_limit": ACTION_LIMIT,
        "actions": groups,
        "wheels": [names[wheel] for wheel in robot.wheels],
        "substeps": env.scene.substeps,
        "observation": {"history": group.history if group else 1, "terms": terms},
        "commands": {name: value[0].tolist() for name, value in env.commands.items()},
        "command_ranges": {name: _ranges(env, term) for name, term in env.terms.commands.items()},
        "standing_qpos": env.scene.qpos.tolist(),
        "floating": robot.floating,
        "floor": env.scene.floor,
        **(falls if env.config.kind == "legged" else {}),
        "mjcf": _mjcf(env),
    }


def _per_joint(env: Env, groups: list[dict[str, Any]]) -> dict[str, list[Any]]:
    model, names = env.sim.model, env.parts.joint_names
    kp, kd = 0.0 - model.actuator_biasprm[:, 1:3].T
    scales = dict(zip(names, env.robot.action_scale.tolist(), strict=True))
    for each in groups:
        scales.update(zip(each["joints"], each["scale"] or [], strict=False))

    def ranges(limited: np.ndarray, values: np.ndarray) -> list[list[float] | None]:
        return [pair if on else None for on, pair in zip(limited, values.tolist(), strict=True)]

    return {
        "joint_names": names,
        "default_pose": env.parts.default_pose.tolist(),
        "action_scale": list(scales.values()),
        "drive": np.select([kp > 0, kd > 0], ["position", "velocity"], "torque").tolist(),
        "kp": kp.tolist(),
        "kd": kd.tolist(),
        "torque_range": ranges(model.actuator_forcelimited, model.actuator_forcerange),
        "target_range": ranges(model.actuator_ctrllimited, model.actuator_ctrlrange),
    }


def _ranges(env: Env, term: Term) -> list[list[float]] | None:
    """[low, high] for each of a command's values, where its term says."""
    values = term.values | env.parameters(term)
    if channels := term.declared.display.channels:
        return [list(channel.range) for channel in channels(env, **env.parameters(term))]
    return np.reshape(values["range"], (-1, 2)).tolist() if term.function is uniform else None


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


def _joined(groups: list[dict[str, Any]], joints: list[str]) -> dict[str, Any]:
    """Groups of position targets as one, whose columns follow `joints`."""
    own = [name for each in groups for name in each["joints"]]
    whole = {key: [x for each in groups for x in each[key]] for key in ("offset", "scale")}
    ordered = {key: [values[own.index(name)] for name in joints] for key, values in whole.items()}
    return groups[0] | ordered | {"joints": joints, "columns": [0, len(joints)]}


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
