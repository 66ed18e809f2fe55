"""A user's own actor, critic and auxiliary loss."""

import json
from pathlib import Path

import pytest
import torch
from small_runs import ITERATION, TINY, algo_config, refused, same_weights, train
from torch import nn

import gpusim
from gpusim.cli import main
from gpusim.config.imports import name_of
from gpusim.learn.learner import Learner
from gpusim.learn.ranks import ALONE

EXAMPLES = ["--config-dir", str(Path(__file__).parents[2] / "examples")]


def test_the_example_trains_resumes_starts_another_and_exports(tmp_path):
    keys = ["task=sim2real", "robot=go1", "backend=mujoco", "task.history.policy=5"]
    actor = "algo.actor={func: history_transformer.Actor, frames: 5}"
    whole = train(tmp_path / "whole", *keys, actor, *EXAMPLES, iterations=3)
    parts = train(tmp_path / "parts", *keys, actor, *EXAMPLES, iterations=2)
    steps = f"total_steps={3 * ITERATION}"
    assert main(["train", f"resume={parts.folder}", steps, *EXAMPLES]) == 0
    assert same_weights(whole, parts) and whole.config().algo.symmetry_method == "augmentation"

    keys += [f"init={whole.folder}", "algo.learning_rate=1e-9"]
    tuned = train(tmp_path / "tuned", *keys, *EXAMPLES, iterations=1)
    before, after = (run.load()["policy"]["mlp.estimator.weight"] for run in (whole, tuned))
    torch.testing.assert_close(before, after)
    teaching = ["algo=distill", f"algo.teacher={whole.folder}", *EXAMPLES]
    assert train(tmp_path / "student", *keys[:3], *teaching).load()["gradient_steps"]
    brief = ["episodes=2", "task.episode_seconds=0.2"]
    assert main(["eval", f"run={whole.folder}", *brief, *EXAMPLES]) == 0
    assert main(["export", f"run={whole.folder}", f"out={tmp_path / 'out'}", *EXAMPLES]) == 0
    assert json.loads((tmp_path / "out/summary.json").read_text())


class Plain(nn.Module):
    def __init__(self, inputs, outputs, width=16):
        super().__init__()
        size = sum(torch.Size(shape).numel() for shape in inputs.values())
        self.layers = nn.Sequential(nn.Linear(size, width), nn.Dropout(), nn.Linear(width, outputs))
        self.unused, self.level = nn.Linear(size, width), nn.Parameter(torch.zeros(()))

    def forward(self, obs):
        return self.layers(torch.cat([x.flatten(1) for x in obs.values()], 1))


class Pulled(Plain):
    def forward(self, obs):
        self.seen = obs
        return super().forward(obs).squeeze(1)

    def loss(self, obs):
        return (self.level - 0.5).square()


def learner(task, device="cpu", **networks):
    keys = {role: {"func": name_of(kind)} for role, kind in networks.items()}
    config = algo_config("ppo", steps_per_env=8, learning_rate=0.02, **keys)
    return Learner(config, gpusim.make(task, 16, device=device, threads=1), 0, ALONE)


@pytest.mark.parametrize("task", ["pendulum", "cartpole", "cartpole_pixels"])
def test_a_network_sees_normalised_groups_and_its_loss_is_minimised(task):
    made = learner(task, actor=Plain, critic=Pulled)
    for _ in range(6):
        made.iterate()
    critic = made.algorithm.critic.mlp
    assert critic.level.item() == pytest.approx(0.5, abs=0.02)
    assert made.read_log()["loss/critic_auxiliary"] < 1e-3
    seen = critic.seen["policy"]
    assert seen.dtype == torch.float32
    assert 0 <= seen.min() < seen.max() <= 1 if "pixels" in task else 0.5 < seen.std() < 2


def test_dropout_doesnt_move_the_policy_between_acting_and_learning():
    made = learner("pendulum", actor=Plain)
    obs = made.env.observe()
    assert torch.equal(made.algorithm.policy(obs), made.algorithm.policy(obs))


def test_it_runs_on_a_device_that_cant_be_read():
    made = learner("pendulum", "meta", actor=Plain, critic=Pulled)
    made.iterate()
    assert made.gradient_steps == 20


class Wide(Plain):
    def forward(self, obs):
        return super().forward(obs).repeat(1, 2)


class Misspelt(Plain):
    def forward(self, obs):
        return self.layers(obs["polcy"])


class Unreduced(Plain):
    def loss(self, obs):
        return self(obs).square()


class Detached(Plain):
    def forward(self, obs):
        return super().forward(obs).detach()


class Unsupported(Plain):
    def forward(self, obs):
        return torch.special.i0(super().forward(obs))


class Branching(Plain):
    def forward(self, obs):
        return super().forward(obs) + (1.0 if len(obs["policy"]) > 4 else 0.0)


@pytest.mark.parametrize(
    ("kind", "extra", "message"),
    [
        (Wide, "", "shape (7, 2) for 7 samples. Its forward must return a float32 tensor"),
        (Misspelt, "", "test_own_networks.py:"),
        (Plain, ",wdth:3", "unexpected keyword argument 'wdth'"),
        (Unreduced, "", "from its loss, which must be one number"),
        (Detached, "", "depends on no parameter"),
        (Unsupported, "", "an operation can't be written as ONNX"),
        (Branching, "", "the file gives other outputs"),
    ],
)
def test_a_faulty_network_is_named_before_training(tmp_path, capsys, kind, extra, message):
    actor = f"algo.actor={{func:{name_of(kind)}{extra}}}"
    printed = refused(capsys, "train", *TINY, "task=pendulum", actor, f"out={tmp_path / 'run'}")
    assert message in printed and f"algo.actor ({name_of(kind)})" in printed
    assert not (tmp_path / "run").exists()


def test_only_a_modules_class_is_called(tmp_path, capsys):
    keys = ["task=pendulum", "algo.critic={func:os.getcwd}", f"out={tmp_path / 'run'}"]
    assert "unknown torch.nn.Module in os" in refused(capsys, "train", *TINY, *keys)
