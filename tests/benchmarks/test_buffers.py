"""`bench=buffers`, and our replay buffer against Stable-Baselines3's."""

import json

import numpy as np
import pytest
import torch
from small_runs import refused

import gpusim
from gpusim.benchmarks import buffers
from gpusim.benchmarks.buffers import libraries
from gpusim.cli import main
from gpusim.learn.storage.codecs import CODECS, make_codec
from gpusim.learn.storage.replay import Replay

SMALL = ["bench", "bench=buffers", "num_envs=2", "seconds=0.01", "repeats=2", "threads=1"]
SMALL += ["device=cpu", "batch_size=4"]


def results(out, *keys):
    assert main([*SMALL, f"out={out}", *keys]) == 0
    assert (out / "buffers.png").stat().st_size > 10_000
    return json.loads((out / "results.json").read_text())


def test_memory_beside_a_peer_and_training_with_a_codec(tmp_path, monkeypatch):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setitem(libraries.PEERS, "sb3_extra", "a_package_that_is_missing")
    dqn = ["train_steps=128", "dqn.warmup_steps=32", "dqn.batch_size=8", "dqn.replay_size=256"]
    found = results(tmp_path, "task=cartpole_pixels", "transitions=600", "codec=[none,zstd]", *dqn)
    sizes = {(row["library"], row["codec"]): row["bytes"] for row in found["rows"]}
    whole = 600 * 2 * 4 * 84 * 84
    assert sizes["sb3", "none"] == pytest.approx(whole, rel=0.01)
    assert sizes["sb3 lean", "none"] == pytest.approx(whole / 2, rel=0.01)
    assert whole / 8 < sizes["gpusim", "none"] < whole / 7
    assert sizes["gpusim", "zstd:3"] <= 0.03 * sizes["sb3", "none"]
    assert all(row["share_of_plain"] == row["bytes"] / whole for row in found["rows"])
    assert found["not_installed"] == ["sb3_extra"]
    assert [row["codec"] for row in found["training"]] == ["none", "zstd"]
    assert all(row["same_weights"] and row["gradient_steps"] for row in found["training"])


def test_a_camera_follows_a_policy_and_takes_half_the_memory_of_the_compressing_peer(tmp_path):
    peer = all(map(libraries.find_spec, ["sb3_extra_buffers", "zstd"]))
    keys = [f"peers=[{'sb3_extra' * peer}]", "codec=zstd", "transitions=120"]
    keys += ["task.tuned.ppo.cpu.total_steps=1", "task.tuned.ppo.cpu.num_envs=16"]
    ours, *theirs = results(tmp_path / "out", "task=go1_flat", *keys)["rows"]
    assert ours["shape"] == "4x84x84" and 0.01 < ours["share_of_plain"] < 0.1  # not blank
    assert not peer or ours["bytes"] <= theirs[0]["bytes"] / 2


def test_every_codec_holds_what_stable_baselines3_does():
    pytest.importorskip("stable_baselines3")
    env, slots = gpusim.make("cartpole_pixels", 2, device="cpu", threads=1), 25
    peer = next(libraries.theirs("sb3", env, "policy", 2 * slots, []))
    codecs = [make_codec(name, None) for name in CODECS]
    replays = [Replay(env, ["policy"], 2 * slots, codec, env.device) for codec in codecs]
    for step in buffers._steps(env, lambda _: torch.ones(2, dtype=torch.long), 40):
        peer.adder(step)()
        for replay in replays:
            replay.add(step)
    plain = peer.sample.__self__
    assert plain.dones.sum() >= 4
    at, envs = torch.cartesian_prod(torch.arange(slots), torch.arange(2)).T
    for replay in replays:
        obs, after = replay.frames["policy"].pairs(at, at, envs)
        assert np.array_equal(obs.numpy(), plain.observations[at, envs])
        assert np.array_equal(after.numpy(), plain.next_observations[at, envs])


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ("codec=[zsdt]", "Did you mean zstd"),
        ("codec=zstd:fast", "whole number"),
        ("codec=[]", "at least one"),
        ("peers=[sb4]", "Did you mean sb3"),
        ("transitions=3", "twice num_envs"),
        ("transitions=1e10", "GB is free"),
        ("task=cartpole", "has no images"),
        ("task=go1_flat transitions=8 run=nowhere", "isn't a run"),
    ],
)
def test_bad_keys(keys, hint, capsys, tmp_path):
    assert hint in refused(capsys, *SMALL, "peers=[]", f"out={tmp_path}/out", *keys.split())
    assert not list(tmp_path.iterdir())
