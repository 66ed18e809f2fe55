"""A run is safe to keep, to move and to build on."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from small_runs import ITERATION, TINY, refused, same_weights, train
from torch.testing import assert_close

import gpusim
from gpusim.cli import main
from gpusim.learn.runs import loggers
from gpusim.learn.runs.folder import copy_run, locked
from gpusim.learn.runs.run import Run

STORED = Path(__file__).parents[1] / "data/released"
QUICK = ["backend=mujoco", "task.episode_seconds=0.2"]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def evaluated(run, out, *keys):
    assert (
        main(["eval", f"run={run.folder}", "episodes=4", "backend=mujoco", f"out={out}", *keys])
        == 0
    )
    return summary(out)["return"]


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A user's robot, height map and terms."""
    folder = tmp_path / "sources"
    folder.mkdir()
    shutil.copy(STORED / "my_task/dog.urdf", folder)
    bumps = np.random.default_rng(0).integers(256, size=(100, 100), dtype=np.uint8)
    Image.fromarray(bumps).save(folder / "map.png")
    (folder / "moving_terms.py").write_text("def high(env):\n    return env.state.base_height\n")
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("moving_terms", None)


def test_a_moved_run_needs_none_of_its_sources(sources, tmp_path):
    keys = ["task=velocity", f"robot={sources / 'dog.urdf'}", *QUICK]
    keys += [f"task.terrain={{file:'{sources / 'map.png'}',file_scale:0.02}}"]
    keys += ["task.clip_reward=false"]  # or an untrained policy may earn zero on either robot
    whole, run = train(tmp_path / "whole", *keys, iterations=3), train(tmp_path / "run", *keys)
    before = evaluated(run, tmp_path / "before")
    urdf = sources / "dog.urdf"
    urdf.write_text(urdf.read_text().replace('value="6"', 'value="16"'))
    assert evaluated(run, tmp_path / "edited") == before
    assert evaluated(run, tmp_path / "asked", f"robot={urdf}") != before
    shutil.rmtree(sources)

    run = Run(run.folder.rename(tmp_path / "é moved"))
    assert evaluated(run, tmp_path / "moved") == before
    assert main(["export", f"run={run.folder}"]) == 0
    assert main(["play", f"run={run.folder}", "seconds=0.04", "pixels=32", "backend=mujoco"]) == 0
    assert main(["train", f"resume={run.folder}", f"total_steps={3 * ITERATION}"]) == 0
    assert same_weights(run, whole) and run.config().task == whole.config().task


def test_a_student_needs_no_teacher_to_resume(tmp_path):
    teacher = train(tmp_path / "teacher", *QUICK)
    keys = [*QUICK, "algo=distill", f"algo.teacher={teacher.folder}"]
    whole, run = train(tmp_path / "whole", *keys, iterations=3), train(tmp_path / "run", *keys)
    shutil.rmtree(teacher.folder)
    assert main(["train", f"resume={run.folder}", f"total_steps={3 * ITERATION}"]) == 0
    assert same_weights(run, whole)


def test_changed_terms_are_reported_and_export_needs_no_rewards(sources, tmp_path, caplog):
    run = train(tmp_path / "run", *QUICK, "task.rewards.high={func:moving_terms.high,weight:1}")
    path = sources / "moving_terms.py"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    evaluated(run, tmp_path / "same")
    assert "has changed" not in caplog.text
    path.write_text(path.read_text() + "# another version\n")
    evaluated(run, tmp_path / "other")
    assert "moving_terms.py has changed" in caplog.text
    path.unlink()
    del sys.modules["moving_terms"]
    assert main(["export", f"run={run.folder}"]) == 0


