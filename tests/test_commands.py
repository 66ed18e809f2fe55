"""The commands in the manual run, at a small size."""

import json
import re
import shlex
from functools import cache
from pathlib import Path

import pytest
import yaml
from manual import PAGES, blocks, prose
from small_runs import ITERATION, SMALL_TERRAIN, TINY, train

from gpusim.cli import main
from gpusim.learn.runs.run import Run

SHORT = [*TINY, f"total_steps={ITERATION}"]
SMALL_ROUGH = [*SMALL_TERRAIN, "backend=mujoco"]


def commands(page):
    """The arguments of each `gpusim` line in a page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gpusim ")]


def command(*words):
    """The first in the manual that has these words."""
    return next(line for page in PAGES[1:] for line in commands(page) if set(words) <= set(line))


def read(path):
    return json.loads(Path(path).read_text())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_known_keys(page, capsys):
    @cache
    def keys(verb, *arguments):
        assert main([verb, *arguments, "--cfg", "job"]) == 0
        return set(yaml.safe_load(capsys.readouterr().out))

    quoted = re.findall(r"`gpusim (\w+ \w+=[^`]+)`", prose(page))
    for verb, *arguments in [*commands(page), *map(shlex.split, quoted)]:
        # Hydra takes any key here, so those that it has to add are the unknown ones.
        given = [word for word in arguments if "=" in word and "hydra" not in word]
        if "--multirun" not in arguments and not any(word.endswith(".yaml") for word in given):
            chosen = [word for word in given if word.startswith("bench=")]
            known = keys(verb, *chosen) | {"task", "task_name"}  # `play` renames task=
            assert keys(verb, *given) <= known, [verb, *arguments]


def test_train_evaluate_resume_play_and_export():
    assert main([*command("task=go1_flat", "out=runs/go1"), *SHORT]) == 0
    assert (
        main(
            [
                *command("eval", "run=runs/go1", "backend=mujoco"),
                "episodes=2",
                "task.episode_seconds=0.2",
            ]
        )
        == 0
    )
    assert main([*command("resume=runs/go1"), f"total_steps={2 * ITERATION}"]) == 0
    assert read("runs/go1/summary.json")["env_steps"] == 2 * ITERATION
    assert main([*command("play", "run=runs/go1"), "seconds=0.1", "out=video"]) == 0
    assert Path("video/play.mp4").stat().st_size
    assert main(command("export", "out=go1_policy")) == 0
    assert read("go1_policy/deploy.json")["task"] == "go1_flat"


@pytest.mark.parametrize("word", ["algo=dqn", "algo=sac", "task=cartpole_pixels", "task=gymnasium"])
def test_the_other_tasks_and_algorithms(word):
    assert main([*command("train", word), *SHORT, "out=run"]) == 0
    assert read("run/summary.json")["env_steps"] >= ITERATION


def test_a_sweep_and_its_table():
    assert main([*command("out=runs/rates"), *SHORT]) == 0
    assert main([*command("gather"), "out=table"]) == 0
    assert Path("table/results.csv").read_text().count("done") == 6


def test_the_blind_student_and_the_terrain_trials():
    train(Path("runs/rough"), "task=anymal_c_rough", "task.episode_seconds=0.2", *SMALL_ROUGH)
    assert main([*command("algo.rnn=gru"), *SHORT, *SMALL_ROUGH, "out=blind"]) == 0
    assert Run(Path("blind")).load()["policy"]["obs_normalizer._mean"].shape == (1, 48)
    trials = command("episodes=512")
    assert main([*trials, "episodes=4", "backend=mujoco", "out=trials"]) == 0
    assert len(read("trials/summary.json")["success_by_level"]) == 4


def test_the_student_with_a_depth_camera():
    train(Path("runs/go1_rough"), "task=go1_rough", *SMALL_ROUGH)
    assert main([*command("task=go1_depth"), *SHORT, *SMALL_ROUGH, "out=eyes"]) == 0
    assert any("front" in name for name in Run(Path("eyes")).load()["policy"])
