"""A run from someone else decides nothing, and a stored policy meets a task by names."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from small_runs import TINY, refused, train

import gpusim
from gpusim.config import merged
from gpusim.learn.runs.folder import copy_run

DOG = Path(__file__).parents[1] / "data/released/my_task/dog.urdf"
QUICK = ["backend=mujoco", "task.fuse=false", "task.episode_seconds=0.1", "num_envs=4"]
WIDEN = "def widen(env, log):\n    env.set('commands.forward', [-2.0, 2.0])\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    keys = ["task=velocity", f"robot={DOG}", *QUICK, "total_steps=32"]
    return train(tmp_path_factory.mktemp("runs") / "run", *keys)


@pytest.fixture
def theirs(original, tmp_path):
    return copy_run(original, tmp_path / "theirs")


def edit(path, changes):
    values = merged(yaml.safe_load(path.read_text()), changes)
    path.write_text(yaml.safe_dump(values, sort_keys=False))


def load(run, **keys):
    return gpusim.load(run, 1, "mujoco", "cpu", **keys)[0]


def test_it_names_no_server(theirs, capsys, monkeypatch):
    monkeypatch.setattr("gpusim.service.client.connect", lambda *_, **__: pytest.fail("connected"))
    edit(theirs / "config.yaml", {"address": "127.0.0.1:9"})
    assert "give address=127.0.0.1:9" in refused(capsys, "train", f"resume={theirs}")


@pytest.mark.parametrize(
    ("place", "changes"),
    [
        ("..", {"rewards": {"bonus": {"func": "theirs.extra.bonus", "weight": 1}}}),
        ("..", {"rewards": {"bonus": {"func": "theirs.missing.bonus", "weight": 1}}}),
        (".", {"evaluation": {"rewards": {"bonus": {"func": "extra:bonus", "weight": 1}}}}),
        (".", {"actuators": {"network": {"module": "extra.Net"}}}),
    ],
)
def test_its_code_runs_only_from_a_folder_that_the_user_names(theirs, monkeypatch, place, changes):
    code = (
        f"open({str(theirs / 'ran')!r}, 'w').close()\ndef bonus(env):\n    return env.steps * 0.0"
    )
    for name in ("__init__.py", "extra.py"):
        (theirs / name).write_text(code)
    edit(theirs / "config.yaml", {"task": changes})
    monkeypatch.syspath_prepend((theirs / place).resolve())
    with pytest.raises(gpusim.GpusimError, match=r"came with that run.*--config-dir"):
        load(theirs)
    assert not (theirs / "ran").exists()
    if "evaluation" in changes:
        assert "bonus" in load(theirs, config_dir=theirs).reward_terms()
        del sys.modules["extra"]


def test_it_reads_no_file_outside_its_folder(theirs, tmp_path):
    np.save(tmp_path / "private.npy", np.zeros((60, 60)))
    terrain = {"terrain": {"file": str(tmp_path / "private.npy")}}
    index, before = theirs / "inputs/inputs.yaml", (theirs / "inputs/inputs.yaml").read_text()
    (theirs / "inputs/link.npy").symlink_to(tmp_path / "private.npy")
    for name in ("../../private.npy", "link.npy"):
        edit(index, {"copies": {"task": {"terrain": {"file": name}}}})
        with pytest.raises(gpusim.GpusimError, match="outside its folder"):
            load(theirs)
    index.write_text(before)
    edit(theirs / "config.yaml", {"task": terrain})
    with pytest.raises(gpusim.GpusimError, match=r"give it yourself as task\.terrain\.file="):
        load(theirs)
    assert load(theirs, overrides=[f"terrain.file={tmp_path / 'private.npy'}"]).scene.terrain


def test_it_writes_and_copies_nothing_through_a_link(theirs, tmp_path, capsys):
    (mine := tmp_path / "mine").mkdir()
    (mine / "secret").write_text("secret")
    for name in ("eval", "wandb"):
        (theirs / name).symlink_to(mine)
    assert "is a link" in refused(capsys, "eval", f"run={theirs}")
    assert "is a link" in refused(capsys, "train", f"resume={theirs}", "total_steps=64")
    assert (copy_run(theirs, tmp_path / "copy") / "eval").is_symlink()
    assert [path.name for path in mine.iterdir()] == ["secret"]


def test_another_order_of_joints_is_refused(original, tmp_path, capsys):
    swapped = re.sub("F[LR]_", lambda m: {"FL_": "FR_", "FR_": "FL_"}[m[0]], DOG.read_text())
    (tmp_path / "swapped.urdf").write_text(swapped)
    robot = f"robot={tmp_path / 'swapped.urdf'}"
    new = ["train", *TINY, *QUICK, "task=velocity", robot, f"out={tmp_path / 'new'}"]
    for command in (
        [*new, f"init={original}"],
        [*new, "algo=distill", f"algo.teacher={original}"],
        ["eval", f"run={original}", robot, "episodes=1", "backend=mujoco"],
    ):
        assert "joint 0 was FL_hip_joint and is FR_hip_joint now" in refused(capsys, *command)


def test_another_term_of_the_same_size_is_refused(original):
    with pytest.raises(gpusim.GpusimError, match="has gravity where it had base_lin_vel"):
        load(original, overrides=["observations.policy.base_lin_vel.func=gravity"])
    assert load(original, overrides=["observations.policy.gravity.noise=0.1"])


def test_an_override_wins_even_where_it_equals_the_stored_value(tmp_path, monkeypatch):
    (tmp_path / "widen_terms.py").write_text(WIDEN)
    monkeypatch.syspath_prepend(tmp_path)
    widen = "task.curriculum.widen={func:widen_terms.widen}"
    run = train(tmp_path / "run", *QUICK, widen, "total_steps=64")
    assert load(run).get("commands.forward") == (-2, 2)
    assert load(run, overrides=["commands.forward=[-1,1]"]).get("commands.forward") == (-1, 1)
