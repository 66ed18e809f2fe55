"""Each algorithm from the command line: it learns, resumes exactly, exports, and refuses."""

import json

import pytest
import torch
from small_runs import ITERATION, SMALL_TERRAIN, TINY, algo_config, refused, same_weights, train

import gpusim
from gpusim.cli import main
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import ALONE
from gpusim.learn.runs.run import Run

# The replay buffer wraps round, and the warm-up is still under way at the first stop.
REPLAY = ["algo.warmup_steps=600", "algo.replay_size=900", "algo.batch_size=16"]
SMALL_IMAGES = [f"task.cameras.policy.{side}=24" for side in ("width", "height")]
PIXELS = ["task=cartpole_pixels", *SMALL_IMAGES]
SETTINGS = {
    "ppo cartpole": ["task=cartpole"],
    "ppo recurrent": ["task=cartpole", "algo.rnn=gru", "algo.rnn_size=8"],
    "ppo pixels": PIXELS,
    "ppo gymnasium": [
        "task=gymnasium",
        "task.id=MountainCarContinuous-v0",
        "task.episode_steps=20",
    ],
    "dqn cartpole": ["task=cartpole", "algo=dqn", *REPLAY],
    "dqn pixels": [*PIXELS, "algo=dqn", *REPLAY],
    "sac pendulum": ["task=pendulum", "algo=sac", "algo.replay_device=host", *REPLAY],
    "sac go1": ["algo=sac", "task.episode_seconds=0.3", *REPLAY],
    "sac depth": ["task=go1_depth", *SMALL_TERRAIN, "backend=mujoco", "algo=sac", *REPLAY],
}


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("name", SETTINGS)
def test_it_resumes_exactly_then_evaluates_and_exports(tmp_path, name):
    whole = train(tmp_path / "whole", *SETTINGS[name], iterations=7)
    parts = train(tmp_path / "parts", *SETTINGS[name])
    for iterations in (4, 7):
        assert not same_weights(whole, parts)
        assert (
            main(["train", f"resume={parts.folder}", f"total_steps={iterations * ITERATION}"]) == 0
        )
    assert same_weights(whole, parts) or "gymnasium" in name  # its envs' state can't be saved
    assert len(list(parts.folder.glob("checkpoints/replay*"))) == (not name.startswith("ppo"))

    run = f"run={whole.folder}"
    short = ["task.episode_seconds=0.2"] if whole.config().task.kind == "legged" else []
    assert main(["eval", run, "episodes=2", *short, f"out={tmp_path / 'eval'}"]) == 0
    assert summary(tmp_path / "eval")["episodes"] == 2
    assert main(["export", run, f"out={tmp_path / 'export'}"]) == 0
    assert summary(tmp_path / "export")["passed"]


@pytest.mark.parametrize("name", ["ppo pixels", "dqn pixels"])
def test_compression_leaves_the_weights_as_they_are(tmp_path, name):
    plain, packed = (
        train(tmp_path / codec, *SETTINGS[name], f"algo.codec={codec}", iterations=6)
        for codec in ("none", "zstd")
    )
    assert summary(plain.folder)["gradient_steps"] > 0 and same_weights(plain, packed)


def test_without_its_replay_a_resume_warms_up_again(tmp_path, caplog):
    run = train(tmp_path, *SETTINGS["dqn cartpole"], "algo.save_replay=false", iterations=4)
    assert not list(tmp_path.glob("checkpoints/replay*"))
    more = ["train", f"resume={tmp_path}", f"total_steps={7 * ITERATION}", "algo.save_replay=true"]
    assert main(more) == 0 and "warm-up is repeated" in caplog.text
    assert run.load()["gradient_steps"] == 2 + 1


