"""`bench=gpu_check` on a CPU, and its checks on a GPU."""

import importlib
import json

import pytest
import torch
from small_runs import refused

import gpusim
from gpusim.benchmarks.gpu_check import course
from gpusim.benchmarks.gpu_check.checks import CHECKS
from gpusim.runtime import kernel


def test_it_runs_its_whole_course_and_goes_on_after_a_failure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(course, "CHECKS", {"broken": int} | CHECKS)  # which takes no task
    small = ["device=cpu", "num_envs=32", "peers=[]", "train_seconds=0.01", "threads=1"]
    small += ["task.episode_seconds=1", f"out={tmp_path}"]
    assert "failed in: broken, training." in refused(capsys, "bench", "bench=gpu_check", *small)
    found = json.loads((tmp_path / "results.json").read_text())
    assert all(found[name]["passed"] for name in CHECKS) and "TypeError" in found["broken"]["error"]
    assert found["training"]["eval"]["lin_vel_error"] > 0.5
    times = {row["kernel"]: row["us"] for row in found["kernels"]}
    assert set(times) == {"actions", "physics", "rewards", "resets", "restart", "observations"}
    assert [row["mode"] for row in found["rows"]] == ["physics", "env"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_mjx_counts_only_where_jax_sees_the_gpu():
    pytest.importorskip("jax")
    course.require_peer("mjx", torch.device("cpu"))
    with pytest.raises(gpusim.GpusimError, match="JAX can't use cuda:0"):
        course.require_peer("mjx", torch.device("cuda", 0))


@pytest.mark.gpu
@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("driver", ["warp", "cupy"])
def test_the_checks_pass_on_a_gpu(name, driver, monkeypatch):
    pytest.importorskip(driver)
    module = importlib.import_module(f"gpusim.runtime.{driver}_driver")
    monkeypatch.setattr(kernel, "cuda_driver", lambda device: module)
    monkeypatch.setattr(kernel, "_loaded", {})
    task = gpusim.make("go1_flat", 1, device="meta").config
    assert isinstance(CHECKS[name](task, torch.device("cuda", 0), 0), dict)
