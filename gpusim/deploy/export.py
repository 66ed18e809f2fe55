"""`gpusim export`: a policy as ONNX and `deploy.json`, and a check of both."""

import dataclasses
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel

from gpusim.config import to_plain
from gpusim.deploy import legged
from gpusim.deploy.description import description
from gpusim.deploy.onnx_policy import onnx_inputs, open_session, to_onnx
from gpusim.env.base import VectorEnv
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.errors import import_extra
from gpusim.files import SUMMARY_VERSION, write_bytes, write_json
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.tasks.locomotion.config import LeggedConfig

DEPLOY_VERSION = 2
_COMPARED_STEPS = 50
_TOLERANCE = 1e-4


def export(run: Run, out: Path, changes: dict[str, Any]) -> dict[str, Any]:
    """Write the files, and return the check's summary. `changes` are to the run's task."""
    import_extra("onnxruntime", "export", "gpusim export")
    task, backend = run.task(changes), "auto"
    if isinstance(task, TaskConfig):  # these only score a policy, and their code may be elsewhere
        task = dataclasses.replace(task, rewards={"alive": {"weight": 1.0}}, metrics={})
    walks = isinstance(task, LeggedConfig)
    if isinstance(task, LeggedConfig):
        task, backend = legged.nominal(task), "mujoco"
    with closing(trained_env(run, task, 1, backend=backend, device="cpu", threads=1)) as env:
        policy = load_policy(run, env)
        onnx, recurrent_state = to_onnx(policy, env)
        deploy = _description(env) | {"recurrent_state": recurrent_state}
        if isinstance(env, Env) and walks:
            legged.hold_commands(env)
            deploy |= legged.description(env)
        if isinstance(env, Env) and not env.config.own_actuators:
            deploy |= description(env)
            if not _reads_as_version_1(deploy):
                deploy["version"] = DEPLOY_VERSION
        write_bytes(out / "policy.onnx", onnx)
        write_json(out / "deploy.json", deploy)
        if isinstance(env, Env) and walks and legged.has_example(env):
            write_bytes(out / legged.RUNNER.name, legged.RUNNER.read_bytes())
            found = legged.check(env, policy, out)
        else:
            found = _compare_actions(env, policy, onnx, recurrent_state)
    summary = {"version": SUMMARY_VERSION, **found}
    write_json(out / "summary.json", summary)
    return summary


def _reads_as_version_1(deploy: dict[str, Any]) -> bool:
    """Which has a position target for each joint, in order. Its readers can then go on."""
    joints = [joint for group in deploy["actions"] for joint in group["joints"]]
    plain = all(group["func"] in ("servo_target", "joint_position") for group in deploy["actions"])
    return plain and joints == deploy["joint_names"] and not deploy["wheels"]


def _description(env: VectorEnv) -> dict[str, Any]:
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


@torch.no_grad()
def _compare_actions(
    env: VectorEnv, policy: MLPModel, onnx: bytes, recurrent_state: dict[str, list[int]]
) -> dict[str, Any]:
    """Give onnxruntime what the policy observes as it drives the env."""
    session, difference = open_session(onnx, threads=1), 0.0
    memory = {name: np.zeros(shape, np.float32) for name, shape in recurrent_state.items()}
    obs, _ = env.reset()
    policy.reset()
    for _ in range(_COMPARED_STEPS):
        inputs = {name: x.numpy() for name, x in onnx_inputs(env, obs).items()}
        found, *carried = session.run(None, inputs | memory)
        memory, actions = dict(zip(memory, carried, strict=True)), policy(batch(obs))
        difference = max(float(np.abs(found - actions.numpy()).max()), difference)
        obs = env.step(actions)[0]
    reason = f"its actions stay within {difference:.1g} of PyTorch's for {_COMPARED_STEPS} steps"
    return {"passed": difference <= _TOLERANCE, "reason": reason, "difference": difference}
