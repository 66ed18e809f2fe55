"""The Unitree folder, read as the C++ controller in unitree_rl_lab's `deploy/` reads it."""

import functools
import json
import math

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from small_envs import go1
from small_runs import refused, train

import gpusim
from gpusim.cli import main
from gpusim.config import to_plain
from gpusim.config.expand import collapse
from gpusim.deploy.nominal import nominal
from gpusim.deploy.recording import Recording
from gpusim.deploy.unitree.motors import find_motors
from gpusim.deploy.unitree.terms import match_terms
from gpusim.learn.policy import batch, load_policy
from gpusim.tasks import make_env
from gpusim.tasks.common import actions, observations
from gpusim.tasks.specs import changed

GO2_SDK = [f"{a}_{b}_joint" for a in ("FR", "FL", "RR", "RL") for b in ("hip", "thigh", "calf")]
G1_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
G1_SDK = [f"{side}_{part}_joint" for side in ("left", "right") for part in G1_LEG] + [None] * 17
H1_LEG = ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle")
H1_2_LEG = ("hip_yaw", "hip_pitch", "hip_roll", "knee", "ankle_pitch", "ankle_roll")
H1_SDK = [
    *("right_hip_roll", "right_hip_pitch", "right_knee", "left_hip_roll", "left_hip_pitch"),
    *("left_knee", "torso", "left_hip_yaw", "right_hip_yaw", None, "left_ankle", "right_ankle"),
    *("right_shoulder_pitch", None, None, None, "left_shoulder_pitch", None, None, None),
]
BLIND = ["backend=mujoco", "task.observations.policy.base_lin_vel=null"]


class UnitreeController:
    """`motors` is (2, SDK's motors) of positions and speeds, and `sticks` is (ly, lx, rx)."""

    def __init__(self, folder, *readings):
        self.cfg = cfg = yaml.safe_load((folder / "params/deploy.yaml").read_text())
        self.session = onnxruntime.InferenceSession(folder / "exported/policy.onnx")
        [given], [gives] = self.session.get_inputs(), self.session.get_outputs()
        assert (given.name, gives.name) == ("obs", "actions")
        self.shape, self.ids = given.shape, cfg["joint_ids_map"]
        assert gives.shape == [1, len(self.ids)]  # it sizes its buffers by the file's shapes
        self.phase, self.action = np.float32(0), np.zeros(len(self.ids))
        self.buffers = {  # entering the state resets it, which reads every term once
            name: [self.term(name, *readings)] * own["history_length"]
            for name, own in cfg["observations"].items()
        }

    def term(self, name, quat, gyro, motors, sticks):
        if name == "gait_phase":
            period = self.cfg["observations"][name]["params"]["period"]
            self.phase = (self.phase + np.float32(self.cfg["step_dt"] / period)) % 1
            return [math.sin(math.tau * self.phase), math.cos(math.tau * self.phase)]
        down, ranges = np.zeros(3), self.cfg["commands"]["base_velocity"]["ranges"]
        mujoco.mju_rotVecQuat(down, np.array([0, 0, -1.0]), quat * [1, -1, -1, -1])
        bounds = np.transpose([ranges[key] for key in ("lin_vel_x", "lin_vel_y", "ang_vel_z")])
        return {
            "base_ang_vel": gyro,
            "projected_gravity": down,
            "velocity_commands": np.clip(sticks * [1, -1, -1], *bounds),
            "joint_pos_rel": motors[0, self.ids] - self.cfg["default_joint_pos"],
            "joint_vel_rel": motors[1, self.ids],
            "last_action": self.action,
        }[name]

    def step(self, *readings):
        obs = []
        for name, own in self.cfg["observations"].items():
            self.buffers[name] = [*self.buffers[name][1:], self.term(name, *readings)]
            assert own["clip"] is None and len(own["scale"]) == len(self.buffers[name][0])
            obs += [np.multiply(frame, own["scale"]) for frame in self.buffers[name]]
        obs = np.concatenate(obs).astype(np.float32).reshape(self.shape)
        [[self.action]] = self.session.run(["actions"], {"obs": obs})
        [(name, own)], motors = self.cfg["actions"].items(), len(self.cfg["stiffness"])
        assert name == "JointPositionAction"
        wanted, targets = self.action * own["scale"] + own["offset"], np.zeros(motors)
        targets[self.ids] = wanted.clip(*np.transpose(own["clip"])) if own["clip"] else wanted
        return targets


