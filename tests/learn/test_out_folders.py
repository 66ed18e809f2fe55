"""No verb replaces or adopts a user's file, and a failed write leaves a folder that still works."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from clips import built_in, write_clip
from small_runs import ITERATION, TINY, refused, same_weights, train

from gpusim.cli import main
from gpusim.errors import GpusimError
from gpusim.files import results, write_bytes
from gpusim.learn.runs import loggers
from gpusim.learn.runs.folder import copy_run
from gpusim.render.filming.video import write_video
from gpusim.tasks import make_env
from gpusim.viewer.drivers import Trained

QUICK = ["backend=mujoco", "task.fuse=false", "task.episode_seconds=0.1"]
HARDWARE = ["task=sim2real", "robot=go2", *QUICK, "num_envs=4", "total_steps=96"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write_clip(folder / "sway.csv", built_in("go1"), seconds=0.1)
    return train(folder / "run", *HARDWARE, "checkpoint_seconds=0")


VERBS = {
    "train": ["train", *TINY, *HARDWARE, "eval_episodes=2"],
    "resume": ["train", "resume={run}"],
    "sweep": ["train", "-m", *TINY, "task=pendulum", "total_steps=1", "seed=0"],
    "eval": ["eval", "run={run}", "episodes=2", "record=true", "backend=mujoco", "threads=1"],
    "export": ["export", "run={run}", "target=unitree"],
    "play": ["play", "run={run}", "seconds=0.04", "pixels=32", "backend=mujoco"],
    "check": ["check", "robot=go1", "backend=mujoco"],
    "clip": ["check", "robot=go1", "motion={run}/../sway.csv", "quat_order=wxyz"],
    "gather": ["gather", "sweep={run}/.."],
    "bench": ["bench", "task=pendulum", "num_envs=2", "seconds=0.01", "repeats=1", "threads=1"],
}


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("verb", VERBS)
def test_a_users_file_survives_under_each_name_that_a_verb_writes(verb, run, tmp_path, capsys):
    command = [word.format(run=run) for word in VERBS[verb]]
    (tmp_path / "first").mkdir()
    (tmp_path / "first/notes.txt").write_text("mine")
    assert main([*command, f"out={tmp_path / 'first'}"]) == 0
    written = files_in(tmp_path / "first")
    assert written.pop(Path("notes.txt")) == b"mine" and written
    for k, name in enumerate(written):
        out = tmp_path / str(k)
        (out / name).parent.mkdir(parents=True)
        (out / name).write_text("mine")
        assert "already holds" in refused(capsys, *command, f"out={out}")
        assert files_in(out) == {name: b"mine"}


def test_a_file_that_was_not_announced_is_safe_too(tmp_path):
    (tmp_path / "theirs").write_text("mine")
    with pytest.raises(GpusimError, match="already holds theirs"), results(tmp_path, []):
        write_bytes(tmp_path / "ours", b"first")
        write_bytes(tmp_path / "ours", b"second")
        write_bytes(tmp_path / "theirs", b"lost")
    assert files_in(tmp_path) == {Path("theirs"): b"mine"}


@pytest.mark.parametrize(("verb", "writes"), [("train", 0), ("train", 2), ("check", 1)])
def test_after_a_full_disk_the_same_command_works(verb, writes, tmp_path, capsys, monkeypatch):
    command, left = [*VERBS[verb], f"out={tmp_path}"], iter(range(writes))
    command += ["eval_episodes=0"] if verb == "train" else []

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in refused(capsys, *command)
    assert not list(tmp_path.iterdir())
    assert main(command) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_a_video_that_ffmpeg_could_not_finish_is_an_error(tmp_path, monkeypatch):
    import imageio_ffmpeg

    limited = tmp_path / "ffmpeg"
    limited.write_text(f'#!/bin/sh\nulimit -f 1\nexec "{imageio_ffmpeg.get_ffmpeg_exe()}" "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(limited))
    robot = built_in("go1")
    with pytest.raises(GpusimError, match="can't write"):
        write_video(robot.model, [robot.qpos] * 3, 25, 32, tmp_path / "play.mp4")
    assert not (tmp_path / "play.mp4").exists()


def test_a_run_that_would_not_reopen_stops_before_it_trains(tmp_path, capsys):
    typo = "task.evaluation.rewards.tilt.wieght=1"
    message = refused(capsys, "train", *TINY, *QUICK, typo, f"out={tmp_path / 'run'}")
    assert "couldn't be evaluated" in message and "Did you mean weight" in message
    assert not (tmp_path / "run").exists()


def test_copies_of_checkpoints_are_neither_newest_nor_deleted(run, tmp_path):
    copy = copy_run(run, tmp_path / "run")
    oldest = copy.checkpoints()[0]
    names = ["step_best.pt", "step_5.pt", f"{oldest.stem} (copy).pt", "step_999999999999.pt"]
    kept = [shutil.copy(oldest, oldest.with_name(name)) for name in names]
    assert copy.load()["env_steps"] == 96
    assert main(["train", f"resume={copy}", "total_steps=160", "keep_checkpoints=1"]) == 0
    assert copy.load()["env_steps"] == 160 and all(map(os.path.exists, kept))


def test_the_viewer_takes_a_checkpoint_that_it_first_saw_half_copied(run, tmp_path):
    copy = copy_run(run, tmp_path / "run")
    oldest, _, newest = copy.checkpoints()
    shutil.copy(oldest, oldest.with_name("step_best.pt"))
    whole = newest.read_bytes()
    newest.write_bytes(whole[:1000])
    driver = Trained(make_env(copy.task(), 1, backend="mujoco"), copy)
    assert "64 steps" in driver.label and not driver.refresh()
    newest.write_bytes(whole)
    assert driver.refresh() and "96 steps" in driver.label


def test_printed_commands_are_quoted_for_a_shell(tmp_path, capsys, caplog, monkeypatch):
    out = tmp_path / "my robot; $(x)"
    assert main([*VERBS["check"], f"out={out}"]) == 0
    assert f"gpusim train task=velocity 'robot={out}/robot.yaml'" in capsys.readouterr().out
    monkeypatch.setattr(loggers.TensorBoard, "add", lambda *_: signal.raise_signal(signal.SIGINT))
    assert main(["train", *TINY, "task=pendulum", f"out={out / 'run'}"]) == 130
    assert f"gpusim train 'resume={out}/run'" in caplog.text


def test_a_stop_between_two_logs_is_quick_and_changes_nothing(tmp_path):
    """With replay, a log is due only every 2,048 steps."""
    keys = ["task=pendulum", "algo=sac", "algo.warmup_steps=256", "algo.batch_size=16"]
    parts = train(tmp_path / "parts", *keys, "max_seconds=1e-6", iterations=10)
    assert parts.summary["env_steps"] == ITERATION
    assert main(["train", f"resume={parts}"]) == 0
    assert same_weights(parts, train(tmp_path / "whole", *keys, iterations=10))


def test_a_wandb_group_has_at_most_128_characters():
    first, second = (loggers._group(Path("/", parent, "x" * 200)) for parent in "ab")
    assert len(first) <= 128 and first != second
