"""The replay buffer against rsl-rl's, and its files."""

from pathlib import Path

import pytest
import torch
from rsl_rl.storage import ReplayBuffer
from small_runs import ITERATION, same_weights, train
from torch.testing import assert_close

import gpusim
from gpusim.cli import main
from gpusim.learn.policy import batch
from gpusim.learn.runs.run import Run
from gpusim.learn.runs.tensor_files import read_tensors
from gpusim.learn.step import EnvStep
from gpusim.learn.storage import images
from gpusim.learn.storage.replay import Replay
from gpusim.learn.training import replay_files
from gpusim.tasks import make_env

DQN = ["algo=dqn", "algo.warmup_steps=256", "algo.replay_size=900", "algo.batch_size=16"]
PIXELS = ["task=cartpole_pixels", "task.cameras.policy={width:24,height:24}", *DQN]


@pytest.mark.parametrize("length", [1, 2, 5])
def test_it_samples_what_rsl_rls_does(length):
    env = gpusim.make("cartpole", 3, device="cpu", threads=1, overrides=["task.episode_steps=4"])
    ours, theirs = Replay(env, ["policy"], 21, None, env.device), ReplayBuffer(3, 21)
    for seed in range(20):
        obs, actions = env.observe(), torch.randint(2, (3,))
        _, rewards, terminated, truncated, info = env.step(actions)
        terminated, rewards = truncated & (actions == 0), rewards * torch.rand(3)
        ours.add(EnvStep(obs, actions, rewards, terminated, truncated, info["final_obs"]))
        step = ReplayBuffer.Transition()
        step.observations, step.next_observations = batch(obs), batch(info["final_obs"])
        step.actions, step.rewards = actions, rewards
        step.dones, step.terminated = truncated, terminated
        theirs.add_transition(step)
        drawn = []
        for buffer in (ours, theirs):
            torch.manual_seed(seed)
            drawn.append(vars(buffer.sample(64, length)))
        for name, found in drawn[0].items():
            assert (found == drawn[1][name]).all(), name
        latest = theirs.latest_observations(1)["policy"]
        assert_close(ours.latest(1)[0]["policy"], latest)


def steps_in_files(run):
    paths = sorted(run.folder.glob("checkpoints/replay_*"))
    return [len(read_tensors(path)["tables"]["dones"]) for path in paths]


def resume(run, iterations):
    assert main(["train", f"resume={run.folder}", f"total_steps={iterations * ITERATION}"]) == 0


def test_a_large_buffer_is_saved_step_by_step_and_resumes_exactly(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(replay_files, "_SMALL", 0)
    parts = train(tmp_path / "parts", *PIXELS, iterations=2)
    for iterations, expected in [(3, [16, 8]), (5, [16, 8, 16]), (6, [8, 16, 8]), (7, [16, 8, 8])]:
        resume(parts, iterations)
        assert steps_in_files(parts) == expected  # the buffer holds 28
    assert same_weights(parts, train(tmp_path / "whole", *PIXELS, iterations=7))
    min(parts.folder.glob("checkpoints/replay_*")).unlink()
    resume(parts, 8)
    assert "older part" in caplog.text


def test_a_gpus_ring_and_a_cpus_store_read_each_others_files(tmp_path, monkeypatch):
    keys = [*PIXELS, "algo.codec=none"]
    whole, parts = train(tmp_path / "whole", *keys, iterations=7), Run(tmp_path / "parts")
    train(parts.folder, *keys)
    with monkeypatch.context() as patch:
        patch.setattr(images, "_uses_ring", lambda *_: True)
        resume(parts, 5)
    resume(parts, 7)
    assert same_weights(whole, parts)


@pytest.mark.parametrize("name", ["sac", "dqn_pixels"])
def test_a_buffer_of_the_first_release_opens_whole_and_in_order(name):
    run = Run(Path(__file__).parents[1] / "data/released" / name)
    env = make_env(run.config().task, 8, device="cpu", threads=1)
    replay = Replay(env, ["policy"], 96, None, env.device)
    replay_files.ReplayFiles(replay, run, 0).restore(run.load())
    segment = replay.export(12)
    tables = segment["tables"]
    if env.frame_stacks:
        pairs = images.saved_images(segment["frames"]["policy"], replay.frames["policy"].shape)
        obs, after = map(torch.stack, zip(*pairs, strict=True))
    else:
        obs, after = tables["obs/policy"], tables["next/policy"]
    going = ~tables["dones"][:-1]
    assert replay.size == 96 and obs.float().std() > 0
    assert torch.equal(obs[1:][going], after[:-1][going])
