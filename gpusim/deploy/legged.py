"""The legged part of an export: a check in which the example drives the robot."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel

from gpusim.deploy.description import function_name
from gpusim.env.config import RandomConfig, ResetConfig, TaskConfig
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.policy import batch

RUNNER = Path(__file__).with_name("run_policy.py")
_SENSED = {  # the observation terms that it computes
    *("base_lin_vel", "base_ang_vel", "gravity", "accelerometer", "imu", "base_height"),
    *("command", "joint_pos", "joint_vel", "last_action", "height_scan"),
    *("foot_contact", "air_time", "contact_time"),
}
_COMPARED_STEPS = 20  # later, contacts make any two runs drift apart
_TOLERANCE = 5e-3  # rad


def nominal(task: TaskConfig) -> TaskConfig:
    """The task with nothing left to chance but its commands: flat ground, and no noise."""
    terms = task.observations.get("policy") or {}
    quiet = {name: None if term is None else term | {"noise": 0.0} for name, term in terms.items()}
    return dataclasses.replace(
        task,
        observations={"policy": quiet},
        history={name: frames for name, frames in task.history.items() if name == "policy"},
        events={},
        actuators={},
        reset=ResetConfig(),
        randomize=RandomConfig(),
        motor=None,
        terrain=None,
    )


def hold_commands(env: Env) -> None:
    """A steady walk forwards at half the top speed, and any other command as it was drawn."""
    for name, value in env.commands.items():
        env.commands.hold(value[0].tolist(), name)
    if "forward" in (env.config.commands or {}):
        env.commands.hold((env.get("commands.forward")[1] / 2, 0.0, 0.0))


def description(env: Env) -> dict[str, Any]:
    robot = env.robot
    return {
        "feet": [env.parts.body_names[foot] for foot in robot.feet],
        "max_tilt": robot.max_tilt,
        "min_height": robot.min_height,
    }


def has_example(env: Env) -> bool:
    """A user's own term doesn't rule it out, as they can add it to their copy."""
    terms = env.terms.observations.get("policy", {}).values()
    known = all(function_name(term) in _SENSED for term in terms if term.built_in)
    return known and not env.frame_stacks


@torch.no_grad()
def check(env: Env, policy: MLPModel, folder: Path) -> dict[str, Any]:
    """Run the example on the files in a process of its own, and compare it with `env`."""
    observed, acting = env.terms.observations["policy"].values(), env.terms.actions.values()
    for place, terms in (("Sensors", observed), ("Controller", acting)):
        if own := [function_name(term) for term in terms if not term.built_in]:
            reason = f"run_policy.py can't compute your term {own[0]}. Add it to `{place}` there"
            return {"passed": False, "reason": reason}
    hold_commands(env)
    obs, _ = env.reset()
    policy.reset()
    start = ["--qpos", json.dumps(env.sim.qpos[0].tolist())]
    if "velocity" in env.commands:
        start += ["--command", *(f"{value:.9f}" for value in env.command[0].tolist())]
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
