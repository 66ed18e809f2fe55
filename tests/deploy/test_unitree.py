"""The Unitree folder, read as the C++ controller in unitree_rl_lab's `deploy/` reads it."""

import json
import math

import mujoco
import numpy as np
import onnxruntime
import pytest
import yaml
from small_runs import refused, train

import gpusim
from gpusim.cli import main
from gpusim.deploy.nominal import nominal
from gpusim.deploy.unitree import sdk_order
from gpusim.learn.policy import batch, load_policy
from gpusim.tasks import make_env

GO2_SDK = [f"{a}_{b}_joint" for a in ("FR", "FL", "RR", "RL") for b in ("hip", "thigh", "calf")]
G1_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
G1_SDK = [f"{side}_{part}_joint" for side in ("left", "right") for part in G1_LEG]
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
        [(name, own)] = self.cfg["actions"].items()
        assert name == "JointPositionAction"
        wanted, targets = self.action * own["scale"] + own["offset"], np.zeros(len(self.ids))
        targets[self.ids] = wanted.clip(*np.transpose(own["clip"])) if own["clip"] else wanted
        return targets


@pytest.mark.parametrize(
    ("sdk", "settings"),
    [
        (
            GO2_SDK,
            [
                "task=sim2real",
                "robot=go2",
                "task.observations.policy.gait_clock={period:0.46,scale:2}",
                "task.history.policy=4",
                "task.robot.kp={.*:25,F._calf.*:31}",
            ],
        ),
        (
            G1_SDK,
            [
                "task=g1_flat",
                "task.actions={a:{func:joint_position,joints:[.*knee.*],scale:0.4},"
                "b:{func:joint_position,joints:[.*hip.*]}}",
            ],
        ),
    ],
    ids=["go2", "g1"],
)
def test_the_controller_gives_gpusims_targets_in_the_sdks_order(tmp_path, sdk, settings):
    run, out = train(tmp_path, *BLIND, *settings), tmp_path / "out"
    assert main(["export", f"run={run.folder}", f"out={out}", "target=unitree"]) == 0
    assert json.loads((out / "summary.json").read_text())["unmeasured"] == {}
    task = nominal(run.task({}))
    env = make_env(task.replace(terminations={}, reset=run.task({}).reset), 1, backend="mujoco")
    policy, (obs, _), model = load_policy(run, env), env.reset(3), env.sim.model
    joints = [model.joint(name) for name in sdk]
    actuators = [list(model.actuator_trnid[:, 0]).index(joint.id) for joint in joints]

    def readings():
        qpos, qvel = env.sim.qpos[0].numpy().copy(), env.sim.qvel[0].numpy().copy()
        motors = np.array([[qpos[j.qposadr[0]], qvel[j.dofadr[0]]] for j in joints]).T
        return qpos[3:7], qvel[3:6], motors, env.command[0].numpy() * [1, -1, -1]

    controller, worst = UnitreeController(out, *readings()), 0.0
    for _ in range(300):  # past a new command
        targets = controller.step(*readings())
        obs = env.step(policy(batch(obs)).detach())[0]
        limits = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-99], [99]])
        worst = max(worst, np.abs(targets - env.sim.ctrl[0].numpy().clip(*limits)[actuators]).max())
    assert worst < 1e-4 and controller.cfg["step_dt"] == env.dt
    gains = [controller.cfg["stiffness"], controller.cfg["damping"]]
    np.testing.assert_allclose(gains, -model.actuator_biasprm[actuators, 1:3].T)


def test_what_the_controller_cannot_supply_is_refused_by_name(tmp_path, capsys):
    settings = [
        "task.observations.policy.air_time={}",
        "task.actions.legs={func:joint_torque}",
        "algo.rnn=gru",
        "algo.rnn_size=4",
    ]
    run = train(tmp_path, "backend=mujoco", *settings)
    message = refused(capsys, "export", f"run={run.folder}", "target=unitree")
    for name in ("observation base_lin_vel", "observation air_time", "joint_torque", "algo.rnn"):
        assert name in message
    assert not (run.folder / "export").exists()


def test_another_robot_needs_its_order():
    with pytest.raises(gpusim.GpusimError, match="joint_order"):
        sdk_order(gpusim.make("anymal_c_flat", 1, backend="mujoco"))


def test_an_order_that_would_swap_a_go2s_legs_is_refused():
    env = gpusim.make("go2_flat", 1, backend="mujoco")
    assert sdk_order(env, GO2_SDK) == GO2_SDK
    with pytest.raises(gpusim.GpusimError, match="starts with FR_hip_joint"):
        sdk_order(env, sorted(GO2_SDK))
