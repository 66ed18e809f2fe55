"""The checks of an export. Each drives gpusim's env, and compares the files with it."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel

from gpusim.deploy import readings
from gpusim.deploy.controller import ControllerFunction
from gpusim.deploy.joint_order import JointOrder
from gpusim.deploy.onnx_policy import onnx_inputs
from gpusim.env.base import Observations, State, VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.policy import batch
from gpusim.runtime.onnx_files import open_session

RUNNER = Path(__file__).with_name("run_policy.py")
TOLERANCE = 1e-4  # of actions and targets; relative, where they are above 1
STEPS = 100
_DRIVEN_STEPS = 20  # later, contacts make any two runs drift apart
_DRIVEN_TOLERANCE = 5e-3  # rad

Verdict = dict[str, Any]  # `passed`, `reason` and `difference`


def gap(found: np.ndarray, expected: np.ndarray) -> float:
    gaps = np.abs(found - expected) / np.maximum(np.abs(expected), 1)
    return float(np.nan_to_num(gaps, nan=1e9).max(initial=0.0))


def verdict(claim: str, difference: float, steps: int, limit: float = TOLERANCE) -> Verdict:
    reason = f"{claim.format(f'{difference:.1g}')} for {steps} steps"
    return {"passed": difference <= limit, "reason": reason, "difference": difference}


def begin(env: Env, start: State) -> Observations:
    """Put `env` where the recorded episode starts. Held commands stay held."""
    env.memory.load_state_dict(start["env"])
    env.sim.load_state(start["sim"])
    env.sim.reset_mask.fill_(True)
    env.stages.observe()
    return env.observe()


@torch.no_grad()
def check_policy(
    env: VectorEnv, policy: MLPModel, onnx: bytes, order: JointOrder | None
) -> Verdict:
    """Give policy.onnx what the policy observes as it drives the env."""
    session, difference = open_session(onnx, threads=1), 0.0
    obs, _ = env.reset()
    recurrent = session.get_inputs()[len(onnx_inputs(env, obs)) :]
    memory = {x.name: np.zeros(x.shape, np.float32) for x in recurrent}
    policy.reset()
    for _ in range(STEPS // 2):
        inputs = {name: x.numpy() for name, x in onnx_inputs(env, obs).items()}
        expected = (actions := policy(batch(obs))).numpy()
        if order and not order.is_the_envs:
            inputs["obs"] = inputs["obs"][:, order.obs] if order.obs.size else inputs["obs"]
            expected = expected[:, order.actions] if expected.ndim > 1 else expected
        found, *carried = session.run(None, inputs | memory)
        memory = dict(zip(memory, carried, strict=True))
        difference = max(gap(found, expected), difference)
        obs = env.step(actions)[0]
    return verdict("its actions stay within {} of PyTorch's", difference, STEPS // 2)


@torch.no_grad()
def check_controller(policy: MLPModel, controller: ControllerFunction, onnx: bytes) -> Verdict:
    """Give controller.onnx the env's raw readings, and let its actions drive the env."""
    session, order, env = open_session(onnx, threads=1), controller.order, controller.recording.env
    obs, state = begin(env, controller.recording.start), controller.examples["state"].numpy()
    policy.reset()
    difference = 0.0
    for step in range(1, STEPS + 1):
        given = {k: x.numpy() for k, x in (readings.measure(env) | onnx_inputs(env, obs)).items()}
        given |= {name: given[name][:, order.joints] for name in readings.PER_JOINT}
        given["state"] = state
        targets, state, actions, *seen = session.run(
            None, {x.name: given[x.name] for x in session.get_inputs()}
        )
        expected = policy(batch(obs))
        actions = actions[:, np.argsort(order.actions)].reshape(expected.shape)
        if seen and (term := _differing_term(env, seen[0][:, np.argsort(order.obs)], obs)):
            return {"passed": False, "reason": _DIFFERS.format(term, step)}
        obs, _, terminated, truncated, _ = env.step(torch.tensor(actions).to(expected.dtype))
        ctrl = env.sim.ctrl.clamp(*controller.limits).numpy()[:, order.servos]
        difference = max(gap(targets, ctrl), gap(actions, expected.numpy()), difference)
        if terminated or truncated:
            break
    return verdict("its targets stay within {} of gpusim's", difference, step)


_DIFFERS = (
    "in controller.onnx, {} differs from gpusim's at step {}. A term can't be exported if it draws"
    " random numbers, keeps its state outside env.memory, or reads what events or commands keep"
)


def _differing_term(env: Env, found: np.ndarray, obs: Observations) -> str | None:
    group, first = env.observer.groups["policy"], 0
    frames = [x.reshape(group.history, -1) for x in (found, obs["policy"].numpy())]
    for name, size in group.sizes.items():
        if gap(*(x[:, first : first + size] for x in frames)) > 10 * TOLERANCE:
            return group.terms[name].key
        first += size
    return None


def has_example(controller: ControllerFunction) -> bool:
    """Whether the example's `Sensors` give all of its inputs, and its `Motors` fit the servos."""
    kinds = ("base_", "joint_", "tendon_", "command", "imu_", "height_scan", "pose_", "velocity_")
    others = ("state", "torque", "accelerometer", "foot_contact", "qpos", "qvel")
    given = all(name.startswith(kinds) or name in others for name in controller.examples)
    on_joints = len(controller.order.servos) == len(controller.order.joints)
    has_models = bool(controller.recording.env.terms.actuators)
    return given and (on_joints or not has_models) and not controller.network.images


def drive(folder: Path) -> dict[str, Any]:
    """Run the example on the files, in a process of its own. `qpos` has a row after each step."""
    command = [sys.executable, "-P", str(folder / RUNNER.name), str(folder), "--trace"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise GpusimError(
            f"run_policy.py failed on {folder}: {done.stderr.strip().splitlines()[-1]}"
        )
    return json.loads(done.stdout.splitlines()[-1])


@torch.no_grad()
def check_example(env: Env, policy: MLPModel, start: State, folder: Path) -> Verdict:
    """Compare the example's robot, in plain C MuJoCo, with the policy's in `env`."""
    obs, expected = begin(env, start), []
    policy.reset()
    for _ in range(_DRIVEN_STEPS):
        obs, _, terminated, truncated, _ = env.step(policy(batch(obs)))
        if terminated or truncated:
            break
        expected.append(env.state.joint_pos[0].tolist())
    result = drive(folder)
    driven, _ = result.pop("qpos")[: len(expected)], result.pop("joint_pos")
    if not expected or len(driven) < len(expected):
        return {"passed": False, "reason": "the robot fell before it could be compared", **result}
    difference = float(np.abs(torch.tensor(driven)[:, env.parts.qpos].numpy() - expected).max())
    found = verdict(
        "its joints stay within {} rad of gpusim's", difference, len(driven), _DRIVEN_TOLERANCE
    )
    if models := [term.key for term in env.terms.actuators.values()]:
        found["reason"] += f", with the actuator models of {', '.join(models)}"
    return found | result