def humanoid(folder, leg, arm=(), waist=None, model="humanoid"):
    """Only its joints' names and order are Unitree's."""

    def chain(names, first, end=""):
        for name in reversed(names):
            axis = (
                "0 0 1"
                if "yaw" in name or name == "torso"
                else "1 0 0"
                if "roll" in name
                else "0 1 0"
            )
            pos = first if name == names[0] else "0 0 -.12"
            mass = '<inertial pos="0 0 -.02" mass="1" diaginertia=".01 .01 .01"/>'
            joint = f'<joint name="{name}" axis="{axis}"/>'
            end = f'<body name="{name}_link" pos="{pos}">{joint}{mass}{end}</body>'
        return end

    foot, limbs = '<geom type="box" size=".1 .04 .01" pos="0 0 -.03"/>', {leg: "", arm: ""}
    for side, y in (("left", 0.1), ("right", -0.1)):
        limbs[leg] += chain([f"{side}_{part}" for part in leg], f"0 {y} -.1", foot)
        limbs[arm] += chain([f"{side}_{part}" for part in arm], f"0 {2 * y} .3")
    upper = chain([waist] if waist else [], "0 0 .05", limbs[arm])
    (folder / "robot.xml").write_text(
        f'<mujoco model="{model}"><option timestep=".005" integrator="implicitfast"/><default>'
        '<joint range="-90 90" armature=".05" damping=".5" actuatorfrcrange="-80 80"/></default>'
        '<worldbody><body name="pelvis" pos="0 0 .8"><freejoint/><geom size=".07" mass="8"/>'
        f"{limbs[leg]}{upper}</body></worldbody></mujoco>"
    )
    return f"robot={folder / 'robot.xml'}"


def doubled(env):
    return 2 * env.state.base_ang_vel


CASES = {
    "go2": (
        GO2_SDK,
        "task=sim2real",
        "robot=go2",
        "task.observations.policy.gait_clock={period:0.46,scale:2}",
        f"task.observations.policy.again={{func:{__name__}.doubled}}",
        "task.history.policy=4",
        "task.robot.kp={.*:25,F._calf.*:31}",
    ),
    "g1": (
        G1_SDK,
        "task=g1_flat",
        "task.actions={a:{func:joint_position,joints:[.*knee.*],scale:0.4},"
        "b:{func:joint_position,joints:[.*hip.*]}}",
    ),
    "h1": (H1_SDK, "task=biped", "task.history.policy=2", "task.robot.pose={torso:0.3}"),
}


@pytest.mark.parametrize("robot", CASES)
def test_the_controller_gives_gpusims_targets_and_gains_to_the_sdks_motors(tmp_path, robot):
    sdk, *settings = CASES[robot]
    if robot == "h1":
        settings += [humanoid(tmp_path, H1_LEG, ("shoulder_pitch",), "torso")]
    run, out = train(tmp_path / "run", *BLIND, *settings, "algo.symmetry=false"), tmp_path / "out"
    assert main(["export", f"run={run.folder}", f"out={out}", "target=unitree"]) == 0
    assert json.loads((out / "summary.json").read_text())["unmeasured"] == {}
    task = run.task()
    reset = collapse(to_plain(task))["reset"]
    env = make_env(
        changed(nominal(task), {"terminations": dict.fromkeys(task.terminations), "reset": reset}),
        1,
        backend="mujoco",
    )
    policy, (obs, _), model = load_policy(run, env), env.reset(3), env.sim.model
    present = [number for number, name in enumerate(sdk) if name]
    joints = [model.joint(sdk[number]) for number in present]
    actuators = [list(model.actuator_trnid[:, 0]).index(joint.id) for joint in joints]
    data, imu = mujoco.MjData(model), model.body("torso_link").id if robot == "h1" else 1

    def readings():
        data.qpos, data.qvel = env.sim.qpos[0].numpy(), env.sim.qvel[0].numpy()
        mujoco.mj_forward(model, data)
        motors, velocity = np.full((2, len(sdk)), np.nan), np.zeros(6)
        motors[:, present] = np.hstack(
            [[data.joint(j.id).qpos, data.joint(j.id).qvel] for j in joints]
        )
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, imu, velocity, True)
        return data.xquat[imu].copy(), velocity[:3], motors, env.command[0].numpy() * [1, -1, -1]

    controller, worst = UnitreeController(out, *readings()), 0.0
    limits = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-99], [99]])
    for _ in range(300 if robot == "go2" else 40):  # past a new command
        targets = controller.step(*readings())[present]
        obs = env.step(policy(batch(obs)).detach())[0]
        worst = max(worst, np.abs(targets - env.sim.ctrl[0].numpy().clip(*limits)[actuators]).max())
    assert worst < 1e-4 and controller.cfg["step_dt"] == env.dt
    gains = np.array([controller.cfg["stiffness"], controller.cfg["damping"]])
    kp, kd = -model.actuator_biasprm[actuators, 1:3].T
    np.testing.assert_allclose(gains[:, present], [kp, kd + [j.damping[0] for j in joints]])
    assert gains.shape == (2, len(sdk)) and np.flatnonzero(gains.min(0) == 0).tolist() == [9] * (
        robot == "h1"
    )
    if robot == "g1":  # whose arms are welded with bent elbows
        assert controller.cfg["stand_pose"][15:19] == [0.2, 0.2, 0, 0.9]