def test_a_fixed_entropy_coefficient_stays_and_a_runaway_is_announced(tmp_path, caplog):
    sac = [*SETTINGS["sac pendulum"], "algo.alpha=0.4", "algo.gradient_steps=20"]
    sac += ["algo.learning_rate=0.1", "algo.target_std=5"]  # more entropy than a bounded action has
    fixed = train(tmp_path / "fixed", *sac, "algo.learn_alpha=false", iterations=5)
    assert fixed.load()["record"]["history"][-1]["learner/alpha"] == pytest.approx(0.4)
    assert "running away" not in caplog.text
    train(tmp_path / "free", *sac, iterations=5)
    assert caplog.text.count("running away") == 1


def test_compile_without_a_compiler_says_so_once_and_runs_eagerly(tmp_path, caplog):
    from torch._inductor import config

    with config.patch({"cpp.cxx": (None, "no-such-compiler"), "force_disable_caches": True}):
        asked = train(tmp_path / "asked", "task=cartpole", "algo.fuse=false", "compile=true")
    assert caplog.text.count("run eagerly") == 1
    assert same_weights(asked, train(tmp_path / "eager", "task=cartpole", "algo.fuse=false"))


def test_your_keys_come_before_the_tasks_and_those_before_the_preset(tmp_path):
    tuned = "task.tuned.ppo={all:{epochs:2,clip:0.3,lam:0.5},cpu:{clip:0.4}}"
    algo = (
        train(tmp_path, "task=cartpole", tuned, "algo.lam=0.6", "algo.desired_kl=null")
        .config()
        .algo
    )
    assert (algo.epochs, algo.clip, algo.lam, algo.desired_kl, algo.gamma) == (
        2,
        0.4,
        0.6,
        None,
        0.99,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["task=cartpole", "algo=sac"], "needs continuous actions"),
        (["task=pendulum", "algo=dqn"], "needs discrete actions"),
        (["task=pendulum", "algo=sac", "algo.replay_size=1e12"], "GB is free"),
        ([*PIXELS, "algo=dqn", "algo.codec=none", "algo.replay_size=1e10"], "algo.codec=zstd"),
        (["task=pendulum", "algo=sac", "algo.replay_size=100"], "can't hold the warm-up"),
        (["task=pendulum", "algo=sac", "algo.rnn=gru"], "Use algo=ppo"),
        (["task=cartpole", "algo=dqn", "algo.codec=zip"], "gzip"),
        ([*PIXELS, "algo.cnn=[[8,30,1]]"], "doesn't fit the 24x24"),
        (["task=cartpole", "algo.symmetry=true"], "no left and right"),
        (["task=cartpole", "algo.batch_size=3"], "unknown key 'algo.batch_size'"),
        (["task=cartpole", "algo.num_envs=3"], "write num_envs="),
        (["task=cartpole", "task.tuned.ppo.cpu.epoch=3"], "Did you mean epochs"),
        (["task=gymnasium", "task.id=CartPol-v1"], "CartPole-v1"),
    ],
)
def test_what_cant_work_is_refused_before_anything_is_written(tmp_path, capsys, settings, message):
    assert message in refused(capsys, "train", *TINY, *settings, f"out={tmp_path / 'run'}")
    assert not Run(tmp_path / "run").folder.exists()


def test_a_replay_buffer_gives_back_the_steps_that_were_taken():
    env = gpusim.make("cartpole_pixels", 3, device="cpu", overrides=SMALL_IMAGES, threads=1)
    taken, step = set(), env.step

    def key(obs, action, final, terminated):
        return obs.numpy().tobytes(), int(action), final.numpy().tobytes(), bool(terminated)

    def recorded(actions):
        before, result = env.observe()["policy"], step(actions)
        taken.update(map(key, before, actions, result[4]["final_obs"]["policy"], result[2]))
        return result

    env.step = recorded
    algo = algo_config("dqn", replay_size=150, warmup_steps=0, steps_per_env=40, cnn=[[4, 4, 4]])
    learner = Learner(algo, env, 0, ALONE)
    for _ in range(4):
        learner.collect()
    drawn = learner.replay.sample(1000)
    sides = drawn.observations["policy"], drawn.actions, drawn.next_observations["policy"]
    assert set(map(key, *sides, drawn.terminated)) <= taken and torch.any(drawn.terminated)