def test_a_released_run_whose_robot_has_moved_takes_robot(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(STORED / "my_task")
    run = copy_run(Run(STORED / "users_task"), tmp_path / "run")
    assert "robot=" in refused(capsys, "eval", f"run={run.folder}")
    robot = f"robot={shutil.copy(STORED / 'my_task/dog.urdf', tmp_path)}"
    evaluated(run, tmp_path / "eval", robot)
    main(["export", f"run={run.folder}", robot, f"out={tmp_path / 'export'}"])
    assert (tmp_path / "export/policy.onnx").exists()
    assert (
        main(["play", f"run={run.folder}", robot, "seconds=0.04", "pixels=32", "backend=mujoco"])
        == 0
    )
    assert main(["train", f"resume={run.folder}", robot, "total_steps=704"]) == 0
    (tmp_path / "dog.urdf").unlink()
    evaluated(run, tmp_path / "later")  # it has its own copy now


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    keys = ["task=pendulum", "checkpoint_seconds=0", "keep_checkpoints=null", "algo.activation=elu"]
    return train(tmp_path_factory.mktemp("runs") / "first", *keys, iterations=5)


def test_a_second_writer_is_refused(pendulum, capsys):
    with locked(pendulum):
        assert "another process" in refused(capsys, "train", f"resume={pendulum.folder}")
    assert main(["train", f"resume={pendulum.folder}"]) == 0


def test_any_kept_checkpoint_can_be_chosen(pendulum, tmp_path, capsys):
    assert len(pendulum.checkpoints()) == 5
    earlier = train(tmp_path / "run", "task=pendulum", "algo.activation=elu", "keep_checkpoints=1")
    returns = set()
    for k, keys in enumerate(
        [
            [f"run={earlier.folder}"],
            [f"run={pendulum.folder}", f"checkpoint={2 * ITERATION}"],
            [f"run={pendulum.folder}", f"checkpoint={pendulum.checkpoints()[1].name}"],
        ]
    ):
        assert main(["eval", *keys, "episodes=4", f"out={tmp_path / f'eval{k}'}"]) == 0
        assert main(["export", *keys, f"out={tmp_path / f'export{k}'}"]) == 0
        onnx = (tmp_path / f"export{k}/policy.onnx").read_bytes()
        returns.add((summary(tmp_path / f"eval{k}")["return"], onnx))
    assert len(returns) == 1
    assert "256, 512, 768" in refused(capsys, "eval", f"run={pendulum.folder}", "checkpoint=7")


def test_init_starts_a_new_run_from_the_weights(pendulum, tmp_path, capsys):
    keys = ["task=pendulum", "task.episode_steps=50", f"init={pendulum.folder}"]
    run = train(tmp_path / "tuned", *keys, "algo.learning_rate=1e-9", iterations=1)
    before, after = pendulum.load(), run.load()
    assert after["env_steps"] == ITERATION and run.config().algo.activation == "elu"
    for name in ("actor_state_dict", "critic_state_dict"):
        old, new = before["algorithm"][name], after["algorithm"][name]
        assert_close(new["mlp.0.weight"], old["mlp.0.weight"])
        assert new["obs_normalizer.count"] > old["obs_normalizer.count"]
    other = ["task=cartpole", f"init={pendulum.folder}", f"out={tmp_path / 'other'}"]
    assert "same observations and actions" in refused(capsys, "train", *TINY, *other)
    assert not (tmp_path / "other").exists()


def test_init_from_a_released_run_leaves_its_weights_untied(tmp_path):
    keys = [f"init={STORED / 'ppo_flat'}", "algo.hidden_dims=[12,8]", "algo.learning_rate=1e-9"]
    run = train(tmp_path, *keys, iterations=1)
    old = Run(STORED / "ppo_flat").load()["policy"]
    assert_close(run.load()["policy"]["mlp.0.weight"], old["mlp.0.weight"])


def test_a_recorded_trajectory_replays_in_the_env(tmp_path):
    run = train(tmp_path / "run", *QUICK)
    earned = evaluated(run, tmp_path / "eval", "record=true", "seed=3")
    saved = np.load(tmp_path / "eval/trajectory.npz")
    assert saved["qpos"].shape == (10, 4, 19) and saved["fps"] == 50
    assert saved["reward"].sum() / 4 == pytest.approx(earned)
    env, _ = gpusim.load(run.folder, 4, "mujoco", "cpu", seed=3)
    env.reset()
    for qpos, command, action in zip(
        saved["qpos"], saved["command/velocity"], saved["action"], strict=True
    ):
        assert_close(env.sim.qpos.float(), torch.from_numpy(qpos))
        assert_close(env.command, torch.from_numpy(command))
        env.step(action)


def test_gather_compares_any_folder_of_runs(pendulum, tmp_path):
    copy_run(pendulum, tmp_path / "runs/old/first")
    train(tmp_path / "runs/second", "task=pendulum", "algo.gamma=0.5", "task.episode_steps=8")
    assert main(["gather", f"sweep={tmp_path / 'runs'}", f"out={tmp_path / 'table'}"]) == 0
    rows = json.loads((tmp_path / "table/results.json").read_text())["rows"]
    assert [(row["job"], row["algo.gamma"], row["env_steps"]) for row in rows] == [
        ("old/first", pendulum.config().algo.gamma, 5 * ITERATION),
        ("second", 0.5, 2 * ITERATION),
    ]
    assert len(Image.open(tmp_path / "table/curves.png").getcolors(1 << 16)) > 50


def test_wandb_gets_every_log_offline(tmp_path, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    wandb = pytest.importorskip("wandb")
    run = train(tmp_path / "run", "task=pendulum", "logger=wandb", iterations=3)
    wandb.teardown()
    [path] = run.folder.glob("wandb/offline-run-*/*.wandb")
    assert path.read_bytes().count(b"loss/surrogate") >= 3 and b"pendulum" in path.read_bytes()


def test_a_full_disk_while_logging_is_a_short_error(pendulum, tmp_path, capsys, monkeypatch):
    run, write = copy_run(pendulum, tmp_path / "run"), loggers.RecordWriter.write

    def fill(self, record):
        if b"loss" in record:
            raise OSError(28, "No space left on device")
        write(self, record)

    monkeypatch.setattr(loggers.RecordWriter, "write", fill)
    message = refused(capsys, "train", f"resume={run.folder}", "total_steps=1e4")
    assert "No space left on device. Earlier files are whole." in message
    assert same_weights(run, pendulum)
