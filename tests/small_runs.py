"""Small training runs, for the tests that need one."""

import torch

from gpusim.cli import main
from gpusim.compose.configs import BUILT_IN
from gpusim.learn.runs.run import Run
from gpusim.learn.training.presets import train_config
from gpusim.text_files import read_yaml

ITERATION = 32 * 8
TINY = [
    "num_envs=32",
    "algo.steps_per_env=8",
    "algo.hidden_dims=[16]",
    "device=cpu",
    "threads=1",
    "eval_episodes=0",
]
SMALL_TERRAIN = ["task.terrain.levels=3", "task.terrain.columns=5", "task.terrain.border=1"]


def algo_config(name, **keys):
    """An algorithm's preset, with these keys changed."""
    values = read_yaml(BUILT_IN / "train.yaml") | {
        "task": {"name": "plain", "kind": "cartpole", "episode_steps": 1},
        "algo": read_yaml(BUILT_IN / f"algo/{name}.yaml") | keys,
    }
    unused = ("defaults", "robot", "out", "resume")
    return train_config({key: values[key] for key in values if key not in unused}).algo


def train(out, *overrides, iterations=2):
    assert (
        main(["train", *TINY, f"total_steps={iterations * ITERATION}", f"out={out}", *overrides])
        == 0
    )
    return Run(out)


def same_weights(a, b):
    first, second = (run.load()["policy"] for run in (a, b))
    return all(torch.equal(first[name], second[name]) for name in first)


def refused(capsys, *arguments):
    """The message of a command that must fail in one short line, with no traceback."""
    assert main(list(arguments)) == 2
    printed = capsys.readouterr().err
    assert "Traceback" not in printed
    message = printed[printed.index("error: ") :].strip()
    assert "\n" not in message
    return message
