"""`gpusim.load`, and the env's state in a released checkpoint."""

from pathlib import Path

import pytest
import torch

import gpusim
from gpusim.learn.runs.run import Run
from gpusim.tasks import make_env

STORED = Path(__file__).parent / "data/released"


def load(name, **options):
    return gpusim.load(STORED / name, **{"backend": "mujoco", "threads": 1} | options)


def test_the_policy_takes_the_envs_dict_and_forgets_on_request():
    probe = torch.load(STORED / "ppo_recurrent/probe.pt")
    env, policy = load(
        "ppo_recurrent", num_envs=2, checkpoint=640, overrides=["rewards.tilt.weight=-9"]
    )
    assert env.num_envs == 2 and env.get("rewards.tilt.weight") == -9
    first = policy(probe["obs"])
    torch.testing.assert_close(first, probe["actions"])
    policy.reset([True, False])
    second = policy(probe["obs"])
    assert torch.equal(second[0], first[0]) and not torch.equal(second[1], first[1])
    policy.reset()
    assert not env.step(policy(env.observe()))[0]["policy"].requires_grad


def test_bad_input_is_named(tmp_path):
    with pytest.raises(gpusim.GpusimError, match="640"):
        load("ppo_flat", checkpoint=7)
    with pytest.raises(gpusim.GpusimError, match="isn't a run"):
        gpusim.load(tmp_path)
    with pytest.raises(gpusim.GpusimError, match="overrides must be a list"):
        load("ppo_flat", overrides="fuse=false")


def test_a_released_checkpoints_env_goes_on_where_it_was():
    run = Run(STORED / "ppo_rough")
    config, state = run.config(), run.load()["env"]
    env, old = make_env(config.task, config.num_envs, 9, "mujoco", "cpu", 1), state["env"]
    env.load_state_dict(state)
    pairs = {
        "frames/policy": env.observe()["policy"],
        "steps": env.steps,
        "command": env.command,
        "level": env.ground.level,
        "progress": env.progress.sums,
        "gait": torch.stack([env.gait.air_time, env.gait.contact_time, env.gait.last_swing], 1),
        "command_draw": env.memory.of("task.commands.velocity")["command_draw"],
    }
    for name, value in pairs.items():
        assert torch.equal(value.flatten(), old[name].flatten()), name
    assert torch.equal(env.sim.qpos.float(), state["sim"]["qpos"].float())
    assert torch.equal(env.sim.params["body_mass"].float(), state["params"]["body_mass"].float())
