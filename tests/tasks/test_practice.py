"""The curriculum of walking, the swing of the arms, and the limits that `eval` finds."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions

from gpusim.tasks.locomotion import gait_report, limits
from gpusim.tasks.locomotion.practice import Practice


def practising(*overrides, num_envs=64, speed=0.0, push=0.0):
    env = go1("fuse=false", *overrides, num_envs=num_envs)
    practice = env.shared(Practice)
    practice.speed_level.fill_(speed)
    practice.push_level.fill_(push)
    env.reset(0)
    return env, practice


def froude(env):
    return np.sqrt(9.81 * env.robot.qpos[2])


def test_commands_start_within_their_ranges_and_grow_with_the_level():
    env, practice = practising(num_envs=2000)
    assert 0.99 < env.command.abs().max() <= 1
    practice.speed_level.fill_(1)
    env.reset()
    ahead, left, turn = env.command.T
    assert ahead.max() == pytest.approx(env.get("commands.top_speed") * froude(env), rel=0.01)
    assert -1.31 < ahead.min() < -1.25 and 1.25 < left.max() < 1.31 and 1.5 < turn.max() < 1.61
    assert (ahead * turn)[ahead > 1.31].abs().max() <= 1
    assert (env.command == 0).all(1).float().mean() == pytest.approx(0.15, abs=0.03)


@pytest.mark.parametrize("share", [0, 0.15, 0.4])
def test_the_share_of_fast_commands(share):
    env, practice = practising(f"curriculum.fast_commands={share}", num_envs=2000)
    practice.speed_level.fill_(1)
    env.reset()
    assert (env.command[:, 0] > 1.31).float().mean() == pytest.approx(share, abs=0.03)


def test_slow_commands_and_stops_take_turns_and_the_others_are_held():
    env, _ = practising("commands.seconds=100", "reset=null", num_envs=256)
    first = env.command.clone()
    for _ in range(25):
        env.step(idle(env))
    before, after = first.norm(dim=1), env.command.norm(dim=1)
    changed, slow = (env.command != first).any(1), (after > 0) & (after < 0.351)
    assert not changed[before > 0.351].any() and (after[changed] < 0.351).all()
    assert (changed & (before == 0)).sum() >= 3 and (changed & (after == 0)).sum() >= 3
    assert after[slow].min() > 0.1
    # A cube's two smaller coordinates are both under 0.7 of the largest in 49% of the draws.
    one_axis = (env.command[slow] != 0).sum(1) == 1
    assert one_axis.float().mean() == pytest.approx(0.49, abs=0.15)


def test_slow_motors_and_slow_tasks_keep_the_commands_slow():
    env, _ = practising("robot.speed=10", num_envs=2000, speed=1)
    assert env.command[:, 0].max() == pytest.approx(10 * env.robot.qpos[2] / 2, rel=0.01)
    env.set("commands.forward", [-0.1, 0.1])
    env.reset()
    assert env.command[:, 0].max() == pytest.approx(0.5, rel=0.01)
    env.set("commands.forward", [-1, -0.5])
    env.reset()
    assert env.command[:, 0].max() <= -0.5
    env.set("commands.forward", [0.9, 1])
    env.reset()
    assert env.command[:, 0].min() == pytest.approx(0.9)


def test_a_push_is_as_large_as_the_level_and_a_fall_lowers_it():
    env, practice = practising(
        "reset={base_vel:0}", "curriculum.top_push=10", num_envs=2000, push=0.5
    )
    env.stages.apply_actions(idle(env))
    pushed, speeds = practice.recovering > 0, env.sim.qvel[:, :2].norm(dim=1) / froude(env)
    assert 2 <= pushed.sum() <= 20 and not speeds[~pushed].any()
    assert speeds[pushed].min() >= 2.5 and speeds[pushed].max() <= 5

    practice.speed_level.fill_(0.5)
    env.sim.qpos[::2, 3:7] = torch.tensor([0.0, 1, 0, 0])
    fell = env.step(idle(env))[2]
    assert fell[::2].all() and (fell & pushed).any()
    assert (practice.push_level[fell & pushed] < 0.5).all()
    assert (practice.speed_level[fell & pushed] == 0.5).all()
    assert (practice.push_level[~fell] == 0.5).all()
    assert (practice.speed_level[fell & ~pushed] < 0.5).float().mean() > 0.98


@pytest.mark.parametrize(
    "swing, speed, rises", [(1.3, 1, True), (1.0, 1, True), (0.7, 1, False), (1.3, 0.5, False)]
)
def test_the_levels_rise_only_once_the_robot_strides_and_keeps_up(swing, speed, rises):
    env, practice = practising(num_envs=1)
    env.commands.hold((1, 0, 0))
    env.state.base_lin_vel = torch.tensor([[speed, 0.0, 0]])
    for step in range(600):
        env.gait.last_swing.fill_(swing * env.gait.time_unit * (step % 25 == 0))
        practice.fast.fill_(step >= 500)
        practice.recovering.masked_fill_(torch.tensor([step == 500]), 1)
        practice.after_step()
    assert (practice.speed_level.item() > 0, practice.push_level.item() > 0) == (rises, rises)


def test_an_evaluation_has_no_curriculum():
    env = go1("curriculum.enabled=false")
    assert not [key for key in env.fused if "practice" in key.lower()]
    assert "top_speed" not in env.config.commands["velocity"]


def test_the_arms_are_to_swing_against_the_legs_and_the_rest_to_keep_its_pose():
    env = go1("robot=g1_29dof", "fuse=false", "rewards.upper_body.weight=1", task="biped")
    for _ in range(8):
        env.step(random_actions(env))
    model, data = env.sim.model, mujoco.MjData(env.sim.model)
    upper = [n for n in env.parts.joint_names if not any(w in n for w in ("hip", "knee", "ankle"))]
    for i in range(env.num_envs):
        data.qpos = env.sim.qpos[i]
        mujoco.mj_kinematics(model, data)
        left, right = (data.body(f"{side}_ankle_roll_link").xpos for side in ("left", "right"))
        back = 0.9 * data.body("pelvis").xmat[::3] @ (left - right) / env.robot.qpos[2]
        targets = {"left_shoulder_pitch_joint": back, "right_shoulder_pitch_joint": -back}
        pose = env.robot.properties.pose
        expected = sum((data.joint(n).qpos[0] - pose[n] - targets.get(n, 0)) ** 2 for n in upper)
        assert env.reward_terms()["upper_body"][i] / env.dt == pytest.approx(expected, rel=1e-3)
    # A positive angle does take the hand back.
    hand = data.body("left_wrist_yaw_link").xpos.copy()
    data.joint("left_shoulder_pitch_joint").qpos += 0.1
    mujoco.mj_kinematics(model, data)
    assert data.body("pelvis").xmat[::3] @ (data.body("left_wrist_yaw_link").xpos - hand) < 0


class Still:
    def __init__(self, env):
        self.action = idle(env)

    def __call__(self, obs):
        return self.action

    def reset(self, done=None):
        pass


@pytest.mark.parametrize("effort, too_weak", [(2, True), (30, False)])
def test_only_a_robot_at_its_motors_limits_is_called_too_weak(effort, too_weak):
    env = go1(f"robot.effort={effort}", "curriculum.enabled=false", "episode_seconds=1")
    trials = gait_report.run_trials(env, Still(env))
    found = gait_report.verdict({"survival": 1}, [], limits.weakness(env, Still(env), trials))
    assert ("too weak for 0 m/s: it falls" in found["verdict"]) == too_weak != found["walks_well"]
    assert ("calf_joint at its limit" in found["verdict"]) == too_weak


@pytest.mark.parametrize(
    "reached, weak_at", [((0.1, 0.5, 1), None), ((0.1, 0.5, 0.6), 1), ((0.2, 0.3, 0.3), 0.5)]
)
def test_a_robot_is_not_too_weak_for_a_speed_that_it_can_exceed(reached, weak_at):
    env, overloaded = go1("curriculum.enabled=false"), np.ones((1, 1, 12))
    trials = [
        SimpleNamespace(command=command, falls=0, speed=np.array(speed), at_limit=overloaded)
        for command, speed in zip((0.2, 0.5, 1), reached, strict=True)
    ]
    found = limits.weakness(env, Still(env), trials)
    assert f"too weak for {weak_at} m/s" in found if weak_at else found == ""


def test_a_robot_that_stands_stiff_goes_nowhere_and_takes_only_small_pushes():
    env = go1("curriculum.enabled=false")
    assert limits.top_speed(env, Still(env)) < 0.01
    assert 0.25 <= limits.largest_push(env, Still(env)) < 1.5
