"""The command line and the configs: what people type, and what they are told when it is wrong."""

import json
import signal
import subprocess
import sys
import time

import hydra
import pytest
import torch
import yaml
from hydra.core.global_hydra import GlobalHydra
from small_runs import TINY, refused

import gpusim
from gpusim.cli import VERBS, main
from gpusim.compose.configs import Configs
from gpusim.learn.runs.run import Run
from gpusim.tasks import make_env


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command, hint",
    [
        ("trian", "Did you mean train"),
        ("train num_env=8", "Did you mean num_envs"),
        ("train +num_env=8", "Did you mean num_envs"),
        ("train task=go1_falt", "Did you mean go1_flat"),
        ("train task=[go1_flat,g1_flat]", "--multirun"),
        ("train algo=pop", "Did you mean ppo"),
        ("train algo.gama=0.9", "Did you mean algo.gamma"),
        ("train robot=goo1", "go1"),
        ("train robot=missing.urdf", "missing.urdf"),
        ("train task=velocity", "set robot to"),
        ("train backend=fuzed", "Did you mean fused"),
        ("train task.rewards.track_lin_val.weight=0", "Did you mean track_lin_vel"),
        ("train task.rewards.tilt.wieght=1", "Did you mean weight"),
        ("train task.rewards.torque={}", "task.rewards.torque.weight must be set"),
        (
            "train task.rewards.pose.joints=[FL_thig_joint] task.rewards.pose.weight=0",
            "FL_thigh_joint",
        ),
        ("train task.terminations.body_contact.bodies=[trunc]", "Did you mean trunk"),
        ("train task.rewards.x={weight:1,func:nowhere.x}", "--config-dir"),
        ("train task.rewards.x={weight:1,func:shutil.rmtree}", "first parameter is `env`"),
        ("train task.rewards.track_lin_vel.sigma=0", "sigma must be above 0"),
        ("train task.history.polcy=2", "Did you mean policy"),
        ("train task.commands.forward=[1,-1]", "task.commands.forward is reversed"),
        ("train task.randomize.friction=[1,0.5]", "reversed"),
        ("train task.randomize.base_mass=[-9,1]", "from a base of 5.2 kg"),
        ("train num_envs=0", "num_envs must be at least 1"),
        ("train num_envs=2.5", "whole number"),
        ("train num_envs=1e10", "GB is free"),
        ("train algo.gamma=1.5", "at most 1"),
        ("train task.timestep=-1", "above 0"),
        ("train algo.symmetry=true algo.rnn=gru", "algo.symmetry=false"),
        ("train algo=distill", "algo.teacher must be set"),
        ("train seed=1,2", "--multirun"),
        ("train num_envs", "key=value"),
        ("train seed=[1", "can't read"),
        ("train --config-dir nowhere", "no folder"),
        ("train resume=nowhere", "isn't a run"),
        ("eval", "run must be set"),
        ("check", "robot must be set"),
        ("bench bench=fsp", "Did you mean fps"),
        ("bench task=[go1_flat,g1_falt]", "Did you mean g1_flat"),
        ("bench backend=[fused,mujco]", "Did you mean mujoco"),
        ("bench num_envs=[]", "at least one"),
        ("bench num_envs=[64,-1]", "at least 1"),
    ],
)
def test_bad_input_gets_a_short_message_and_writes_nothing(command, hint, capsys, tmp_path):
    assert hint in refused(capsys, *command.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("verb", ["train", "bench"])
def test_cuda_without_a_gpu(verb, capsys):
    assert "Use device=cpu" in refused(capsys, verb, "device=cuda")


def test_help_needs_no_heavy_library():
    script = (
        "import sys; from gpusim.cli import main, VERBS\n"
        "assert [main([*verb, '--help']) for verb in [[], *([v] for v in VERBS)]]\n"
        "assert not {'torch', 'warp', 'mujoco'} & set(sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout
    assert all(word in printed for word in (*VERBS, "total_steps", "go1_flat", "num_envs"))


def test_cfg_prints_the_config_wherever_the_flag_stands(capsys):
    assert main(["train", "task=g1_flat", "--cfg", "job", "seed=3"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["seed"], config["task"]["robot"]["source"]) == (3, "g1")


def test_multirun_gives_each_run_a_folder_and_outlives_a_bad_one(tmp_path, capsys):
    assert "run 1:" in refused(
        capsys, "train", "-m", *TINY, "total_steps=1", "seed=4,-1,5", "out=sweep é"
    )
    assert [Run(tmp_path / "sweep é" / name).config().seed for name in "02"] == [4, 5]


def test_check_writes_a_robot_that_trains(tmp_path):
    assert main(["check", "robot=go1", "device=cpu", "out=my robot"]) == 0
    summary = json.loads((tmp_path / "my robot/summary.json").read_text())
    assert summary["mass"] == pytest.approx(12.74, abs=0.01) and len(summary["feet"]) == 4
    assert (summary["num_actions"], summary["backend"], summary["stands"]) == (12, "fused", True)
    assert (tmp_path / "my robot/robot.png").stat().st_size > 10_000
    assert (
        main(["train", *TINY, "task=velocity", "robot=my robot/robot.yaml", "total_steps=1"]) == 0
    )
    assert len(list(tmp_path.glob("runs/velocity/*/summary.json"))) == 1


def test_numbers_dates_and_tabs_as_people_type_them(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [go1_flat]\nname: 2026-01-31\n\t\nsubsteps:\t010\t# ten\nnjmax: 4_096\t\n"
        "commands: {forward: [\N{MINUS SIGN}2,\t1]}\n",
        encoding="utf-8",
    )
    task = Configs().task("mine.yaml")
    assert (task.name, task.substeps, task.njmax) == ("2026-01-31", 10, 4096)
    assert make_env(task, 1, backend="mujoco").get("commands.forward") == (-2, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_that_only_defaults_names_is_read_like_any_other(tmp_path, encoding):
    folder = tmp_path / "my configs (2)" / "task"
    folder.mkdir(parents=True)
    (folder / "top.yaml").write_text("defaults: [base]\n")
    base = "# é\r\ndefaults: [go1_flat, _self_]\r\nsubsteps:\t1e1\r\n"
    (folder / "base.yaml").write_bytes(base.encode(encoding))
    assert Configs(folder.parent).task("top").substeps == 10


def test_a_tasks_name_is_one_folder(tmp_path):
    assert main(["train", *TINY, "task=cartpole", "task.name=../up", "total_steps=1"]) == 0
    assert len(list(tmp_path.glob("runs/_._up/*/summary.json"))) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_task_files_as_editors_save_them(tmp_path, encoding):
    text = (
        "# é\r\ndefaults: [go1_flat]\r\nsubsteps: 1e1\r\niterations: 1_0\r\ntimestep:\xa02e-3\r\n"
    )
    (tmp_path / "tâche 1.YAML").write_bytes(text.encode(encoding))
    task = Configs().task("tâche 1.YAML")
    assert (task.name, task.substeps, task.iterations, task.timestep) == ("tâche 1", 10, 10, 0.002)


@pytest.mark.parametrize(
    "text, hint",
    [
        ("defaults: [go1_flat]\nreset:\n\tspread: 1\n", "line 3: YAML doesn't allow a tab"),
        ("substeps: 1\nsubsteps: 2\n", "set twice"),
        ("defaults: [go1_falt]\n", "go1_falt"),
        ("defaults: [go1_flat]\nreward: {}\n", "Did you mean task.rewards"),
        ("", "is empty"),
        ("```yaml\nsubsteps: 1\n```\n", "line 1: remove the ``` lines"),
        ("defaults: [go1_flat]\nsubsteps: 1,000\n", "no separator"),
        ("defaults: [go1_flat]\nepisode_seconds: 1:30\n", "not '1:30'"),
        ('robot: "C:\\Users\\dog.urdf"\n', "use single quotes"),
        ("name: ${x\n", "${x"),
    ],
)
def test_mistakes_in_a_task_file(tmp_path, capsys, text, hint):
    (tmp_path / "mine.yaml").write_text(text)
    assert hint in refused(capsys, "train", "task=mine.yaml")


def test_a_users_file_never_loses_silently_to_a_built_in(tmp_path, capsys):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/go1_flat.yaml").write_text("substeps: 2\n")
    assert "Rename it" in refused(capsys, "train", "--config-dir", str(tmp_path))


def test_make_works_inside_a_users_hydra_app(tmp_path):
    (tmp_path / "app.yaml").write_text("answer: 42\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        theirs = GlobalHydra.instance().hydra
        env = gpusim.make(
            "go1_flat", 2, backend="mujoco", overrides=["task.substeps=2", "robot=anymal_c"]
        )
        assert GlobalHydra.instance().hydra is theirs and hydra.compose("app").answer == 42
    assert (env.dt, env.robot.config.source) == (0.01, "anymal_c")


def test_config_dir_supplies_tasks_algos_and_a_whole_config(tmp_path):
    files = {
        "task/slow.yaml": "\ufeffdefaults: [go1_flat]\nsubsteps: 8\n",
        "algo/small.yaml": "defaults: [ppo, _self_]\nepochs: 1\n",
        "mine.yaml": "defaults: [train, _self_]\nseed: 7\n",
    }
    for name, text in files.items():
        (tmp_path / "my conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my conf" / name).write_text(text, encoding="utf-8")
    flags = ["--config-dir", "my conf", "--config-name", "mine"]
    assert (
        main(["train", "task=slow", *flags, "algo=small", *TINY, "total_steps=1", "out=run"]) == 0
    )
    config = Run(tmp_path / "run").config()
    assert (config.task.name, config.task.substeps, config.algo.epochs, config.seed) == (
        "slow",
        8,
        1,
        7,
    )


def test_ctrl_c_that_lands_in_a_finaliser_still_stops_the_verb(monkeypatch, capsys):
    class Tensor:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def verb(_):
        Tensor()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("gpusim.cli.verbs.run_gather", verb)
    assert main(["gather", "sweep=runs"]) == 130
    assert capsys.readouterr().err == "interrupted\n"