def test_what_the_controller_cannot_supply_is_refused_by_name(tmp_path, capsys):
    settings = [
        "task.observations.policy.air_time={}",
        "task.actions.legs={func:joint_torque}",
        "algo.rnn=gru",
        "algo.rnn_size=4",
    ]
    run = train(tmp_path, "backend=mujoco", *settings)
    message = refused(capsys, "export", f"run={run.folder}", "target=unitree")
    for name in ("observation base_lin_vel", "observation air_time", "actions legs", "algo.rnn"):
        assert name in message
    assert not list(run.folder.glob("export/*/*.onnx"))


@functools.wraps(observations.joint_vel)
def clipped(env):
    return observations.joint_vel(env).clamp(-20, 20)


@functools.wraps(observations.command)
def with_a_dead_zone(env, name="velocity"):
    return torch.nn.functional.hardshrink(observations.command(env, name), 0.05)


@functools.wraps(actions.servo_target)
def squashed(env, action, joints=None, scale=None):
    return actions.servo_target(env, action.clamp(-5, 5), joints, scale)


def test_a_wrapper_that_changes_a_built_in_term_is_refused():
    keys = {"observations.policy.joint_vel": "clipped", "actions.legs": "squashed"}
    keys["observations.policy.command"] = "with_a_dead_zone"
    keys = [f"{key}={{func:{__name__}.{func}}}" for key, func in keys.items()]
    env = go1(*keys, "observations.policy.base_lin_vel=null", num_envs=1)
    lacks = "supply the observation command, the observation joint_vel, the targets of the actions"
    with pytest.raises(gpusim.GpusimError, match=lacks):
        match_terms(Recording(env), [])


def test_motors_are_numbered_by_the_robot_and_not_by_the_models_joints(tmp_path):
    def motors(*model, keys=(), given=None):
        return find_motors(go1(humanoid(tmp_path, *model), *keys, task="biped"), given)

    arm = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll")
    g1 = motors(G1_LEG, arm, "waist_yaw")
    assert list(g1.held) == [13, 14, 20, 21, 27, 28] and g1.numbers[13] == 15 and not g1.torso
    h1_2 = motors(H1_2_LEG)  # its legs' joints have the names of a G1's
    assert h1_2.joints[:2] == ["left_hip_yaw", "left_hip_pitch"] and max(h1_2.held) == 26
    with pytest.raises(gpusim.GpusimError, match="waist_yaw swinging freely"):
        motors(G1_LEG, (), "waist_yaw", keys=["robot.joints=[left.*,right.*]"])


def test_another_robot_needs_its_order():
    env = gpusim.make("anymal_c_flat", 1, backend="mujoco")
    with pytest.raises(gpusim.GpusimError, match="joint_order"):
        find_motors(env, None)
    motors = find_motors(env, ["unused", *env.parts.joint_names])
    assert motors.numbers == list(range(1, 13)) and min(motors.held[0].gains) > 0


def test_an_order_that_would_swap_a_go2s_legs_is_refused():
    env = gpusim.make("go2_flat", 1, backend="mujoco")
    assert find_motors(env, GO2_SDK).joints == GO2_SDK
    with pytest.raises(gpusim.GpusimError, match="starts with FR_hip_joint"):
        find_motors(env, sorted(GO2_SDK))
