"""Training from the command line: what it writes, and that it can be repeated and resumed."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from small_runs import ITERATION, SMALL_TERRAIN, TINY, refused, same_weights, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gpusim.cli import main
from gpusim.learn.runs.folder import copy_run
from gpusim.learn.runs.run import Run

SHORT = "task.episode_seconds=0.3"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "é (first) [1]"
    return train(folder, SHORT, "eval_episodes=40", "checkpoint_seconds=0", iterations=4)


@pytest.fixture
def copy(trained, tmp_path):
    return copy_run(trained, tmp_path / "copy")


def test_a_run_holds_its_results(trained):
    summary = json.loads((trained.folder / "summary.json").read_text())
    config = trained.config()
    assert summary["env_steps"] == 4 * ITERATION and summary["wall_s"] > 0
    assert summary["gradient_steps"] == 4 * config.algo.epochs * config.algo.minibatches
    assert {"return", "survival", "lin_vel_error", "yaw_vel_error"} <= set(summary["eval"])
    assert (config.backend, config.task.substeps, len(config.task.robot.feet)) == ("fused", 4, 4)
    assert (trained.folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(trained.folder / "tensorboard")).Reload()
    assert [e.step for e in events.Scalars("episode/diverged")] == [
        k * ITERATION for k in (1, 2, 3, 4)
    ]
    assert len(trained.checkpoints()) == 3


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
def test_eval_repeats_the_training_runs_evaluation(trained, tmp_path, backend):
    assert (
        main(
            [
                "eval",
                f"run={trained.folder}",
                "episodes=40",
                f"backend={backend}",
                "device=cpu",
                f"out={tmp_path}",
            ]
        )
        == 0
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    expected = json.loads((trained.folder / "summary.json").read_text())["eval"]
    assert summary["backend"] == backend
    for key in ("return", "survival", "lin_vel_error", "yaw_vel_error"):
        assert summary[key] == pytest.approx(expected[key], abs=2e-3)


def test_a_robot_that_stands_still_misses_by_the_command(trained, tmp_path):
    fixed = "task.commands={forward:[0.6,0.6],sideways:[0.8,0.8],yaw_rate:[-0.5,-0.5]}"
    assert (
        main(
            [
                "eval",
                f"run={trained.folder}",
                "episodes=12",
                "num_envs=8",
                fixed,
                "task.actions.joints.scale=1e-6",  # or the untrained policy would stir it
                "task.episode_seconds=4",
                f"out={tmp_path}",
            ]
        )
        == 0
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["episodes"], summary["survival"]) == (12, 1.0)
    assert (summary["lin_vel_error"], summary["yaw_vel_error"]) == pytest.approx(
        (1.0, 0.5), abs=0.03
    )
    assert summary["all_feet_step"] < 0.4


def test_the_same_seed_gives_the_same_weights(tmp_path):
    a, b, c = (
        train(tmp_path / name, f"seed={seed}", "threads=2", "num_envs=256")
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert same_weights(a, b) and not same_weights(a, c)


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["algo.rnn=lstm", "algo.rnn_size=8"],
        [
            "task=go1_rough",
            *SMALL_TERRAIN,
            "backend=mujoco",
            "task.history.policy=2",
            "task.randomize.latency=[0,2]",
        ],
        ["algo=distill", "algo.rnn=gru", "algo.rnn_size=8"],
    ],
    ids=["flat", "recurrent", "rough", "distill"],
)
def test_a_resumed_run_equals_an_unbroken_one(trained, tmp_path, settings):
    settings = [
        SHORT,
        *settings,
        *([f"algo.teacher={trained.folder}"] if "algo=distill" in settings else []),
    ]
    whole, parts = (
        train(tmp_path / "whole", *settings, iterations=5),
        train(tmp_path / "parts", *settings),
    )
    assert not same_weights(whole, parts)
    assert main(["train", f"resume={parts.folder}", f"total_steps={5 * ITERATION}"]) == 0
    assert same_weights(whole, parts)


def test_a_student_comes_closer_to_its_teacher(trained, tmp_path):
    student = train(
        tmp_path,
        "algo=distill",
        f"algo.teacher={trained.folder}",
        "task.observations.policy.base_lin_vel=null",
        "algo.learning_rate=1e-2",
        iterations=30,
    )
    losses = [row["loss/behavior"] for row in student.load()["record"]["history"]]
    assert losses[-1] < losses[1] / 3


def test_a_teacher_whose_actions_mean_something_else_is_refused(trained, tmp_path, capsys):
    keys = ["algo=distill", f"algo.teacher={trained.folder}", "backend=mujoco", f"out={tmp_path}"]
    torques = "task.actions.all={func:joint_torque}"
    assert "mean something else" in refused(capsys, "train", *TINY, *keys, torques)


def _start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "gpusim", "train", *arguments], stderr=subprocess.PIPE, text=True
    )


def _wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def test_ctrl_c_saves_and_kill_loses_nothing(tmp_path):
    # An annealed rate would follow total_steps, which differs between these commands.
    run, settings = Run(tmp_path / "run"), [SHORT, "checkpoint_seconds=1e6", "algo.final_rate=1"]
    process = _start(*TINY, *settings, "total_steps=1e9", f"out={run.folder}")
    _wait_for((run.folder / "tensorboard").exists, process)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert f"resume={run.folder}" in process.communicate()[1] and process.returncode == 130

    first = run.checkpoints()
    assert len(first) == 1
    process = _start(f"resume={run.folder}", "checkpoint_seconds=0")
    _wait_for(
        lambda: run.checkpoints()[-1:] != first and any(run.folder.glob("checkpoints/.*")), process
    )
    process.kill()  # in the middle of a save
    process.communicate()
    iterations = run.load()["env_steps"] // ITERATION + 2
    assert main(["train", f"resume={run.folder}", f"total_steps={iterations * ITERATION}"]) == 0
    assert same_weights(run, train(tmp_path / "whole", *settings, iterations=iterations))


def test_the_command_trains_without_importing_pytorchs_compiler_or_wandb(tmp_path):
    keys = ["train", "task=pendulum", *TINY, "total_steps=1", f"out={tmp_path / 'run'}"]
    program = f"import sys; from gpusim.cli import main; main({keys}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "rsl_rl" in loaded and not {"torch._dynamo", "wandb"} & set(loaded)


def test_max_seconds_stops_with_a_summary(tmp_path):
    run = train(tmp_path, "total_steps=1e9", "max_seconds=1e-6")
    assert json.loads((run.folder / "summary.json").read_text())["env_steps"] == ITERATION


def test_a_run_is_never_overwritten(trained, capsys):
    before = {path: path.read_bytes() for path in trained.folder.rglob("*") if path.is_file()}
    for command in (
        ["train"],
        ["eval", f"run={trained.folder}"],
        ["bench"],
        ["check", "robot=go1"],
    ):
        assert "already holds a run" in refused(capsys, *command, f"out={trained.folder}")
    assert before == {
        path: path.read_bytes() for path in trained.folder.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("change", ["num_envs=64", "task=g1_flat", "algo.gamma=0.5", "robot=g1"])
def test_a_resume_refuses_another_config(copy, capsys, change):
    assert f"can't resume with {change}" in refused(
        capsys, "train", f"resume={copy.folder}", change
    )


def test_a_resume_refuses_an_edited_config(copy, capsys):
    path = copy.folder / "config.yaml"
    path.write_text(path.read_text().replace("hidden_dims: [16]", "hidden_dims: [32]"))
    assert "doesn't fit its config.yaml" in refused(capsys, "train", f"resume={copy.folder}")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(trained, copy, caplog, damage):
    newest = copy.checkpoints()[-1]
    content = bytearray(newest.read_bytes())
    middle = len(content) // 2
    content[middle : None if damage == "cut" else middle + 200] = b"\x55" * 200
    newest.write_bytes(content)
    assert copy.load()["env_steps"] == 3 * ITERATION and "damaged" in caplog.text
    assert main(["train", f"resume={copy.folder}"]) == 0 and same_weights(copy, trained)


def test_a_full_disk_leaves_earlier_checkpoints_whole(copy, capsys, monkeypatch):
    before, real = {path: path.read_bytes() for path in copy.checkpoints()}, os.fsync

    def fsync(descriptor):
        if os.fstat(descriptor).st_size > 20_000:
            raise OSError(28, "No space left on device")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space left" in refused(capsys, "train", f"resume={copy.folder}", "total_steps=1e4")
    assert {path: path.read_bytes() for path in (copy.folder / "checkpoints").iterdir()} == before


class _Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_a_checkpoint_runs_no_code(copy, tmp_path, capsys):
    for path in copy.checkpoints():
        torch.save({"version": 1, "policy": _Touch(tmp_path / "touched")}, path)
    assert "no checkpoint that can be read" in refused(capsys, "eval", f"run={copy.folder}")
    assert not (tmp_path / "touched").exists()


def test_a_newer_format_asks_for_an_upgrade(copy, capsys):
    path = copy.folder / "config.yaml"
    path.write_text(path.read_text().replace("version: 2", "version: 99", 1))
    assert "Upgrade gpusim" in refused(capsys, "eval", f"run={copy.folder}")


def test_crossings_count_the_robots_that_reach_the_edge(trained, tmp_path):
    def success(name, spread):
        tiles = "task.terrain={levels:2,columns:1,border:3,tile_size:2,platform:1,difficulty:[0,0],"
        tiles += "shares:{slopes:1,rough_slopes:0,stairs_up:0,stairs_down:0,obstacles:0}}"
        command = [
            "eval",
            f"run={trained.folder}",
            "crossings=true",
            "backend=mujoco",
            "episodes=400",
            tiles,
        ]
        assert main([*command, f"task.reset.spread={spread}", f"out={tmp_path / name}"]) == 0
        return json.loads((tmp_path / name / "summary.json").read_text())["success_by_level"]

    assert success("centre", 0) == {"slope_up": [0.0, 0.0]}
    # A robot that can't walk is off its tile only if it starts there: 3 times in 4.
    assert success("spread", 2)["slope_up"] == pytest.approx([0.75, 0.75], abs=0.1)


def test_a_stored_run_of_format_1_still_evaluates_and_resumes(tmp_path):
    stored, out = Path(__file__).parents[1] / "data/run_v1", tmp_path / "eval"
    assert main(["eval", f"run={stored}", "episodes=512", "backend=mujoco", f"out={out}"]) == 0
    found = json.loads((out / "summary.json").read_text())
    # Commit 7ba568b gives 0.251 to 0.263 on three seeds.
    assert found["return"] == pytest.approx(0.257, abs=0.025)
    assert main(["train", f"resume={stored}", "total_steps=96", f"out={tmp_path / 'more'}"]) == 0
    assert Run(tmp_path / "more").load()["env_steps"] == 96
