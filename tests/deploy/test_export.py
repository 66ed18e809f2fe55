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
from gpusim.deploy import check, run_policy
from gpusim.deploy.nominal import nominal
from gpusim.deploy.recording import Recording
from gpusim.learn.policy import batch, load_policy
from gpusim.tasks import make_env
from gpusim.verbs.export import NAMES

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
    env, obs = make_env(nominal(run.task()), 1, backend="mujoco"), torch.randn(5, 48)
    policy, session = load_policy(run, env), onnxruntime.InferenceSession(out / "policy.onnx")
    assert policy.obs_normalizer.mean.abs().max() > 0.5  # which the file must hold
    actions = policy(batch({"policy": obs})).detach()
    np.testing.assert_allclose(session.run(None, {"obs": obs.numpy()})[0], actions, atol=1e-5)

    deploy = json.loads((out / "deploy.json").read_text())
    expected = [gains[joint] for joint in deploy["joint_names"]]
    np.testing.assert_allclose(np.transpose([deploy["kp"], deploy["kd"]]), expected)

    start = Recording(env).start
    deploy["start"]["qpos"] = start["sim"]["qpos"][0].tolist()
    env.commands.hold(deploy["commands"]["velocity"])
    for passes in (True, False):  # the check must notice a mix-up
        (out / "deploy.json").write_text(json.dumps(deploy))
        assert check.check_example(env, policy, start, out)["passed"] == passes
        deploy["kp"].reverse()


def test_the_files_and_their_check_have_the_motors_of_the_training(tmp_path):
    spec = gpusim.make("go1_flat", 1, backend="mujoco").robot.spec.copy()
    for servo in spec.actuators:
        servo.set_to_position(kp=35, kv=0.25)
        spec.joint(servo.target).damping[0] = 1.0
    (tmp_path / "robot.xml").write_text(spec.to_xml())
    models = "task.actuators={dc_motor:{no_load_speed:{.*:6,FL.*:3}},delay:{seconds:[0.02,0.06]}}"
    keys = ["backend=mujoco", "task=velocity", f"robot={tmp_path / 'robot.xml'}", models]
    run, out = train(tmp_path / "run", *keys, iterations=1), tmp_path / "out"
    names = ",".join(servo.target for servo in reversed(spec.actuators))
    assert main(["export", f"run={run.folder}", f"out={out}", f"joint_order=[{names}]"]) == 0
    assert "task.actuators.dc_motor" in json.loads((out / "summary.json").read_text())["reason"]
    assert {str(path.relative_to(out)) for path in out.iterdir()} <= set(NAMES)
    deploy = json.loads((out / "deploy.json").read_text())
    assert deploy["kd"] == [1.25] * 12
    assert not mujoco.MjModel.from_xml_string(deploy["mjcf"]).dof_damping.any()

    model, motors = run_policy.build_model(deploy), run_policy.Motors(out)
    data, arrived = mujoco.MjData(model), []
    data.qvel[6:] = 1.5
    for substep in range(12):
        motors(model, data, np.full(12, substep / 100))
        arrived.append(round(100 * data.ctrl[0]))
    assert arrived == [0] * 9 + [1, 2, 3]  # 40 ms late
    shares = [0.5 if name.startswith("FL") else 0.75 for name in deploy["joint_names"]]
    highest = np.array(deploy["torque_range"])[:, 1] * shares
    np.testing.assert_allclose(model.actuator_forcerange[:, 1], highest, rtol=1e-6)


def test_the_files_hold_no_other_clip(tmp_path):
    (tmp_path / "clips").mkdir()
    frames = np.tile(gpusim.make("go1_flat", 1, backend="mujoco").robot.qpos, (9, 1))
    for name, angle in (("a_private", -1.4321), ("b_public", -1.8765)):
        frames[:, -1] = angle
        np.savetxt(tmp_path / f"clips/{name}.csv", frames, delimiter=",")
    keys = ["task=tracking", "robot=go1", f"task.motion={tmp_path / 'clips'}", "backend=mujoco"]
    run, out = train(tmp_path / "run", *keys, "task.quat_order=wxyz", iterations=1), tmp_path / "x"
    assert main(["export", f"run={run.folder}", f"out={out}", "clip=2"]) == 2
    assert main(["export", f"run={run.folder}", f"out={out}", "clip=1"]) == 0
    held = b"".join(path.read_bytes() for path in out.iterdir())
    assert np.float32(-1.8765).tobytes() in held and b"b_public" in held
    assert np.float32(-1.4321).tobytes() not in held and b"a_private" not in held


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
