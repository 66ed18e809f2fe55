"""The benchmarks against peers, with stand-ins for those that are optional. None is timed."""

import json
import sys

import numpy as np
import pytest
from small_runs import refused

from gpusim.benchmarks import latency, peers, timer
from gpusim.benchmarks.peers import output
from gpusim.cli import main

PEERS = ["bench", "bench=peers", "seconds=0.02", "repeats=3", "device=cpu", "threads=1"]
LATENCY = ["bench", "bench=latency", "steps=40", "repeats=9", "device=cpu", "threads=1"]
CRASHING_RLOX = """
import os

class VecEnv:
    action_space = {"type": "discrete", "n": 2}

    def __init__(self, count, seed, name):
        if count == 2:
            os._exit(7)

    def reset_all(self): ...
    def step_all(self, actions): ...

def CartPole(seed):
    os._exit(7)
"""


@pytest.fixture
def crashing_rlox(tmp_path, monkeypatch):
    (tmp_path / "rlox.py").write_text(CRASHING_RLOX)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def in_this_process(monkeypatch):
    """Skips the start of a process per peer. The list gives the call at which Ctrl-C comes."""
    calls, interrupted = [], []

    def call(self, function, *args, timeout=None):
        calls.append(args)
        if len(calls) in interrupted:
            raise KeyboardInterrupt
        latency._running.clear()
        return function(*args)

    monkeypatch.setattr(timer.Worker, "call", call)
    monkeypatch.setattr("torch.set_num_threads", lambda threads: None)
    return interrupted


def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.usefixtures("crashing_rlox")
def test_a_crash_is_recorded_and_the_other_points_are_kept(tmp_path, capsys):
    sweep = ["task=cartpole", "num_envs=[4,1,2]", "peers=[rlox]"]
    assert "1 of 6 points failed" in refused(capsys, *PEERS, *sweep, f"out={tmp_path}")
    rows = results(tmp_path)["rows"]
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["failed", "ok"]
    assert "exit code 7" in rows[4]["error"] and "fps" not in rows[4]
    assert rows[5]["speedup"] == pytest.approx(rows[2]["fps"] / rows[5]["fps"])
    assert (tmp_path / "peers.png").stat().st_size > 10_000


@pytest.mark.usefixtures("in_this_process")
def test_every_point_has_a_row_or_a_reason(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(peers.libraries, "find_spec", lambda name: name != "envpool")
    names = "gymnasium_sync,gymnasium_numpy,gymnasium_async,sb3_dummy,to_sb3,envpool,mjlab"
    sweep = ["task=[cartpole,pendulum]", "num_envs=3", f"peers=[{names}]", "max_processes=2"]
    assert main([*PEERS, *sweep, f"out={tmp_path}"]) == 0
    found = results(tmp_path)
    status = {(row["task"], row["peer"]): row["status"] for row in found["rows"]}
    assert len(status) == 13 and list(status.values()).count("ok") == 9
    assert status["pendulum", "envpool"] == "missing"
    assert status["cartpole", "gymnasium_async"] == "skipped"
    assert all(r["fps_q25"] <= r["fps"] <= r["fps_q75"] for r in found["rows"] if "fps" in r)
    assert "gymnasium" in found["machine"]["versions"]
    assert "missing: envpool isn't installed. Run: make peers" in capsys.readouterr().out


@pytest.mark.usefixtures("in_this_process")
def test_mjlab_in_a_python_without_it_fails_with_the_cause(tmp_path, capsys):
    sweep = ["task=go1_flat", "num_envs=1", "peers=[mjlab]", f"mjlab_python={sys.executable}"]
    assert "No module named 'mjlab'" in refused(capsys, *PEERS, *sweep, f"out={tmp_path}")
    assert [row["status"] for row in results(tmp_path)["rows"]] == ["ok", "failed"]


def test_a_peer_that_would_fill_the_memory_is_not_started(tmp_path, monkeypatch, in_this_process):
    monkeypatch.setattr(peers, "free_memory", lambda device: 1e6)
    sweep = ["task=cartpole", "num_envs=[1,64]", "peers=[gymnasium_sync]"]
    assert main([*PEERS, *sweep, f"out={tmp_path}"]) == 0
    assert [row["status"] for row in results(tmp_path)["rows"]] == ["ok"] * 3 + ["skipped"]


@pytest.mark.parametrize(
    ("command", "at"), [([*PEERS, "task=cartpole", "num_envs=[1,2,3]"], 3), (LATENCY, 6)]
)
def test_ctrl_c_keeps_what_was_measured(command, at, tmp_path, in_this_process):
    in_this_process.append(at)
    assert main([*command, "peers=[gymnasium_sync]", f"out={tmp_path}"]) == 130
    assert [row["status"] for row in results(tmp_path)["rows"]] == ["ok", "ok"]
    assert (tmp_path / "results.csv").exists() and list(tmp_path.glob("*.png"))


def test_the_report_names_the_fastest_peer_and_the_losses():
    rows = []
    for peer, fps in {"gpusim": 10, "to_sb3": 90, "rlox": 40, "envpool": 20, "torchrl": 1}.items():
        row = {"task": "cartpole", "num_envs": 1, "peer": peer, "fps": fps}
        rows.append(output.compared(row, rows))
    _, fastest, losses = output.text(rows).strip().split("\n\n")
    assert fastest.splitlines()[2].split() == ["cartpole", "1", "rlox", "40", "0.25"]
    assert [line.split()[2] for line in losses.splitlines()[2:]] == ["rlox", "envpool"]


@pytest.mark.usefixtures("crashing_rlox")
def test_latency_follows_from_its_samples_and_survives_a_crash(tmp_path, capsys):
    error = refused(capsys, *LATENCY, "peers=[to_gymnasium,rlox]", f"out={tmp_path}")
    found = results(tmp_path)
    ours, bridge, crashed = found["rows"]
    assert "exit code 7" in error and crashed["status"] == "failed"
    own, bridged = (np.array(found["samples_us"][row["peer"]]) for row in (ours, bridge))
    assert len(own) == 9 and ours["median_us"] == np.median(own)
    assert ours["iqr_us"] == pytest.approx(np.sort(own)[6] - np.sort(own)[2])
    assert bridge["speedup_low"] <= bridge["speedup"] == np.median(bridged / own)
    assert bridge["overhead_us_high"] >= bridge["overhead_us"] == np.median(bridged - own)


def test_the_interval_covers_the_true_median_19_times_in_20():
    draws = np.random.default_rng(0).lognormal(size=(200, 60))
    found = [latency._estimate("x", values) for values in draws]
    assert 0.9 <= np.mean([one["x_low"] <= 1 <= one["x_high"] for one in found]) <= 0.985


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*PEERS, "peers=[envpol]"], "Did you mean envpool"),
        ([*PEERS, "task=g1_flat"], "humanoid"),
        ([*PEERS, "num_envs=[]"], "at least one"),
        ([*LATENCY, "task=ant"], "bench=peers"),
    ],
)
def test_a_bad_sweep_is_refused(command, message, tmp_path, capsys):
    assert message in refused(capsys, *command, f"out={tmp_path / 'out'}")
    assert not (tmp_path / "out").exists()
