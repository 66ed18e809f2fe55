"""controller.onnx, against the env whose terms it carries."""

import functools
import json
import re

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from small_envs import ARM, arm, go1, term
from small_runs import algo_config, refused, train

import gpusim
from gpusim.cli import main
from gpusim.deploy import check, description
from gpusim.deploy.controller import ControllerFunction
from gpusim.deploy.joint_order import env_order, named_order
from gpusim.deploy.kinematics import body_frames
from gpusim.deploy.onnx_policy import PolicyFunction
from gpusim.deploy.readings import tell_of_unmeasured
from gpusim.deploy.recording import Recording
from gpusim.env.sensors import Sensor
from gpusim.learn.policy import make_actor
from gpusim.runtime.onnx_files import NotExportable
from gpusim.tasks.common import observations


def filtered_speeds(env, share: float = 0.3):
    speeds = env.memory.zeros("speeds", 12, clear=True)
    return speeds.lerp_(env.state.joint_vel, share)


class Odometer(Sensor):
    def __init__(self, env):
        super().__init__(env)
        self.yaw, self.ticks = env.memory.zeros("odometer", 2, clear=True).unbind(1)

    def after_step(self):
        self.yaw += self.env.dt * self.env.state.base_ang_vel[:, 2]
        self.ticks.add_(1).remainder_(7)


def odometer(env):
    own = env.shared(Odometer)
    return torch.stack([own.yaw, own.ticks > 3], 1)


def smoothed(env, action):
    held = env.memory.zeros("held", 12, clear=True)
    held.mul_(0.5).add_(action, alpha=0.1)
    return env.parts.standing + held


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    own = [
        term("task.observations.policy.speeds", filtered_speeds, "scale:0.1"),
        term("task.observations.policy.odometer", odometer),
        "task.observations.policy.foot={func:body_pos,body:FL_foot}",
        term("task.actions.legs", smoothed),
        "task.history.policy=2",
    ]
    return train(tmp_path_factory.mktemp("run"), "backend=mujoco", "algo.symmetry=false", *own)


def test_a_users_stateful_terms_run_from_raw_readings_in_any_order(run, tmp_path, caplog):
    env, policy = gpusim.load(run.folder, num_envs=1, backend="mujoco")
    order = np.random.default_rng(0).permutation(12)
    names = [env.parts.joint_names[joint] for joint in order]
    keys = [f"run={run.folder}", f"out={tmp_path}", f"joint_order=[{','.join(names)}]"]
    assert main(["export", *keys]) == 0
    assert "can't measure these terms: base_lin_vel. " in caplog.text
    deploy = json.loads((tmp_path / "deploy.json").read_text())
    assert deploy["joint_names"] == names and deploy["command_ranges"] == {
        "velocity": [[-1, 1]] * 3
    }

    session = onnxruntime.InferenceSession(tmp_path / "controller.onnx")
    state, (obs, _) = np.zeros(deploy["controller"]["inputs"]["state"], np.float32), env.reset(5)
    for _ in range(15):
        qpos, qvel = env.sim.qpos.float().numpy(), env.sim.qvel.float().numpy()
        readings = {
            "base_quat": qpos[:, 3:7],
            "base_ang_vel": qvel[:, 3:6],
            "base_lin_vel": env.state.base_lin_vel.numpy(),
            "joint_pos": qpos[:, 7 + order],
            "joint_vel": qvel[:, 6 + order],
            "command": env.command.numpy(),
        }
        targets, state = session.run(["targets", "next_state"], readings | {"state": state})
        obs, _, fell, _, _ = env.step(policy(obs))
        assert not fell
        np.testing.assert_allclose(targets, env.sim.ctrl[:, order], atol=1e-4)
    for file in tmp_path.glob("*.onnx"):
        assert b"test_controller.py" not in file.read_bytes()


@functools.wraps(observations.joint_pos)
def clipped(env):
    return observations.joint_pos(env).clamp(-1, 1)


def side_by_side(env):
    return torch.cat([env.state.gravity, env.state.joint_vel.tanh(), 2 * env.previous_action], 1)


@gpusim.term("observation", columns="joints")
def declared(env):
    return env.state.joint_vel / env.state.joint_vel.norm(dim=1, keepdim=True)


def test_the_columns_of_a_users_terms_follow_the_joints():
    own = {"a": "clipped", "b": "side_by_side", "c": "filtered_speeds", "d": "declared"}
    keys = [f"observations.policy.{name}={{func:{__name__}.{func}}}" for name, func in own.items()]
    env = go1(*keys, "history.policy=2", num_envs=1)
    joints = np.random.default_rng(1).permutation(12)
    order = named_order(Recording(env), [env.parts.joint_names[joint] for joint in joints])
    blocks = [np.arange(12), joints, joints, joints, joints, np.arange(3), *[joints] * 4] * 2
    firsts = np.cumsum([0, *map(len, blocks)])
    assert order.obs.tolist() == np.concatenate(list(map(np.add, blocks, firsts))).tolist()
    assert order.actions.tolist() == joints.tolist()


def hips(env):
    return env.state.joint_vel[:, ::3]


def normalised(env):
    return declared(env)


def by_the_time(env):
    return env.constant(np.eye(12))[env.steps.long() % 12]


