"""bench=algorithms and bench=cost."""

import json

import pytest
from small_runs import BUILT_IN, read_yaml, refused

import gpusim
from gpusim.benchmarks import cost, scaling
from gpusim.benchmarks.training import TrainingBenchConfig
from gpusim.cli import main
from gpusim.learn.torch_settings import torch_settings_kept


def bench(out, *keys):
    assert main(["bench", *keys, "device=cpu", "threads=1", f"out={out}"]) == 0
    return json.loads((out / "results.json").read_text())


def test_algorithms_reports_each_rate_and_the_pairs_that_dont_fit(tmp_path):
    quick = ["seconds=0.05", "repeats=2", "algos.dqn.gradient_steps=3", "num_envs=8"]
    rows = bench(tmp_path, "bench=algorithms", "task=cartpole", "algo=[dqn,sac]", *quick)["rows"]
    dqn, sac = rows
    assert dqn["gradient_steps_per_s"] == pytest.approx(dqn["train_steps_per_s"] * 3 / 8)
    assert (
        min(dqn[f"{key}_per_s"] for key in ("env_steps", "torch_predictions", "onnx_predictions"))
        > 0
    )
    assert sum(dqn[f"{part}_share"] for part in ("env", "acting", "update")) == pytest.approx(1)
    assert (dqn["cuda_graphs"], dqn["cuda_host_waits"]) == (2, 0) and dqn["cuda_kernels"] > 100
    assert "needs continuous actions" in sac["note"] and (tmp_path / "algorithms.png").exists()


def test_algorithms_reports_the_fused_learner_by_threads():
    keys = {"backend": "auto", "device": "cpu", "threads": 3, "seed": 0, "compile": False}
    config = TrainingBenchConfig(
        algos={"ppo": read_yaml(BUILT_IN / "algo/ppo.yaml")}, compared=["ppo"], **keys
    )
    training = config.training(gpusim.make("pendulum", 1).config, "ppo", {"epochs": 1})
    with torch_settings_kept():
        rows = scaling.by_threads(training, 0.02, 1)
    assert [row["threads"] for row in rows] == [1, 2, 3] and rows[0]["speedup"] == 1
    assert 0 < rows[0]["serial_share"] < 1
    assert all(row["update_share_of_peak"] > 0 for row in rows)


def test_cost_shows_a_hit_a_miss_and_a_failure(tmp_path):
    keys = ["bench=cost", "task=cartpole", "seeds=1", "eval_episodes=4"]
    ppo = ["algo=ppo", "algos.ppo.optimizer=muon"]
    [hit] = bench(tmp_path / "hit", *keys, *ppo, "target=60")["rows"]
    assert hit["result"] == "reached" and hit["return"] >= 60
    weights = 2 * (4 * 64 + 64 + 64 * 64 + 64) + (64 * 2 + 2) + (64 + 1)
    assert hit["networks_mb"] == pytest.approx(4 * weights / 1e6, rel=0.01)
    by_muon = 2 * (4 * 64 + 64 * 64)  # which keeps one moment, where Adam keeps two
    assert hit["optimizer_mb"] == pytest.approx(4 * (3 * weights - by_muon) / 1e6, rel=0.01)

    found = bench(tmp_path / "miss", *keys, "algo=[sac,dqn]", "target=501", "max_seconds=0.1")
    failed, miss = found["rows"]
    assert (failed["result"], miss["result"]) == ("failed", "miss")
    assert miss["buffer_mb"] == pytest.approx(0.5 * (2 * 16 + 8 + 4 + 2))
    assert [(line["reached"], line["wall_s"]) for line in found["summary"]] == [("0/1", None)] * 2


def test_a_miss_counts_as_the_slowest_run():
    def runs(*seconds):
        point = {"task": "t", "algo": "sac", "batch_size": 8, "env_steps": 1, "gradient_steps": 1}
        return [point | {"reached": s is not None, "wall_s": s or 0.1} for s in seconds]

    assert cost.summarise(runs(3, 5, None))[0]["wall_s"] == 5
    assert cost.summarise(runs(3, None, None))[0]["wall_s"] is None


def test_cost_needs_a_target_and_known_algorithms(capsys):
    assert "target=" in refused(capsys, "bench", "bench=cost", "task=go1_flat")
    assert "Valid: dqn, ppo, sac" in refused(capsys, "bench", "bench=cost", "algo=td3")
