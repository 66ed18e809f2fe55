"""The commands in the manual run, at a small size."""

import json
import re
import shlex
from pathlib import Path

import pytest
from manual import DOCS, PAGES, blocks
from small_runs import ITERATION, SMALL_TERRAIN, TINY, train

from gpusim.cli import main
from gpusim.learn.runs.run import Run

SHORT = [*TINY, f"total_steps={ITERATION}"]
SMALL_ROUGH = [*SMALL_TERRAIN, "backend=mujoco"]


def commands(page):
    """The arguments of each `gpusim` line in a page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gpusim ")]


def command(page, *words):
    return next(line for line in commands(DOCS / page) if set(words) <= set(line))


def read(path):
    return json.loads(Path(path).read_text())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_benchmark_command_has_known_keys(page, capsys):
    quoted = re.findall(r"`gpusim (bench [^`]+)`", page.read_text(encoding="utf-8"))
    for line in [*commands(page), *map(shlex.split, quoted)]:
        if line[0] == "bench":
            assert main([*line, "--cfg", "job"]) == 0
            assert "bench: " in capsys.readouterr().out


def test_train_evaluate_resume_play_and_export():
    assert main([*command("training.md", "out=runs/go1"), *SHORT]) == 0
    assert main([*command("training.md", "eval"), "episodes=2", "task.episode_seconds=0.2"]) == 0
    assert main([*command("training.md", "resume=runs/go1"), f"total_steps={2 * ITERATION}"]) == 0
    assert read("runs/go1/summary.json")["env_steps"] == 2 * ITERATION
    assert main([*command("deployment.md", "play"), "seconds=0.1", "out=video"]) == 0
    assert Path("video/play.mp4").stat().st_size
    assert main(command("deployment.md", "export")) == 0
    assert read("go1_policy/deploy.json")["task"] == "go1_flat"


@pytest.mark.parametrize(
    "page, word",
    [
        ("training.md", "algo=dqn"),
        ("training.md", "algo=sac"),
        ("training.md", "task=cartpole_pixels"),
        ("standard_tasks.md", "task=cartpole"),
        ("standard_tasks.md", "task=gymnasium"),
        ("image_storage.md", "algo.codec=zstd"),
    ],
)
def test_the_other_tasks_and_algorithms(page, word):
    assert main([*command(page, word), *SHORT, "out=run"]) == 0
    assert read("run/summary.json")["env_steps"] >= ITERATION


def test_a_sweep_and_its_table():
    assert main([*command("serving.md", "out=runs/rates"), *SHORT]) == 0
    assert main([*command("serving.md", "gather"), "out=table"]) == 0
    assert Path("table/results.csv").read_text().count("done") == 6


def test_the_blind_student_and_the_terrain_trials():
    train(Path("runs/rough"), "task=anymal_c_rough", "task.episode_seconds=0.2", *SMALL_ROUGH)
    assert main([*command("training.md", "algo.rnn=gru"), *SHORT, *SMALL_ROUGH, "out=blind"]) == 0
    assert Run(Path("blind")).load()["policy"]["obs_normalizer._mean"].shape == (1, 48)
    trials = command("terrain.md", "episodes=512")
    assert main([*trials, "episodes=4", "backend=mujoco", "out=trials"]) == 0
    assert len(read("trials/summary.json")["success_by_level"]) == 4


def test_the_student_with_a_depth_camera():
    train(Path("runs/go1_rough"), "task=go1_rough", *SMALL_ROUGH)
    assert main([*command("training.md", "task=go1_depth"), *SHORT, *SMALL_ROUGH, "out=eyes"]) == 0
    assert any("front" in name for name in Run(Path("eyes")).load()["policy"])
