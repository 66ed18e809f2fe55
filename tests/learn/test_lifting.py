"""The built-in Panda learns to lift, all in kernels, and the same policy lifts in C MuJoCo."""

import pytest

import gpusim


@pytest.mark.learning
def test_the_panda_learns_to_lift(tmp_path):
    coarse = ["task.timestep=0.005", "task.substeps=10"]  # which this Panda's servos allow
    keys = {"device": "cpu", "threads": 1, "total_steps": 200_000, "eval_episodes": 0}
    run = gpusim.train("lift", out=tmp_path / "run", overrides=coarse, **keys)
    assert gpusim.evaluate(run, backend="mujoco", episodes=32, threads=1)["success"] > 0.5
    env, _ = gpusim.load(run, num_envs=128, device="cpu", threads=1)
    assert env.backend == "fused" and all(env.fused.values())
