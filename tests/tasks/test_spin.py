"""`task=spin`: what it measures and pays, and that it is all kernels."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from small_envs import go1, idle

import gpusim
from gpusim.learn.fused.recording import StepRecording
from gpusim.tasks.manipulation.spin import cube_orientation


@pytest.fixture(scope="module")
def env():
    return go1(task="spin", num_envs=24)


def let_go(env, turns, spin=0.0, height=0.0):
    env.reset(0)
    qpos, qvel = env.sim.qpos.clone(), 0 * env.sim.qvel
    qpos[:, -5] += height
    qpos[:, -4:] = torch.tensor(turns.as_quat(scalar_first=True))
    qvel[:, -3:] = torch.tensor(turns.inv().apply(np.outer(spin, [0, 0, 1])))
    env.write_state(torch.ones_like(env.terminated), qpos, qvel)


def test_the_spin_rate_is_about_the_vertical_whichever_face_is_up():
    env, spin = go1("terminations.dropped=null", task="spin"), np.array([-3, 0, 0.5, 20])
    let_go(env, Rotation.random(4, rng=0), spin, height=1.0)
    env.step(idle(env))
    np.testing.assert_allclose(env.metrics()["spin_rate"], spin, atol=1e-3)
    paid = env.reward_terms()["spinning"] / env.dt / env.get("rewards.spinning.weight")
    speed = env.get("rewards.spinning.speed")
    np.testing.assert_allclose(paid, (spin / speed).clip(-1, 1), atol=1e-3)


def test_a_cube_looks_the_same_in_all_of_its_24_attitudes(env):
    let_go(env, Rotation.from_euler("z", 0.3) * Rotation.create_group("O"))
    expected = [2 * math.cos(1.2), 2 * math.sin(1.2), 0, 0]
    np.testing.assert_allclose(cube_orientation(env), [expected] * 24, atol=1e-5)


def test_an_idle_hand_keeps_the_object_and_a_drop_ends_the_episode(env):
    env.reset(0)
    assert not any(env.step(idle(env))[2].any() for _ in range(20))
    let_go(env, Rotation.identity(24), height=-0.16)
    assert env.step(idle(env))[2].all()


def test_a_step_is_all_kernels_even_with_a_lidar():
    overrides = ["lidars.eye={frame:cradle,rays:[8,1]}", "observations.policy.lidar={}"]
    env = gpusim.make("spin", 4, overrides=overrides, device="cpu", threads=1)
    recording = StepRecording(env, 1)
    obs = recording.step(idle(env))[0]
    assert env.backend == "fused" and all(env.fused.values()) and recording.replayable
    assert obs["policy"][:, -8:].min() < 0.1 and obs["policy"][:, -8:].max() <= 10