@pytest.mark.parametrize("function", [hips, normalised, by_the_time])
def test_a_term_whose_columns_cannot_be_told_is_refused_in_another_order(function):
    env = go1(term("observations.policy.mine", function), num_envs=1)
    with pytest.raises(gpusim.GpusimError, match=r"policy\.mine stand for which joint.*columns="):
        named_order(Recording(env), env.parts.joint_names[::-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda names: names[1:], "lacks F._hip_joint"),
        (lambda names: [*names[1:], "FL_hipp_joint"], "'FL_hipp_joint'. Did you mean FL_hip_joint"),
        (lambda names: [*names, names[0]], "more than once"),
    ],
)
def test_a_bad_joint_order_is_refused(run, tmp_path, capsys, change, message):
    names = ",".join(change(go1(num_envs=1).parts.joint_names))
    keys = [f"run={run.folder}", f"out={tmp_path / 'out'}", f"joint_order=[{names}]"]
    assert re.search(message, refused(capsys, "export", *keys))
    assert not (tmp_path / "out").exists()


def test_an_order_that_is_ignored_gets_a_notice(tmp_path, caplog):
    arm(tmp_path, "robot.joints=[elbow,yaw,shoulder]", "actions.arm.joints=[elbow,yaw]")
    assert "ignored the order of `joints`" in caplog.text
    assert "order of task.actions.arm.joints is ignored" in caplog.text
    run = train(tmp_path / "run", "task=pendulum")
    assert main(["export", f"run={run.folder}", "joint_order=[hinge]"]) == 0
    assert "joint_order is ignored" in caplog.text


def checked(env, names=None):
    policy = make_actor(algo_config("ppo", hidden_dims=[8], precision="float32"), env).eval()
    recording = Recording(env)
    order = named_order(recording, names) if names else env_order(env)
    controller = ControllerFunction(recording, PolicyFunction(policy, env), order)
    return controller, check.check_controller(policy, controller, controller.onnx())


def joint_acceleration(env):
    return (env.state.qvel - env.previous_qvel)[:, 6:]


def slip(env):
    return env.state.body("FL_foot").lin_vel[:, 0]


def load(env):
    return env.state.contact_force[:, 1:, 2].sum(1)


def test_it_says_which_terms_a_robot_cannot_measure():
    own = [term(f"observations.policy.{f.__name__}", f) for f in (joint_acceleration, slip, load)]
    built_in = "{scan:{func:height_scan,points:[2,2],spacing:0.1},air_time:{},accelerometer:{}}"
    controller, result = checked(go1(*own, f"observations.policy={built_in}", num_envs=1))
    assert result["passed"]
    assert tell_of_unmeasured(controller.recording.env, controller.recording.needs) == {
        "base_lin_vel": ["base_lin_vel"],
        "slip": ["base_lin_vel"],
        "load": ["contact_force"],
        "scan": ["height_scan"],
        "air_time": ["foot_contact"],
    }


def test_an_arm_finds_its_tip_from_its_joints(tmp_path):
    controller, result = checked(arm(tmp_path, num_envs=1))
    assert result["passed"]
    assert set(controller.examples) == {"joint_pos", "joint_vel", "command_target", "state"}


def test_a_servo_on_a_tendon_follows_the_joints(tmp_path):
    tendon = '<tendon><fixed name="t"><joint joint="elbow" coef="2"/></fixed></tendon>'
    servos = '<position joint="yaw"/><position joint="shoulder"/><position name="pull" tendon="t"/>'
    model = ARM.replace("</mujoco>", f"{tendon}<actuator>{servos}</actuator></mujoco>")
    (tmp_path / "arm.xml").write_text(model)
    env = go1(f"robot={tmp_path / 'arm.xml'}", task="reach", num_envs=1)
    controller, result = checked(env, ["shoulder", "yaw"])
    assert result["passed"] and controller.order.servos.tolist() == [1, 0, 2]
    deploy = description.of_robot(env, controller.order)
    assert deploy["tendon_servos"]["joint_names"] == ["pull"] and len(deploy["kp"]) == 2
    assert deploy["actions"][0]["joints"] == ["shoulder", "yaw", "pull"]


def in_python(env):
    return env.state.gravity * (2.0 if env.state.gravity[0, 0] > 0 else 1.0)


def through_numpy(env):
    return torch.from_numpy(env.state.joint_vel.numpy().copy())


def test_a_term_that_cannot_be_carried_is_named():
    with pytest.raises(NotExportable, match=r"task\.observations\.policy\.mine .* in Python"):
        checked(go1(term("observations.policy.mine", in_python), num_envs=1))
    _, result = checked(go1(term("observations.policy.mine", through_numpy), num_envs=1))
    assert not result["passed"] and "task.observations.policy.mine differs" in result["reason"]


def test_the_kinematics_are_mujocos():
    model = mujoco.MjModel.from_xml_string("""<mujoco><default><geom size=".1"/></default>
      <worldbody><body pos="0 1 0"><freejoint/><geom/>
        <body pos=".1 .2 .3" euler="10 20 30"><joint type="ball" pos="0 .1 0"/><geom/>
          <body pos=".3 0 0"><joint axis="1 2 3" pos=".1 0 .1" ref="20"/>
            <joint type="slide" axis="0 1 1"/><geom/><body pos="0 0 .2" euler="0 40 0"/>
      </body></body></body></worldbody></mujoco>""")
    sim, random = gpusim.make_sim(model, 1, "mujoco"), np.random.default_rng(0)
    qpos = random.normal(size=model.nq)
    mujoco.mj_normalizeQuat(model, qpos)
    sim.reset(qpos, random.normal(size=model.nv))
    frames = body_frames(model, sim.qpos.float(), sim.qvel.float(), sim.geometry)
    for name, expected in vars(sim.bodies).items():
        found = torch.stack([getattr(frame, name) for frame in frames], 1)
        torch.testing.assert_close(found, expected.float())
