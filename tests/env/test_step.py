"""The env's contract, with plain C MuJoCo as the oracle for what it observes."""

import mujoco
import numpy as np
import pytest
import torch
from every_option import EVERYTHING
from small_runs import SMALL_TERRAIN
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gpusim
from gpusim import GpusimError
from gpusim.robots.builtin import builtin_names


def make(*overrides, task="go1_flat", num_envs=8, **options):
    return gpusim.make(task, num_envs, overrides=overrides, **{"device": "cpu"} | options)


def actions(env, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return 2 * torch.rand(env.num_envs, env.num_actions, generator=generator) - 1


@pytest.mark.parametrize("ground", ["flat", "rough"])
@pytest.mark.parametrize("robot", sorted({*builtin_names()} - {"g1_29dof", "leap", "panda"}))
def test_every_legged_task_steps(robot, ground):
    task = f"{robot}_{ground}"
    env = make(*(SMALL_TERRAIN if "rough" in task else ()), task=task, backend="mujoco")
    obs, _ = env.reset()
    assert ("critic" in obs) == ("rough" in task)
    for step in range(5):
        obs, reward, terminated, truncated, info = env.step(actions(env, step))
        assert reward.shape == terminated.shape == truncated.shape == (8,)
        assert not (terminated | truncated).any()
        for name, value in obs.items():
            assert value.dtype == torch.float32 and value.is_contiguous() and value.isfinite().all()
            assert info["final_obs"][name].shape == value.shape


def test_observations_are_what_mujoco_gives():
    env = make()
    model, robot = env.sim.model, env.robot
    data, standing = mujoco.MjData(model), robot.qpos[7:]
    for step in range(12):
        before, action = env.sim.qpos.clone(), actions(env, step)
        speed = env.sim.qvel.clone()
        obs, *_ = env.step(action)
    for i in range(env.num_envs):
        mujoco.mj_resetData(model, data)
        data.qpos, data.qvel, data.ctrl = before[i], speed[i], standing + 0.25 * action[i].numpy()
        mujoco.mj_step(model, data, 4)
        mujoco.mj_forward(model, data)
        local = np.zeros(6)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, robot.base, local, 1)
        spin, velocity, down = local[:3], local[3:], -data.xmat[robot.base][6:]
        command, offset = env.command[i].numpy(), data.qpos[7:] - standing
        expected = [*velocity, *spin, *down, *command, *offset, *0.1 * data.qvel[6:], *action[i]]
        np.testing.assert_allclose(obs["policy"][i], expected, atol=2e-3)


def test_a_time_out_gives_the_final_observation_and_a_new_episode():
    short, long = make("episode_seconds=0.1"), make()
    for step in range(5):
        obs, _, terminated, truncated, info = short.step(actions(short, step))
        assert truncated.all() == (step == 4) and not terminated.any()
        continued, *_ = long.step(actions(long, step))
    assert torch.equal(info["final_obs"]["policy"], continued["policy"])
    assert not obs["policy"][:, -12:].any()
    assert not short.sim.contact_force.any() and not short.gait.contact_time.any()


def test_a_fall_terminates_and_costs_the_penalty():
    env = make()
    env.sim.qpos[3, 3:7] = torch.tensor([0.0, 1.0, 0.0, 0.0])
    _, reward, terminated, truncated, info = env.step(actions(env))
    assert terminated.tolist() == [i == 3 for i in range(8)] and not truncated.any()
    assert info["final_obs"]["policy"][3, 8] > 0.9  # gravity, upside down
    assert -env.config.fall_penalty <= reward[3] < 0.1 - env.config.fall_penalty


def test_commands_are_uniform_and_redrawn_on_time():
    env = make("commands.seconds=0.06", "curriculum.enabled=false", num_envs=4096)
    first = env.command.clone()
    assert first.abs().max() < 1
    np.testing.assert_allclose(first.mean(0), 0, atol=0.04)
    np.testing.assert_allclose(first.std(0), 3**-0.5, atol=0.02)
    for step in range(3):
        env.step(torch.zeros(4096, 12))
        assert torch.equal(env.command, first) == (step < 2)


def test_the_seed_decides_everything():
    def rollout(seed, threads):
        env = make(num_envs=256, seed=seed, threads=threads)
        return torch.stack([env.step(actions(env, k))[0]["policy"] for k in range(5)])

    assert torch.equal(rollout(1, 1), rollout(1, 2))
    assert not torch.equal(rollout(1, 1), rollout(2, 1))


