"""task=lift and an arm's actions, on small arms that no config describes, against C MuJoCo."""

import json

import mujoco
import numpy as np
import pytest
import torch
from grippers import GAPS, write_arm
from small_envs import go1, idle
from small_runs import train

from gpusim import GpusimError
from gpusim.cli import main
from gpusim.config.robot import RobotSpec
from gpusim.deploy.recording import Recording
from gpusim.robots.freeze import freeze
from gpusim.robots.gripper.prepare import prepare_gripper
from gpusim.robots.load import load_robot


def lift(robot, *overrides, **options):
    return go1(f"robot={robot}", *overrides, task="lift", **options)


def script(env):
    """Hover, turn, descend, close, and carry."""
    tip, box, step = env.state.site("grasp_point"), env.state.body("object"), env.steps[:, None]
    x, y, _ = tip.local(box.rotation[..., 0]).split(1, 1)
    turn, offset = -((torch.atan2(y, x) + np.pi / 4) % (np.pi / 2) - np.pi / 4), box.pos - tip.pos
    is_off = (offset[:, :2].norm(dim=1, keepdim=True) > 0.008) | (turn.abs() > 0.15)
    offset[:, 2:] += 0.05 * is_off * (step < 30)
    offset = torch.where(step < 35, offset, env.commands["target"] - box.pos)
    columns = [40 * offset, 5 * turn * (step < 30), torch.where(step < 30, 1.0, -1.0)]
    return torch.cat(columns, 1).clamp(-1, 1)


@pytest.mark.parametrize("build", [*GAPS, "panda"])
def test_a_script_lifts_with_each_build_of_gripper(tmp_path, build):
    env = lift(
        build if build == "panda" else write_arm(tmp_path, build), "episode_seconds=3.5", num_envs=2
    )
    assert env.robot.gripper.gaps == pytest.approx((0, GAPS.get(build, 0.08)), abs=0.012)
    assert env.num_actions == 5
    for _ in range(env.max_episode_steps - 1):
        env.step(script(env))
    assert (env.state.body("object").pos - env.commands["target"]).norm(dim=1).max() < 0.01
    env.step(script(env))
    assert env.metrics()["success"].all()


def test_shut_jaws_on_top_of_the_object_are_no_grasp():
    env = lift("panda", "reset=null", "events.place_in_workspace=null")
    for _ in range(30):
        offset = env.state.body("object").pos - env.state.site("grasp_point").pos
        env.step(torch.cat([20 * offset, torch.tensor([[0, -1]] * 4)], 1))
    assert env.state.touches("objects")[:, env.parts.bodies(["finger."])].all()
    assert not env.metrics()["grasped"].any()


def test_the_tip_has_the_velocity_that_is_asked_for_and_holds_still():
    env = lift("panda", "actions.arm={func:tip_pose,speed:0.1,turn_rate:0.5}", num_envs=7)
    model, wanted = env.sim.model, np.eye(7, 6) * [0.1, 0.1, 0.1, 0.5, 0.5, 0.5]
    data, poses = mujoco.MjData(model), []
    for _ in range(2):
        for _ in range(8):
            env.step(torch.eye(7))
        for data.qpos in env.state.qpos.numpy():
            mujoco.mj_kinematics(model, data)
            poses.append((data.site("grasp_point").xpos.copy(), data.body("hand").xquat.copy()))
    for (start, before), (end, after), goal in zip(poses[:7], poses[7:], wanted, strict=True):
        turn = np.zeros(3)
        mujoco.mju_subQuat(turn, after, before)
        mujoco.mju_rotVecQuat(turn, turn.copy(), before)
        np.testing.assert_allclose((end - start) / 0.4, goal[:3], atol=0.015)
        np.testing.assert_allclose(turn / 0.4, goal[3:], atol=0.1)


def test_a_stiff_servo_on_a_bare_joint_stays_stable(tmp_path):
    keys = ["armature.roll=0", "kp.roll=500", "kd.roll=50", "effort.roll=20"]
    env = lift(write_arm(tmp_path, "mimic"), *(f"robot.{key}" for key in keys))
    for _ in range(5):
        env.step(idle(env) + torch.tensor([0, 0, 0, 1, 1]))
    assert (env.state.joint_vel[:, 4].abs() - 2).abs().max() < 0.7


