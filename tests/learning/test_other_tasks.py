"""Getting up, tracking, lifting and the classic tasks are learnt."""

import pytest
from clips import built_in, write_clip

import gpusim

pytestmark = pytest.mark.learning


def test_the_go1_rolls_off_its_back_and_rises(learn):
    keys = ["events.fallen.drops=64", "episode_seconds=3", "events.harness.ease=0.2"]
    keys += ["evaluation.events.fallen.on_back=1"]
    run = learn("getup", 2.5e6, *keys, robot="go1", eval_episodes=64)
    assert run.summary["eval"]["righted"] > 0.5  # untrained, none does


def test_the_go1_follows_a_clip(learn, tmp_path):
    """The clip slides along the ground, so the policy has to find the steps."""
    write_clip(tmp_path / "clip.csv", built_in("go1"), seconds=3)
    run = learn("tracking", 3e6, f"motion={tmp_path / 'clip.csv'}", robot="go1", eval_episodes=64)
    figures = run.summary["eval"]
    assert figures["success"] > 0.8 and figures["anchor_pos_error"] < 0.2  # staying put: 0.47 m


def test_the_panda_lifts_and_does_so_in_c_mujoco(learn):
    coarse = ["timestep=0.005", "substeps=10"]  # which this Panda's servos allow
    run = learn("lift", 200_000, *coarse, eval_episodes=0)
    assert gpusim.evaluate(run, backend="mujoco", episodes=32, threads=1)["success"] > 0.5
    env, _ = gpusim.load(run, num_envs=128, device="cpu", threads=1)
    assert env.backend == "fused" and all(env.fused.values())


@pytest.mark.parametrize(
    ("task", "algo", "steps", "least"),
    [
        ("cartpole", "ppo", 200_000, 450),
        ("cartpole", "dqn", 60_000, 150),
        ("pendulum", "sac", 16_000, -500),
    ],
)
def test_each_algorithm_learns_a_classic_task(learn, task, algo, steps, least):
    """Random actions earn 22 on CartPole, and -1,200 on Pendulum."""
    assert learn(task, steps, algo=algo).summary["eval"]["return"] > least
