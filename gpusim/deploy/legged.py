"""The legged part of an export: what a controller needs, and a check that drives the robot."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import torch
from rsl_rl.models import MLPModel

from gpusim.env.config import CommandConfig, RandomConfig, ResetConfig, TaskConfig
from gpusim.env.env import Env
from gpusim.env.servos import ACTION_LIMIT
from gpusim.errors import GpusimError
from gpusim.learn.policy import batch
from gpusim.tasks import observations

RUNNER = Path(__file__).with_name("run_policy.py")
_COMPARED_STEPS = 20  # later, contacts make any two runs drift apart
_TOLERANCE = 5e-3  # rad


def nominal(task: TaskConfig) -> TaskConfig:
    """The task with nothing left to chance: flat ground, no noise, and a steady walk forwards."""
    speed, still = task.commands.forward[1] / 2, (0.0, 0.0)
    terms = task.observations["policy"] or {}
    quiet = {name: None if term is None else term | {"noise": 0.0} for name, term in terms.items()}
    return dataclasses.replace(
        task,
        observations={"policy": quiet},
        history={"policy": task.history.get("policy", 1)},
        commands=CommandConfig((speed, speed), still, still, 1e6, 0.0, False),
        reset=ResetConfig(0.0, 0.0, 0.0),
        randomize=RandomConfig(),
        motor=None,
        terrain=None,
    )


def description(env: Env) -> dict[str, Any]:
    model, robot, group = env.robot.model, env.robot, env.observer.groups["policy"]

    def ranges(limited: np.ndarray, values: np.ndarray) -> list[list[float] | None]:
        return [pair if on else None for on, pair in zip(limited, values.tolist(), strict=True)]

    terms = [
        {
            "name": name,
            "func": _function_name(term.function),
            "size": group.sizes[name],
            "scale": term.scale,
            "params": term.params,
        }
        for name, term in group.terms.items()
    ]
    return {
        "joint_names": env.parts.joint_names,
        "default_pose": robot.qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]].tolist(),
        "action_scale": robot.action_scale.tolist(),
        "action_limit": ACTION_LIMIT,
        "kp": model.actuator_gainprm[:, 0].tolist(),
        "kd": (0.0 - model.actuator_biasprm[:, 2]).tolist(),
        "torque_range": ranges(model.actuator_forcelimited, model.actuator_forcerange),
        "target_range": ranges(model.actuator_ctrllimited, model.actuator_ctrlrange),
        "substeps": env.scene.substeps,
        "observation": {"history": group.history, "terms": terms},
        "feet": [env.parts.body_names[foot] for foot in robot.feet],
        "standing_qpos": robot.qpos.tolist(),
        "max_tilt": robot.max_tilt,
        "min_height": robot.min_height,
        "mjcf": _mjcf(env),
    }


def _function_name(function: Any) -> str:
    built_in = function.__module__ == observations.__name__
    return function.__name__ if built_in else f"{function.__module__}.{function.__name__}"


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


@torch.no_grad()
def check(env: Env, policy: MLPModel, folder: Path) -> dict[str, Any]:
    """Run the example on the files in a process of its own, and compare it with `env`."""
    terms = env.observer.groups["policy"].terms.values()
    if own := [name for term in terms if "." in (name := _function_name(term.function))]:
        reason = f"run_policy.py can't compute your term {own[0]}. Add it to `Sensors` there"
        return {"passed": False, "reason": reason}
    obs, _ = env.reset()
    policy.reset()
    start = ["--qpos", json.dumps(env.sim.qpos[0].tolist()), "--command"]
    start += [f"{value:.9f}" for value in env.command[0].tolist()]
    expected = []
    for _ in range(_COMPARED_STEPS):
        obs, _, terminated, truncated, _ = env.step(policy(batch(obs)))
        if terminated or truncated:
            break
        expected.append(env.state.joint_pos[0].tolist())

    command = [sys.executable, "-P", str(folder / RUNNER.name), str(folder), "--trace", *start]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise GpusimError(
            f"run_policy.py failed on {folder}: {done.stderr.strip().splitlines()[-1]}"
        )
    result = json.loads(done.stdout.splitlines()[-1])
    driven = result.pop("joint_pos")[: len(expected)]
    if not expected or len(driven) < len(expected):
        return {"passed": False, "reason": "the robot fell before it could be compared", **result}
    difference = float(np.abs(np.subtract(driven, expected)).max())
    reason = f"its joints stay within {difference:.1g} rad of gpusim's for {len(driven)} steps"
    return {
        "passed": difference <= _TOLERANCE,
        "reason": reason,
        "difference": difference,
        **result,
    }