def test_joint_actions_leave_the_gripper_to_its_term(tmp_path):
    env = lift(write_arm(tmp_path, "two_servos"), "actions.arm.func=relative_position")
    assert [group.actuators for group in env.actuators.groups] == [[0, 1, 2, 3, 4], [5, 6]]
    for _ in range(10):
        env.step(idle(env))
    np.testing.assert_allclose(env.state.joint_pos[:, 5:], [[0.015, -0.015]] * 4, atol=1e-3)


@pytest.mark.parametrize("build", GAPS)
def test_a_stored_robot_stays_as_it_was(tmp_path, build):
    def load(source):
        return prepare_gripper(load_robot(RobotSpec(source=str(source)), walking=False))

    first = load(write_arm(tmp_path, build))
    again = load(tmp_path / freeze(first, tmp_path).source)
    np.testing.assert_allclose(again.qpos, first.qpos, atol=1e-3)
    for field in ("site_pos", "site_quat", "actuator_gainprm"):
        np.testing.assert_allclose(*(getattr(x.model, field) for x in (again, first)), atol=2e-4)


def test_keys_override_what_import_finds(tmp_path):
    keys = ["grasp_point=[0,0,0.05]", "gripper=[a]", "workspace=[[0,-0.15,0],[0.2,-0.05,0.2]]"]
    env = lift(write_arm(tmp_path, "mimic"), *(f"robot.{key}" for key in keys), num_envs=200)
    assert env.sim.model.site("grasp_point").pos.tolist() == [0, 0, 0.05]
    places = env.state.body("object").pos
    np.testing.assert_allclose(places.amin(0), [0, -0.15, 0.015 * 0.85], atol=0.004)
    np.testing.assert_allclose(places.amax(0), [0.2, -0.05, 0.015 * 1.15], atol=0.004)
    assert 0.135 <= env.commands["target"][:, 2].min() < env.commands["target"][:, 2].max() <= 0.2


@pytest.mark.parametrize(
    ("build", "override", "message"),
    [
        ("none", "name=lift", r"found no gripper.*task.robot.gripper"),
        ("mimic", "robot.gripper=[pitch]", "found no gripper"),
        ("mimic", "objects.object.size=0.06", r"gripper takes 0.0 to 5.7 cm. Set .*object.size"),
        ("mimic", "objects.object.mass=2", r"holds 0.46 kg. Lower task.objects.object.mass"),
        ("mimic", "robot.workspace=[[2,0,0],[3,1,1]]", "Move task.robot.workspace"),
        ("mimic", "kind=generic", "Set task.kind=gripper"),
    ],
)
def test_what_cannot_be_lifted_is_refused(tmp_path, build, override, message):
    with pytest.raises(GpusimError, match=message):
        lift(write_arm(tmp_path, build), override)


def test_an_untrained_policy_is_reported_and_exports(tmp_path, capsys):
    keys = ["task=lift", f"robot={write_arm(tmp_path, 'tendon')}", "backend=mujoco"]
    keys += ["task.actions.arm.func=relative_position"]  # ONNX takes long to write kinematics
    terms = ("to_gripper", "in_gripper", "object_heading")
    keys += [f"task.observations.policy.{term}=null" for term in terms]
    run = train(tmp_path / "run", *keys, "eval_episodes=2", iterations=1)
    assert "never lifts" in run.summary["verdict"] and "never lifts" in capsys.readouterr().out
    assert main(["export", f"run={run.folder}", f"out={tmp_path / 'out'}"]) == 0
    inputs = json.loads((tmp_path / "out/deploy.json").read_text())["controller"]["inputs"]
    readings = {"joint_pos", "tendon_joint_pos", "pose_object", "command_target"}
    assert inputs.keys() == {*readings, "state"} and (tmp_path / "out/run_policy.py").exists()


def test_an_export_computes_the_tips_action_from_the_joints_alone():
    needs = Recording(lift("panda", "fuse=false", num_envs=1)).needs
    assert needs["arm"] == ["joint_pos"] and not needs["gripper"]
    assert set(needs["in_gripper"]) == {"joint_pos", "pose_object"}
