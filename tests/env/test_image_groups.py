"""Cameras as observation groups: stacks, resets, intervals, saved state and bad settings."""

import copy

import numpy as np
import pytest
import torch
from render.scenes import mujoco_rays

import gpusim
from gpusim import GpusimError

SMALL_MAP = ["terrain.levels=2", "terrain.columns=5", "terrain.border=1"]


def go1(*overrides, num_envs=6, backend="mujoco", **options):
    overrides = [*SMALL_MAP, "episode_seconds=0.14", *overrides]
    return gpusim.make("go1_depth", num_envs, 0, backend, overrides=overrides, **options)


def random_actions(env, seed):
    generator = torch.Generator().manual_seed(seed)
    if env.discrete:
        return torch.randint(2, (env.num_envs,), generator=generator)
    return torch.randn(env.num_envs, env.num_actions, generator=generator)


def assert_shows(env, frame, qpos):
    depth, _ = mujoco_rays(env.cameras["front"], qpos.cpu())
    assert (np.abs(frame.cpu().numpy() - depth * 255 / 1.5) < 0.6).mean() > 0.995


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
def test_frames_show_the_old_episode_and_then_the_new(backend):
    env = go1("cameras.front.frames=3", "cameras.front.interval=4", backend=backend)
    twin = go1("cameras.front=null", "episode_seconds=9", backend=backend)
    obs, _ = env.reset(seed=1)
    twin.reset(seed=1)
    assert env.frame_stacks == {"front": 3} and isinstance(env, gpusim.Env)
    assert obs["policy"].shape == (6, 48) and obs["front"].shape == (6, 3, 24, 32)
    assert_shows(env, obs["front"][:, 0], env.sim.qpos)
    for step in range(1, 8):
        before, actions = obs["front"], 0.2 * random_actions(env, step)
        obs, _, _, truncated, info = env.step(actions)
        twin.step(actions)  # which has no time limit, so it keeps the state from before the reset
        final = info["final_obs"]["front"]
        assert torch.equal(final[:, :2], before[:, 1:]) and truncated.all() == (step == 7)
        if step in (4, 7):
            assert_shows(env, final[:, 2], twin.sim.qpos)
        else:
            assert torch.equal(final[:, 2], before[:, 2])
        assert torch.equal(obs["front"], final) == (step < 7)
    for frame in obs["front"].unbind(1):
        assert_shows(env, frame, env.sim.qpos)
    depth, _ = mujoco_rays(env.cameras["front"], env.sim.qpos.cpu())
    assert np.median(np.abs(env.cameras["front"].frames.depth.cpu().numpy() - depth)) < 1e-5


def test_cartpole_pixels_is_cartpole_with_the_pole_in_view():
    env = gpusim.make("cartpole_pixels", 16, device="cpu", overrides=["state_for_critic=true"])
    plain, ends = gpusim.make("cartpole", 16, device="cpu"), 0

    def assert_shows_tilt(obs):
        rows = (obs["policy"][:, -1, [15, 60]] > 110).float()
        top, bottom = ((rows * torch.arange(84)).sum(2) / rows.sum(2)).T
        assert ((top - bottom) / 45 - obs["critic"][:, 2].tan()).abs().max() < 0.025

    obs = env.observe()
    assert obs["policy"].shape == (16, 4, 84, 84) and obs["policy"].dtype == torch.uint8
    for step in range(40):
        before, kept, actions = obs["policy"], obs["policy"].clone(), random_actions(env, step)
        plain.set_state(obs["critic"])
        obs, reward, done, _, info = env.step(actions)
        _, expected, ended, _, theirs = plain.step(actions)
        torch.testing.assert_close(info["final_obs"]["critic"], theirs["final_obs"]["policy"])
        assert torch.equal(before, kept) and (obs["critic"][done].abs() <= 0.05).all()
        assert torch.equal(reward, expected) and torch.equal(done, ended)
        images, final = obs["policy"], info["final_obs"]["policy"]
        assert torch.equal(final[:, :3], before[:, 1:]) and torch.equal(images[~done], final[~done])
        assert (images[done] == images[done][:, :1]).all()
        assert_shows_tilt(obs)
        assert_shows_tilt(info["final_obs"])
        ends += done.sum()
    assert ends > 10 and list(gpusim.make("cartpole_pixels", 1).observe()) == ["policy"]


@pytest.mark.parametrize("task", ["cartpole_pixels", "go1_depth"])
def test_a_saved_state_repeats_what_follows(task):
    stacked = ("cameras.front.frames=2", "cameras.front.interval=3")
    env = go1(*stacked) if task == "go1_depth" else gpusim.make(task, 6, device="cpu")

    def play(seeds):
        return [env.observe(), *(env.step(random_actions(env, seed))[0] for seed in seeds)]

    play(range(5))
    state = env.state_dict()
    kept, first = copy.deepcopy(state), play(range(5, 26))
    torch.testing.assert_close(state, kept, rtol=0, atol=0)
    env.load_state_dict(state)
    torch.testing.assert_close(play(range(5, 26)), first, rtol=0, atol=0)


def test_a_blank_camera_gives_zeros_and_changes_nothing_else():
    envs = go1(), go1("cameras.front.blank=true")
    seeing, blind = (env.step(random_actions(env, 0))[0] for env in envs)
    assert seeing["front"].any() and not blind["front"].any()
    assert torch.equal(seeing["policy"], blind["policy"])


def test_a_diverged_env_ends_on_zeros_and_starts_on_a_picture():
    env = go1()
    actions = random_actions(env, 0)
    actions[2] = torch.nan
    obs, _, _, _, info = env.step(actions)
    assert info["final_obs"]["front"].flatten(1).any(1).tolist() == [env != 2 for env in range(6)]
    assert_shows(env, obs["front"][2:3, 0], env.sim.qpos[2:3])


def test_a_step_with_cameras_reads_no_value_from_the_device():
    env = go1(backend="fused", device="meta")
    obs, *_, info = env.step(torch.zeros(6, 12, device="meta"))
    assert obs["front"].shape == info["final_obs"]["front"].shape == (6, 1, 24, 32)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["cameras.frnt.blank=true"], "unknown camera 'frnt'. Did you mean front.*Valid: front"),
        (["cameras.front.body=torso"], "body for camera front: 'torso'.*trunk"),
        (["cameras.critic.pos=[1,0,0]"], "camera critic has the name of an observation group"),
        (["cameras.front.width=0"], "task.cameras.front.width must be at least 1"),
        (
            ["cameras.front.width=2e5", "cameras.front.height=1e5"],
            r"num_envs=6 with images of 200000x100000 needs about 1,200.0 GB, but .* GB is free",
        ),
    ],
)
def test_bad_cameras_are_refused(overrides, message):
    with pytest.raises(GpusimError, match=message):
        go1(*overrides)


def test_cartpole_pixels_needs_its_camera():
    with pytest.raises(GpusimError, match=r"task\.cameras\.policy must be set"):
        gpusim.make("cartpole_pixels", 1, overrides=["cameras.policy=null"])
