"""The bridges, judged by the libraries that they lead to."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import gpusim
from gpusim import GpusimError

SHORT = {
    "cartpole": {"overrides": ["episode_steps=3"]},
    "pendulum": {"overrides": ["episode_steps=3"]},
    "ant": {"overrides": ["episode_steps=3"], "backend": "mujoco"},
    "go1_flat": {"overrides": ["episode_seconds=0.06"], "backend": "mujoco"},
    "gymnasium": {"overrides": ["id=Acrobot-v1", "episode_steps=3"]},
}


def make(task, num_envs=4, **options):
    return gpusim.make(task, num_envs, device="cpu", threads=1, **options)


@pytest.mark.parametrize("task", SHORT)
def test_both_bridges_pass_on_what_the_env_returns(task):
    env, gym, sb3 = (make(task, **SHORT[task]) for _ in range(3))
    gym, sb3 = gpusim.to_gymnasium(gym), gpusim.to_sb3(sb3)
    assert isinstance(gym, gymnasium.vector.VectorEnv)
    assert gym.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert sb3.observation_space == gym.single_observation_space
    first = env.reset(seed=5)[0]["policy"]
    sb3.seed(5)
    np.testing.assert_array_equal(gym.reset(seed=5)[0], first)
    np.testing.assert_array_equal(sb3.reset(), first)
    gym.action_space.seed(0)
    for step in range(3):
        actions = gym.action_space.sample()
        obs, reward, terminated, truncated, info = env.step(actions)
        *returned, gym_info = gym.step(actions)
        np.testing.assert_equal(
            returned, [t.numpy() for t in (obs["policy"], reward, terminated, truncated)]
        )
        assert returned[0] in gym.observation_space and bool(gym_info) == (step == 2)
        *returned, infos = sb3.step(actions)
        np.testing.assert_equal(returned, [t.numpy() for t in (obs["policy"], reward, truncated)])
    final = info["final_obs"]["policy"]
    assert not torch.equal(final, obs["policy"]) and gym_info["_final_obs"].all()
    np.testing.assert_array_equal(np.stack(gym_info["final_obs"]), final)
    np.testing.assert_array_equal([i["terminal_observation"] for i in infos], final)
    assert all(i["TimeLimit.truncated"] for i in infos)


def test_a_fall_is_reported_as_gymnasiums_own_vector_env_reports_it():
    ours = gpusim.to_gymnasium(make("cartpole", 3))
    mode = {"autoreset_mode": AutoresetMode.SAME_STEP}
    theirs = gymnasium.make_vec("CartPole-v1", 3, "sync", vector_kwargs=mode)
    theirs.reset(seed=0)
    state = np.array([[0, 0, 0, 0], [2.39, 2, 0, 0], [1, 0, 0, 0]])
    ours.env.set_state(state)
    for env, row in zip(theirs.envs, state, strict=True):
        env.unwrapped.state = row
    (_, *flags, info), (_, *expected, known) = (e.step(np.ones(3, int)) for e in (ours, theirs))
    np.testing.assert_equal(flags, expected)
    assert info.keys() == known.keys() and info["_final_obs"].tolist() == [False, True, False]
    assert info["final_obs"][0] is known["final_obs"][0] is None
    np.testing.assert_allclose(info["final_obs"][1], known["final_obs"][1], atol=1e-6)


def test_a_fall_is_no_time_out_for_stable_baselines():
    envs = gpusim.to_sb3(make("cartpole", 2))
    envs.env.set_state([[0, 0, 0, 0], [2.39, 2, 0, 0]])
    obs, _, done, infos = envs.step(np.array([1, 0])[::-1])
    assert done.tolist() == [False, True] and not infos[0] and not infos[1]["TimeLimit.truncated"]
    assert infos[1]["terminal_observation"][0] == pytest.approx(2.43) and abs(obs[1, 0]) <= 0.05


def test_gymnasiums_wrappers_work():
    envs = gpusim.to_gymnasium(make("pendulum", **SHORT["pendulum"]))
    envs = wrappers.RecordEpisodeStatistics(wrappers.ClipAction(envs))
    envs = wrappers.DictInfoToList(envs)
    envs.reset(seed=0)
    for _ in range(2):
        steps = [envs.step(np.full((4, 1), 9, np.float32)) for _ in range(3)]
        last = steps[-1][-1][2]
        assert last["final_obs"].shape == (3,) and last["episode"]["l"] == 3
        assert last["episode"]["r"] == pytest.approx(sum(step[1][2] for step in steps))


def test_several_groups_make_a_dict():
    critic = "observations.critic.gravity.scale=1"
    env = make("go1_flat", backend="mujoco", overrides=["episode_seconds=0.06", critic])
    assert gpusim.to_gymnasium(env).single_observation_space.shape == (48,)
    envs = gpusim.to_gymnasium(env, list(env.observe()))
    assert set(envs.single_observation_space) == {"policy", "critic"}
    for _ in range(3):
        obs, *_, info = envs.step(np.zeros((4, 12)))
    assert obs in envs.observation_space and info["final_obs"][3] in envs.single_observation_space
    model = SAC("MultiInputPolicy", gpusim.to_sb3(env, list(obs)), buffer_size=64, device="cpu")
    assert model.learn(16).replay_buffer.timeouts.sum() == 4


def test_images_reach_stable_baselines_cnn():
    env = make("cartpole_pixels", 2, overrides=["episode_steps=3", "state_for_critic=true"])
    envs = gpusim.to_gymnasium(env)
    assert envs.single_observation_space == gymnasium.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    assert envs.reset()[0] in envs.observation_space
    model = PPO("CnnPolicy", gpusim.to_sb3(env), n_steps=4, batch_size=8, n_epochs=1, device="cpu")
    assert model.learn(8).rollout_buffer.episode_starts.sum(1).tolist() == [2, 0, 0, 2]


def test_misuse_is_refused():
    env = make("cartpole")
    for call, message in [
        (lambda: gpusim.to_gymnasium(env, "polcy"), "Did you mean policy"),
        (lambda: gpusim.to_sb3(env, []), "at least one of: policy"),
        (lambda: gpusim.to_sb3("cartpole"), "gpusim.make"),
        (lambda: gpusim.to_gymnasium(env).reset(options={"low": 0}), "no reset options"),
        (lambda: gpusim.to_gymnasium(env).reset(seed=[1, 2, 3, 4]), "whole number"),
        (lambda: gpusim.to_gymnasium(env).step(np.zeros(3, int)), r"must have \(4,\)"),
        (lambda: gpusim.to_sb3(env).env_method("stagger", indices=0), "all together"),
    ]:
        with pytest.raises(GpusimError, match=message):
            call()


@pytest.mark.learning
def test_stable_baselines_ppo_solves_cartpole():
    envs = VecMonitor(gpusim.to_sb3(make("cartpole", 64)))
    settings = {"n_steps": 32, "batch_size": 512, "learning_rate": 2e-3, "gae_lambda": 0.9}
    model = PPO("MlpPolicy", envs, seed=0, device="cpu", **settings).learn(80_000)
    theirs = VecMonitor(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")] * 20))
    theirs.seed(0)
    assert evaluate_policy(model, theirs, 20)[0] >= 475
