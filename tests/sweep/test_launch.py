"""Sweeps on Hydra's launchers."""

import csv
import importlib
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from small_runs import ITERATION, TINY, refused, same_weights, train

from gpusim.cli import main
from gpusim.compose.configs import Configs
from gpusim.errors import GpusimError
from gpusim.learn.runs.run import Run
from gpusim.sweep.launch import Sweep
from gpusim.sweep.record import Record


@pytest.fixture
def submitit():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")


def preempt(run, finished):
    """Once `run` has begun, signal its job as Slurm would."""
    while not run.checkpoints():
        if finished.wait(0.02):
            return
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            logs = Path("sweep/.submitit", str(process.ppid())).glob("*.out")
            if any(f"out={run.folder}" in path.read_text() for path in logs):
                process.send_signal(signal.SIGTERM)
                process.send_signal(signal.SIGUSR2)


def test_a_sweep_on_submitit_survives_a_preemption_and_is_gathered(submitit, capsys):
    keys = [
        "task=cartpole",
        "algo.epochs=1",
        "checkpoint_seconds=0",
        f"total_steps={25 * ITERATION}",
    ]
    runs, finished = [Run(Path("sweep", name)) for name in "02"], threading.Event()
    scheduler = threading.Thread(target=preempt, args=(runs[0], finished))
    scheduler.start()
    try:
        sweep = ["-m", "hydra/launcher=submitit_local", "eval_episodes=9,-1,4", "out=sweep"]
        message = refused(capsys, "train", *TINY, *keys, *sweep)
    finally:
        finished.set()
        scheduler.join()
    assert "run 1: eval_episodes must be" in message
    logs = "".join(path.read_text() for path in Path("sweep/.submitit").glob("*/*.err"))
    assert logs.count("saved a checkpoint") == logs.count("was requeued, and resumes") == 1
    assert same_weights(*runs)

    assert main(["gather", "sweep=sweep", "out=table"]) == 0
    rows = list(csv.DictReader(Path("table/results.csv").read_text().splitlines()))
    states = [(row["eval_episodes"], row["status"], row["starts"]) for row in rows]
    assert states == [("9", "done", "2"), ("-1", "failed", "1"), ("4", "done", "1")]
    assert "must be at least 0" in rows[1]["error"] and rows[1]["eval.return"] == ""
    for row, run in zip(rows[::2], runs, strict=True):
        summary = json.loads((run.folder / "summary.json").read_text())
        assert int(row["eval.episodes"]) == run.config().eval_episodes
        assert int(row["env_steps"]) == summary["env_steps"] == 25 * ITERATION
        assert float(row["eval.return"]) == summary["eval"]["return"]


def test_what_the_slurm_config_asks_of_sbatch(submitit, tmp_path, monkeypatch, capsys):
    command = ["train", "-m", "hydra/launcher=slurm", "hydra.launcher.partition=gpu", "seed=0,1,2"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no sbatch here" in refused(capsys, *command)

    for name in ("sbatch", "srun"):
        Path(name).write_text('#!/bin/sh\n/bin/cp "$1" asked\necho "no such partition" >&2\nexit 1')
        Path(name).chmod(0o755)
    assert "no such partition" in refused(capsys, *command, "out=sweep")
    flags = {line.removeprefix("#SBATCH ") for line in Path("asked").read_text().splitlines()}
    assert {"--requeue", "--signal=USR2@120", "--gpus-per-node=1", "--partition=gpu"} <= flags
    assert "--array=0-2%3" in flags


def test_torchrun_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    assert "torchrun" in refused(capsys, "train", "-m", "seed=-1,-2")


def test_a_missing_launcher_names_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_submitit_launcher", None)
    assert "[slurm]" in refused(capsys, "train", "-m", "hydra/launcher=slurm")


@pytest.mark.parametrize(("sent", "requeues"), [("SIGTERM", 0), ("SIGUSR2", 1)])
def test_only_submitits_own_signal_requeues(submitit, monkeypatch, sent, requeues):
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "local")
    calls = []
    before = signal.signal(signal.SIGUSR2, lambda *_: calls.append(1))
    try:
        with pytest.raises(KeyboardInterrupt):
            Sweep([]).run(lambda *_: signal.raise_signal(signal.Signals[sent]), {}, [], Path("0"))
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert (len(calls), Record.read(Path("0")).status) == (requeues, "unfinished")


def test_a_requeued_job_gets_the_rest_of_its_time_and_a_new_sweep_gets_no_old_run(capsys):
    sweep, folder, asked = Sweep([]), Path("sweep/0"), []
    values = {"resume": None, "max_seconds": 1000}
    sweep.run(lambda *_: train(folder, iterations=1), values, [], folder)
    sweep.run(lambda given, _: asked.append(given), values, [], folder)
    used = json.loads((folder / "summary.json").read_text())["wall_s"]
    assert asked == [{"resume": str(folder), "out": str(folder), "max_seconds": 1000 - used}]

    before = {path: path.read_bytes() for path in Path("sweep").rglob("*") if path.is_file()}
    assert "already holds a run" in refused(capsys, "train", "-m", "seed=7,8", "out=sweep")
    with pytest.raises(GpusimError, match="already holds a run"):
        Sweep([]).run(asked.append, values, [], folder)
    assert before == {p: p.read_bytes() for p in Path("sweep").rglob("*") if p.is_file()}


def test_a_crash_is_recorded():
    with pytest.raises(FileNotFoundError):
        Sweep([]).run(lambda *_: os.stat("missing"), {"a": {"b": 1e999}}, ["a.b"], Path("0"))
    record = Record.read(Path("0"))
    assert (record.status, record.settings) == ("failed", {"a.b": "Infinity"})
    assert record.error.startswith("FileNotFoundError")


def test_a_job_can_import_what_its_launcher_could():
    Path("mine").mkdir()
    Path("mine/terms_of_a_sweep.py").touch()
    Configs("mine")
    sweep = Sweep([])
    sys.path.pop()  # as in a new process
    sweep.run(lambda *_: importlib.import_module("terms_of_a_sweep"), {}, [], Path("0"))
    assert Record.read(Path("0")).status == "done"