def test_a_step_leaves_earlier_results_alone():
    env = make("history.policy=2")
    first = env.step(actions(env))
    kept = [tensor.clone() for tensor in tree_leaves(first)]
    env.step(actions(env, 1))
    assert all(map(torch.equal, tree_leaves(first), kept))


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
@pytest.mark.parametrize("fault", ["nan state", "explosion", "nan action"])
def test_a_diverged_env_is_ended_unseen(backend, fault):
    env, twin = make(backend=backend), make(backend=backend)
    action = actions(env)
    if fault == "nan action":
        action[2, 5] = torch.nan
    else:
        env.sim.qvel[2, 7] = torch.nan if fault == "nan state" else 1e7
    result, healthy = env.step(action), twin.step(actions(env))
    assert result[2].tolist() == result[4]["diverged"].tolist() == [i == 2 for i in range(8)]
    others = torch.arange(8) != 2
    for ours, theirs in zip(tree_leaves(result), tree_leaves(healthy), strict=True):
        assert ours.isfinite().all() and torch.equal(ours[others], theirs[others])
    assert not env.sim.state["qacc_warmstart"][2].any()
    assert not env.step(actions(env, 1))[2].any()
    log = env.pop_log()
    assert log["episode/diverged"] == 1 and np.isfinite(list(log.values())).all()


@pytest.mark.parametrize("shape", [(8, 11), (7, 12), (12,), (8, 12, 1)])
def test_wrongly_shaped_actions_raise(shape):
    with pytest.raises(GpusimError, match=r"must have \(8, 12\)"):
        make().step(torch.zeros(shape))


class _OnlyMeta(TorchDispatchMode):
    """Reading a value fails on the meta device by itself. This catches tensors from elsewhere."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        for value in tree_leaves((args, kwargs, result)):
            assert not isinstance(value, torch.Tensor) or value.is_meta, function
        return result


@pytest.mark.parametrize(
    "task, overrides", [("go1_flat", []), ("g1_flat", []), ("go1_rough", EVERYTHING)]
)
def test_a_step_never_reads_the_device_or_touches_the_host(task, overrides):
    env = make(*overrides, task=task, device="meta")
    action = torch.zeros(8, env.num_actions, device="meta")
    with _OnlyMeta():
        for _ in range(2):
            obs, reward, *_ = env.step(action)
    assert obs["policy"].is_meta and reward.shape == (8,)


def test_saved_state_is_all_that_a_step_depends_on():
    """This is also what lets a CUDA graph replay a step: no state lives in Python."""
    env, other = (
        make(*EVERYTHING, "episode_seconds=0.2", task="go1_rough", seed=s) for s in (0, 1)
    )
    for step in range(7):
        env.step(actions(env, step))
    other.load_state_dict(env.state_dict())
    for step in range(8):
        ours, theirs = (tree_leaves(e.step(actions(e, step))) for e in (env, other))
        assert all(map(torch.equal, ours, theirs))


@pytest.mark.parametrize("backend", ["mujoco", "mjwarp", "mjx"])
def test_backends_agree_on_observations_and_rewards(backend):
    fused, other = make(num_envs=16), make(num_envs=16, backend=backend)
    errors = []
    for step in range(15):
        other.load_state_dict(fused.state_dict())
        (obs, reward, *_), (their_obs, their_reward, *_) = (
            e.step(actions(e, step)) for e in (fused, other)
        )
        errors += [
            torch.stack(
                [(obs["policy"] - their_obs["policy"]).abs().amax(1), (reward - their_reward).abs()]
            )
        ]
    median, most = torch.cat(errors, 1).quantile(torch.tensor([0.5, 0.99]), dim=1)
    assert (median < torch.tensor([1e-3, 1e-5])).all() and (most < torch.tensor([2e-3, 2e-5])).all()


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["fused", "mjwarp"])
def test_the_cuda_graph_replays_the_eager_step(backend):
    graphed, eager = (make("episode_seconds=0.2", backend=backend, device="cuda") for _ in range(2))
    eager._step.close()
    for step in range(25):
        eager.load_state_dict(graphed.state_dict())
        action = actions(eager, step).cuda()
        expected = eager.step(action)
        torch.cuda.set_sync_debug_mode("error" if step > 5 else "default")
        try:
            result = graphed.step(action)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.testing.assert_close(result, expected, atol=1e-2, rtol=0)
