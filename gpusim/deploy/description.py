"""What `deploy.json` says of the policy and the robot."""

from typing import Any

import mujoco
import numpy as np

from gpusim.config import to_plain
from gpusim.config.task import TermTable
from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.onnx_policy import onnx_inputs
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.env.kinds.actions import ACTION_LIMIT, damping_on_joints, servo_gains
from gpusim.robots.prepare.measured import MEASURED

DEPLOY_VERSION = 2


def of_policy(env: VectorEnv, order: JointOrder | None) -> dict[str, Any]:
    inputs = {
        name: {"shape": list(x.shape[1:]), "dtype": x.numpy().dtype.name}
        for name, x in onnx_inputs(env, env.observe()).items()
    }
    ranges = None
    if env.action_range is not None:
        bounds = env.action_range.numpy().T[order.actions if order else slice(None)]
        ranges = [[x if np.isfinite(x) else None for x in pair] for pair in bounds.tolist()]
    return {
        "version": DEPLOY_VERSION,
        "task": env.config.name,
        "control_period": env.dt,
        "inputs": inputs,
        "cameras": to_plain(getattr(env.config, "cameras", {})),
        "num_actions": env.num_actions,
        "action_range": ranges,
    }


def of_robot(env: Env, order: JointOrder) -> dict[str, Any]:
    """What a controller needs to drive the joints."""
    robot, names, group = env.robot, env.robot.driven, env.observer.groups.get("policy")
    groups, model = _action_groups(env), robot.model
    if (np.diff(order.actions) < 0).any():
        groups = [_joined(groups, [names[joint] for joint in order.servos])]
    lists, ranges = _per_joint(env, groups), command_ranges(env)
    terms = [
        {
            "name": name,
            "func": _func(env.config.observations["policy"], name),
            "size": group.sizes[name],
            "scale": term.scale,
            "params": env.parameters(term),
        }
        for name, term in (group.terms if group else {}).items()
        if group
    ]
    commands = {name: value[0].tolist() for name, value in env.commands.items()}
    falls = {}
    if env.config.kind == "legged":
        feet = [env.parts.body_names[foot] for foot in robot.feet]
        falls = {"feet": feet, "max_tilt": robot.max_tilt, "min_height": robot.min_height}
        if len(walk := ranges.get("velocity") or []) == 3:  # forwards, at half the top speed
            commands["velocity"] = [walk[0][1] / 2, 0.0, 0.0]
    return {
        **{key: [values[joint] for joint in order.joints] for key, values in lists.items()},
        "tendon_servos": {key: values[len(order.joints) :] for key, values in lists.items()},
        "tendons": [model.tendon(i).name for i in model.actuator_trnid[robot.joints < 0, 0]],
        "tendon_joints": [model.joint(joint).name for joint in robot.tendon_joints],
        "action_limit": ACTION_LIMIT,
        "actions": groups,
        "actuator_models": [term.key for term in env.terms.actuators.values()],
        "wheels": [names[wheel] for wheel in robot.wheels],
        "motors": robot.properties.model_dump(include={"armature", *MEASURED}),
        "substeps": env.scene.substeps,
        "observation": {"history": group.history if group else 1, "terms": terms},
        "commands": commands,
        "command_ranges": ranges,
        "standing_qpos": env.scene.qpos.tolist(),
        "floating": robot.floating,
        "floor": env.scene.floor,
        **falls,
        "mjcf": _mjcf(env),
    }


def command_ranges(env: Env) -> dict[str, list[list[float]] | None]:
    """[low, high] for each value of each command, where its term declares them."""
    ranges = {}
    for name, term in env.terms.commands.items():
        describe = term.declared.display.channels
        channels = describe(env, **env.parameters(term)) if describe else []
        ranges[name] = [list(channel.range) for channel in channels] or None
    return ranges


def _per_joint(env: Env, groups: list[dict[str, Any]]) -> dict[str, list[Any]]:
    model, names = env.sim.model, env.robot.driven
    kp, kd = servo_gains(env)
    scales = dict(zip(names, env.robot.action_scale.tolist(), strict=True))
    for each in groups:
        scales.update(zip(each["joints"], each["scale"] or [], strict=False))

    def ranges(limited: np.ndarray, values: np.ndarray) -> list[list[float] | None]:
        return [pair if on else None for on, pair in zip(limited, values.tolist(), strict=True)]

    return {
        "joint_names": names,
        "default_pose": env.robot.targets.tolist(),
        "action_scale": list(scales.values()),
        "drive": np.select([kp > 0, kd > 0], ["position", "velocity"], "torque").tolist(),
        "kp": kp.tolist(),
        "kd": kd.tolist(),
        "joint_damping": damping_on_joints(env).tolist(),
        "torque_range": ranges(model.actuator_forcelimited, model.actuator_forcerange),
        "target_range": ranges(model.actuator_ctrllimited, model.actuator_ctrlrange),
    }


def _func(table: TermTable | None, name: str) -> str:
    """A term's function, as the task names it. Only the default action isn't in its table."""
    entry = (table or {}).get(name)
    return "servo_target" if entry is None else entry.get("func", name)


def _action_groups(env: Env) -> list[dict[str, Any]]:
    """A term that doesn't declare itself linear has no `offset` and `scale`."""
    groups = []
    for name, group in zip(env.terms.actions, env.actuators.groups, strict=True):
        linear = env.actuators.describe(group)
        groups.append(
            {
                "func": _func(env.config.actions, name),
                "joints": [env.robot.driven[joint] for joint in group.actuators],
                "columns": [group.columns.start, group.columns.stop],
                "offset": linear and linear.offset.tolist(),
                "scale": linear and linear.scale.tolist(),
                "relative": bool(linear and linear.relative),
            }
        )
    return groups


def _joined(groups: list[dict[str, Any]], joints: list[str]) -> dict[str, Any]:
    """The groups as one, whose columns follow `joints`."""
    own = [name for each in groups for name in each["joints"]]
    joined = groups[0] | {"joints": joints, "columns": [0, len(joints)]}
    for key in ("offset", "scale"):
        values = [x for each in groups for x in each[key] or []]
        joined[key] = [values[own.index(name)] for name in joints] if values else None
    return joined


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
    for joint in env.robot.joints[damping_on_joints(env) > 0]:  # `kd` has it
        spec.joints[joint].damping[0] = 0.0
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
