"""Export."""

import ast
import json

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from small_runs import SMALL_TERRAIN, train

import gpusim
from gpusim.cli import main
from gpusim.deploy import check
from gpusim.deploy.nominal import nominal
from gpusim.deploy.recording import Recording
from gpusim.learn.policy import batch, load_policy
from gpusim.tasks import make_env

SENSORS = [
    f"task.observations.policy.{name}={{}}"
    for name in ("accelerometer", "foot_contact", "air_time", "contact_time", "base_height")
]


def exported(run):
    assert main(["export", f"run={run.folder}", f"out={run.folder / 'out'}"]) == 0
    return run.folder / "out"


@pytest.mark.parametrize(
    "settings",
    [
        ["task=go1_rough", *SMALL_TERRAIN, *SENSORS, "task.history.policy=3"],
        [
            "task.actions={hips:{func:relative_position,joints:[F._hip_joint]},"
            "calves:{func:joint_torque,joints:[.*calf.*],scale:2},"
            "thighs:{func:joint_velocity,joints:[.*thigh.*]}}",
            "task.commands.height={func:uniform,range:[0.2,0.3]}",
            "task.observations.policy.height={func:command,name:height}",
            "task.terminations={body_contact:null,low:null}",
            "task.robot.min_height=0",
        ],
        ["algo.rnn=lstm", "algo.rnn_size=8"],
        ["task=g1_flat", "algo.rnn=gru", "algo.rnn_size=8"],
    ],
    ids=["every sensor", "every action", "lstm", "gru"],
)
def test_the_files_drive_the_robot_as_gpusim_does(tmp_path, settings):
    out = exported(train(tmp_path, "backend=mujoco", *settings))
    assert json.loads((out / "summary.json").read_text())["difference"] < 1e-3


def test_the_onnx_file_holds_the_normaliser(tmp_path):
    run = train(tmp_path, "backend=mujoco")
    session = onnxruntime.InferenceSession(exported(run) / "policy.onnx")
    policy, obs = load_policy(run, gpusim.make("go1_flat", 1, backend="mujoco")), torch.randn(5, 48)
    assert policy.obs_normalizer.mean.abs().max() > 0.5
    expected = policy(batch({"policy": obs})).detach()
    np.testing.assert_allclose(session.run(None, {"obs": obs.numpy()})[0], expected, atol=1e-5)


def test_shuffled_actuators_with_different_gains_and_a_mesh(tmp_path):
    spec = gpusim.make("go1_flat", 1, backend="mujoco").robot.spec.copy()
    joints = (
        np.random.default_rng(0).permutation([servo.target for servo in spec.actuators]).tolist()
    )
    gains = {joint: (30.0 + k, 0.4 + k / 20) for k, joint in enumerate(joints)}
    for servo, joint in zip(spec.actuators, joints, strict=True):
        servo.target, servo.name = joint, f"servo {joint}"
        servo.set_to_position(*gains[joint])
    spec.add_mesh(name="toe", uservert=[0, 0, -0.04, 0.03, 0, 0, 0, 0.03, 0, -0.02, -0.02, 0])
    spec.body("FL_foot").add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH,
        meshname="toe",
        contype=spec.geoms[-1].contype,
        conaffinity=spec.geoms[-1].conaffinity,
    )
    (tmp_path / "robot.xml").write_text(spec.to_xml())
    run = train(
        tmp_path / "run", "backend=mujoco", "task=velocity", f"robot={tmp_path / 'robot.xml'}"
    )
    out = exported(run)
    deploy = json.loads((out / "deploy.json").read_text())
    expected = [gains[joint] for joint in deploy["joint_names"]]
    np.testing.assert_allclose(np.transpose([deploy["kp"], deploy["kd"]]), expected)

    env = make_env(nominal(run.config().task), 1, backend="mujoco")
    start = Recording(env).start
    deploy["start"]["qpos"] = start["sim"]["qpos"][0].tolist()
    env.commands.hold(deploy["commands"]["velocity"])
    for passes in (True, False):  # the check must notice a mix-up
        (out / "deploy.json").write_text(json.dumps(deploy))
        assert check.check_example(env, load_policy(run, env), start, out)["passed"] == passes
        deploy["kp"].reverse()


def test_the_example_imports_neither_torch_nor_gpusim():
    tree = ast.parse(check.RUNNER.read_text())
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {
        name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names
    }
    assert imported == {
        "argparse",
        "json",
        "pathlib",
        "typing",
        "mujoco",
        "numpy",
        "onnxruntime",
    }
