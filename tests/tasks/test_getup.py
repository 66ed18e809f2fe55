"""task=getup."""

import mujoco
import numpy as np
import pytest
import torch
from small_envs import go1, idle, random_actions
from small_runs import train

import gpusim
from gpusim.robots.geometry import lowest, solid_geoms

FEW_DROPS = "events.fallen.drops=24"


def getup(*overrides, **options):
    return go1("robot=go1", FEW_DROPS, *overrides, task="getup", **options)


def test_an_evaluation_starts_on_the_ground_and_a_quarter_on_their_backs(tmp_path):
    run = train(tmp_path, "task=getup", "robot=go1", f"task.{FEW_DROPS}", "backend=mujoco")
    env, _ = gpusim.load(run.folder, 400, "mujoco", threads=1)
    down = env.state.gravity[:, 2]
    assert (down > 0.7).float().mean() == pytest.approx(0.25, abs=0.06)
    assert not ((down < -0.7) & (env.state.base_height > env.robot.min_height)).any()
    model, data = env.robot.model, mujoco.MjData(env.robot.model)
    for data.qpos in env.state.qpos.unique(dim=0).numpy():
        mujoco.mj_kinematics(model, data)
        assert abs(lowest(model, data, solid_geoms(model))) < 0.01


def test_the_falls_follow_the_seed():
    first, again, other = (getup("events.fallen.standing=0", seed=seed) for seed in (0, 0, 1))
    assert torch.equal(first.state.qpos, again.state.qpos)
    assert not np.isin(first.state.qpos[:, 2], other.state.qpos[:, 2]).any()


def test_success_is_ending_on_its_feet():
    hold = "actions={legs:null,hold:{func:joint_position}}"
    env = getup(hold, "events.fallen.standing=1", "reset.joint_pos=0", "episode_seconds=1")
    qpos = env.state.qpos.clone()
    qpos[1, 2:7] = torch.tensor([0.1, 0, 1, 0, 0])  # on its back
    env.set_state(qpos, torch.zeros(18))
    actions = idle(env)
    actions[2, 2::3] = -4.0  # crouching
    actions[3, 2] = -4.0  # with a foot up
    for _ in range(50):
        env.step(actions)
    assert env.metrics()["success"].tolist() == [1, 0, 0, 0]
    assert env.metrics()["seconds_down"][1] == pytest.approx(1.0)
    assert env.metrics()["peak_torque"].max() <= 35.55 + 1e-4


def test_all_terms_are_fused_and_agree_with_pytorch():
    fused, plain = (
        getup(f"fuse={fuse}", "episode_seconds=0.1", backend="fused") for fuse in (True, False)
    )
    assert all(fused.fused.values())
    for step in range(6):
        plain.load_state_dict(fused.state_dict())
        found, expected = (env.step(random_actions(env, step)) for env in (fused, plain))
        assert torch.allclose(found[0]["policy"], expected[0]["policy"], atol=2e-3)
        assert torch.allclose(found[1], expected[1], atol=1e-4)


@pytest.mark.parametrize(("num_envs", "steps_per_log"), [(2, 1), (8, 2), (2, 4)])
def test_the_costs_rise_with_the_time_for_which_it_rolls_over(num_envs, steps_per_log):
    keys = ["episode_seconds=0.04", "curriculum.raise_costs.seconds=0.16", "rewards.effort=null"]
    for standing, expected in ((0, [-0.002] * 3), (1, [-0.102, -0.2, -0.2])):
        falls = f"events.fallen={{standing:{standing},on_back:1,drops:32}}"
        env = getup(*keys, falls, num_envs=num_envs)
        assert env.log_interval == 16
        env.pop_log()
        for weight in expected:
            for step in range(1, 5):
                env.step(idle(env))
                if step % steps_per_log == 0:
                    env.pop_log()
            assert env.get("rewards.action_rate.weight") == pytest.approx(weight)
