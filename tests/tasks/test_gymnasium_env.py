"""`task=gymnasium` against the envs that it wraps."""

import copy

import numpy as np
import pytest
from small_runs import refused

import gpusim


def make(name, *overrides, **options):
    return gpusim.make(
        "gymnasium", 3, device="cpu", overrides=[f"id={name}", *overrides], **options
    )


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCarContinuous-v0"])
def test_steps_are_those_of_the_wrapped_env(name):
    env = make(name, "episode_steps=20")
    theirs, ends = copy.deepcopy(env.envs), 0
    theirs[0].action_space.seed(0)
    for _ in range(45):
        actions = np.array([theirs[0].action_space.sample() for _ in theirs])
        obs, reward, terminated, truncated, info = env.step(actions)
        for k, other in enumerate(theirs):
            final, paid, fell, timed_out, _ = other.step(actions[k])
            assert (terminated[k], truncated[k]) == (fell, timed_out and not fell)
            assert reward[k] == pytest.approx(paid)
            np.testing.assert_array_equal(info["final_obs"]["policy"][k], final)
            ends += fell or timed_out
            following = other.reset()[0] if fell or timed_out else final
            np.testing.assert_array_equal(obs["policy"][k], following)
    assert ends >= 6 and "episode/return" in env.pop_log()


def test_discrete_observations_are_one_hot_and_kwargs_arrive():
    env = make("FrozenLake-v1", "kwargs.is_slippery=false", "kwargs.map_name=8x8")
    obs = env.step([1, 2, 0])[0]["policy"]  # down, right, and left into the wall
    assert obs.shape == (3, 64) and obs.nonzero()[:, 1].tolist() == [8, 1, 0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["task.id=CartPol-v1"], "Did you mean CartPole-v1"),
        (["task.id=CartPole-v7"], "unknown Gymnasium id"),
        (["task.id=nowhere/Thing-v0"], "unknown Gymnasium id"),
        (["task.id=no_such_module:Thing-v0"], "no_such_module"),
        (["task.id=CartPole-v1", "task.kwargs.mass=2"], "task.kwargs"),
        (["task.id=CartPole-v1", "backend=mujoco"], "backend=auto"),
        ([], "task.id"),
    ],
)
def test_a_bad_env_is_refused_before_training(given, message, tmp_path, capsys):
    out = tmp_path / "run"
    assert message in refused(capsys, "train", "task=gymnasium", *given, f"out={out}")
    assert not (out / "config.yaml").exists()
