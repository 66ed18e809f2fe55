"""The rewards for getting up and for tracking a clip, against C MuJoCo's kinematics."""

import mujoco
import numpy as np
import pytest
import torch
from clips import built_in, sway, write_clip
from small_envs import go1, random_actions

from gpusim.tasks.getup import posture
from gpusim.tasks.library import LIBRARY
from gpusim.tasks.tracking import errors
from gpusim.tasks.tracking.reference import Motions

GO1 = built_in("go1")
HEIGHT = GO1.qpos[2]


def frames(qpos, qvel, bodies):
    """Positions, rotations, and linear and angular velocities, in the world."""
    model, data = GO1.model, mujoco.MjData(GO1.model)
    data.qpos, data.qvel = qpos, qvel
    mujoco.mj_forward(model, data)
    velocities = np.zeros((len(bodies), 6))
    for body, velocity in zip(bodies, velocities, strict=True):
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
    rotations = data.xmat[bodies].reshape(-1, 3, 3)
    return data.xpos[bodies], rotations, velocities[:, 3:], velocities[:, :3]


def closest_yaw(start, goal):
    """By search: the turn about z that brings one rotation closest to the other."""
    yaw = np.linspace(-np.pi, np.pi, 100_001)
    cos, sin, zero = np.cos(yaw), np.sin(yaw), 0 * yaw
    turns = np.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], 1).reshape(-1, 3, 3)
    return turns[np.square(turns @ start - goal).sum((1, 2)).argmin()]


def squared_angles(first, second):
    return np.arccos((((first * second).sum((-1, -2)) - 1) / 2).clip(-1, 1)) ** 2


def tracking_errors(own, clip):
    """Mean squared errors by reward. The first body is the anchor."""
    turn = closest_yaw(clip[1][0], own[1][0])
    pos = (clip[0] - clip[0][0]) @ turn.T + [*own[0][0, :2], clip[0][0, 2]]
    return {
        "anchor_position": np.square(own[0][0] - clip[0][0]).sum() / HEIGHT**2,
        "anchor_orientation": squared_angles(own[1][0], clip[1][0]),
        "body_positions": np.square(own[0] - pos)[1:].sum(1).mean() / HEIGHT**2,
        "body_orientations": squared_angles(own[1], turn @ clip[1])[1:].mean(),
        "body_velocities": np.square(own[2] - clip[2] @ turn.T)[1:].sum(1).mean() / HEIGHT**2,
        "body_angular_velocities": np.square(own[3] - clip[3] @ turn.T)[1:].sum(1).mean(),
    }


def test_the_tracking_rewards(tmp_path):
    write_clip(tmp_path / "sway.csv", GO1)
    names = [name for name in LIBRARY["rewards"] if name in vars(errors)]
    terms = [f"rewards.{name}={{weight:1,sigma:3}}" for name in names]
    exact = "events.start_on_clip={first_frame:1,joint_pos:0,base_tilt:0,base_vel:0}"
    env = go1("robot=go1", f"motion={tmp_path}", exact, *terms, task="tracking")
    for step in range(6):
        env.step(random_actions(env, step))
    tracked, clip_qvel = env.shared(Motions).tracked, np.zeros(18)
    bodies = [tracked.anchor, *tracked.bodies]
    before, now, after = sway(GO1, 6 * env.dt + np.array([-1e-4, 0, 1e-4]))
    mujoco.mj_differentiatePos(GO1.model, clip_qvel, 2e-4, before, after)
    clip, rewards = frames(now, clip_qvel, bodies), env.reward_terms()
    for k, state in enumerate(zip(env.state.qpos, env.state.qvel, strict=True)):
        found = {name: -9 * np.log(rewards[name][k].item() / env.dt) for name in names}
        expected = tracking_errors(frames(*state, bodies), clip)
        assert found == pytest.approx(expected, rel=0.02, abs=1e-5)


def getup_rewards(qpos, qvel):
    rotation = frames(qpos, qvel, [GO1.base])[1][0]
    level = max(0, (rotation[2, 2] - 0.5**0.5) / (1 - 0.5**0.5))
    raised, offset = level * min(qpos[2] / HEIGHT / 0.92, 1) ** 2, qpos[7:] - GO1.qpos[7:]
    upright = 1 - np.arccos(rotation[2, 2]) / np.pi
    return {
        "upright": upright,
        "rising": upright * min(qpos[2] / HEIGHT / 0.92, 1),
        "raised": raised,
        "standing_pose": level * np.exp(-np.sqrt(np.mean(offset**2)) / 0.6),
        "raised_pose": raised * np.exp(-abs(offset) / 0.5).mean(),
        "pitch": max(0, abs(rotation[2, 0]) - 0.4) ** 2,
        "overspeed": np.square((abs(qvel[6:]) - 3).clip(0)).sum(),
    }


def test_the_rewards_for_getting_up():
    names = [name for name in LIBRARY["rewards"] if name in vars(posture)]
    terms = [f"rewards.{name}={{weight:1}}" for name in names]
    starts = "events.fallen={drops:24,standing:0.5}"
    free = ["events.harness=null", "actions.legs={scale:0.3,most:100}"]
    env = go1("robot=go1", starts, *free, *terms, task="getup", num_envs=32)
    earned = dict.fromkeys(names, False)
    for step in range(30):
        env.step(random_actions(env, step) * torch.linspace(0, 2, 32)[:, None])
        rewards, standing = env.reward_terms(), posture.standing(env)  # see test_getup.py
        for k, (qpos, qvel) in enumerate(zip(env.state.qpos, env.state.qvel, strict=True)):
            expected = getup_rewards(qpos.double().numpy(), qvel.double().numpy())
            still = standing[k] * torch.exp(-qvel[6:].square().mean() / 4)
            expected |= {"standing": float(standing[k]), "standing_still": still.item()}
            load = env.state.ground_force[k, :, 2].numpy()
            support = load[GO1.bodies].sum() + 0.02 * 9.81 * GO1.model.body_mass.sum()
            expected["on_feet"] = expected["upright"] * load[GO1.feet].sum() / support
            found = {name: rewards[name][k].item() / env.dt for name in names}
            assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)
            earned = {name: earned[name] or found[name] > 0.01 for name in names}
    assert all(earned.values()), earned
