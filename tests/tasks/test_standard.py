"""The standard tasks against Gymnasium's own envs, from the same state and action at each step."""

import gymnasium
import numpy as np
import pytest
import torch

import gpusim

IDS = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1", "ant": "Ant-v5"}
IDS["humanoid"] = "Humanoid-v5"
ENVS = 8


def make(task, num_envs=ENVS, **options):
    return gpusim.make(task, num_envs, device="cpu", threads=1, **options)


def oracles(task):
    envs = [gymnasium.make(IDS[task]).unwrapped for _ in range(ENVS)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
        env.action_space.seed(seed)
    return envs


def align(env, theirs):
    if env.sim is None:
        return env.set_state(np.array([other.state for other in theirs]))
    qpos, qvel = (np.array([getattr(o.data, name) for o in theirs]) for name in ("qpos", "qvel"))
    env.set_state(qpos, qvel)
    for other, *state in zip(theirs, qpos, qvel, strict=True):
        other.set_state(*state)


def compare(task, steps, every=1, reach=1, **options):
    """Each step's worst observation error, its reward error, and both sides' terminations."""
    env, theirs, rows = make(task, **options), oracles(task), []
    for step in range(steps):
        if step % every == 0:
            align(env, theirs)
        actions = np.array([other.action_space.sample() * reach for other in theirs])
        _, reward, terminated, _, info = env.step(actions)
        for k, other in enumerate(theirs):
            obs, paid, ended, *_ = other.step(actions[k])
            error = np.abs(info["final_obs"]["policy"][k].numpy() - obs) / np.maximum(1, abs(obs))
            rows.append((error.max(), abs(reward[k].item() - paid), terminated[k].item(), ended))
            if ended:
                other.reset()
    return np.array(rows).T


@pytest.mark.parametrize(("task", "reach"), [("cartpole", 1), ("pendulum", 1.5)])
def test_a_classic_task_is_gymnasiums(task, reach):
    obs, reward, ours, theirs = compare(task, 150, reach=reach)
    assert obs.max() < 1e-5 and reward.max() < 1e-4
    assert (ours == theirs).all() and theirs.any() == (task == "cartpole")


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
@pytest.mark.parametrize("task", ["ant", "humanoid"])
def test_a_walker_is_gymnasiums(task, backend):
    obs, reward, ours, theirs = compare(task, 60, reach=1.2, backend=backend)
    assert np.median(obs) < 1e-3 and np.median(reward) < 1e-3
    assert np.percentile(reward, 90) < 1e-2
    assert theirs.any() and (ours != theirs).sum() <= 1


@pytest.mark.parametrize("task", ["ant", "humanoid"])
def test_the_reward_follows_the_lagging_position_from_step_to_step(task):
    _, reward, _, _ = compare(task, 12, every=3)
    assert np.median(reward.reshape(-1, 3, ENVS)[:, 1:]) < 1e-3


@pytest.mark.parametrize("task", IDS)
def test_episodes_start_as_gymnasiums_do(task):
    other = gymnasium.make(IDS[task])
    theirs = np.array([other.reset(seed=seed)[0] for seed in range(600)])
    env = make(task, 600)
    ours = env.reset()[0]["policy"].numpy()
    spread = theirs.std(0) + 1e-5
    assert (abs(ours.mean(0) - theirs.mean(0)) < 0.25 * spread).all()
    assert (abs(ours.std(0) - theirs.std(0)) < 0.2 * spread).all()
    assert env.max_episode_steps == other.spec.max_episode_steps
    if not env.discrete:
        np.testing.assert_allclose(
            env.action_range, [other.action_space.low, other.action_space.high]
        )
