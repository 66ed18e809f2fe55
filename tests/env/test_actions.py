"""Each kind of action against the torque that its definition gives."""

import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions, term

from gpusim import GpusimError
from gpusim.env.mirror import Reflection, mirrored

MIXED = (
    "actions={calves:{func:joint_torque,joints:[.*_calf_joint]},"
    "hips:{func:relative_position,joints:[F._hip_joint],scale:0.1},"
    "thighs:{func:joint_velocity,joints:[.*_thigh_joint],scale:3}}"
)
KP, KD = 35, 0.5


def torques(env, action, kp=KP, kd=KD, strength=1.0):
    """By the legs' hip, thigh and calf. No term drives the rear hips."""
    offset, speed = (x.view(-1, 4, 3) for x in (env.state.joint_offset, env.state.joint_vel))
    calves, hips, thighs = action.split([4, 2, 4], 1)
    hips = torch.cat([0.1 * hips, -offset[:, 2:, 0]], 1)
    each = [kp * hips - kd * speed[..., 0], kd * (3 * thighs - speed[..., 1]), 35.55 * calves]
    return strength * torch.stack(each, 2).flatten(1)


def test_each_group_drives_its_joints_in_its_own_way():
    env = go1(MIXED, "substeps=1")
    assert env.num_actions == 10 and env.action_range[:, 0].tolist() == [-1, 1]
    for step in range(5):
        action = 0.3 * random_actions(env, step)
        expected = torques(env, action)
        obs = env.step(action)[0]
        torch.testing.assert_close(env.state.torque, expected, atol=1e-4, rtol=0)
        assert torch.equal(obs["policy"][:, -10:], action)


def test_randomisation_and_latency_reach_each_kind():
    drawn = "randomize={kp:[2,2],kd:[3,3],motor_strength:[0.5,0.5],latency:[1,1]}"
    env, before = go1(MIXED, "substeps=1", drawn), torch.zeros(4, 10)
    earlier = env.state.joint_pos.clone()
    env.step(before)
    for step in range(3):
        action, expected = 0.3 * random_actions(env, step), torques(env, before, 70, 1.5, 0.5)
        # The relative targets are from where the hips were when they were sent.
        expected[:, [0, 3]] += 35 * (earlier - env.state.joint_pos)[:, [0, 3]]
        earlier = env.state.joint_pos.clone()
        env.step(before := action)
        torch.testing.assert_close(env.state.torque, expected, atol=1e-4, rtol=0)
    env.step(idle(env) + 9)
    env.step(idle(env))
    np.testing.assert_allclose(env.state.torque[:, 2::3], 35.55 / 2, rtol=1e-6)


def test_a_scale_per_joint_and_a_scale_that_is_set():
    env = go1(
        "actions={hips:{func:joint_position,joints:[.*hip.*],scale:{FL_hip_joint:0.1}},"
        "calves:{func:joint_torque,joints:[.*calf.*],scale:2}}"
    )
    env.set("actions.calves.scale", 3)
    env.step(idle(env) + 1)
    change = (env.sim.ctrl[0] - env.parts.standing)[::3]
    scales = [0.1 if name == "FL_hip_joint" else 0.25 for name in env.parts.joint_names[::3]]
    np.testing.assert_allclose(change, scales, atol=1e-6)
    assert (env.state.torque[:, 2::3] == 3).all()


@mirrored(lambda twins: Reflection.of_signs(1))
def all_calves(env, action):
    return 5 * action.expand(-1, 4)


def test_a_users_action_term():
    env = go1(term("actions.kick", all_calves, "joints:[.*calf.*]", "drive:torque", "size:1"))
    action = random_actions(env)
    env.step(action)
    torch.testing.assert_close(env.state.torque[:, 2::3], 5 * action.expand(-1, 4))
    assert env.mirror().actions == Reflection([0], [1])


def test_the_mirrored_actions_give_the_mirrored_motion():
    env = go1(MIXED, "reset={joint_pos:0,base_vel:0}", "commands.yaw_rate=[0,0]", num_envs=2)
    env.commands.hold([0.5, 0, 0])
    env.set_state(env.robot.qpos + np.eye(19)[2], np.zeros(18))
    mirror = env.mirror()
    for step in range(4):
        action = 0.2 * random_actions(env, step)
        action[1] = mirror.actions.on(env.device)(action)[0]
        obs = env.step(action)[0]["policy"]
    assert mirror.asymmetry is None and (obs[0] - obs[1]).abs().max() > 0.1
    reflected = mirror.observations["policy"].on(env.device)(obs)
    torch.testing.assert_close(reflected[0], obs[1], atol=0.05, rtol=0.02)


def nudge(env, mask):
    pass


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["rewards.pose.joints=[FL.*]"], "task.rewards.pose.joints differ"),
        (["rewards.collision.bodies=[FL_calf]"], "task.rewards.collision.bodies differ"),
        (["rewards.pose.joints=[FL.*]", "rewards.b={func:pose,weight:-0.1,joints:[FR.*]}"], None),
        ([term("events.nudge", nudge, "when:step")], "give it symmetric: true"),
        ([term("events.nudge", nudge, "when:step", "symmetric:true")], None),
        ([term("events.nudge", nudge, "when:reset")], None),
    ],
)
def test_what_favours_one_side_is_named(overrides, reason):
    found = go1(*overrides).mirror().asymmetry
    assert reason in found if reason else found is None


def test_a_command_is_mirrored_only_where_its_sign_is_known():
    observed = "observations.policy.mine={func:command,name:mine}"

    def sign(keys):
        env = go1(f"commands.mine={{func:uniform,{keys}}}", observed)
        return env.mirror().observations["policy"].signs[-1]

    assert (sign("range:[0.2,0.3]"), sign("range:[-1,1],mirror:[-1]")) == (1, -1)
    with pytest.raises(GpusimError, match="Give it `mirror`"):
        sign("range:[-1,1]")
    with pytest.raises(GpusimError, match="aren't mirror images"):
        go1("actions.left={func:joint_position,joints:[.L.*]}").mirror()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "actions={a:{func:joint_position},b:{func:joint_torque,joints:[FL_calf_joint]}}",
            "task.actions.a and task.actions.b both drive FL_calf_joint",
        ),
        ("actions.a={func:joint_torque,joints:[.*wheel]}", r"actions.a.joints '.\*wheel'.*FL_hip"),
        ("actions.a={func:joint_force}", "Valid: .*joint_position, joint_torque"),
        ("actions.a={func:joint_torque,scale:0}", "scale must be above 0"),
        (term("actions.a", all_calves, "size:1"), r"\(num_envs, 12\), not \(4, 4\)"),
    ],
)
def test_a_bad_action_term_is_refused(override, message):
    with pytest.raises(GpusimError, match=message):
        go1(override)
